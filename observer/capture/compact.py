"""Makes an event safe and small enough to keep: redacted first, and only then cut.

A cleaned event holds no file that was merely read, nothing of a file of secrets and nothing that observer itself said.
Its output has the error signatures of the whole. Cleaning it again changes nothing.
"""

import re
from dataclasses import replace

from observer.capture import fingerprints
from observer.capture.redact import redact, take_secrets
from observer.records import messages
from observer.records.command_line import Step, steps
from observer.records.events import Action, Edit, Event, Kind, Outcome
from observer.records.failures import LINE_WIDTH, error_lines, readable, signature_lines
from observer.records.shell import GREPS, files_read, only_looks, only_reads
from observer.records.terminal import plain

# In characters.
MAX_WORDS = 6000  # a prompt, a message, a subagent's report, or a call that writes a commit's message
MAX_THOUGHT = 1500
MAX_FAILURE = 1500
MAX_OUTPUT = 600
MAX_GLANCE = 200  # a search, a listing, a fetched page
MAX_INPUT = 1200
MAX_INTENT = 200
MAX_EDIT = 2000  # each side of one edit
MAX_EDITS = 8000  # all edits of one call
MAX_CONTEXT = 300
MAX_FILES = 200
MAX_WORD = 48  # a longer one may be cut

GAP = "[...]"

_MEMORY = re.compile(r"<observer-memory\b[^<>]{0,400}>(?P<block>\n)?.*?(?:(?P<end></observer-memory>)|\Z)", re.DOTALL)
_SECRET_FILE = re.compile(
    r"(?:^|[/\\])(?:\.env(?:[.-][\w.-]+)?|[^/\\]+\.(?:env|pem|key|p8|p12|pfx|ppk|jks|keystore|tfvars|tfstate)"
    r"|\.(?:envrc|netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials|dev\.vars)|id_(?:rsa|dsa|ecdsa|ed25519)"
    r"|\.?(?:credentials|secrets?)(?:\.(?:json|ya?ml|toml|ini))?|kubeconfig|\.kube/config|\.docker/config\.json)$",
    re.IGNORECASE,
)
_GIT_QUOTES = frozenset({"grep", "diff", "show", "blame"})
_TEMPLATES = (".example", ".sample", ".template", ".dist")


def clean(event: Event) -> Event:
    found: list[str] = []
    cleaned = _cleaned(event, found)
    if not found:
        return cleaned
    marks = fingerprints.of(found, event.session, is_typed=event.kind is Kind.PROMPT)
    return replace(cleaned, secrets=tuple(sorted(marks.union(event.secrets))))


def _cleaned(event: Event, found: list[str]) -> Event:
    """`found` collects the secrets, also those of a file whose content is dropped: the agent may repeat them."""
    if event.kind is not Kind.CALL:
        limit = MAX_THOUGHT if event.kind is Kind.THOUGHT else MAX_WORDS
        return replace(
            event, text=_cut(_safe(event.text, found), limit), cwd=plain(event.cwd), branch=plain(event.branch)
        )
    is_ours = event.action is Action.MEMORY
    # An open call is stored cleaned. What the cut takes from its input must still keep its output out.
    files = tuple(dict.fromkeys(_secret_files(event) + event.files)) if len(event.input) > MAX_INPUT else event.files
    return replace(
        event,
        text="" if is_ours else _output(event, found),
        input="" if is_ours else _input(event, found),
        intent="" if is_ours else _cut(_safe(event.intent, found), MAX_INTENT),
        cwd=plain(event.cwd),
        branch=plain(event.branch),
        tool=plain(event.tool),
        files=tuple(map(redact, files[:MAX_FILES])),
        edits=_edits(event.edits[:MAX_FILES], found),
    )


def holds_secrets(path: str) -> bool:
    """Whether a file of this name exists to hold secrets, so that none of its content is kept."""
    return bool(_SECRET_FILE.search(path[-200:])) and not path.endswith(_TEMPLATES)


def _safe(text: str, found: list[str]) -> str:
    text = plain(text)
    if "<observer-memory" in text:
        # A block may have lost its end to truncation. A tag within a sentence, never closed, is only talk about us.
        text = _MEMORY.sub(lambda match: "" if match["block"] or match["end"] else match[0], text).strip()
    text, secrets = take_secrets(text)
    found += secrets
    return text


def _input(event: Event, found: list[str]) -> str:
    command = event.input
    if event.action is Action.EDIT and any(map(holds_secrets, event.files)):
        return redact(" ".join(event.files))[:MAX_INPUT]
    if event.action is Action.SHELL:
        for step in steps(command):
            target = step.words[-1] if step.program == "tee" else step.writes
            if holds_secrets(target):
                _safe(command, found)
                return _cut(redact(f"{GAP} > {target}"), MAX_INPUT)
    return _cut(_safe(command, found), MAX_WORDS if messages.may_hold(event) else MAX_INPUT)


def _output(event: Event, found: list[str]) -> str:
    if event.outcome is Outcome.REJECTED or event.action is Action.DELEGATE:
        return _cut(_safe(event.text, found), MAX_WORDS)
    failed = event.outcome is Outcome.FAILED
    is_shell = event.action is Action.SHELL
    prints_files = is_shell and only_reads(event.input)
    shows_secrets = _shows_secrets(event)
    if shows_secrets:
        _safe(event.text, found)
    if not failed and (prints_files or event.action in (Action.READ, Action.EDIT)):
        return ""
    text = readable(event.text)
    if prints_files or shows_secrets:
        return _cut_output("\n".join(error_lines(_safe(text, found))), MAX_FAILURE) if failed else ""
    if failed:
        return _cut_output(_safe(text, found), MAX_FAILURE)
    is_glance = event.action in (Action.SEARCH, Action.FETCH) or (is_shell and only_looks(event.input))
    return _cut(_safe(text, found), MAX_GLANCE if is_glance else MAX_OUTPUT)


def _shows_secrets(event: Event) -> bool:
    return any(map(holds_secrets, event.files)) or bool(_secret_files(event))


def _secret_files(event: Event) -> tuple[str, ...]:
    """The files of secrets that the call's input reads or searches."""
    if event.action is not Action.SHELL:
        return tuple(filter(holds_secrets, event.input.split())) if event.action is Action.SEARCH else ()
    searched = (word for step in steps(event.input) if _quotes_files(step) for word in step.words[2:])
    return tuple(filter(holds_secrets, (*files_read(event.input), *searched)))


def _quotes_files(step: Step) -> bool:
    return step.program in GREPS or (step.program == "git" and not _GIT_QUOTES.isdisjoint(step.words))


def _edits(edits: tuple[Edit, ...], found: list[str]) -> tuple[Edit, ...]:
    if not edits:
        return edits
    limit = max(MAX_GLANCE, min(MAX_EDIT, MAX_EDITS // (2 * len(edits))))
    return tuple(_edit(edit, limit, found) for edit in edits)


def _edit(edit: Edit, limit: int, found: list[str]) -> Edit:
    path = redact(edit.path)
    if holds_secrets(path):
        _safe(f"{edit.removed}\n{edit.added}", found)
        # The marks keep a new file apart from a deleted one.
        return replace(edit, path=path, removed=edit.removed and GAP, added=edit.added and GAP, context="")
    return replace(
        edit,
        path=path,
        removed=_cut(_safe(edit.removed, found), limit),
        added=_cut(_safe(edit.added, found), limit),
        context=_cut(_safe(edit.context, found), MAX_CONTEXT),
    )


def _cut(text: str, limit: int) -> str:
    """The head and the tail, in whole lines where there are lines."""
    if len(text) <= limit:
        return text
    half = (limit - len(GAP) - 2) // 2
    head, tail = text[:half], text[-half:]
    if (end := head.rfind("\n")) > half // 2:
        head = head[:end]
    if 0 <= (start := tail.find("\n")) < half // 2:
        tail = tail[start + 1 :]
    # Half of a secret could not be recognised when the whole becomes known.
    if not text[len(head)].isspace() and (end := head.rfind(" ", len(head) - MAX_WORD)) > 0:
        head = head[:end]
    if not text[-len(tail) - 1].isspace() and (start := tail.find(" ", 0, MAX_WORD)) >= 0:
        tail = tail[start + 1 :]
    # A cut can leave something that only now reads as a secret; a second cleaning must find nothing to do.
    short = redact(f"{head}\n{GAP}\n{tail}")
    return short if len(short) <= limit else _cut(short, limit - len(GAP))


def _cut_output(text: str, limit: int) -> str:
    """Whole lines, by need: those behind the signatures, the last and first, other errors, more of the tail."""
    if len(text) <= limit:
        return text
    text = readable(text)
    lines = [line[:LINE_WIDTH].rstrip() for line in text.split("\n")]
    errors = error_lines(text)
    if not errors:
        return _cut(text, limit)
    essential = _positions(lines, signature_lines(text))
    last = range(len(lines) - 1, -1, -1)
    first_error = lines.index(errors[0])
    before_error = range(first_error - 1, max(-1, first_error - 5), -1)  # where it was raised
    others = [lines.index(line) for line in errors[:8]]
    kept = set(essential)
    size = len(_join(lines, kept))
    for at in (*last[:3], *range(min(2, len(lines))), *others, *before_error, *last[3:40]):
        cost = len(lines[at]) + 1 + (0 if kept & {at - 1, at + 1} else len(GAP) + 1)
        if at not in kept and size + cost <= limit:
            kept.add(at)
            size += cost
    return redact(_join(lines, kept))


def _positions(lines: list[str], wanted: list[str]) -> list[int]:
    positions, at = [], -1
    for line in wanted:
        at = lines.index(line, at + 1)
        positions.append(at)
    return positions


def _join(lines: list[str], kept: set[int]) -> str:
    parts, expected = [], 0
    for at in sorted(kept):
        parts += [lines[at]] if at == expected else [GAP, lines[at]]
        expected = at + 1
    return "\n".join(parts if expected == len(lines) else [*parts, GAP])
