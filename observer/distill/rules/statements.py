"""Preferences and decisions that the user states. They need no work from the agent, and come from no other source."""

import re

from observer.distill.rules import prose, titles
from observer.distill.rules.phrases import HEDGE, pattern
from observer.distill.rules.requests import own_words
from observer.records.codec import digest
from observer.records.events import Event
from observer.records.observations import Draft, ObservationType

MAX_STATEMENTS = 5

_QUOTED = re.compile(r'"[^"]*(?:"|$)|“[^”]*(?:”|$)|(?<!\w)\'[^\']{12,}\'(?!\w)|«[^»]*»')
_OPENER = pattern(r"""
    ^(?:(?:ok(?:ay)?|yes|yeah|no|also|and|but|oh|btw|fyi|by the way|note|note that|heads up|update|for the record|
    please|just so you know|(?:for|additional|some|more) context|one more thing|remember(?: that| to)?|
    keep in mind(?: that)?|thanks)[\s,:;!—–-]+)+
""")
_PREFERENCE = pattern(r"""
    (?:^|[,;:] (?:please |and |but )?|^(?:in|for|when|before|after) [^,]{3,40} |\b(?:you|we) (?:should |must )?)
    (?:always|never(?! ?mind)|(?:don't|do not) ever) (?!\w+(?:ed|[^s]s)\b|(?:been|seen|saw|had|got|get|the|a)\b)\w+|
    \b(?:from now on|going forward|in (?:the )?future,|as a rule|
    in (?:all|every|any) (?:of )?(?:my |our )?(?:project|repo))|
    \b(?:i|we)(?: \w+ly| always| much)? (?:prefer|hate|dislike|(?:don't|do not) like (?!th(?:is|at)\b|it\b))|^prefer\b|
    \bi (?:always|never) (?:want|use|like)\b|\b(?:my|our) (?:preference|convention|rule|policy|house style) is\b|
    ^(?:don't|do not|stop) (?:use|using|add|adding|write|writing|put|putting)\b.*\b(?:this (?:repo|project|codebase)\w*|
    anywhere|ever)\b|^use \S+,? (?:not|instead of|rather than|never) \S+ (?:here|everywhere|
    in this (?:repo|project|codebase)\w*)
""")
_DECISION = pattern(r"""
    (?:^|[,;:] (?:so |and )?|\b(?:so|why|and) )we(?:'ve| have|
    're| are)?(?: now| just| only| also| recently| finally)? (?:
    (?:deploy|host|run|ship|publish|store|keep)(?:ing)?\b.{0,40}\b(?:on|to|in|with|via|through) |us(?:e|ing) |
    (?:mov|switch|migrat)(?:ed|ing)\b.{0,40}\b(?:to|off|from) |decided |chose |picked |agreed |settled on |
    (?:went|going) with |standardi[sz]ed on |replaced .{1,40} with |dropped |stopped using |
    no longer (?:use|support|deploy|run)\w* |(?:don't|do not) (?:use|support) )|
    ^(?:i(?:'ve| have)? decided|decision:)|^(?:let's|we'll|we will) (?:use|go with|stick with|stay on|switch to|
    move to) .*\b(?:because|since|instead|rather than|for)\b
""")
_PASSING = pattern(
    r"\?$|:$|^(?:if|when|what|why|how|should|could|can|do|does|is)\b(?!.*,)|\b(?:for now|this time|right now)\b"
)
_REASON = pattern(
    r"^(.{8,}?),? (?:so|which is why|that's why) (?:we|i|let's|please|always|never)\b|\b(?:because|since) (.{8,})"
)


def statements(prompt: Event) -> dict[str, Draft]:
    words = own_words(_QUOTED.sub(_blank_if_long, prompt.text))
    kinds = [kind_of_statement(sentence) for sentence in words]
    found = {}
    for index, (sentence, kind) in enumerate(zip(words, kinds, strict=True)):
        if kind is None:
            continue
        said = prose.capitalised(_OPENER.sub("", sentence))
        title = titles.fit(said)
        beside = [words[at] for at in (index - 1, index + 1) if 0 <= at < len(words) and kinds[at] is None]
        facts = [said] if title != titles.bare(said) else []
        why = _reason(said) or next((other for other in beside if _gives_reason(other)), "")
        found[f"said:{digest(titles.bare(said).lower())}"] = Draft(
            type=kind,
            title=title,
            why=prose.shorten(prose.capitalised(why), prose.MAX_SENTENCE),
            facts=tuple(prose.shorten(fact, prose.MAX_SENTENCE) for fact in facts),
            evidence=(prompt.uid,),
            valid_from=prompt.at,
            cues=tuple(prose.shorten(other, 160) for other in beside if other != why),
        )
    return dict(list(found.items())[:MAX_STATEMENTS])


def kind_of_statement(sentence: str) -> ObservationType | None:
    said = _OPENER.sub("", sentence)
    if len(said.split()) < 3 or _PASSING.search(said) or HEDGE.search(said):
        return None
    if _PREFERENCE.search(said):
        return ObservationType.PREFERENCE
    return ObservationType.DECISION if _DECISION.search(said) else None


def _blank_if_long(quoted: re.Match[str]) -> str:
    """A quoted word or two is a name; more is someone else speaking."""
    return quoted[0] if len(quoted[0].split()) <= 2 else "“…”"


def _reason(sentence: str) -> str:
    match = _REASON.search(sentence)
    return match[1] or match[2] if match else ""


def _gives_reason(sentence: str) -> bool:
    """A neighbouring statement of fact, as against a request, a question or a greeting."""
    states = re.search(
        r"\b(?:is|are|was|were|has|had|kept|keeps|because|can't|cannot|\w{3,}ed|breaks?)\b", sentence, re.I
    )
    asks = re.match(r"(?:please|can|could|now|add|update|fix|make|write|run)\b", sentence, re.I)
    return bool(states) and not asks and len(sentence.split()) >= 3 and not sentence.endswith(("?", ":"))
