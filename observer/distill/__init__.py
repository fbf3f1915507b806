"""Events become lessons here. Values in, values out: no files, clocks or models."""
