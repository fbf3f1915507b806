"""Brings in what other tools remember, and observer's own exports. Sources are only read, and redacted on the way."""
