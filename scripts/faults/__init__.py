"""Long runs under faults. tests/faults runs the same code at a smaller size."""
