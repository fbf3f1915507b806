import asyncio

import psutil

from observer.store import problems

SCHEMA = {
    "type": "object",
    "properties": {"word": {"type": "string"}},
    "required": ["word"],
    "additionalProperties": False,
}
YES = {"word": "yes"}


async def ask(gate, text="Say yes.", project_id=None):
    return await gate.ask("Be brief.", text, SCHEMA, project_id=project_id, purpose="test")


async def standing(db):
    return {problem.key: str(problem) for problem in await problems.standing(db.read)}


async def eventually(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
