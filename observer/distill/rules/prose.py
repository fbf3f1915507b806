"""Markdown to plain sentences, and sentences to a given length. Words are left out, never changed or added."""

import functools
import re
from collections.abc import Iterator, Set

from observer.distill.note import Quote, Topic
from observer.records.copying import replace

MAX_SENTENCE = 320
MAX_ITEM = 110
MAX_MESSAGE = 8_000

_FENCE = re.compile(r"^[ \t]*(```+|~~~+)[^\n]*\n(.*?)(?:^[ \t]*\1[ \t]*$|\Z)", re.M | re.S)
_CODE = re.compile(r"`[^`\n]+`")
_BRACKETED = re.compile(r'\([^()]*\)|"[^"]*"')
_LINK = re.compile(r"!?\[([^\]\n]{1,200})\]\([^\s]{1,400}\)(?<!\)\))")
_BULLET = re.compile(r"^\s*(?:[-*+•]|\d{1,2}[.)])\s+")
_HEADING = re.compile(r"^#{1,6}\s+(.*)|^\*\*([^*]{1,60})\*\*:?$|^([A-Z][\w' ]{2,24}):$")
_LABEL = re.compile(r"^\*\*([^*]{1,40}?)(?::\*\*|\*\*\s*[:—–-])\s*|^([A-Z][\w' ]{2,20}):\s+")
_IS_LABEL = re.compile(
    r"(?:the )?(?:(?:root )?cause|problem|issue|bug(?: fixed)?|fix|solution|changes?(?: made)?|why|what \w+(?: wrong)?|"
    r"test(?:s|ing| results)?|verification|results?|output|patch|files? \w+|next steps?|to-?do)(?: \d)?",
    re.I,
)
_ANNOUNCES = re.compile(r"^(?:here|let me)|\b(?:summary|options|plan)\b", re.I)
_PAIR = re.compile(r"(?P<lead>(?:\S+ ){1,3}?)(?P<first>(?:an?|the) .+?),? and (?P<second>(?:an?|the) .+?)(?P<end>\.?)")
_EMOJI = re.compile("[\u2600-\u27bf\u2b50\ufe0f\U0001f000-\U0001faff]")
# These two begin with the mark and then look back, so that `re` can skip to the next mark.
_END = re.compile(
    r"[.!?。！？](?:(?<=[。！？])|(?<!\be\.g.)(?<!\bi\.e.)(?<!\bvs.)(?<!\betc.)(?<!\.\..)[.!?]*[\"”')]?\s+)"
)
_EMPHASIS = re.compile(r"\*(?:\*|(?<![\w*]\*)(?=\w)|(?<=\w\*)(?![\w*]))")
_CLAUSE = re.compile(
    r"\s[—–-]\s|[;:]\s|,\s(?=(?:so|which|but|and|because|since|while|where|even|then|instead|rather|not|\w+ing)\b)|"
    r"\s(?=(?:because|so that|since|even though|which)\b)|[，；]"
)
_TOPICS = [
    (Topic.CAUSE, r"cause|what (?:was|went|is) wrong|what broke|why\b|diagnosis|reason"),
    (
        Topic.CHECKS,
        r"^(?:test(?:s|ing)?\b|(?:re-?)?verif|validation|results?$|output|files? (?:modified|changed|created)|patch)",
    ),
    (Topic.OPEN, r"next steps?|remaining|to-?do|follow-?ups?|left to|not done|open (?:items|questions)"),
    (Topic.OPTIONS, r"options?\b|alternatives?"),
    (Topic.FIX, r"\bfix\b|solution|changes?\b|changed|implementation|what i did"),
    (Topic.PROBLEM, r"problem|issue|\bbug\b|symptom"),
]
# The lookahead turns away a plain word at once.
_NAME = re.compile(
    r"`([^`\n]{2,60})`|(?<![\w-])(--[a-z][\w-]+)|"
    r"\b(?=\w[a-z]*+[\w.])([A-Za-z_]\w*(?:[._]\w{2,})+|[a-z]+[A-Z]\w+|[A-Z][a-z]+[A-Z]\w+|[A-Z]{2,}\d+)"
)
_WORD = re.compile(r"[^\W\d_]{3,}")
_COMMON = frozenset(
    re.findall(
        r"\w+",
        """the and for that this with from was were are has have had not but you your can will would should could now
        then than when which what why how its they them there here into also just only all any one use let did does
        been being our out about after before because please fix fixed issue bug problem code file need make""",
    )
)


def sentences(markdown: str, event: str = "", *, final: bool = False) -> list[Quote]:
    """Without code blocks, tables, quotations and headings; a heading gives the sentences below it their topic."""
    found: list[Quote] = []
    section, opens, heads_list = Topic.NONE, True, False
    text = markdown[:MAX_MESSAGE]
    if "```" in text or "~~~" in text:
        text = re.sub(r":\n+\0", ": ", _FENCE.sub(_inline, text))
    for line in map(str.strip, (text if text.isascii() else _EMOJI.sub("", text)).split("\n")):
        if not line or line.startswith(("|", ">", "\0", "---", "<")):
            continue
        if (heading := _HEADING.match(line)) and heading.lastindex:
            section, opens, heads_list = _topic(heading[heading.lastindex]), True, heading.lastindex == 3
            if section or not heads_list:
                continue
        bullet = _BULLET.match(line)
        listed = bool(bullet)
        if heads_list and not listed and not opens:
            section, heads_list = Topic.NONE, False
        line, topic = line[bullet.end() :] if bullet else line, section
        if (label := _LABEL.match(line)) and _IS_LABEL.fullmatch(name := label[1] or label[2]):
            line, topic, opens = line[label.end() :], _topic(name), True
            section = topic if label[1] and not listed else section
        for sentence in split(plain(line)):
            found.append(Quote(shorten(sentence, MAX_SENTENCE), event, topic, final, opens, len(found), listed=listed))
            opens = False
    return _with_lists_joined(found)


def split(line: str) -> list[str]:
    ends = [match.end() for match in _END.finditer(masked(line))]
    parts = (line[start:end].strip() for start, end in zip([0, *ends], [*ends, len(line)], strict=True))
    return [part for part in parts if part]


def plain(line: str) -> str:
    """Without links and emphasis. Backticks stay, as they tell code from words."""
    if "](" in line:
        line = _LINK.sub(r"\1", line)
    for mark in reversed(list(_EMPHASIS.finditer(masked(line)))) if "*" in line else ():
        line = line[: mark.start()] + line[mark.end() :]
    return " ".join(line.split())


def beginnings(text: str) -> Iterator[str]:
    """The text, then ever shorter starts of it that end with a clause."""
    yield text
    for match in reversed(list(_CLAUSE.finditer(masked(text, brackets=True)))):
        yield text[: match.start()]


def shorten(text: str, limit: int) -> str:
    """Cut after a clause if that keeps most of it, and otherwise after a word, with an ellipsis."""
    if len(text) <= limit:
        return text
    if clause := next((start for start in beginnings(text) if limit * 0.6 <= len(start) <= limit), ""):
        return clause
    cut = text[: limit - 1]
    if " " in cut[limit // 2 :]:
        cut = cut.rpartition(" ")[0]
    return re.sub(r"(?:\s+(?:a|an|the|to|of|in|on|for|with|and|or|that|by))*[\s,;:(`]*$", "", cut) + "…"


def without(sentence: str, thing: Set[str]) -> str:
    """Leaves out the half of "added an X and a Y" that has these terms; or all of it, if it cannot be halved."""
    if not thing <= terms(sentence):
        return sentence
    pair = _PAIR.fullmatch(sentence)
    if not pair or (thing <= terms(pair["first"])) == (thing <= terms(pair["second"])):
        return ""
    return f"{pair['lead']}{pair['second'] if thing <= terms(pair['first']) else pair['first']}{pair['end']}"


def capitalised(text: str) -> str:
    """Only an ordinary word gets the capital: the case of a name matters."""
    return text[0].upper() + text[1:] if re.match(r"[a-z]+(?:'[a-z]+)?(?:[\s,]|$)", text) else text


def uncapitalised(text: str) -> str:
    return (
        text[0].lower() + text[1:] if re.match(r"(?:The|An?|We|It|That|This|No\w*|There|All|You|Our)\b", text) else text
    )


@functools.lru_cache(maxsize=128)
def names(text: str) -> tuple[str, ...]:
    """What looks like code: identifiers, flags and file names, in order and once each."""
    return tuple(dict.fromkeys(match[match.lastindex or 0] for match in _NAME.finditer(text)))


@functools.lru_cache(maxsize=512)
def terms(text: str) -> frozenset[str]:
    """Rough stems of the words that carry meaning, to tell whether two texts speak of the same thing."""
    return frozenset({word[:5] for word in _WORD.findall(text.lower()) if word not in _COMMON})


def _with_lists_joined(quotes: list[Quote]) -> list[Quote]:
    """A line that ends in a colon and the short items below it are one sentence: neither means much alone."""
    joined: list[Quote] = []
    is_open = False
    for quote in quotes:
        if (
            is_open
            and quote.listed
            and len(quote.text) <= MAX_ITEM
            and len(joined[-1].text + quote.text) < MAX_SENTENCE
        ):
            so_far = joined[-1].text.rstrip(".")
            joined[-1] = replace(joined[-1], text=f"{so_far}{' ' if so_far.endswith(':') else '; '}{quote.text}")
        else:
            joined.append(quote)
            is_open = quote.text.endswith(":") and not quote.listed and not _ANNOUNCES.search(quote.text)
    return joined


@functools.lru_cache(maxsize=128)
def _topic(heading: str) -> Topic:
    return next((topic for topic, pattern in _TOPICS if re.search(pattern, heading, re.I)), Topic.NONE)


def _inline(fence: re.Match[str]) -> str:
    """A one-line block often completes the sentence above it."""
    code = fence[2].strip()
    return f"\0`{code}`" if code and len(code) <= 100 and not {"\n", "`"} & set(code) else ""


def masked(text: str, *, brackets: bool = False) -> str:
    """The same length, with nothing inside code that could be taken for punctuation."""
    if "`" in text:
        text = _CODE.sub(_crossed_out, text)
    return _BRACKETED.sub(_crossed_out, text) if brackets else text


def _crossed_out(match: re.Match[str]) -> str:
    return "x" * len(match[0])
