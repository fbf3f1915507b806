"""Owns the one process in which the SDKs are loaded.

It is started on demand in a process group of its own, with no inherited lock or socket and in an empty folder. After a
missed deadline, a cancelled call or an idle spell, the whole group is asked to end, then killed, and waited for.
"""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from pathlib import Path

from observer.distill.llm import catalog
from observer.distill.llm.calls import GRACE_SECONDS, SCRATCH, Call, Fault, Reply
from observer.records import codec

IDLE_SECONDS = 120.0
MAX_REPLY_BYTES = 4_000_000

# Otherwise litellm loads .env files and downloads tables.
_QUIET = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "PYTHON_DOTENV_DISABLED": "1",
}


class Worker:
    def __init__(self, folder: Path, idle_seconds: float = IDLE_SECONDS) -> None:
        self._folder = folder
        self._idle_seconds = idle_seconds
        self._process: Process | None = None
        self._idling: asyncio.Task[None] | None = None
        self._busy = asyncio.Lock()

    async def run(self, call: Call) -> Reply:
        async with self._busy:
            if self._idling:
                self._idling.cancel()
            try:
                async with asyncio.timeout(call.seconds):
                    reply = await self._exchange(call)
            except TimeoutError:
                await self._stop()
                return Reply(fault=Fault.SILENCE, detail=f"no answer in {call.seconds:.0f} s")
            except (OSError, ValueError):
                await self._stop()
                return Reply(fault=Fault.SILENCE, detail="the worker process ended without an answer")
            except BaseException:
                await self._stop()
                raise
            self._idling = asyncio.create_task(self._stop_when_idle())
            return reply

    async def close(self) -> None:
        if self._idling:
            self._idling.cancel()
        await self._stop()

    async def _exchange(self, call: Call) -> Reply:
        if self._process is None or self._process.returncode is not None:
            await self._stop()
            self._process = await self._start(call)
        process = self._process
        assert process.stdin and process.stdout
        process.stdin.write(json.dumps(codec.to_plain(call)).encode() + b"\n")
        await process.stdin.drain()
        return codec.loads(Reply, (await process.stdout.readline()).decode())

    async def _start(self, call: Call) -> Process:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        # A proxy would carry off this machine what was meant for a model on it.
        direct = {"NO_PROXY": "*", "no_proxy": "*"} if catalog.is_on_loopback(call.model) else {}
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "observer.distill.llm.serve"),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,  # SDKs log requests there
            cwd=self._folder,
            env={**os.environ, **_QUIET, **direct},
            start_new_session=True,
            limit=MAX_REPLY_BYTES,
        )

    async def _stop_when_idle(self) -> None:
        await asyncio.sleep(self._idle_seconds)
        async with self._busy:
            await self._stop()

    async def _stop(self) -> None:
        if process := self._process:
            _signal_group(process, signal.SIGTERM)
            try:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(process.wait(), GRACE_SECONDS)
            finally:
                _signal_group(process, signal.SIGKILL)
            await process.wait()
            self._process = None
        for scratch in self._folder.glob(f"{SCRATCH}[0-9]*-*"):  # what a killed call left may hold its request
            try:
                os.getpgid(int(scratch.name.split("-")[1]))
            except ProcessLookupError:
                shutil.rmtree(scratch, ignore_errors=True)


def _signal_group(leader: Process, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
        os.killpg(leader.pid, number)
