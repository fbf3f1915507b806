"""Gives freed memory back to the system. glibc keeps it, for each thread apart, so a daemon would only ever grow."""

import ctypes

# macOS and musl have no such call, and give memory back by themselves.
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def trim() -> None:
    if _malloc_trim:
        _malloc_trim(ctypes.c_size_t(0))
