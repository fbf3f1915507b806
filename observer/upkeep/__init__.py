"""Keeps memory true: corrections, checks against the code, reconciliation, consolidation, forgetting and backups."""
