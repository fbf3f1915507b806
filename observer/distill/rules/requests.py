"""Reads a prompt: which words are the user's own, what they ask for, and what they say about the work so far.

Fenced, quoted and pasted material can name a symptom or an identifier. It never counts as something the user said.
"""

import re

from observer.distill.note import Failure, Request, Stance
from observer.distill.rules import prose
from observer.distill.rules.phrases import GERUNDS, UNWANTED, pattern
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
# People drop apostrophes and subjects: "didnt help", "still loops".
_STILL_FAILS = pattern(r"""
    \bstill (?:\w+ )?(?:fail|broken|break|crash|happen|see|get|an? (?:issue|problem)|not|the same|flak|hang|tim|wrong|
    slow|there|throw|show|does(?:n'?t| not)|is(?:n'?t| not)|error|red\b)|
    (?:^|[,;] |\b(?:it|it's|its|they|they're) )still\s
    (?!need|want|ha[sv]|work|pass|us|wait|think|look|seem|miss|run|build|compil|mak|appl|match|exist)\w+(?:s|ing)\b|
    \b(?:problem|issue|error|bug|it) (?:persists|remains|is back|came back|keeps happening)|
    \bsame (?:error|problem|issue|failure)\b|\bas (?:slow|bad|broken|flaky) as (?:ever|before)|
    (?:^|[,;] |\b(?:getting|seeing|get|see|it's|looks) )(?:exactly )?(?:the )?(?:exact )?same
    (?: thing| result| behaviou?r)?(?: as before| again)?\W*$|
    ^(?:\w+\W+){0,2}(?:that|this|it|the fix|your \w+) (?:did|does)(?:n'?t| not) (?:seem to )?(?:have )?
    (?:work|help|fix|solve|(?:do|done|changed?) anything)|^(?:did|does)(?:n'?t| not) (?:work|help)|
    \b(?:nothing (?:has )?changed|(?:did|changed) nothing|that was(?:n'?t| not) it|(?:made|makes) it worse)\b|
    \bno (?:luck|difference)\b|(?:^|[,;] )no (?:change|dice|joy|effect)\W*$
""")
_WONDERS = pattern(r"^(?:is|are|does|do|will|would) |\b(?:if|whether|make sure|ensure|verify|confirm)\b[^,;]*$")
_CONFIRMS = pattern(r"""
    ^(?:good|great|nice|perfect|cool),|
    \b(?:(?:works|working|fixed|good|ok(?:ay)?|fine) now|(?:that|this|it) (?:worked|fixed it|did it|did the trick))\b
""")
_QUALIFIES = pattern(r"\b(?:not|but|said|thought|still)\b|n't")
FORBIDS = pattern(r"""
    \b(?:we (?:can'?t|cannot) (?:use|run|have|add|afford|depend|rely)|(?:i|we)(?:'d| would) (?:rather|prefer) not|
    (?:don'?t|do not) (?:use|pull in|depend on|rely on))\b
""")
RETRACTS = pattern(r"""
    (?:^|[,;—–-] ?|\b(?:please|just|so|and|let's|can you|could you|you can) )
    (?:(?P<undo>revert|undo|roll back|back out|scrap)|remove|delete|drop|get rid of|rip out|take out|
    take (?=.{1,40} out\b))\s*(?P<thing>.*)
""")
_CORRECTS = pattern(r"""
    ^(?:(?:ugh|hm+|um+|oh|ah)\W+)?(?:no+(?! (?:problem|worries|thanks|rush))|nope|wait|stop(?! the)|actually)\b|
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
# These report a fault only in a statement. In an order they describe what is wanted: "hide it if the list is empty".
_SYMPTOM = pattern(r"""
    \b(?:(?:is|are|stays?|comes? back) (?:\w+ )?(?:empty|blank|missing|hidden|stuck|slow|red|garbled|duplicated|
    cut off|off by)|too slow|disappears?|freezes?|flickers?|loops|loses|throws|panics|blows up|errors out|no longer|
    won't|(?:returns?|gives?|with) (?:an? )?[45]\d\d)\b
""")
_NO_STATEMENT = pattern(rf"""
    ^(?:\w+,? )?(?:{"|".join(GERUNDS)}|show|hide|please|let's|can|could|i|we|you)\b|\b(?:if|should|shall|must)\b|\?$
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
        complains=bool(failure or _COMPLAINS.search(said)) or any(map(_reports_a_fault, words[:1])),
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


def _reports_a_fault(sentence: str) -> bool:
    return bool(_SYMPTOM.search(sentence)) and not _NO_STATEMENT.search(sentence)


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


def _says_it_still_fails(words: list[str]) -> bool:
    """After "that worked", whatever still fails is another matter. "Check if it still fails" says nothing."""
    if words and _CONFIRMS.search(words[0]) and not _QUALIFIES.search(words[0]):
        return False
    matches = filter(None, map(_STILL_FAILS.search, words))
    return any(not _WONDERS.search(match.string, 0, match.start()) for match in matches)


def _stance(words: list[str], *, brief: bool) -> Stance:
    if _says_it_still_fails(words):
        return Stance.STILL_FAILS
    if any(RETRACTS.search(sentence) or UNWANTED.search(sentence) for sentence in words):
        return Stance.RETRACTION
    if any(_CORRECTS.search(sentence) or FORBIDS.search(sentence) for sentence in words):
        return Stance.CORRECTION
    assents = brief and words and _ASSENT.match(words[0]) and not re.search(r"\b(?:but|what|why|how)\b", words[0])
    return Stance.ASSENT if assents else Stance.NONE
