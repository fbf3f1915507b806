"""The HTTP API. It answers with the same JSON as the commands, and names its parameters like their flags."""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from observer import __version__
from observer.capture.batches import read_posted
from observer.daemon.hooks import Hooks
from observer.daemon.loops import Loops
from observer.daemon.parameters import TooLargeError, body_of, callers_folder, json_of, scope_of
from observer.memory import health
from observer.memory.questions import QUESTIONS, read_question
from observer.records.codec import Json
from observer.records.problems import ConflictError, NotFoundError, ObserverError, Problem, UsageError
from observer.store.sql import StoreError

PROGRESS_SECONDS = 0.2


class Api:
    def __init__(self, loops: Loops, hooks: Hooks, socket: str, url: str | None) -> None:
        self._loops, self._hooks, self._memory = loops, hooks, loops.memory
        self._whereabouts = {"running": True, "pid": os.getpid(), "socket": socket, "url": url}

    def routes(self) -> list[Route]:
        return [
            Route("/hook/{agent}/{name}", self.hook, methods=["POST"]),
            *(Route(f"/api/{name}", partial(self.answer, name)) for name in QUESTIONS),
            Route("/api/status", self.status),
            Route("/api/ready", self.ready),
            Route("/api/pause", self.set_paused, methods=["POST"]),
            Route("/api/resume", self.set_paused, methods=["POST"]),
            Route("/api/events", self.events, methods=["POST"]),
            Route("/api/jobs/{job}", self.job, methods=["POST"]),
        ]

    async def hook(self, request: Request) -> Response:
        agent, name = request.path_params["agent"], request.path_params["name"]
        return Response(await self._hooks.answer(agent, name, await body_of(request), request.is_disconnected))

    async def answer(self, name: str, request: Request) -> Response:
        given = request.query_params
        question = read_question(
            name, {key: ",".join(given.getlist(key)) for key in given} | {"type": given.getlist("type")}
        )
        scope = await scope_of(self._memory, question.project or callers_folder(request), question.all_projects)
        return JSONResponse(await question.answer(self._memory, scope))

    async def status(self, _: Request) -> Response:
        return JSONResponse(await self.report())

    async def report(self) -> Json:
        await self._loops.apply_settings()
        faults = self._loops.problems
        try:
            report = await self._memory.worker.report(self._loops.backlog, faults)
        except StoreError as error:
            report = health.stopped([*faults, Problem("store", str(error), "")])
        return report | self._whereabouts

    async def ready(self, _: Request) -> Response:
        await self._loops.ready.wait()
        return JSONResponse(self._whereabouts | {"version": __version__})

    async def set_paused(self, request: Request) -> Response:
        await self._loops.set_paused(request.url.path.endswith("pause"))
        return JSONResponse(await self.report())

    async def events(self, request: Request) -> Response:
        """Takes JSON Lines from any agent. They are stored by the time of the answer, and may be sent again."""
        batch = await asyncio.to_thread(read_posted, await body_of(request))
        return JSONResponse({"events": await self._loops.capture(batch.events), "skipped": batch.skipped})

    async def job(self, request: Request) -> Response:
        """Streams lines of progress, then the result. The job ends if its caller goes away."""
        arguments = await json_of(request)
        await self._loops.apply_settings()
        return StreamingResponse(self._run(request.path_params["job"], arguments), media_type="application/jsonl")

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
    codes = ((TooLargeError, 413), (UsageError, 400), (NotFoundError, 404), (ConflictError, 409))
    return JSONResponse(describe(error), next((code for kind, code in codes if isinstance(error, kind)), 503))
