"""Recognises a lesson's words elsewhere, whatever their case and punctuation, so that forgetting can follow them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from observer.records.observations import Attempt, Observation

MARK = "[forgotten]"
RUN = 5  # words in a row that make an echo
MIN_SENTENCE = 12  # characters; anything shorter is said everywhere

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_ESCAPE = re.compile(r"\\[nrt]")  # stored records are searched as JSON


class Quotes:
    def __init__(self, texts: Iterable[str]) -> None:
        written = {sentence for text in set(texts) for sentence in _SENTENCE_END.split(text)} - {MARK}
        self._written = {sentence for sentence in written if len(plain(sentence)) >= MIN_SENTENCE}
        self._sentences = set(map(plain, self._written))
        self._runs = {run for sentence in self._sentences for run in _runs(sentence)}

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

    def struck_from(self, lesson: Observation) -> Observation:
        """Another lesson without these sentences. Its title stays, since that is what it is."""
        closure = lesson.closure
        return replace(
            lesson,
            why=self._struck(lesson.why),
            facts=tuple(fact for fact in map(self._struck, lesson.facts) if fact != MARK),
            tried=tuple(a for a in lesson.tried if not self._tell_of(a)),
            symptom=self._struck(lesson.symptom),
            cues=tuple(cue for cue in lesson.cues if not self.echo_in(cue)),
            closure=closure and replace(closure, reason=self._struck(closure.reason)),
        )

    def _tell_of(self, attempt: Attempt) -> bool:
        what = plain(attempt.what)
        is_named = len(what) >= MIN_SENTENCE and any(what in sentence for sentence in self._sentences)
        return is_named or self.are_in(attempt.what) or self.are_in(attempt.outcome)

    def _struck(self, text: str) -> str:
        if not self.are_in(text):
            return text
        return " ".join(MARK if self.are_in(sentence) else sentence for sentence in _SENTENCE_END.split(text))


def plain(text: str) -> str:
    return " ".join(re.findall(r"\w+", _ESCAPE.sub(" ", text).casefold()))


def _runs(words: str) -> Iterator[tuple[str, ...]]:
    split = words.split()
    return zip(*(split[start:] for start in range(RUN)), strict=False)
