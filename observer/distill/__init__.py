"""Events become observations here. Values in, values out: no files, clocks or models."""
