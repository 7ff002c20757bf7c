"""Federated averaging on MNIST: sweeps of its settings, and its speed and memory."""
