"""Caches for functions of a transcript's text, which can be megabytes that must not stay in memory."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

T = TypeVar("T")


def recent(count: int, longest: int = 32_000) -> Callable[[Callable[[str], T]], Callable[[str], T]]:
    """Remembers the results for the last `count` texts of up to `longest` characters."""

    def decorate(function: Callable[[str], T]) -> Callable[[str], T]:
        cached = lru_cache(count)(function)

        @wraps(function)
        def call(text: str) -> T:
            return cached(text) if len(text) <= longest else function(text)

        return call

    return decorate
