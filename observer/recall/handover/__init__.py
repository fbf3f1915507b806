"""Hands unfinished work to the next agent."""
