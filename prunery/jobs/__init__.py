"""The two ways in, a job file and `prunery.compress`, which both build one `Workload`."""
