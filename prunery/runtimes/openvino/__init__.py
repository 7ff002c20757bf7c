"""OpenVINO, in f32 and in INT8 through NNCF."""
