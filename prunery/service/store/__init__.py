"""What the API and the workers share: the tables, the queue and the files."""
