"""Reads the parts of an HTTP request, and refuses those that are malformed or too large."""

import json
import os
from urllib.parse import unquote

from starlette.requests import Request

from observer.capture.scope import locate
from observer.memory.criteria import Criteria, to_id
from observer.memory.facade import Memory
from observer.records.codec import Json
from observer.records.filters import EVERYWHERE, Scope
from observer.records.problems import UsageError

MAX_BODY_BYTES = 16 * 2**20


class TooLargeError(UsageError):
    pass


async def body_of(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise TooLargeError(f"The request is larger than {MAX_BODY_BYTES // 2**20} MB. Send it in parts.")
    return bytes(body)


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


async def scope_of(request: Request, memory: Memory) -> Scope:
    """The daemon has no current folder of its own, so a request has to say which project it means."""
    folder, all_projects = request.query_params.get("project") or callers_folder(request), flag(request, "all_projects")
    if not folder:
        if all_projects:
            return EVERYWHERE
        raise UsageError("Name the project with `project=/full/path`, or pass `all_projects=true`.")
    if not os.path.isabs(folder) and locate(folder).project.startswith("/"):
        raise UsageError(f"The project {folder!r} is not a full path. Give the folder's path from the root.")
    return await memory.enter(folder, all_projects=all_projects)


def criteria_of(request: Request) -> Criteria:
    get = request.query_params.get
    return Criteria(
        type=request.query_params.getlist("type"),
        file=get("file"),
        agent=get("agent"),
        session=get("session"),
        since=get("since"),
        until=get("until"),
        as_of=get("as_of"),
        history=flag(request, "history"),
    )


def ids_of(request: Request) -> list[int]:
    lists = request.query_params.getlist("ids") + request.query_params.getlist("id")
    if ids := [to_id(typed) for typed in ",".join(lists).split(",") if typed.strip()]:
        return ids
    raise UsageError("Say which observations, as in `ids=3,7`.")


def flag(request: Request, name: str) -> bool:
    typed = request.query_params.get(name, "false").lower()
    if typed not in ("true", "1", "yes", "on", "", "false", "0", "no", "off"):
        raise UsageError(f"`{name}` must be true or false, not {typed!r}.")
    return typed in ("true", "1", "yes", "on", "")


def number(request: Request, name: str, default: int) -> int:
    try:
        return int(request.query_params.get(name) or default)
    except ValueError:
        raise UsageError(f"`{name}` must be a whole number, not {request.query_params[name][:40]!r}.") from None
