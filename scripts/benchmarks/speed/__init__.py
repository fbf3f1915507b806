"""Speed and weight, beside claude-mem and at ten times the usual size."""
