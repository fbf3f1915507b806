"""The hub: a stateless HTTP service that keeps one ordered log per project, and one per person, in PostgreSQL."""
