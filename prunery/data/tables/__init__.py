"""Tables: from files to cells, and from cells to features and labels."""
