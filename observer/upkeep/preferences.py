"""Moves an observation from one project to all of them, and back. Only the user does either.

A global observation carries its words and its error. Its files and edits stay with the closed original, through which
the guard goes on finding it in that project.
"""

import re
import time
from dataclasses import replace
from pathlib import PurePosixPath

from observer.records.codec import digest
from observer.records.observations import Ending, Observation
from observer.store import identity, observations, tombstones
from observer.store.writer import Editor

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
    """The global observation is a new one, so that the project's details are in none of its revisions.

    None if that global observation was made before and then forgotten.
    """
    uid = digest("global", observation.uid)
    if await tombstones.forgotten(editor.tx, "observation", [uid]):
        return None
    general = await observations.by_uid(editor.tx, uid) or Observation(
        uid=uid,
        project_id=None,
        type=observation.type,
        title=observation.title,
        valid_from=observation.valid_from,
        source=observation.source,
        recorded_at=time.time(),
        author=identity.author(),
        machine=identity.machine(),
    )
    general = replace(general.worded_as(observation), signatures=observation.signatures, backing=observation.backing)
    general = await editor.save(replace(general, closure=None), "made global")
    await editor.close(observation, Ending.MERGED, observation.valid_from, "Made global.", successor=general.uid)
    return general


async def demote(editor: Editor, general: Observation, original: Observation) -> Observation:
    """The original stands again, with whatever was changed in the global observation meanwhile."""
    if general.closure is None:
        original = original.worded_as(general)
        await editor.close(general, Ending.MERGED, general.valid_from, "No longer global.", successor=original.uid)
    return await editor.reopen(original)
