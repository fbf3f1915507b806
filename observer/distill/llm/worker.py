"""Owns the one process in which the SDKs are loaded. It runs in an empty folder, and ends after an idle spell."""

import asyncio
import os
import shutil
from pathlib import Path

from observer.distill.llm import catalog
from observer.distill.llm.calls import SCRATCH, Call, Fault, Reply
from observer.records import codec
from observer.store.child import Child, ChildError

IDLE_SECONDS = 120.0

# Otherwise litellm loads .env files and downloads tables.
_QUIET = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "PYTHON_DOTENV_DISABLED": "1",
}
_DIRECT = {"NO_PROXY": "*", "no_proxy": "*"}  # a proxy would carry off this machine what was meant for a model on it


class Worker:
    def __init__(self, folder: Path, idle_seconds: float = IDLE_SECONDS) -> None:
        self._folder = folder
        self._child = Child("observer.distill.llm.serve", folder, idle_seconds)
        self._busy = asyncio.Lock()

    async def run(self, call: Call) -> Reply:
        async with self._busy:
            self._child.environ = _QUIET | _DIRECT if catalog.is_on_loopback(call.model) else _QUIET
            try:
                self._folder.mkdir(mode=0o700, exist_ok=True)
                return codec.from_plain(Reply, await self._child.ask("ask", codec.to_plain(call), seconds=call.seconds))
            except (ChildError, OSError) as error:
                return Reply(fault=Fault.SILENCE, detail=str(error))
            finally:
                self._remove_scratch()

    async def close(self) -> None:
        await self._child.stop()
        self._remove_scratch()

    def _remove_scratch(self) -> None:
        """What a killed call left may hold its request."""
        for scratch in self._folder.glob(f"{SCRATCH}[0-9]*-*"):
            try:
                os.getpgid(int(scratch.name.split("-")[1]))
            except ProcessLookupError:
                shutil.rmtree(scratch, ignore_errors=True)
