"""Budgets, schedules, the rate search and statistics. Pure: no torch, no I/O."""
