"""Tells the user's words from whatever else an agent puts in their place, the same way for every agent.

What the user handed over but did not write (a paste, a plan, a reviewer's findings) stays, as a quotation after their
words. Every line of it is marked, so that it is still known for one wherever the text is cut.
"""

import re
from collections.abc import Iterable
from typing import Any

from observer.agents.values import embedded, mappings, string, strings
from observer.records.codec import digest
from observer.records.events import QUOTED

OWN_REQUEST = "<observer-request"
# How other memory tools address their own models.
_PEER_REQUEST = re.compile(
    r"You are (?:a )?Claude-Mem\b|Hello memory agent\b|<observed_from_primary_session>|## Memory Writing Agent\b"
    r"|Context: This summary will be shown in a list to help users and Claude"
)
_PEER_FOLDER = re.compile(r"[/\\](?:\.?claude-mem[^/\\]*[/\\]observer-sessions|\.codex[/\\]memories)(?:[/\\]|$)")
_ADDED = re.compile(
    r"\s*<(heartbeat|skill|skill[-_]\w+|activated_skill|\w+_skills|ide_\w+|environment_context|turn_aborted"
    r"|scheduled-task|current_datetime|claude-mem-context|[\w-]+[-_](?:notification|event|reminder))(?: [^<>\n]*)?>"
    r".*?(?:</\1>|\Z)",
    re.DOTALL,
)
_SKILL = re.compile(
    r"\ABase directory for this skill: .*?(?:\nARGUMENTS: |\Z)"
    r"|\A.*\nBase directory for this skill: [^\n]*\nRelative paths in this skill[^\n]*",
    re.DOTALL,
)
# The id in the closing tag keeps a paste from closing itself.
_PASTE = re.compile(r'<pasted_content( id="[^"\n]*"|)[^<>\n]*>(.*?)(?:</pasted_content\1>|\Z)', re.DOTALL)
_PLAN = re.compile(r"(?:Implement the following plan|PLEASE IMPLEMENT THIS PLAN):\s*\n(#[^\n]*)?(.*)", re.DOTALL)
_AFTER_PLAN = re.compile(r"\n+If (?:you need specific details from before exiting plan mode|this plan can be broken)")


def is_for_a_memory_tool(text: str, cwd: str = "") -> bool:
    """Whether this is a request of observer, or of a tool like it, to its own model."""
    text = text.lstrip()
    return text.startswith(OWN_REQUEST) or bool(_PEER_REQUEST.match(text) or _PEER_FOLDER.search(cwd))


def as_typed(text: str) -> str:
    """A prompt without what the agent added, and with what the user only handed over as a quotation."""
    start = 0
    while added := _ADDED.match(text, start):
        start = added.end()
    text = text[start:].strip()
    pastes = [paste for _, paste in _PASTE.findall(text)]
    text = _SKILL.sub("", _PASTE.sub("", text)).strip()
    if plan := _PLAN.match(text):
        text = f"Implement the following plan:\n\n{plan[1] or ''}"
        pastes.insert(0, _AFTER_PLAN.split(plan[2])[0])
    return with_quotation(text, "\n".join(pastes))


def with_quotation(words: str, quotation: str) -> str:
    lines = (QUOTED + line for line in quotation.splitlines() if line.strip())
    return "\n\n".join(filter(None, (words.strip(), "\n".join(lines))))


def without_tag(text: str, tag: str) -> str:
    """The text without its `<tag>...</tag>` spans, which an agent added for the model."""
    kept, *rest = text.split(f"<{tag}>")
    for part in rest:
        _, closed, after = part.partition(f"</{tag}>")
        kept += after if closed else f"<{tag}>{part}"
    return kept.rstrip() if rest else text


def between_tags(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def options(arguments: Any) -> str:
    """Digests of the answers that a question to the user offers."""
    fields = embedded(arguments)
    offered = (option for question in mappings(fields.get("questions")) for option in mappings(question.get("options")))
    labels = [*(string(option.get("label")) for option in offered), *strings(fields.get("choices"))]
    return " ".join(digest(part) for label in labels for part in _parts(label))


def typed_answers(answers: Iterable[str], offered: str) -> str:
    """The answers that the user wrote. One that they only picked is in the agent's words."""
    typed = []
    for answer in answers:
        parts = _parts(answer)
        while parts and digest(parts[0]) in offered:
            del parts[0]
        typed.append(", ".join(parts))
    return "\n".join(dict.fromkeys(filter(None, typed)))


def _parts(answer: str) -> list[str]:
    """Several picks come joined by commas, with anything typed last."""
    return answer.strip().split(", ")
