"""Federated averaging: partitions, clients, the processes that run them, and the average."""
