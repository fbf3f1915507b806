"""A process for libraries that are large, or may crash or hang. Its module calls `serving.serve`.

It is started on demand in a process group of its own, with no inherited lock or socket. After a missed deadline, a
cancelled request or an idle spell, or with its event loop, the whole group is asked to end, killed, and waited for.
"""

import asyncio
import contextlib
import json
import math
import os
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from pathlib import Path
from typing import Any

from observer.store.serving import GRACE_SECONDS

MAX_ANSWER_BYTES = 4_000_000

# A program may have found observer and its libraries through a `sys.path` of its own making.
_RUN = (
    "import runpy, sys; *paths, module = sys.argv[1:]; sys.path[:0] = paths; runpy.run_module(module, None, '__main__')"
)


class ChildError(Exception):
    """A request failed, ended the process or was not answered in time. The message says which."""


class Child:
    """Takes one request at a time."""

    def __init__(self, module: str, folder: Path | None = None, idle_seconds: float = math.inf) -> None:
        self.environ: dict[str, str] = {}  # added to ours at the next start
        self._module, self._folder, self._idle_seconds = module, folder, idle_seconds
        self._process: Process | None = None
        self._watching: asyncio.Task[None]  # over that process
        self._idling: asyncio.Task[None] | None = None

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.returncode is None

    async def ask(self, function: str, *arguments: object, seconds: float) -> Any:
        if self._idling:
            self._idling.cancel()
        try:
            async with asyncio.timeout(seconds):
                answer = await self._exchange(json.dumps([function, arguments, seconds]))
        except TimeoutError:
            await self.stop()
            raise ChildError(f"no answer in {seconds:.0f} s") from None
        except (OSError, ValueError):
            raise await self.why_ended() from None
        except BaseException:
            await self.stop()
            raise
        self._idling = asyncio.create_task(self._end_when_idle())
        if "error" in answer:
            raise ChildError(answer["error"])
        return answer["result"]

    async def stop(self) -> int:
        """Returns its exit code."""
        if self._idling:
            self._idling.cancel()
        return await self._end()

    async def why_ended(self) -> ChildError:
        code = await self.stop()
        cause = f": {signal.strsignal(-code)}" if code < 0 else ""
        return ChildError(f"the process ended without an answer{cause}")

    async def _end_when_idle(self) -> None:
        await asyncio.sleep(self._idle_seconds)
        await self._end()

    async def _end(self) -> int:
        process, self._process = self._process, None
        if not process:
            return 0
        if not self._watching.done():  # or its number may be another program's by now
            await _end_group(process)
        return await process.wait()

    async def _watch(self, process: Process) -> None:
        """Tidies up as soon as it dies, or the event loop ends: no later loop could use its pipes."""
        try:
            await process.wait()
        finally:
            if process is self._process:
                await _end_group(process)

    async def _exchange(self, request: str) -> Any:
        if not self.is_running:
            await self.stop()
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-c", _RUN, *filter(os.path.isabs, sys.path), self._module),
                stdin=PIPE,
                stdout=PIPE,
                stderr=DEVNULL,  # libraries log what they were given there
                cwd=self._folder,
                env=os.environ | self.environ,
                start_new_session=True,
                limit=MAX_ANSWER_BYTES,
            )
            self._watching = asyncio.create_task(self._watch(self._process))
        process = self._process
        assert process and process.stdin and process.stdout
        process.stdin.write(f"{request}\n".encode())
        await process.stdin.drain()
        return json.loads(await process.stdout.readline())


async def _end_group(leader: Process) -> None:
    _signal_group(leader, signal.SIGTERM)
    try:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(leader.wait(), GRACE_SECONDS)
    finally:
        _signal_group(leader, signal.SIGKILL)
    await leader.wait()


def _signal_group(leader: Process, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
        os.killpg(leader.pid, number)
