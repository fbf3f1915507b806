"""Gives freed memory back to the system. glibc keeps it, for each thread apart, so a daemon would only ever grow."""

import ctypes

_M_ARENA_MAX = -8

_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "gnu_get_libc_version")


def share_among_threads() -> None:
    """Call it before any thread starts. Only the first thread's heap can be trimmed to its end."""
    if _IS_GLIBC:
        _libc.mallopt(_M_ARENA_MAX, 1)


async def trim() -> None:
    if _IS_GLIBC:
        _libc.malloc_trim(ctypes.c_size_t(0))
