"""Counts the parts of a reply that are plainly wrong. Whether a sentence is true cannot be checked, but a model that
often slips where it can be checked is not to be believed elsewhere.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from observer.distill.model.grounding import invents, known_text, quoted_at
from observer.distill.model.reply import Claim
from observer.distill.model.request import Excerpt
from observer.records.sessions import Recap
from observer.records.terms import is_unspaced, words

MAX_SHARE = 0.15  # of the parts; a single slip is always forgiven

_NAME = re.compile(r"\b[A-Za-z][A-Za-z0-9]*_\w+|\b\w+(?=\(\))|(?<=://)[\w.-]*\w", re.ASCII)
_CODE = re.compile(r"`[^`]*`")


@dataclass(frozen=True, slots=True)
class Slips:
    count: int
    parts: int

    @property
    def are_too_many(self) -> bool:
        return self.count > max(1, MAX_SHARE * self.parts)


def count_slips(claims: Sequence[Claim], recap: Recap | None, excerpt: Excerpt) -> Slips:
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
    known = known_text(excerpt)
    checks += (_is_a_scrap(text) or _is_made_up(text, known) for text in sentences if text)
    checks += (_is_made_up(text, known) for text in phrases if text)
    return Slips(sum(checks), len(checks))


def _is_a_scrap(text: str) -> bool:
    worded = [piece for piece in text.split() if any(map(str.isalpha, piece))]
    return len(worded) < 2 and not any(map(is_unspaced, words(text)))


def _is_made_up(text: str, known: str) -> bool:
    """Whether it has a name that the session never had, or the debris of a template or of JSON."""
    prose = _CODE.sub("", text)
    return (
        invents(text, known)
        or any(name.lower() not in known for name in _NAME.findall(text))
        or any(prose.count(opening) != prose.count(closing) for opening, closing in ("[]", "{}"))
    )
