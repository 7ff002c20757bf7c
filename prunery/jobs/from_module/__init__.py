"""The user's own module, loaders and functions, read into a workload."""
