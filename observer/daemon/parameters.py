"""Reads the parts of an HTTP request, and refuses those that are malformed or too large."""

import json
import os
from urllib.parse import unquote

from starlette.requests import Request

from observer.capture.scope import locate
from observer.memory.facade import Memory
from observer.records.bodies import read_body
from observer.records.codec import Json
from observer.records.filters import EVERYWHERE, Scope
from observer.records.problems import UsageError

MAX_BODY_BYTES = 16 * 2**20


class TooLargeError(UsageError):
    pass


async def body_of(request: Request) -> bytes:
    too_large = TooLargeError(f"The request is larger than {MAX_BODY_BYTES // 2**20} MB. Send it in parts.")
    return await read_body(request.stream(), MAX_BODY_BYTES, too_large)


async def json_of(request: Request) -> Json:
    try:
        value = json.loads(await body_of(request) or b"{}")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The request's body is not JSON ({error}). Send a JSON object.") from None
    if not isinstance(value, dict):
        raise UsageError("The request's body must be a JSON object.")
    return value


def callers_folder(request: Request) -> str:
    return unquote(request.headers.get("x-observer-cwd", ""))


async def scope_of(memory: Memory, folder: str, all_projects: bool) -> Scope:
    """The daemon has no current folder of its own, so a request has to say which project it means."""
    if not folder:
        if all_projects:
            return EVERYWHERE
        raise UsageError("Name the project with `project=/full/path`, or pass `all_projects=true`.")
    if not os.path.isabs(folder) and locate(folder).project.startswith("/"):
        raise UsageError(f"The project {folder!r} is not a full path. Give the folder's path from the root.")
    return await memory.scope(folder, all_projects=all_projects)
