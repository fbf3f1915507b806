"""Titles: one plain line that states the lesson and can stand alone, cut from what was said."""

import re
from collections.abc import Iterable, Set

from observer.distill.rules import prose
from observer.distill.rules.phrases import DECIDES, GERUNDS, NARRATION, Phrase, pattern, without_interjection

LENGTH = 85  # so that a row of search results fits 30 tokens
RICH_SUBJECT = 10  # terms; a title that has none of so many is about something else
_MERIT_CEILING = 4.01  # just above the most that `_merit` gives

_LEAD = pattern(r"""
    ^(?:the (?:\w+ )?(?:issue|problem|bug|cause|reason|fix|solution|
    culprit)(?: here)?(?: (?:is|was)(?: that| to|:|(?= `))|:)|
    the (?:issue|problem|bug|error) (?:is|was|occur\w+)\b.{0,90}?\b(?:where|because)|
    (?:i(?:'ve| have)? )?(?:successfully )?fixed (?:the|an?) (?:\w+ )?(?:bug|issue)\b.{0,60}?\bwhere|
    (?:it )?turn(?:s|ed) out(?: that)?|i (?:can )?(?:see|found|noticed) that|
    i(?:'ve| have)?(?: also| now)*(?= \w+ed\b| (?:made|chose|went)\b)|
    (?:previously|currently|specifically|in short|basically|
    additionally|note)[,:]?|(?:bug|option|step) \w:|now:?|`?[\w/.-]+\.[a-z]{1,4}`?(?::| [—–-]))\s
""")
_FILE = r"`?[\w/.-]+\.(?:py|[jt]sx?|go|rs|java|rb|c|cc|cpp|h|cs|php|kt|swift|sh)(?::[\d-]+)?`?(?!\w|\()"
_ASIDE = pattern(r"""
    \s\((?:[^()]|\(\))*\)|,? (?:at|on|around|in) lines? \d+(?:[-–]\d+)?|(?<=[a-z]):\d+(?:[-–]\d+)?\b|\bsuccessfully\s|
    ^in (?:the )?[^\s,]+(?: (?:method|function|class|file))?,\s
""")
_PLACE = pattern(rf"\s(?:in|of) {_FILE}")
_KIND = pattern(r"\bthe (`[^`]+`) (?:method|function|class|property)\b")
_PATH = re.compile(r"(?<![\w:/.~-])/?(?:[\w.@-]+/)+(?=[\w-]+\.[a-z]{1,4}\b)")
_DETAIL = pattern(rf"""
    ,? (?:to (?=(?:{"|".join(GERUNDS)}|properly|correctly|catch|check|match|support)\b)|by (?=\w+ing\b)|so\s|
    when\s|before\s|after\s|instead of\s|with the error|
    (?<!ing )and (?=\w+(?:ed|ing)\b)|that (?=\w+s\b))
""")
_LEANS = pattern(r"""
    ^(?:it|its|this|that|these|those|they|there|some|both|all(?! \d)|each|so|and|but|or|then|also|now|which|here|if|
    for|same|even|one|two|three|you|your|we|i|my|after|before|since|because|with|without|to|by|as|however|instead|
    otherwise|need|can|could|is|are|do|does|hm+|
    (?:us|creat|call|return|check|add|handl|preserv|ensur|maintain|allow|make|keep)e?s)\b
""")
_EMPTY = Phrase(r"""
    ^the (?:\w+ )?(?:issue|problem\w*|bug|fix|change|error|solution|patch|code|method|function|result|reason|test|
    implementation)s?\b|\bi(?:'ll|'m)?\b|\blines? \d|\b(?:the following|as follows|above|below|as expected|
    the (?:\S+ ){0,3}(?:bug|issue|fix)|your?|my|the same \w+$)\b|https?://|\b[0-9a-f]{7,40}\b|
    \b(?:one|two|three|four|\d+) (?:\w+ )?(?:lines?|files|changes|parts|places|locations|ways)\b|
    \bthe (?:code|method|function|operation|case|feature request)\b(?! `)|\b(?:these|those)\b|^based on|
    ^\w+ed (?:it|them|this|that)\b|
    \b(?:to|be|would|was|where|\w+ly): |^added an? (?:\w+ )?check\b|^(?:\w+ ){1,2}tests? verif|^updated (?:\w+ )?test|
    ^added (?:an? |new |comprehensive )*(?:tests?|imports?|\w+ imports?)\b|
    ^(?:modified|updated|changed) (?:the |in )?\S+(?: \w+)?$
""")
_DANGLES = Phrase(r"""
    \b(?:from|to|is|was|are|were|with|by|of|that|the|an?|for|like|in|as|which|calling|using|has|had|and|or|where|due|
    not to \w+|even|though|would|just|only)$|[—–-]$|'s$
""")
# A cut that ends so has most likely lost the verb's object: "was not stripping leading", "could not detect".
_CUT_SHORT = Phrase(r"\b(?:[a-z]{3,}(?:ed|ing)|(?:\w+n't|not|to|that)(?: \w+ly)? [a-z]+)$")
_STUMP = Phrase(r"(?:[,:—–]|\s-|\b(?:(?<!ing )and|but|because|so|which))(?: \S+){0,2}$")
_BECAUSE = pattern(r" because (?!of\b)")
_PREPOSITION = pattern(r",? (?:in|for|from|with|on|at|as|due to|using|via|like|during|inside|within|and|where)\s")
_CONDITION = pattern(r"^(?:when|while|if|during|in|on)\b")
_VERB = Phrase(r"""
    \b(?:is|was|are|were|has|had|have|does|did|do|can|could|would|will|now|never|only|must|should|made|took|kept|gave|
    \w+n't|[a-z]{2,}ed|[a-z]{2,}[^s\W]s)\b
""")


def best(candidates: Iterable[tuple[str, float]], subject: Set[str]) -> str:
    """The clause that makes the best title. Candidates come with a head start; `subject` is what it should be about."""
    scored: list[tuple[float, int, str]] = []
    for place, (sentence, head_start) in sorted(enumerate(candidates), key=lambda pair: -pair[1][1]):
        for title, loss in _wordings(sentence) if _can_win(head_start, scored) else ():
            if title and _can_win(head_start - loss, scored):
                scored.append((head_start + _merit(title, subject) - loss, -place, title))
    return max(scored, key=lambda entry: entry[:2])[2] if scored else ""


def stands_alone(title: str) -> bool:
    return bool(title) and _merit(title, set()) >= 1.5


def says_nothing(title: str) -> bool:
    """It breaks off, leans on what was said before it, or is as bare as "Commit this"."""
    is_bare = title.isascii() and len(prose.terms(title)) < 2
    return is_bare or title.endswith("…") or bool(_LEANS.match(title))


def tells_of_a_change(title: str) -> bool:
    """As "Add a lock" and "Added a lock" do, and "Writers share one file" does not."""
    return title.partition(" ")[0].lower() in GERUNDS


def fit(sentence: str) -> str:
    return prose.shorten(bare(sentence), LENGTH)


def brief(phrase: str, limit: int) -> str:
    """The core of a phrase such as "adding a lock in `src/db.py` so that writers take turns"."""
    text = _PATH.sub("", _ASIDE.sub("", phrase)).rstrip(".!")
    starts = [start for wording in (text, _KIND.sub(r"\1", _PLACE.sub("", text))) for start in _starts(wording)]
    fitting = [start for start in starts if start == text or len(prose.terms(start)) >= 3 or prose.names(start)]
    for options in (fitting, _last_resorts(text)):
        if longest := max((start for start in options if len(start) <= limit), key=len, default=""):
            return longest
    return prose.shorten(text, limit)


def bare(sentence: str) -> str:
    return " ".join(prose.capitalised(sentence).replace("`", "").split()).rstrip(".:;,!。 ")


def _can_win(head_start: float, scored: list[tuple[float, int, str]]) -> bool:
    return all(head_start + _MERIT_CEILING > score for score, _, _ in scored)


def _starts(text: str) -> list[str]:
    details = (text[: match.start()] for match in _DETAIL.finditer(prose.masked(text, brackets=True)))
    # A cut that leaves a stump of a clause, as in "… — deciding", is no cut.
    return [*prose.beginnings(text), *(start for start in details if not _STUMP.search(start))]


def _last_resorts(text: str) -> list[str]:
    """Cut before a preposition, which still reads better than an ellipsis."""
    starts = (text[: match.start()] for match in _PREPOSITION.finditer(prose.masked(text, brackets=True)))
    return [start for start in starts if len(start) >= 30 and not _STUMP.search(start) and not _DANGLES.search(start)]


def _wordings(sentence: str) -> list[tuple[str, float]]:
    """Each way to make the sentence fit, with how much is lost by it."""
    text = _ASIDE.sub("", without_interjection(sentence))
    text = _PATH.sub("", _LEAD.sub("", text))
    if len(bare(text)) > LENGTH:
        text = _KIND.sub(r"\1", _PLACE.sub("", text))
    if len(whole := bare(text)) <= LENGTH:
        return [(whole, 0)]
    clauses = [(bare(start), 1 - len(start) / len(text)) for start in _starts(text)]
    if _CONDITION.match(text) and (comma := prose.masked(text, brackets=True).find(", ")) > 0:
        clauses += [(bare(start), 1) for start in _starts(text[comma + 2 :])]
    if (because := _BECAUSE.search(prose.masked(text, brackets=True))) and not DECIDES.search(sentence):
        # The reason is the lesson; what it explains is less without it.
        clauses = [(title, loss + 1) for title, loss in clauses]
        clauses += [(bare(start), 0.5) for start in _starts(text[because.end() :])]
    clauses += [(bare(start), 2 - len(start) / len(text)) for start in _last_resorts(text)]
    fitting = [(title, loss) for title, loss in clauses if len(title) <= LENGTH]
    whole_clauses = {bare(start) for start in prose.beginnings(text)}
    return [
        *((title, loss + 3 * bool(title not in whole_clauses and _CUT_SHORT.search(title))) for title, loss in fitting),
        (fit(text), 5),
    ]


def _merit(title: str, subject: Set[str]) -> float:
    terms = prose.terms(title)
    return (
        min(len(terms), 6) * 0.4
        + min(len(terms & subject), 3) * 0.4
        + 0.4 * bool(prose.names(title))
        - 1.0 * bool(len(subject) >= RICH_SUBJECT and not terms & subject and not prose.names(title))
        - 3 * (len(title.encode(errors="replace")) < 22)
        - 3 * bool(_LEANS.match(title))
        - 2.5 * bool(_EMPTY.search(title))
        - 4 * bool(_DANGLES.search(title))
        - 6 * bool(NARRATION.match(title) or title.startswith(("I'm", "I’m")))
        - 3 * bool(_CONDITION.match(title) and not _VERB.search(title.partition(",")[2]))
        - 1.5 * (not tells_of_a_change(title) and not _VERB.search(title))
        - 2 * title.endswith("?")
        - 0.5 * len(re.findall(r"[=\[\]{}<>\"|→]|: | [—–-] ", title.removeprefix("Fixed: ")))
    )
