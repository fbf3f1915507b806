"""Finds what was learned, and words it for whoever asked: search, timeline, briefing and guard."""
