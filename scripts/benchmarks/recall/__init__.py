"""Measures the lessons and the recall of observer on real sessions. `python -m scripts.benchmarks.recall --help`."""
