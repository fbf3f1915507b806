"""The kinds of source, how each is recognised, and which ones a machine has."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from observer.agents import AGENTS
from observer.capture.scope import locate
from observer.records.codec import Json
from observer.records.problems import ObserverError, UsageError
from observer.sharing.exchange import EXPORT_FORMAT
from observer.sharing.importing import adr, claude_code, claude_mem, cline, codex, findings
from observer.sharing.importing.findings import Finding, FoundSession, Reading
from observer.store.files import encoding_of

EXPORT = "export"


@dataclass(frozen=True, slots=True)
class Reader:
    label: str
    files: Callable[[Path], list[Path]]  # none, if the path is no such source
    read: Callable[[list[Path], Reading], Iterable[Finding | FoundSession]]
    lives_in_project: bool = False  # its keys name something only within one project
    has_no_ids: bool = False  # its keys are its words, so a rewording is told by likeness


# By the origin that their observations get.
READERS = {
    "claude-mem": Reader("claude-mem", claude_mem.files, claude_mem.read),
    "codex-memory": Reader("Codex memories", codex.files, codex.read, has_no_ids=True),
    "claude-code-memory": Reader("Claude Code auto memory", claude_code.files, claude_code.read),
    "cline": Reader("Cline memory bank", cline.files, cline.read, lives_in_project=True),
    "adr": Reader("Decision records", adr.files, adr.read, lives_in_project=True),
}
KINDS = {EXPORT: "observer export"} | {kind: reader.label for kind, reader in READERS.items()}


@dataclass(frozen=True, slots=True)
class Found:
    path: Path
    kind: str
    label: str
    count: int  # observations

    def to_json(self) -> Json:
        return asdict(self) | {"path": str(self.path)}


def find_sources(environ: Mapping[str, str], folder: Path | None = None) -> list[Found]:
    """What other tools keep in their usual places and, given a folder, in its repository. It never fails."""
    places = {
        "claude-mem": claude_mem.data_folder(environ) / claude_mem.DATABASE,
        "claude-code-memory": AGENTS["claude-code"].folder(environ) / "projects",
        "codex-memory": AGENTS["codex"].folder(environ) / "memories",
    }
    if folder and (place := locate(str(folder))).is_repository:
        places |= dict.fromkeys(("cline", "adr"), Path(place.worktree))
    found = []
    for kind, path in places.items():
        reader = READERS[kind]
        try:
            files = reader.files(path) if path.exists() else []
            count = sum(map(claude_mem.count, files)) if kind == "claude-mem" else len([*reader.read(files, Reading())])
        except (OSError, ObserverError):  # an offer can do without it; `observer import` would name the cause
            continue
        if count:
            found.append(Found(_common_folder(files) if reader.lives_in_project else path, kind, reader.label, count))
    return found


def detect(path: Path, kind: str | None = None) -> tuple[str, list[Path]]:
    """The kind of source, and its files."""
    if kind is not None and kind not in KINDS:
        raise UsageError(f"There is no kind of source {kind!r}. Use one of: {', '.join(KINDS)}.")
    if not (path.is_file() or path.is_dir()):
        cause = "is not an ordinary file. Save it to one first" if path.exists() else "does not exist. Check the path"
        raise ObserverError(f"{path} {cause}.")
    opening = _opening(path) if path.is_file() else ""
    if opening.startswith(f"<!-- {EXPORT_FORMAT}"):
        raise ObserverError(f"{path} is a Markdown export, which is for reading. Export with --format jsonl.")
    is_export = kind == EXPORT if kind else f'"{EXPORT_FORMAT}"' in opening and path.suffix != ".md"
    if is_export and path.is_file():
        return EXPORT, [path]
    if kind in READERS:
        anyway = [path] if path.is_file() else [] if kind == "claude-mem" else findings.markdown_files(path)
        matches = {kind: READERS[kind].files(path) or anyway}
    else:
        matches = {name: reader.files(path) for name, reader in READERS.items() if kind is None}
    found = [(name, files) for name, files in matches.items() if files]
    if not found:
        raise ObserverError(_unknown(path, opening))
    # Readers are in order of how sure they can be, which settles it when they lay claim to the same files.
    if others := [name for name, files in found[1:] if set(files).isdisjoint(found[0][1])]:
        raise UsageError(f"{path} holds several sources. Choose one with --kind: {', '.join([found[0][0], *others])}.")
    return found[0]


def _opening(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(4096)
    return head.decode(encoding_of(head), errors="replace").lstrip("\ufeff \t\r\n")


def _unknown(path: Path, opening: str) -> str:
    if path.is_file() and not opening:
        return f"{path} is empty. Check that it was copied whole."
    reading = Reading()
    if path.suffix.lower() == ".md" and not list(reading.pages([path])):
        return reading.skipped[0]
    if path.suffix == ".gz":
        return f"{path} is compressed. Unpack an export first; for a transcript, use `observer ingest`."
    hint = "For a transcript, use `observer ingest`" if opening.startswith("{") else "Name its kind with --kind"
    return f"{path} is none of: {', '.join(KINDS.values())}. {hint}."


def _common_folder(files: list[Path]) -> Path:
    return next(folder for folder in files[0].parents if all(file.is_relative_to(folder) for file in files))
