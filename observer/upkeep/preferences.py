"""Moves a lesson from one project to all of them. A global lesson carries its words and nothing else of its project."""

import re
import time
from pathlib import PurePosixPath

from observer import identity
from observer.records.codec import digest
from observer.records.observations import Ending, Observation
from observer.store import changes, observations
from observer.upkeep.validity import Editor

_GENERAL = re.compile(
    r"\b(?:(?:in|for|across|on) (?:all|every|any)(?: of)?(?: my| our)?|whatever|whichever|no matter|regardless of)"
    r" (?:the |which |what )?(?:projects?|repos?|repositor(?:y|ies)|codebases?)\b",
    re.IGNORECASE,
)
_PATH = re.compile(r"(?<![\w:/])(?:[~.]{0,2}/[\w.-]+/|[\w.-]+/(?:[\w.-]+/)*(?:[\w-]+\.\w+|(?!\w)))|\w+://")


def is_general(text: str) -> bool:
    return bool(_GENERAL.search(text))


def names_its_project(observation: Observation) -> bool:
    """Whether its words hold a path, an address or the project's name."""
    name = PurePosixPath(observation.project or "").name
    named = bool(name) and re.search(rf"\b{re.escape(name)}\b", observation.text, re.IGNORECASE)
    return bool(named or _PATH.search(observation.text))


async def promote(editor: Editor, observation: Observation) -> Observation | None:
    """The global lesson is a new one, so that the project's details are in none of its revisions.

    None if that global lesson was made before and then forgotten.
    """
    uid = digest("global", observation.uid)
    if await changes.buried(editor.tx, "observation", [uid]):
        return None
    general = await observations.by_uid(editor.tx, uid) or await editor.save(
        Observation(
            uid=uid,
            project_id=None,
            type=observation.type,
            title=observation.title,
            why=observation.why,
            facts=observation.facts,
            tried=observation.tried,
            valid_from=observation.valid_from,
            source=observation.source,
            recorded_at=time.time(),
            author=identity.author(),
            machine=identity.machine(),
            pinned=observation.pinned,
        ),
        "made global",
    )
    await editor.close(observation, Ending.MERGED, observation.valid_from, "Made global.", successor=general.uid)
    return general
