"""The values that every other part passes around. Nothing here does I/O."""
