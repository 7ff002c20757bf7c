"""The types that every part shares: jobs, events and reports."""
