"""Whether an edit is like one that was undone. It compares what each edit changed, not the lines around that."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from observer.records.events import Edit

MAX_CHARACTERS = 4000
SAME_PLACE = 0.6  # share of the replaced words that two edits have in common
ALIKE_IN_PLACE = 0.5  # share of the new words, for edits of the same lines
ALIKE_ELSEWHERE = 0.75
MIN_WORDS = 4  # fewer new words than this say nothing unless they are the same ones, in the same place

_TOKEN = re.compile(r"\d+(?:[._]\d+)*|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+|[=!<>]=+|&&|\|\||[-+*/%<>!?&|^~]")
_COMMENT = re.compile(r"(?m)(?:^|\s)(?:#|//)\s.*$")
_FILLER = frozenset(
    "self this def fn func function let var const return if else in is for import from as the a of to".split()  # noqa: SIM905
)


@dataclass(frozen=True, slots=True)
class _Change:
    before: frozenset[str]
    gained: frozenset[str]
    lost: frozenset[str]
    direction: tuple[int, ...]  # of each number that it changed, if it changed nothing else


def is_like(edits: Sequence[Edit], undone: Sequence[Edit]) -> bool:
    """Edits are compared within a file: each stretch with each, and all of them together."""
    for path in {edit.path for edit in edits} & {edit.path for edit in undone}:
        new, old = ([edit for edit in side if edit.path == path] for side in (edits, undone))
        if any(edit.whole_file and _contains(edit.added, old) for edit in new):
            return True
        earlier = _changes(old)
        if any(_alike(change, other) for change in _changes(new) for other in earlier):
            return True
    return False


def _changes(edits: Sequence[Edit]) -> list[_Change]:
    pairs = [(edit.removed, edit.added) for edit in edits[:12]]
    if len(pairs) > 1:
        pairs.append(("\n".join(removed for removed, _ in pairs), "\n".join(added for _, added in pairs)))
    return [_change(removed, added) for removed, added in pairs if not _only_imports(removed + "\n" + added)]


def _change(removed: str, added: str) -> _Change:
    before, after = _tokens(removed), _tokens(added)
    words_before, words_after = (
        Counter(token for token in tokens if not token[0].isdecimal()) for tokens in (before, after)
    )
    direction: tuple[int, ...] = ()
    if words_before == words_after:
        old, new = ([_number(token) for token in tokens if token[0].isdecimal()] for tokens in (before, after))
        direction = tuple(1 if b > a else -1 for a, b in zip(old, new, strict=False) if a != b)
    gained, lost = words_after - words_before, words_before - words_after
    return _Change(frozenset(words_before), frozenset(gained) - _FILLER, frozenset(lost) - _FILLER, direction)


def _alike(one: _Change, other: _Change) -> bool:
    same_place = _overlap(one.before, other.before) >= SAME_PLACE
    if one.direction or other.direction:
        return one.before == other.before and one.direction == other.direction
    if min(len(one.gained), len(other.gained)) >= MIN_WORDS:
        return _overlap(one.gained, other.gained) >= (ALIKE_IN_PLACE if same_place else ALIKE_ELSEWHERE)
    if one.gained or other.gained:
        return one.gained == other.gained and (same_place or (not one.before and not other.before))
    return same_place and _overlap(one.lost, other.lost) >= ALIKE_ELSEWHERE


def _contains(content: str, undone: Sequence[Edit]) -> bool:
    """For a file that is written whole, where nothing says what changed."""
    written = {line.strip() for edit in undone for line in edit.added.splitlines()}
    written -= {line.strip() for edit in undone for line in edit.removed.splitlines()}
    telling = {line for line in written if len(line) >= 8 and not _only_imports(line)}
    return bool(telling) and telling <= {line.strip() for line in content.splitlines()}


def _only_imports(text: str) -> bool:
    return all(line.startswith(("import ", "from ", "use ", "#include")) for line in text.splitlines() if line.strip())


def _tokens(text: str) -> list[str]:
    tokens = _TOKEN.findall(_COMMENT.sub("", text[:MAX_CHARACTERS]))
    return [token.lower().removesuffix("s") if len(token) > 4 else token.lower() for token in tokens]


def _number(token: str) -> tuple[float, ...]:
    """Comparable, also for a version such as 1.10.2."""
    digits = token.replace("_", "")
    return tuple(map(float, digits.split("."))) if digits.count(".") > 1 else (float(digits),)


def _overlap(one: frozenset[str], other: frozenset[str]) -> float:
    return 2 * len(one & other) / (len(one) + len(other)) if one and other else 0.0
