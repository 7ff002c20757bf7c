"""What a job remembers, so that it survives being killed."""
