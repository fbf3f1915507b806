"""Recognises a secret again without keeping it, by its length and 32 bits of a hash that is salted with its session."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from urllib.parse import quote

from observer.capture.redact import REDACTED, redact_edit, repeatable, replaced
from observer.records.events import Event

MIN_LENGTH = 6
MIN_UNMISTAKABLE = 8  # a shorter value could be part of something else
MAX_LENGTH = 256

_ANYWHERE, _AS_WORD, _AS_PHRASE = "a", "w", "p"
_WINDOWS = {
    _ANYWHERE: r"(?=(\S{%d}))",
    _AS_WORD: r"(?:(?<![a-z0-9])|(?<=-p))(?=(\S{%d})(?![a-z0-9]))",
    _AS_PHRASE: r"(?<![a-z0-9])(?=(.{%d})(?![a-z0-9]))",
}
_DIGIT_OR_SIGN = re.compile(r"[\d!@#$%^&*+]")
# Passwords that products come with, and that mostly mean the product.
_DEFAULTS = re.compile(r"password|postgres|elastic|rabbitmq|keycloak|localhost|changeme|example|develop|database")


def of(secrets: Iterable[str], session: str, *, is_typed: bool) -> set[str]:
    """Of those worth following. A plain word is, only if the user typed it: elsewhere it is mostly a stand-in."""
    found = set()
    values = [value for secret in secrets for value in repeatable(secret, is_typed=is_typed)]
    # A last "!" may be the sentence's, or be taken for it when a title is made.
    for secret in {form for whole in values for form in (whole, whole.rstrip("!?."))}:
        if not MIN_LENGTH <= len(secret) <= MAX_LENGTH or "\n" in secret or REDACTED in secret:
            continue
        value, has_spaces = _lowered(secret), len(secret.split()) > 1
        is_mixed = any(map(str.isalpha, value)) and bool(_DIGIT_OR_SIGN.search(value))
        is_long = len(value) >= MIN_UNMISTAKABLE
        if is_mixed or (is_typed and (is_long or value.isdigit()) and not _DEFAULTS.match(value)):
            shape = _AS_PHRASE if has_spaces else _ANYWHERE if is_mixed and is_long else _AS_WORD
            spellings = {value, quote(secret, safe="", errors="replace").lower()}
            found |= {f"{shape}{len(spelling)}:{_hash(session, spelling)}" for spelling in spellings}
    return found


class Known:
    """Removes the secrets that have these fingerprints, in any case."""

    def __init__(self, session: str, fingerprints: Iterable[str]) -> None:
        self._session = session
        self._hashes: defaultdict[str, set[str]] = defaultdict(set)
        for fingerprint in fingerprints:
            form, _, digest = fingerprint.partition(":")
            self._hashes[_WINDOWS[form[0]] % int(form[1:])].add(digest)

    def remove(self, text: str) -> str:
        lowered = _lowered(text)
        spans = [
            (*window.span(1), REDACTED)
            for windows, hashes in self._hashes.items()
            for window in re.finditer(windows, lowered)
            if _hash(self._session, window[1]) in hashes
        ]
        return replaced(text, spans)

    def remove_from(self, event: Event) -> Event:
        return replace(
            event,
            text=self.remove(event.text),
            input=self.remove(event.input),
            intent=self.remove(event.intent),
            edits=tuple(redact_edit(edit, self.remove) for edit in event.edits),
        )


def _lowered(text: str) -> str:
    return text.replace("İ", "i").lower()  # the one letter whose lower case is longer


def _hash(session: str, value: str) -> str:
    return hashlib.blake2s(f"{session}\n{value}".encode(errors="replace"), digest_size=4).hexdigest()
