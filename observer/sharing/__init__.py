"""Memory that comes in and goes out: imports, exports, lessons shared through git, and sync with a hub."""
