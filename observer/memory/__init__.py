"""The facade that every surface calls, its jobs, and the client of the daemon. Hooks load this file: keep it empty."""
