"""A job's result for people: the verdict, the self-contained report and CSV."""
