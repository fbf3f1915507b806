"""Tells a prompt that names no new task from one that does, by what is left of it without the words for going on."""

import re

from observer.recall.injection import relevance
from observer.recall.search.query import read_query
from observer.records.terms import is_unspaced, terms, terms_of, words

MAX_PROMPT = 200  # characters
MAX_WORDS_ABROAD = 7  # "mach weiter, wo du aufgehört hast"
MAX_UNSPACED = 12
MAX_LEAD = 20  # characters, as in "ok, can you please "

_GOES_ON = re.compile(
    r"\b(?:continu(?:e|ing)|resume|proceed|finish|(?:carry|go) on|keep (?:going|at)|pick\b.{0,12}\bup|take\b.{0,8}over"
    r"|left off|where were we|hand-?o(?:ver|ff))\b",
    re.I,
)
_GOES_ON_ABROAD = re.compile(
    r"\b(?:continu(?:a|ar|ez|er|ons|emos|iamo)\b|continú|weiter(?:machen)?\b|fortfahr|forts[äæe]t|sigue\b|reprend"
    r"|prosegu|verder\b|kontynu|devam\b|lanjut|pokrač|jatka\b|продолж|продовж)"
    r"|tiếp tục|继续|繼續|接着|続[けき]|계속|이어서",
    re.I,
)
_OWN_CLAUSE = re.compile(r"[,.;!](?: |$)| but ")  # "continue, but keep the old name"
# These speak of the conversation, and of no task.
_ABOUT_TALK = """
    agent ahead already anyway back before broke carry chat claude code codex continue conversation copilot crash
    cursor cut die earlier end finish fix gemini go going got hand handoff handover hit implement interrupt job keep
    last leave left limit middle morning next off ok okay opencode out over pick plan pls previous proceed quota ran
    rate remain rest resume right session sorry start step stop stuck sure take task thank thing today todo token
    until up usage work yeah yep yes yesterday"""
_TALK = frozenset(terms(_ABOUT_TALK))
_ASSENT = frozenset(terms("go ahead next yes yeah yep ok okay"))


def topic(prompt: str) -> set[str] | None:
    """None if the prompt starts work of its own. Otherwise the terms, often none, that say which work it means."""
    if len(prompt) > MAX_PROMPT or prompt.startswith("/"):
        return None
    said = words(prompt)
    rest = {term for word in said for term in terms_of(word)} - _TALK
    if _GOES_ON_ABROAD.search(prompt):
        length = sum(len(word) / MAX_UNSPACED if is_unspaced(word) else 1 / MAX_WORDS_ABROAD for word in said)
        is_other_script = not any(word.isascii() for word in said[:1])
        names = [word for word in said if not word.isalpha() or (is_other_script and word.isascii())]
        return set(terms(" ".join(names))) - _TALK if length <= 1 else None
    if verb := _GOES_ON.search(prompt):  # late in a sentence about something else, it is only a word
        if rest and verb.start() >= MAX_LEAD:
            return None
        return set() if _OWN_CLAUSE.match(prompt, verb.end()) else rest
    if not rest:
        return set() if not said or _ASSENT.intersection(terms(prompt)) or not terms(prompt) else None
    # In any language, one plain word is no task, unless it is a routine order such as "commit".
    is_one_word = len(said) == 1 and said[0].isalpha() and not (is_unspaced(said[0]) and len(said[0]) > 3)
    return set() if is_one_word and relevance.focus(read_query(prompt, 0)) else None


def is_explicit(prompt: str) -> bool:
    """Whether it says that there is work to go on with, even if none looks unfinished."""
    return bool(_GOES_ON.search(prompt) or _GOES_ON_ABROAD.search(prompt))
