"""Titles: one plain line that states the lesson and can stand alone, cut from what was said."""

import re
from collections.abc import Iterable

from observer.distill.rules import prose
from observer.distill.rules.phrases import NARRATION, pattern, without_interjection

LENGTH = 85  # so that a row of search results fits 30 tokens

_LEAD = pattern(r"""
    ^(?:the (?:\w+ )?(?:issue|problem|bug|cause|reason|fix|solution|culprit)(?: here)?(?: (?:is|was)(?: that| to|:)|:) |
    (?:it )?turn(?:s|ed) out(?: that)? |i (?:can )?(?:see|found|noticed) that |i(?:'ve| have)? (?:also |successfully |now )*(?=\w+ed\b|made\b)|
    (?:previously|currently|specifically|in short|basically|additionally|note)[,:] )
""")
_ASIDE = pattern(r"""
     \((?:[^()]|\(\))*\)|,? (?:at|on|around|in) lines? \d+(?:[-–]\d+)?|(?<=\w):\d+(?:[-–]\d+)?\b|\bsuccessfully |
    ^in (?:the )?\S+(?: (?:method|function|class|file))?, 
""")
_PATH = re.compile(r"(?<![\w:/.~-])/?(?:[\w.@-]+/)+(?=[\w-]+\.[a-z]{1,4}\b)")
_LEANS = pattern(r"""
    ^(?:it|its|this|that|these|those|they|there|both|all|each|so|and|but|or|then|also|now|which|here|if|for|same|
    one|two|three|you|your|we|i|my|after|before|since|because|with|without|to|by|as|however|instead|otherwise)\b
""")
_EMPTY = pattern(r"""
    ^the (?:\w+ )?(?:issue|problem|bug|fix|change|error|solution|patch|code|method|function|result|cause)s?\b|
    \blines? \d|\b(?:the following|as follows|above|below|as expected|the bug|the issue|the fix)\b|https?://|\b[0-9a-f]{7,40}\b
""")
_DANGLES = pattern(
    r"\b(?:from|to|is|was|are|were|with|by|of|that|the|an?|for|like|in|as|it|this|calling|using|has|had)$"
)
_PURPOSE = pattern(r",? (?:to (?!the\b|an?\b)|so |that |and |for |when |since |before |by |with |in )")
_CONDITION = pattern(r"^(?:when|while|if|during|in|on)\b")


def best(candidates: Iterable[tuple[str, float]], subject: set[str]) -> str:
    """The clause that makes the best title. Candidates come with a head start; `subject` is what it should be about."""
    scored = [
        (head_start + _merit(title, subject) - (0.4 if index else 0), title)
        for sentence, head_start in candidates
        if sentence
        for index, title in enumerate(_wordings(sentence))
    ]
    return max(scored, key=lambda pair: pair[0])[1] if scored else ""


def fit(sentence: str) -> str:
    return prose.shorten(bare(sentence), LENGTH)


def brief(phrase: str, limit: int) -> str:
    """The core of a phrase such as "adding a lock in `src/db.py` so that writers take turns"."""
    text = _PATH.sub("", _ASIDE.sub("", phrase)).replace("`", "")
    purposes = [text[: match.start()] for match in _PURPOSE.finditer(text)]
    fitting = [start for start in (*prose.beginnings(text), *purposes) if 12 <= len(start) <= limit]
    return max(fitting, key=len, default="") or prose.shorten(text, limit)


def bare(sentence: str) -> str:
    return " ".join(prose.capitalised(sentence).replace("`", "").split()).rstrip(".:;,!。 ")


def _wordings(sentence: str) -> list[str]:
    text = _LEAD.sub("", without_interjection(sentence))
    text = _PATH.sub("", _ASIDE.sub("", text))
    fitting = [title for start in prose.beginnings(text) if 0 < len(title := bare(start)) <= LENGTH]
    whole = bare(text)
    return fitting if len(whole) <= LENGTH else [*fitting, fit(text)]


def _merit(title: str, subject: set[str]) -> float:
    terms = prose.terms(title)
    return (
        min(len(terms), 7) * 0.4
        + min(len(terms & subject), 3) * 0.4
        + 0.4 * bool(prose.names(title))
        - 3 * (len(title.encode(errors="replace")) < 22)
        - 2.5 * bool(_LEANS.match(title))
        - 2.5 * bool(_EMPTY.search(title))
        - 3 * bool(_DANGLES.search(title))
        - 3 * bool(NARRATION.match(title))
        - 3 * bool(_CONDITION.match(title) and "," not in title)
        - 1.8 * title.endswith("…")
        - 2 * title.endswith("?")
        - 0.3 * len(re.findall(r"[=\[\]{}<>\"|]", title))
    )
