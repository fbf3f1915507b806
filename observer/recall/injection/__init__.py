"""Decides what an agent is told unasked, and words it."""
