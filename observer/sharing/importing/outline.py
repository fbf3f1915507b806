"""A Markdown text's headings and code blocks, as CommonMark has them."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass

from markdown_it import MarkdownIt

# Without HTML blocks, a heading still counts when it follows a tag or a comment with no blank line between.
_BLOCKS = MarkdownIt("commonmark", {"html": False}).disable("inline")


@dataclass(frozen=True, slots=True)
class Section:
    level: int  # 0 for what comes before the first heading
    heading: str
    text: str


def sections(body: str) -> list[Section]:
    lines, tokens = [line.rstrip() for line in body.split("\n")], _BLOCKS.parse(body)
    found, level, heading, start = [], 0, "", 0
    for token, content in itertools.pairwise(tokens):
        # A rule typed directly under a paragraph is not meant to make all of it a heading.
        if token.type == "heading_open" and token.level == 0 and token.map and "\n" not in content.content:
            found.append(Section(level, heading, "\n".join(lines[start : token.map[0]]).strip()))
            level, heading, start = int(token.tag[1]), content.content, token.map[1]
    return [*found, Section(level, heading, "\n".join(lines[start:]).strip())]


def outside_code(text: str, change: Callable[[str], str]) -> str:
    """The text with `change` applied to each stretch between its code blocks."""
    lines, done, end = re.findall(r".*\n|.+", text), "", 0
    for start, stop in (token.map for token in _BLOCKS.parse(text) if token.type == "fence" and token.map):
        done += change("".join(lines[end:start])) + "".join(lines[start:stop])
        end = stop
    return done + change("".join(lines[end:]))
