"""From agents' files to events that are safe to store: tailed, redacted, compacted and scoped."""
