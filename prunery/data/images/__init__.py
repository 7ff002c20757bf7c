"""Images, from arrays in memory or from files on disk."""
