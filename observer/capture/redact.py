"""Removes secrets and `<private>` spans from text, and leaves hashes, ids, paths and code as they are.

Redacting twice changes nothing more, and the time taken is linear in the length of the text.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from observer.capture import named_secrets, spoken_secrets, vendor_tokens
from observer.records.caching import recent
from observer.records.events import Edit
from observer.records.observations import Attempt, Draft
from observer.records.terminal import plain

REDACTED = "[redacted]"
PRIVATE = "[private]"
MAX_PASSES = 5  # removing one secret can bring the name of another next to its value
MAX_PRIVATE_WORDS = 100  # of one span, that are followed through the session

D = TypeVar("D", bound=Draft)

_PRIVATE_TAG = re.compile(r"<(/?)private(?:\s[^<>]{0,200})?>", re.IGNORECASE | re.ASCII)
_KEY_BEGIN = re.compile(r"-----? ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-----?|Private-Lines: \d+")
_KEY_END = re.compile(r"-----? ?END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-----?")
_BASE64_LINE = re.compile(r"[A-Za-z0-9+/=]{16,}")
_KEY_GAP = 120  # between lines of a key there may be quotes, line numbers, file names or headers


def redact(text: str) -> str:
    """Control sequences go first, so that a colour code cannot hide a secret by splitting it."""
    return take_secrets(plain(text))[0]


@recent(256, longest=200)  # paths and commands, which a session repeats many times
def take_secrets(text: str) -> tuple[str, tuple[str, ...]]:
    """The redacted text, and its secrets and private spans. For text that has been through `terminal.plain`."""
    secrets: list[str] = []
    for _ in range(MAX_PASSES):
        spans = _spans(text)
        secrets += (text[start:end] for start, end, _ in spans)
        before, text = text, replaced(text, spans)
        if text == before:
            break
    return text, tuple(secrets)


def repeatable(secret: str, *, is_typed: bool) -> list[str]:
    """How a secret may recur. A private span does without its tags, and counts only if the user typed it."""
    if not _PRIVATE_TAG.match(secret):
        return [secret]
    inner = _PRIVATE_TAG.sub("", secret).strip() if is_typed else ""
    words = (word.strip("\"'`.,;:()") for word in inner.split() if len(word) <= named_secrets.MAX_JUDGED)
    return [inner, *islice(filter(named_secrets.looks_like_password, words), MAX_PRIVATE_WORDS)]


def replaced(text: str, spans: Iterable[tuple[int, int, str]]) -> str:
    """With each span's marker in its place. Spans that overlap get one."""
    parts: list[str] = []
    done = 0
    for start, end, marker in sorted(spans):
        if start >= done:
            parts += (text[done:start], marker)
        done = max(done, end)
    return "".join((*parts, text[done:]))


def redact_edit(edit: Edit, remove: Callable[[str], str] = redact) -> Edit:
    return replace(edit, removed=remove(edit.removed), added=remove(edit.added), context=remove(edit.context))


def redact_draft(draft: D, remove: Callable[[str], str] = redact) -> D:
    return replace(
        draft,
        title=remove(draft.title),
        why=remove(draft.why),
        facts=tuple(map(remove, draft.facts)),
        tried=tuple(Attempt(remove(attempt.what), remove(attempt.outcome)) for attempt in draft.tried),
        files=tuple(map(remove, draft.files)),
        symptom=remove(draft.symptom),
        cues=tuple(map(remove, draft.cues)),
        signatures=tuple(map(remove, draft.signatures)),
        citations=tuple(
            replace(cited, lines=remove(cited.lines), version=remove(cited.version)) for cited in draft.citations
        ),
        undone=tuple(redact_edit(edit, remove) for edit in draft.undone),
    )


def _spans(text: str) -> list[tuple[int, int, str]]:
    if not text:
        return []
    ascii_text = text.encode("ascii", "replace")
    # Unlike `str.lower`, this keeps every offset.
    lowered = ascii_text.lower().decode()
    spans = [(*span, REDACTED) for span in (*vendor_tokens.find(text, ascii_text), *named_secrets.find(text, lowered))]
    spans += [(*span, REDACTED) for span in spoken_secrets.find(text)]
    if "private" in lowered:
        spans += [(*span, PRIVATE) for span in _private_spans(text)]
        spans += [(*span, REDACTED) for span in _key_blocks(text)]
    return spans


def _private_spans(text: str) -> Iterator[tuple[int, int]]:
    """A span that is never closed runs to the end."""
    depth = start = 0
    for tag in _PRIVATE_TAG.finditer(text):
        if not tag[1]:
            start = start if depth else tag.start()
            depth += 1
        elif depth:
            depth -= 1
            if not depth:
                yield start, tag.end()
    if depth:
        yield start, len(text)


def _key_blocks(text: str) -> Iterator[tuple[int, int]]:
    """Also a key whose beginning or end was cut off, as by `head` or `tail`."""
    done = 0
    for begin in _KEY_BEGIN.finditer(text):
        if begin.start() < done:
            continue
        done = _key_body(text, begin.end())
        if done > begin.end():
            end = _KEY_END.search(text, done, done + _KEY_GAP)
            done = end.end() if end else done
            yield begin.start(), done
    done = 0
    for end in _KEY_END.finditer(text):
        backwards = text[done : end.start()][::-1]
        if length := _key_body(backwards, 0):
            yield end.start() - length, end.end()
        done = end.end()


def _key_body(text: str, at: int) -> int:
    """Where the lines of base64 that follow `at` end."""
    while near := _BASE64_LINE.search(text, at, at + _KEY_GAP):
        if "-----" in text[at : near.start()]:
            break
        at = (_BASE64_LINE.match(text, near.start()) or near).end()
    return at
