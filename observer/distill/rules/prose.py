"""Markdown to plain sentences, and sentences to titles. Words are left out, never changed or added."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from observer.distill.episodes import size
from observer.distill.rules import english
from observer.records.observations import MAX_TITLE

MIN_TITLE = 28  # bytes; a shorter start of a sentence rarely states its point

_FENCE = re.compile(r"^[ \t]*(```+|~~~+)[^\n]*\n(.*?)(?:^[ \t]*\1[ \t]*$|\Z)", re.M | re.S)
_CODE = re.compile(r"`[^`\n]+`")
_BRACKETED = re.compile(r'\([^()]*\)|（[^（）]*）|"[^"]*"')
_ASIDE = re.compile(r" \([^()]*\)|（[^（）]*）")
_LINK = re.compile(r"!?\[([^\]\n]{1,200})\]\([^\s)]{1,400}\)")
_BULLET = re.compile(r"^\s*(?:[-*+•]|\d{1,2}[.)])\s+")
_HEADING = re.compile(r"#{1,6}\s+(.*)|\*\*([^*]{1,60})\*\*:?$")
_EMOJI = re.compile("[\u2600-\u27bf\u2b50\ufe0f\U0001f000-\U0001faff]")
_END = re.compile(r"[。！？]|[.!?](?<!\be\.g.)(?<!\bi\.e.)(?<!\bvs.)(?<!\betc.)(?<!\.\..)[\"”')]?\s+")
_EMPHASIS = re.compile(r"\*\*|(?<![\w*])\*(?=\w)|(?<=\w)\*(?![\w*])")
_NAME = re.compile(r"`([^`\n]{3,60})`|\b([A-Za-z]\w*(?:[._]\w{2,})+|[A-Za-z][a-z]+[A-Z]\w+)")
_WORD = re.compile(r"[^\W\d_]{4,}")
_TRAILER = re.compile(r"^(?:[A-Z]\w*(?:-\w+)+: .*|\W*Generated with .*)$", re.M)
_WRAPPED = re.compile(r"(?<=\S)[ \t]*\n[ \t]*(?![-*•#|>]|\d+[.)] |```)(?=\S)")


def unwrapped(body: str) -> str:
    """A commit message's body as Markdown: each paragraph on one line, and no trailers."""
    return _WRAPPED.sub(" ", re.sub(r"(?m)^(#.*|```.*)$", "\\1\n", _TRAILER.sub("", body)))


def sections(markdown: str) -> list[tuple[str, list[str]]]:
    """Each heading with its sentences, without code blocks, tables and quotations."""
    found: list[tuple[str, list[str]]] = [("", [])]
    text = re.sub(r":\n+\0", ": ", _FENCE.sub(_inline, markdown))
    for line in map(str.strip, _EMOJI.sub("", text).split("\n")):
        if heading := _HEADING.match(line):
            found.append((plain(heading[1] or heading[2] or "").strip(" :："), []))
        elif line and not line.startswith(("|", ">", "\0", "---", "<", "[...]", "`─")):
            found[-1][1].extend(split(plain(_BULLET.sub("", line))))
    return found


def sentences(markdown: str) -> list[str]:
    return [sentence for _, section in sections(markdown) for sentence in section]


def without_checks(found: list[tuple[str, list[str]]]) -> list[str]:
    """A description's sentences, but for those on how the change was tested."""
    said = (each for heading, section in found if not english.CHECKS_HEADING.match(heading) for each in section)
    return list(takewhile(lambda each: not english.CHECKS_HEADING.match(each), said))


def split(line: str) -> list[str]:
    ends = [match.end() for match in _END.finditer(_masked(line, _CODE))]
    parts = (line[start:end].strip() for start, end in zip([0, *ends], [*ends, len(line)], strict=True))
    return [part for part in parts if part]


def plain(line: str) -> str:
    """Without links and emphasis. Backticks stay, as they tell code from words."""
    return " ".join(_without(_EMPHASIS, _LINK.sub(r"\1", line)).split())


def joined(parts: Iterable[str], limit: int) -> str:
    """As many whole sentences as fit, or the start of the first."""
    text = whole = ""
    for part in parts:
        if text and len(text) + len(part) >= limit:
            break
        text = f"{text}{'; ' if text[-1:].isalnum() or text.endswith(('`', ')')) else ' '}{part}".strip()
        whole = whole if whole and part.endswith((":", "：")) else text  # not a lead-in to what was left out
    return shorten(whole, limit)


def shorten(text: str, limit: int) -> str:
    """Cut after a clause if that keeps most of it, and otherwise after a word, with an ellipsis."""
    if len(text) <= limit:
        return text
    if clause := next((start for start in _beginnings(text) if limit * 0.6 <= len(start) <= limit), ""):
        return clause
    cut = text[: limit - 1]
    if " " in cut[limit // 2 :]:
        cut = cut.rpartition(" ")[0]
    return cut.rstrip(" ,;:(`") + "…"


def title(sentence: str) -> str:
    """The sentence, or its longest start that is a statement by itself; "" if none fits."""
    whole = sentence.rstrip(".:!。： ")
    bare = _without(_ASIDE, whole)
    comma = _masked(bare, _CODE).find(", ") if english.DEPENDENT.match(bare) else 0
    starts = [start for start in _beginnings(bare) if comma >= 0 and len(start) > comma + MIN_TITLE // 2]
    starts += _beginnings(bare[comma + 2 :]) if comma > 0 else []
    starts = [start for start in starts if not english.LEANS.match(start)]
    for start in (whole, bare, *(start for start in starts if size(start) >= MIN_TITLE)):
        if len(text := capitalised(start).replace("`", "").rstrip(", ")) <= MAX_TITLE:
            return text
    return ""


def fitted(sentence: str) -> str:
    """A title in any case."""
    return title(sentence) or shorten(capitalised(sentence).replace("`", ""), MAX_TITLE)


def is_statement(text: str) -> bool:
    """Not a bare name, nor a lead-in to what follows."""
    words = _NAME.sub("", text)
    return (len(words.split()) >= 3 or size(words) - len(words) >= 12) and text[-1] not in ":："


def is_foreign(text: str) -> bool:
    """A stray "to" or "is" among names does not make it English."""
    return len(english.COMMON.findall(text)) <= size(text) // 150


def capitalised(text: str) -> str:
    """Only an ordinary word gets the capital: the case of a name matters."""
    return text[0].upper() + text[1:] if re.match(r"[a-z]+(?:'[a-z]+)?(?:[\s,]|$)", text) else text


def names(text: str) -> list[str]:
    """What looks like code: identifiers and file names, in order and once each."""
    return list(dict.fromkeys((match[1] or match[2]).removesuffix("()") for match in _NAME.finditer(text)))


def terms(text: str) -> set[str]:
    """Rough stems of the longer words, to tell whether two texts speak of the same thing."""
    return {word[:5] for word in _WORD.findall(text.lower()) if not english.COMMON.fullmatch(word)}


def _beginnings(text: str) -> Iterator[str]:
    """The text, then ever shorter starts of it that end with a clause."""
    yield text
    for match in reversed(list(english.CLAUSE.finditer(_masked(_masked(text, _CODE), _BRACKETED)))):
        yield text[: match.start()]


def _inline(fence: re.Match[str]) -> str:
    """A one-line block often completes the sentence above it."""
    code = fence[2].strip()
    return f"\0`{code}`" if code and len(code) <= 100 and not {"\n", "`"} & set(code) else ""


def _without(pattern: re.Pattern[str], text: str) -> str:
    """Leaves code as it is."""
    for match in reversed(list(pattern.finditer(_masked(text, _CODE)))):
        text = text[: match.start()] + text[match.end() :]
    return text


def _masked(text: str, pattern: re.Pattern[str]) -> str:
    """The same length, with nothing inside the matches that could be taken for punctuation."""
    return pattern.sub(lambda match: "x" * len(match[0]), text)
