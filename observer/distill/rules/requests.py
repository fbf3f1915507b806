"""Reads a prompt: which words are the user's own, what they ask for, and what they say about the work so far.

Fenced, quoted and pasted material can name a symptom or an identifier. It never counts as something the user said.
"""

import re

from observer.distill.note import Failure, Request, Stance
from observer.distill.rules import prose
from observer.distill.rules.phrases import UNWANTED, pattern
from observer.records import failures
from observer.records.events import Event

MAX_GIST = 160
MAX_WORDS = 8  # sentences
MAX_NAMES = 16
MAX_TYPED = 1_200  # in anything longer, only the first paragraph is taken to be typed
MAX_READ = 12_000

_BLOCK = re.compile(r"(```|~~~|\"\"\").*?(?:\1|\Z)|<([A-Za-z][\w-]*)[^<>\n]*>.*?</\2>|<!--.*?-->", re.S)
_HANDS_OVER = pattern(r"""
    \b(?:says?|said|wrote|writes|reads|states|replied|commented|following|below|this|these|here(?:'s| is| are)|from|got|
    getting|seeing|pasted?|output|logs?|error|issue|ticket|e-?mail|message|readme|page|docs?|review|comment|plan|text)
    \b[^:\n.]{0,60}(?:\.\w+)?:(?=\s|$)
""")
_MACHINE = re.compile(
    r"^(?:\s{4}|\t|\s*[>$❯#|⎿•\[{}]|"
    r"\s*(?:at |File \"|Traceback|E {2}|={3}|-{3})|\S+@\S+ |\d{4}-\d\d-\d\d|"
    r"\s*(?:\w*(?:Error|Exception)|error|fatal|panic|FAIL\w*|ERROR|WARN\w*|warning)\b[:\[ ]|\S+:\d+)"
)
_COMMAND = re.compile(r"(?:[A-Z_]+=\S+ )*[a-z][\w./-]*(?: [\w./-]+){0,2} --?\w\S*(?: (?=\S*[-/$.=])\S++)++")
_FIELD = re.compile(r"^\s*(?:#+\s*(?:\w+:\s)?|[\w-]+:\s+|(?:[-*]|\d+[.)])\s+)")

_ASSENT = pattern(r"""
    ^(?:y|yes|yep|yeah|yup|ok(?:ay)?|sure|please|go(?: ahead| on| for it)?|do (?:it|that|this|both)|sounds good|lgtm|
    continue|proceed|resume|retry|try again|keep going|carry on|let's (?:go|do (?:it|that|this))|fix (?:it|that|this)|
    (?:can|could) you (?:continue|resume|fix (?:it|that|this))|implement (?:it|that|this|both)|option \w|\d)(?:\W*$|
    [,.!]| (?:please|and|do)\b)
""")
_STILL_FAILS = pattern(r"""
    \bstill (?:\w+ )?(?:fail|broken|break|crash|happen|see|get|an? (?:issue|problem)|not|the same|flak|hang|tim|wrong|
    slow|there|throw|show|does(?:n't| not)|is(?:n't| not)|error|red\b)|\bsame (?:error|problem|issue|failure)\b|
    ^(?:\w+\W+){0,2}(?:that|this|it|the fix|your \w+) (?:did|does)(?:n't| not) (?:seem to )?(?:work|help|fix)|
    ^(?:did|does)(?:n't| not) (?:work|help)|\b(?:made|makes) (?:it worse|no difference)|\bno (?:luck|difference)\b
""")
RETRACTS = pattern(r"""
    (?:^|[,;—–-] ?|\b(?:please|just|so|and|let's|can you|could you|you can) )
    (?:(?P<undo>revert|undo|roll back|back out|scrap)|remove|delete|drop|get rid of|rip out|take out|
    take (?=.{1,40} out\b))\s*(?P<thing>.*)
""")
_CORRECTS = pattern(r"""
    ^(?:no+|nope|wait|stop(?= *[,.!]| for| that| using)|actually)\b|
    \b(?:no good|not what i|that's (?:wrong|not)|instead|rather than|
    why (?:are|did|do|would)(?:n't)? you|should(?:n't| not| never)|(?:don't|do not) (?:use|do|add|touch|change|like))\b
""")
_COMPLAINS = pattern(r"""
    \b(?:bugs?|fix|broken?|breaks|crash\w*|fail(?:s|ed|ing|ures?)|flaky|regression|wrong|incorrect\w*|hangs?|leak\w*|
    times? out|unable to|(?:an|this|the|getting|these) (?:\w+ )?(?:errors?|
    exception)(?! (?:handl|messag|page|code|type))|traceback|stopped working|not (?:visible|showing|working|loading)|
    i(?:'m| am) (?:\w+ly )?(?:getting|seeing)|i just got|
    (?:does|do|did|is|are)(?:n't| not) (?:seem to )?(?:work|show|load|happen|start|fire|run|part|see)\w*)\b
""")


def read_request(event: Event) -> Request:
    text = event.text[:MAX_READ]
    words = own_words(text)
    failure = _pasted_failure(event, text, words)
    said = " ".join(words)
    headline = _headline(text) if words and words[0].endswith(":") else ""
    gist = headline or _opening(words) or (failure.symptom if failure else _FIELD.sub("", " ".join(text.split())))
    return Request(
        event=event.uid,
        at=event.at,
        gist=prose.shorten(gist, MAX_GIST),
        headline=bool(headline),
        words=tuple(prose.shorten(sentence, 240) for sentence in words[:MAX_WORDS]),
        names=tuple(name for name in prose.names(text) if len(name) <= 60)[:MAX_NAMES],
        stance=_stance(words[:4], brief=len(said) <= 120 and not failure),
        complains=bool(failure or _COMPLAINS.search(said)),
        failure=failure,
    )


def own_words(prompt: str) -> list[str]:
    """The sentences that the user typed, as far as layout can tell."""
    text = _BLOCK.sub("\n\n", prompt[:MAX_READ]).strip("\n")
    if len(text) > MAX_TYPED:
        text = text.partition("\n\n")[0][:MAX_TYPED]
    if handover := _HANDS_OVER.search(text):
        text = text[: handover.end()]
    found: list[str] = []
    for line in text.split("\n"):
        if not _MACHINE.match(line) and not _COMMAND.fullmatch(line):
            found += prose.split(prose.plain(re.sub(r"^\s*(?:[-*]|\d+[.)])\s+", "", line)))
        elif not line.lstrip().startswith(">"):
            break  # where a paste ends cannot be known
    return found


def _opening(words: list[str]) -> str:
    said = ""
    for sentence in words:
        said = f"{said} {sentence}".strip() if len(said) < 30 else said
    return said


def _headline(text: str) -> str:
    """The first line that says something, of what the prompt's own first line introduces."""
    lines = (_FIELD.sub("", line).strip() for line in _BLOCK.sub("", text).strip().split("\n")[1:12])
    return prose.plain(next((line for line in lines if len(line.split()) >= 3 and not _MACHINE.match(line)), ""))


def _pasted_failure(event: Event, text: str, words: list[str]) -> Failure | None:
    if not failures.error_lines(text) or not (signatures := failures.signatures(text)):
        return None
    symptom = failures.symptom(text)
    if symptom in words and not re.search(r"\w(?:Error|Exception)\b", symptom):
        return None  # a sentence about a failure, not its output
    return Failure(event.uid, event.at, symptom, signatures)


def _stance(words: list[str], *, brief: bool) -> Stance:
    if any(_STILL_FAILS.search(sentence) for sentence in words):
        return Stance.STILL_FAILS
    if any(RETRACTS.search(sentence) or UNWANTED.search(sentence) for sentence in words):
        return Stance.RETRACTION
    if any(_CORRECTS.search(sentence) for sentence in words):
        return Stance.CORRECTION
    assents = brief and words and _ASSENT.match(words[0]) and not re.search(r"\b(?:but|what|why|how)\b", words[0])
    return Stance.ASSENT if assents else Stance.NONE
