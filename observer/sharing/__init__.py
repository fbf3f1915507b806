"""Memory that comes in and goes out: imports, exports, observations shared through git, and sync with a hub."""
