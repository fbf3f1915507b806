"""The long-running process: it holds the lock, runs the pipeline and answers hooks, MCP and HTTP."""
