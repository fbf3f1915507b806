"""The HTTP API. It answers with the same JSON as the commands, and names its parameters like their flags."""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from functools import partial
from typing import Any, TypedDict
from urllib.parse import unquote

import msgspec
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from observer import __version__
from observer.capture.batches import read_posted
from observer.capture.scope import locate
from observer.daemon.access import CODE_SECONDS, Codes
from observer.daemon.hooks import Hooks
from observer.daemon.loops import Loops
from observer.daemon.openapi import LINES, Operation, description
from observer.memory import health
from observer.memory.questions import QUESTIONS, read_question
from observer.records.bodies import read_body
from observer.records.codec import Json
from observer.records.filters import EVERYWHERE
from observer.records.problems import ObserverError, Problem, UsageError
from observer.store.sql import StoreError

MAX_BODY_BYTES = 16 * 2**20
PROGRESS_SECONDS = 0.2


class TooLargeError(UsageError):
    http_status = 413


class Link(TypedDict):
    url: str
    expires_in: int


class Stored(TypedDict):
    events: int
    skipped: list[str]


class JobLine(TypedDict, total=False):
    progress: list[str | int]
    result: Json
    error: str
    kind: str


class Api:
    def __init__(self, loops: Loops, hooks: Hooks, codes: Codes, socket: str, url: str | None) -> None:
        self._loops, self._hooks, self._memory, self._codes = loops, hooks, loops.memory, codes
        self._whereabouts = {"running": True, "pid": os.getpid(), "socket": socket, "url": url, "version": __version__}
        self._operations = [
            *(
                Operation(name, "GET", f"/api/{name}", partial(self.answer, name), question.gives)
                for name, question in QUESTIONS.items()
            ),
            Operation("status", "GET", "/api/status", self.status, health.Status),
            Operation("ready", "GET", "/api/ready", self.ready, health.Whereabouts),
            Operation("pause", "POST", "/api/pause", self.pause, health.Status),
            Operation("resume", "POST", "/api/resume", self.resume, health.Status),
            Operation("events", "POST", "/api/events", self.events, Stored),
            Operation("job", "POST", "/api/jobs/{job}", self.job, JobLine, LINES),
            Operation("signIn", "POST", "/api/sign-in", self.sign_in, Link),
            Operation("openapi", "GET", "/api/openapi.json", self.openapi, dict),
        ]

    def routes(self) -> list[Route]:
        described = [Route(each.path, partial(_respond, each), methods=[each.method]) for each in self._operations]
        return [Route("/hook/{agent}/{name}", self.hook, methods=["POST"]), *described]

    async def hook(self, request: Request) -> Response:
        agent, name = request.path_params["agent"], request.path_params["name"]
        return Response(await self._hooks.answer(agent, name, await _body(request), request.is_disconnected))

    async def answer(self, name: str, request: Request) -> Any:
        """The daemon has no current folder of its own, so a question has to say which project it means."""
        given = request.query_params
        question = read_question(
            name, {key: ",".join(given.getlist(key)) for key in given} | {"type": given.getlist("type")}
        )
        folder = question.project or callers_folder(request)
        if not (folder or question.all_projects):
            raise UsageError("Name the project with `project=/full/path`, or pass `all_projects=true`.")
        if folder and not os.path.isabs(folder) and locate(folder).project.startswith("/"):
            raise UsageError(f"The project {folder!r} is not a full path. Give the folder's path from the root.")
        scope = await self._memory.scope(folder or EVERYWHERE, all_projects=question.all_projects)
        return await question.answer(self._memory, scope)

    async def status(self, _: Request | None = None) -> Json:
        """What is watched, what waits and what is wrong."""
        await self._loops.apply_settings()
        faults = self._loops.problems
        try:
            report = await self._memory.worker.report(self._loops.backlog, faults)
        except StoreError as error:
            report = health.stopped([*faults, Problem("store", str(error), "")])
        return report | self._whereabouts

    async def ready(self, _: Request) -> Json:
        """Answers once the daemon is watching."""
        await self._loops.ready.wait()
        return self._whereabouts

    async def pause(self, _: Request) -> Json:
        """Stop capturing. What is said meanwhile stays out."""
        await self._loops.set_paused(True)
        return await self.status()

    async def resume(self, _: Request) -> Json:
        """Capture again."""
        await self._loops.set_paused(False)
        return await self.status()

    async def events(self, request: Request) -> Stored:
        """Store events from any agent, one JSON object a line, before answering. They may be sent again."""
        batch = await asyncio.to_thread(read_posted, await _body(request))
        return Stored(events=await self._loops.capture(batch.events), skipped=list(batch.skipped))

    async def sign_in(self, _: Request) -> Link:
        """Make a link that signs a browser in to the viewer, once."""
        if not (url := self._whereabouts["url"]):
            raise ObserverError("The daemon has no port on 127.0.0.1. Bring loopback up, then restart observer.")
        return Link(url=f"{url}/?code={self._codes.issue()}", expires_in=CODE_SECONDS)

    async def openapi(self, _: Request) -> Json:
        """This description."""
        return description(self._operations)

    async def job(self, request: Request) -> AsyncIterator[str]:
        """Run a command's long work, for as long as the caller stays. Lines of progress end in a result or an error."""
        try:
            arguments = msgspec.convert(json.loads(await _body(request) or b"{}"), Json)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"The request's body is not a JSON object ({error}). Send one.") from None
        await self._loops.apply_settings()
        return self._run(request.path_params["job"], arguments)

    async def _run(self, job: str, arguments: Json) -> AsyncIterator[str]:
        latest: list[Any] = []

        def progress(*state: Any) -> None:
            latest[:] = state

        task = asyncio.create_task(self._memory.worker.run(job, arguments, progress, self._loops))
        try:
            while not (await asyncio.wait([task], timeout=PROGRESS_SECONDS))[0]:
                yield json.dumps({"progress": latest}) + "\n"
            yield json.dumps({"result": task.result()}) + "\n"
        except ObserverError as error:
            yield json.dumps(describe(error)) + "\n"
        finally:
            task.cancel()
            self._loops.wake()


def describe(error: ObserverError) -> Json:
    return {"error": str(error), "kind": type(error).__name__}


async def refuse(_: Request, error: Exception) -> Response:
    assert isinstance(error, ObserverError)
    return JSONResponse(describe(error), error.http_status)


def callers_folder(request: Request) -> str:
    return unquote(request.headers.get("x-observer-cwd", ""))


async def _respond(operation: Operation, request: Request) -> Response:
    kind = StreamingResponse if operation.media == LINES else JSONResponse
    return kind(await operation.answer(request), media_type=operation.media)


async def _body(request: Request) -> bytes:
    too_large = TooLargeError(f"The request is larger than {MAX_BODY_BYTES // 2**20} MB. Send it in parts.")
    return await read_body(request.stream(), MAX_BODY_BYTES, too_large)
