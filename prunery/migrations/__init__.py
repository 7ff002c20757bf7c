"""Alembic revisions of the service's database, applied at start."""
