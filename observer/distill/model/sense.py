"""Tells a reply from a model that was out of its depth: it fits the schema, but copies, repeats itself or rambles.

Whether a sentence is true cannot be checked, but a model that often slips where it can be checked is not to be believed
elsewhere.
"""

import re
from collections.abc import Sequence

from observer.distill.model.grounding import invents, quoted_at
from observer.distill.model.reply import Claim, Malformed
from observer.distill.model.request import Excerpt
from observer.records.sessions import Recap
from observer.records.terms import is_unspaced, terms, words

MIN_TERMS = 6  # fewer say too little to judge
MIN_SHARED = 2  # even in another language, an observation uses some of the session's names
MIN_VARIETY = 0.4  # distinct terms, of all
MAX_COPIED = 0.9  # of its runs of three terms
MAX_SLIPS = 0.15  # of the parts; a single slip is always forgiven

_NAME = re.compile(r"\b[A-Za-z][A-Za-z0-9]*_\w+|\b\w+(?=\(\))|(?<=://)[\w.-]*\w", re.ASCII)
_CODE = re.compile(r"`[^`]*`")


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


def count_slips(claims: Sequence[Claim], recap: Recap | None, excerpt: Excerpt) -> int:
    """How many parts of a reply are plainly wrong. Raises Malformed if that is too many."""
    sentences = [recap.goal, *recap.constraints, *recap.done, *recap.left_open] if recap else []
    phrases = [recap.next_step] if recap else []  # where one word can be enough
    checks = []
    for claim in claims:
        sentences += (claim.title, claim.why, *claim.facts, *claim.questions)
        phrases += (text for attempt in claim.tried for text in (attempt.what, attempt.outcome))
        if claim.quote:
            checks.append(quoted_at(claim, excerpt.events) is None)
        if claim.replaces:
            checks.append(not all(0 <= place < len(excerpt.observations) for place in claim.replaces))
    checks += (_is_a_scrap(text) or _is_made_up(text, excerpt) for text in sentences if text)
    checks += (_is_made_up(text, excerpt) for text in phrases if text)
    if (slips := sum(checks)) > max(1, MAX_SLIPS * len(checks)):
        raise Malformed(f"{slips} of its {len(checks)} parts are scraps or made up, so the model may be too small")
    return slips


def _is_a_scrap(text: str) -> bool:
    worded = [piece for piece in text.split() if any(map(str.isalpha, piece))]
    return len(worded) < 2 and not any(map(is_unspaced, words(text)))


def _is_made_up(text: str, excerpt: Excerpt) -> bool:
    """Whether it has a name that the session never had, or the debris of a template or of JSON."""
    prose = _CODE.sub("", text)
    return (
        invents(text, excerpt)
        or any(name.lower() not in excerpt.known for name in _NAME.findall(text))
        or any(prose.count(opening) != prose.count(closing) for opening, closing in ("[]", "{}"))
    )


def _runs(said: Sequence[str]) -> set[tuple[str, ...]]:
    return set(zip(said, said[1:], said[2:], strict=False))


def _is_from(source: set[tuple[str, ...]], parts: Sequence[Sequence[str]]) -> bool:
    runs = set().union(*map(_runs, parts))
    return bool(runs) and len(runs & source) >= MAX_COPIED * len(runs)
