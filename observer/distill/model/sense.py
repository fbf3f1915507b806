"""Tells a reply from a model that was out of its depth: it fits the schema, but copies, repeats itself or rambles."""

from collections.abc import Sequence

from observer.records.terms import terms

MIN_TERMS = 6  # fewer say too little to judge
MIN_SHARED = 2  # even in another language, an observation uses some of the session's names
MIN_VARIETY = 0.4  # distinct terms, of all
MAX_COPIED = 0.9  # of its runs of three terms


class Sense:
    """Judges the wording of replies to one request."""

    def __init__(self, instructions: str, excerpt: str) -> None:
        shown = terms(excerpt)
        self._shown = set(shown)
        self._asked_runs, self._shown_runs = _runs(terms(instructions)), _runs(shown)

    def is_garbled(self, *parts: str) -> bool:
        """Whether the parts of an observation or recap say the same, go round in circles, or are not about the
        session."""
        each = [tuple(found) for part in parts if (found := terms(part))]
        said = [term for part in each for term in part]
        if len(said) < MIN_TERMS:
            return False
        return (
            len(each) > 1 == len(set(each))
            or len(set(said)) < MIN_VARIETY * len(said)
            or len(self._shown.intersection(said)) < MIN_SHARED
            or _is_from(self._asked_runs, each)
        )

    def is_copied(self, *parts: str) -> bool:
        """Whether they are only lines of the excerpt, which show no understanding of it."""
        return _is_from(self._shown_runs, [terms(part) for part in parts])


def _runs(said: Sequence[str]) -> set[tuple[str, ...]]:
    return set(zip(said, said[1:], said[2:], strict=False))


def _is_from(source: set[tuple[str, ...]], parts: Sequence[Sequence[str]]) -> bool:
    runs = set().union(*map(_runs, parts))
    return bool(runs) and len(runs & source) >= MAX_COPIED * len(runs)
