"""How the words and calls of agents are shown: their Markdown, and their questions and to-do lists."""

import contextlib
import json
import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from observer.records.events import Event

_ROLES = {  # by the tool's name: what each of its arguments is
    r"question|ask_user|user_input": {"question": "ask", "prompt": "ask", "label": "option", "choices": "option"},
    r"update_plan|TodoWrite": {"content": "pending", "step": "pending"},
    r"write_todos": {"description": "pending"},
    r"TaskCreate|TaskUpdate": {"subject": "pending", "taskId": "pending"},
}
# A long input is stored with its middle cut out, so it is read pair by pair and not as one JSON value.
_PAIR = re.compile(r'"(\w+)": ("(?:[^"\\\n]|\\.)*"|\["[^\]\n]*"\])')
_CODE = re.compile(r"`[^`]+`")


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return super().validateLink(url) and ("/" in url or "." in url)  # not handlers[0](event)


# This preset escapes HTML. The last three rules would swallow `[key: string]: number`, or change `\.` and `&lt;`.
_MARKDOWN = _Parser("js-default", {"breaks": True}).disable(["image", "reference", "escape", "entity"])


def outline(call: Event) -> list[tuple[str, str]]:
    """The lines of a question or a to-do list, each with its role or its status. Empty for any other call."""
    roles = next((roles for tool, roles in _ROLES.items() if re.search(tool, call.tool, re.IGNORECASE)), {})
    lines: list[tuple[str, str]] = []
    for name, value in _PAIR.findall(call.input) if roles else ():
        with contextlib.suppress(ValueError):
            for text in json.loads(value if value.startswith("[") else f"[{value}]"):
                if name in roles:
                    lines.append((roles[name], f"Task {text}" if name == "taskId" else text))
                elif name == "status" and lines and text in ("in_progress", "completed", "cancelled", "deleted"):
                    lines[-1] = text, lines[-1][1]
    return lines


def markdown(text: str) -> Markup:
    tokens = _MARKDOWN.parse(_with_whole_cells(text))
    for token in _every(tokens):
        _keep_stars(token.children or [])
        if token.type.startswith("heading_"):  # the page has its own outline
            token.tag, token.attrs = "p", {"class": "heading"} if token.nesting > 0 else {}
        elif token.type.startswith("em_") or token.markup == "__":  # as in __init__.py and a*b*c
            token.type, token.content = "text", token.markup
        elif token.type == "link_open" and not re.match("https?://", str(token.attrs["href"])):
            token.attrs = {"title": token.attrs["href"]}  # a file, which would lead into the viewer
        token.attrs.pop("style", None)  # a column's alignment, which the content security policy refuses
    return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


def _with_whole_cells(text: str) -> str:
    """A bar in a cell's code would end the cell, and push the row's last one out of the table."""
    lines = re.split(r"\r\n?|\n", text)
    for token in _MARKDOWN.parse(text) if "|" in text else ():
        if token.type == "tr_open" and token.map:
            row = token.map[0]
            lines[row] = _CODE.sub(lambda code: re.sub(r"(?<!\\)\|", r"\\|", code[0]), lines[row])
    return "\n".join(lines)


def _keep_stars(words: list[Token]) -> None:
    """Those of 2**3 and src/**/*.ts are not bold."""
    opened, before = [], ""
    for word in words:
        if word.type == "strong_open":
            opened.append((word, bool(re.match("[A-Za-z0-9/]", before))))
        elif word.type == "strong_close":
            opening, is_in_a_word = opened.pop()
            for each in (opening, word) if is_in_a_word or before == "/" else ():
                each.type, each.content = "text", each.markup
        before = word.content[-1:] if word.type == "text" else ""


def _every(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        yield from (token, *(token.children or ()))
