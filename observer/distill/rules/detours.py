"""The way round an error of the surroundings: a check fails, and passes once it is started differently."""

import re

from observer.distill.note import Detour
from observer.distill.rules import prose, titles
from observer.records.codec import digest
from observer.records.observations import Draft, ObservationType

MAX_LAUNCHER = 160

_PREAMBLE = re.compile(r"^(?:\s*cd \S+\s*(?:&&|;))*\s*(?:(?:time|timeout \d+\w?) )?")
_SETUP = re.compile(r"(?:source|\.|export|nvm use|conda activate) [^&;\n]+&&")


def launcher(command: str, check: str) -> str:
    """How a check is started: its variables, wrappers and interpreter, without the choice of what to check."""
    start = _PREAMBLE.sub("", command)
    tool = re.search(rf"(?:\S*/)?(?<![\w.-]){re.escape(check.partition(' ')[0])}(?!\S)", start)
    if not tool or tool.end() > MAX_LAUNCHER or re.search(r"[\n;|]|&&", _SETUP.sub("", start[: tool.end()])):
        return ""
    # Where a script lies depends on the folder that the agent happened to be in.
    is_script = re.search(r"\.\w+$", tool[0])
    return start[: tool.start()].strip() if is_script else start[: tool.end()]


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
