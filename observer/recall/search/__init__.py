"""Finds what was asked for, by keywords and by meaning. Scope and filters apply before ranking."""
