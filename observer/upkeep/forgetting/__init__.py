"""Forgets for good: in the database, its indexes and its backups."""
