"""Checks what observations cite against a working tree."""
