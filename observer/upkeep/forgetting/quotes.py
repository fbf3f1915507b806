"""Recognises an observation's words elsewhere, whatever their case and punctuation, so that forgetting can follow
them."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

MARK = "[forgotten]"
RUN = 5  # words in a row that make an echo
MIN_SENTENCE = 12  # characters; anything shorter is said everywhere
MIN_LITERAL = 5

_SENTENCE_END = re.compile(r"((?<=[.!?])\s+|(?<=[。！？])|\n)")
_ESCAPE = re.compile(r"\\[nrt]")  # stored records are searched as JSON
_TOKEN = re.compile(r"\w+(?:[-.@]\w+)*", re.ASCII)
# With a digit, a joint or a capital inside, a token is a name, an address or a number and no word of prose.
_LITERAL = re.compile(r"[\d_.@]|[a-z][A-Z]|-\w+-|^[A-Z-]+$")
# So is one in quotes, or with a capital in mid-sentence.
_QUOTED = re.compile(r"(?<=[`'\"«„“])[\w-]+(?=[`'\"»“”])")
_MID_SENTENCE = re.compile(r"(?<=[\w,] )[\w-]+")


class Quotes:
    def __init__(self, texts: Iterable[str], *, besides: Iterable[str] = ()) -> None:
        """What is also said in the texts `besides` is not looked for."""
        written = {sentence for text in set(texts) for sentence in _SENTENCE_END.split(text)} - {MARK}
        others = plain("\n".join(besides))
        self._written = {s for s in written if len(plain(s)) >= MIN_SENTENCE and plain(s) not in others}
        self._sentences = set(map(plain, self._written))
        self._runs = {run for sentence in self._sentences for run in _runs(sentence)} - set(_runs(others))
        literals = {name for s in written for name in _literals(s) if f" {plain(name)} " not in f" {others} "}
        either = "|".join(map(re.escape, sorted(literals, key=len, reverse=True))) or "(?!)"
        self._literal = re.compile(rf"(?<![a-z0-9])(?:{either})(?![a-z0-9])", re.IGNORECASE)

    @property
    def fragments(self) -> set[str]:
        """A piece of each sentence, as written, for the database to look for."""
        return {max(re.findall(r"\w+", sentence), key=len)[1:] for sentence in self._written}

    def are_in(self, text: str) -> bool:
        """Whether the text holds a whole sentence."""
        words = plain(text)
        return any(sentence in words for sentence in self._sentences)

    def echo_in(self, text: str) -> bool:
        """Whether the text holds a whole sentence, or several words of one in a row."""
        return not self._runs.isdisjoint(_runs(plain(text))) or self.are_in(text)

    def trace_in(self, text: str) -> bool:
        """Whether the text holds an echo, or one of the names, addresses and numbers."""
        return bool(self._literal.search(_ESCAPE.sub(" ", text))) or self.echo_in(text)

    def struck(self, value: Any) -> Any:
        """A text, or every text in some JSON, with a mark in place of each trace."""
        if isinstance(value, dict):
            return {key: self.struck(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.struck(item) for item in value]
        if not isinstance(value, str) or not self.trace_in(value):
            return value
        text = "".join(MARK if self.echo_in(part) else part for part in _SENTENCE_END.split(value))
        return MARK if self.are_in(text) else self._literal.sub(MARK, text)  # a sentence may be wrapped over lines


def plain(text: str) -> str:
    return " ".join(re.findall(r"\w+", _ESCAPE.sub(" ", text).casefold()))


def _runs(words: str) -> Iterator[tuple[str, ...]]:
    split = words.split()
    return zip(*(split[start:] for start in range(RUN)), strict=False)


def _literals(sentence: str) -> Iterator[str]:
    names = (word for word in _MID_SENTENCE.findall(sentence) if word[0].isupper())
    found = (*filter(_LITERAL.search, _TOKEN.findall(sentence)), *_QUOTED.findall(sentence), *names)
    return (token for token in found if len(token) >= MIN_LITERAL)
