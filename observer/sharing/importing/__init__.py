"""Brings in what other tools remember, and observer's own exports. Sources are only read, and redacted on the way."""

from observer.sharing.importing.sources import KINDS, Found, find_sources

__all__ = ["KINDS", "Found", "find_sources"]
