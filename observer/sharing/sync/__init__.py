"""Keeps this store and a hub in step. Recall never waits for it: it only ever reads the local copy."""
