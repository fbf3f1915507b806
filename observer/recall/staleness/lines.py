"""Finds cited lines in a file, wherever they moved and however a formatter laid them out.

Lines are compared as tokens. What formatters add or remove (space, quotes, parentheses, commas, semicolons) is ignored.
Lines that were commented out, or that now go on with something more, do not count as found.
"""

import re
from collections.abc import Iterator

ANCHORS = 8  # the search starts from the rarest of the cited lines' longest words
MAX_PLACES = 200  # where that word occurs; past this many, only an exact copy is found

_TOKEN = re.compile(r"""\w+|[^\w\s(),;\\'"`]""")
_FILLER = re.compile(r"""[\s(),;\\'"`]*""")
_COMMENT = re.compile(r"\s*(?:#+|//+|--|/\*+|<!--)\s*")
_ENDS_COMPLETE = re.compile(r"""[\w)\]'"`]\s*$""")
_GOES_ON = re.compile(r"""['"`]*[ \t]*(?:[+*%|&<>=?\[]|-(?!-)|/(?![/*>])|\.\w|(?:and|or|if)\b)""")


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(text)


def weight(text: str) -> int:
    """How many characters of it a formatter would leave alone."""
    return sum(map(len, tokens(text)))


def find(cited: str, text: str) -> Iterator[tuple[int, int]]:
    """The first and last line, counted from 1, of each place where `text` holds the cited lines."""
    wanted = tokens(cited)
    longest = sorted(dict.fromkeys(wanted), key=len, reverse=True)[:ANCHORS]
    if not wanted or not all(token in text for token in longest):
        return
    anchor = min(longest, key=text.count)
    reach = 4 * len(cited) + 200
    exact = text.find(cited.strip())
    seen = set()
    for place in _places(anchor, text, first=text.find(anchor, exact) if exact >= 0 else -1):
        window = list(_TOKEN.finditer(text, max(place - reach, 0), place + reach))
        at = next((index for index, token in enumerate(window) if token.start() == place), -1) - wanted.index(anchor)
        found = window[at : at + len(wanted)] if at >= 0 else []
        if place not in seen and [token[0] for token in found] == wanted:
            seen.add(place)
            start, end = found[0].start(), found[-1].end()
            if not _is_commented_out(text, start) and not _goes_on(cited, text, end):
                yield text.count("\n", 0, start) + 1, text.count("\n", 0, end) + 1


def holds(cited: str, text: str) -> bool:
    return next(find(cited, text), None) is not None


def _places(anchor: str, text: str, first: int) -> Iterator[int]:
    if first >= 0:
        yield first
    place = -1
    for _ in range(MAX_PLACES):
        place = text.find(anchor, place + 1)
        if place < 0:
            return
        yield place


def _is_commented_out(text: str, start: int) -> bool:
    before = text[text.rfind("\n", 0, start) + 1 : start]
    return bool(_COMMENT.fullmatch(before))


def _goes_on(cited: str, text: str, end: int) -> bool:
    """Whether `f(a)` became `f(a, b)`, or `x` became `x + 1`."""
    closers = cited[len(cited.rstrip(" \t\r\n(),;\\'\"`")) :].count(")")
    filler = _FILLER.match(text, end)
    for _ in range(closers):
        end = text.find(")", end, filler.end() if filler else end) + 1
        if not end:
            return True
    return bool(_ENDS_COMPLETE.search(cited[-80:]) and _GOES_ON.match(text, end))
