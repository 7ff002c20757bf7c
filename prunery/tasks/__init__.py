"""The Task seam: the loss, the teacher and the metrics."""
