"""Drives the real agent clients against a scripted model on loopback."""
