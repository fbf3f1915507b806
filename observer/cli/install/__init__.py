"""Connects observer to the agents on this machine, checks the connection, and takes it out again."""
