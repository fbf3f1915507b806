"""Asks a program one thing in JSON-RPC over its standard streams. It is then ended and waited for, come what may."""

import asyncio
import contextlib
import json
import os
import signal
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Mapping, Sequence
from pathlib import Path

from observer.records.codec import Json
from observer.records.problems import ObserverError

ANSWER_WITHIN_SECONDS = 30
LONGEST_LINE = 2**24


async def converse(command: Sequence[str], messages: Sequence[Json], cwd: Path, environ: Mapping[str, str]) -> Json:
    """Sends the messages, awaiting an answer to each that has an id, and returns the last result."""
    try:
        process = await asyncio.create_subprocess_exec(
            *command,
            cwd=cwd,
            env=environ,
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            limit=LONGEST_LINE,
            start_new_session=True,
        )
    except OSError as error:
        raise ObserverError(f"{command[0]} cannot be run ({error.strerror}).") from error
    assert process.stdin and process.stdout
    result: Json = {}
    try:
        async with asyncio.timeout(ANSWER_WITHIN_SECONDS):
            for message in messages:
                process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
                await process.stdin.drain()
                if "id" in message:
                    result = await _result(process.stdout, message["id"])
        return result
    except (OSError, ValueError, KeyError) as error:
        raise ObserverError(f"{command[0]} gave no answer.") from error
    finally:
        process.stdin.close()
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()


async def _result(answers: asyncio.StreamReader, request_id: int) -> Json:
    while (answer := json.loads(await answers.readline())).get("id") != request_id:
        pass
    if "error" in answer:
        raise ObserverError(answer["error"]["message"])
    return dict(answer["result"])
