"""The Cost seam: what a cut tries to save. Each file is one measure."""
