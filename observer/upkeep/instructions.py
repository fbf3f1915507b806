"""Drafts a recurring observation as a line of AGENTS.md or as a skill, and writes it once the user has accepted
that."""

import json
import os
import re

from observer.recall.staleness.worktree import Worktree
from observer.records.observations import Observation, ObservationType
from observer.records.problems import ObserverError
from observer.store.files import encoding_of, write_atomically

AGENTS_FILE = "AGENTS.md"
MAX_SKILL_NAME = 50


def draft(observation: Observation) -> tuple[str, str]:
    """The repo-relative file, and the text for it. A fix with a symptom is a procedure, so it makes a skill."""
    title, why, symptom = (" ".join(text.split()) for text in (observation.title, observation.why, observation.symptom))
    if observation.type is not ObservationType.BUGFIX or not (symptom and observation.tried):
        lead = "Known not to work: " if observation.type is ObservationType.DEAD_END else ""
        return AGENTS_FILE, f"- {lead}{title.rstrip('.')}. {why}".rstrip() + "\n"
    name = "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:MAX_SKILL_NAME].strip("-") or f"lesson-{observation.id}"
    description = json.dumps(f"Use when this error appears: {symptom}", ensure_ascii=False)
    paragraphs = (
        f"---\nname: {name}\ndescription: {description}\n---",
        f"# {title}",
        why,
        "\n".join(f"- {fact}" for fact in observation.facts),
        f"Files: {', '.join(observation.files)}" if observation.files else "",
        "## Known not to work",
        "\n".join(f"- {attempt.what.rstrip('.')}: {attempt.outcome}" for attempt in observation.tried),
    )
    return f".agents/skills/{name}/SKILL.md", "\n\n".join(filter(None, paragraphs)) + "\n"


def write(worktree: str, target: str, text: str) -> None:
    """Adds to AGENTS.md in that file's own encoding and line ends. Never replaces a skill."""
    path = Worktree(worktree, 0).resolve(target) if os.path.isdir(worktree) else None
    if path is None:
        raise ObserverError(f"{target} is not inside a working tree at {worktree}. Add the text there yourself.")
    try:
        old = path.read_bytes() if path.exists() else b""
        encoding = encoding_of(old)
        before = old.decode(encoding)
        newline = "\r\n" if "\r\n" in before else "\n"
        addition = text.replace("\n", newline)
        if addition in before:
            return
        if before and target != AGENTS_FILE:
            raise ObserverError(f"{path} exists already. Move it away and accept again, or reject this.")
        joint = newline if before and not before.endswith("\n") else ""
        write_atomically(path, (before + joint + addition).encode(encoding), mode=0o644)
    except OSError as error:
        raise ObserverError(f"{path}: cannot be written ({error.strerror}). Check its permissions.") from error
    except UnicodeError:
        raise ObserverError(f"{path}: not valid text. Save it as UTF-8, then accept again.") from None
