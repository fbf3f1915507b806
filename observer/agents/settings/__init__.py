"""Reads and edits the agents' own settings files, and records what was put there."""
