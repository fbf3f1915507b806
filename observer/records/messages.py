"""Reads the commit messages and pull request descriptions out of a call, however they were passed."""

import json
import re
from contextlib import suppress
from itertools import pairwise

from observer.records.command_line import Step, steps
from observer.records.events import Action, Event

_WRITES = re.compile(r"\b(?:git(?:\.exe)? (?:-[cC] \S+ )*commit|jj (?:commit|describe)|gh pr create|glab mr create)\b")
_TOOL = re.compile(r"create_(?:pull|merge)_request$|git_commit$")
_DRAFTS = re.compile(r"\b(?:cat|tee)\b.*(?:te?mp|body|msg|message)|(?:body|msg|message)\w* ?=", re.I)
_SCRIPT = re.compile(r"\w\.(?!md\b|txt\b)[a-z]{1,5}[\"']?(?:\s|$)")
_DOCUMENT = re.compile(
    r"""(?P<inline>"\$\(cat[ ]*)?<<-?[ ]?['"\\]?(?P<tag>\w+)['"]?(?P<rest>[^\n]*)\n(?P<bash>.*?)
    (?:\n\s*(?P=tag)\b(?(inline)\s*\)")|\Z)
    |@(?P<quote>['"])\n(?P<powershell>.*?)(?:\n(?P=quote)@|\Z)
    |(?<=[\s=])\$'(?P<escaped>(?:\\.|[^'\\])*)'""",
    re.S | re.X,
)
_TITLE = re.compile(r"--title|-t")
_TEXT = re.compile(r"-[a-z]*m|--message|--body|--description|-[bd]")
_FILE = re.compile(r"-F-?|--file|--body-file")


def may_hold(call: Event) -> bool:
    """Whether the call's input is, or drafts, such a text."""
    if call.action is not Action.SHELL:
        return bool(_TOOL.search(call.tool))
    return bool(_WRITES.search(call.input) or drafted(call.input))


def drafted(command: str) -> str:
    """Text that a command puts in a scratch file or a variable, from where a message may be taken."""
    for document in _DOCUMENT.finditer(command):
        line = command[: document.start()].rpartition("\n")[2] + (document["rest"] or "")
        if _DRAFTS.search(line) and not (_WRITES.search(line) or _SCRIPT.search(line)):
            return _text(document)
    return ""


def commits(command: str) -> bool:
    return any(_writer(step).endswith("commit") for step in _steps(command)[0])


def written(call: Event, draft: str) -> list[str]:
    """Each as its subject, an empty line and its body. `draft` stands in for a file or a variable."""
    if call.action is Action.SHELL:
        found, documents = _steps(call.input)
        return [text for step in found if _writer(step) and (text := _message(step, documents, draft))]
    if _TOOL.search(call.tool):
        with suppress(ValueError, AttributeError):  # it was cut short
            fields = json.loads(call.input)
            return ["\n\n".join(str(fields[n]) for n in ("title", "message", "body", "description") if fields.get(n))]
    return []


def _steps(command: str) -> tuple[list[Step], dict[str, str]]:
    """With one word in place of each document, as its quotes and lines are not the shell's."""
    documents: dict[str, str] = {}

    def lift(document: re.Match[str]) -> str:
        documents[word := f"DOCUMENT{len(documents)}_"] = _text(document)
        return f"{' ' * bool(document['tag'] and not document['inline'])}{word}{document['rest'] or ''}"

    return list(steps(_DOCUMENT.sub(lift, command))), documents


def _text(document: re.Match[str]) -> str:
    return document["bash"] or document["powershell"] or (document["escaped"] or "").replace("\\'", "'")


def _writer(step: Step) -> str:
    """Whatever wraps it."""
    writes = _WRITES.search(" ".join(word if " " not in word else "x" for word in step.words[:8]))
    return writes[0] if writes else ""


def _message(step: Step, documents: dict[str, str], draft: str) -> str:
    words = [part for word in step.words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    values = [
        draft if re.fullmatch(r"\$(?:\(.*|\{?\w+\}?)", value, re.S) else _with_documents(value, documents)
        for kind in (_TITLE, _TEXT)
        for option, value in pairwise(words)
        if kind.fullmatch(option)
    ]
    if any(map(_FILE.fullmatch, words)):
        values.append(documents.get(words[-1], draft))
    text = "\n\n".join(values).replace("\\`", "`")
    return text.replace("\\n", "\n") if re.search(r"\\n(?:\\n|-)", text) else text


def _with_documents(word: str, documents: dict[str, str]) -> str:
    """The shell joins a document and the quoted text beside it into one word."""
    return re.sub(r"DOCUMENT\d+_", lambda lifted: documents.get(lifted[0], lifted[0]), word)
