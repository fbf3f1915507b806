"""The way round an error of the surroundings: a check fails, and passes once it is started differently."""

import re

from observer.distill.note import Detour
from observer.distill.rules import prose, titles
from observer.records.codec import digest
from observer.records.observations import Draft, ObservationType

MAX_LAUNCHER = 160

_PREAMBLE = re.compile(r"^(?:\s*cd \S+\s*(?:&&|;))*\s*(?:(?:time|timeout \d+\w?) )?")
_WORD = re.compile(r"\S+")
_NAME_GOES_ON = re.compile(r"[\w.-]$")
_SETUP = re.compile(r"(?:source|\.|export|nvm use|conda activate) [^&;\n]+&&")


def launcher(command: str, check: str) -> str:
    """How a check is started: its variables, wrappers and interpreter, without the choice of what to check."""
    start, tool = _PREAMBLE.sub("", command), check.partition(" ")[0]
    words = (word for word in _WORD.finditer(start) if word[0].endswith(tool))
    word = next((word for word in words if not _NAME_GOES_ON.search(word[0].removesuffix(tool))), None)
    if not word or word.end() > MAX_LAUNCHER or re.search(r"[\n;|]|&&", _SETUP.sub("", start[: word.end()])):
        return ""
    if not re.search(r"\.\w+$", tool):
        return start[: word.end()]
    # Where a script lies depends on the folder that the agent happened to be in.
    return start[: word.start() if word[0].endswith(f"/{tool}") else word.end() - len(tool)].strip()


def key(detour: Detour) -> str:
    return f"detour:{digest(detour.failure.signatures[0])}"


def discovery(detour: Detour) -> Draft:
    failure = detour.failure
    error = re.sub(r"^\S*/\S+: |^\w*Error: ", "", failure.symptom)
    title = f"Use {detour.works}: {detour.fails} fails with {error}"
    return Draft(
        type=ObservationType.DISCOVERY,
        title=titles.fit(title if len(title) <= titles.LENGTH else f"Use {detour.works}, not {detour.fails}"),
        why=f"Started with `{detour.fails}`, `{failure.check}` failed: {prose.shorten(failure.symptom, 200)}",
        facts=(f"Started with `{detour.works}` and with nothing else changed, it passed.",),
        evidence=(failure.event, detour.event),
        valid_from=failure.at,
        symptom=failure.symptom,
        signatures=failure.signatures,
    )
