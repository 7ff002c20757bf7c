"""What `filter_pruning` removes besides channels. Each kind is one file, and all share one rate."""
