"""Starts and ends the daemon: one per data folder, for as long as it holds that folder's lock."""

import asyncio
import contextlib
import faulthandler
import json
import logging
import os
import signal
import socket
import sys
import time
from collections.abc import Iterator
from functools import partial
from logging.handlers import RotatingFileHandler

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from observer import __version__
from observer.capture.redact import redact
from observer.daemon import heap
from observer.daemon.access import Access, Codes, load_token
from observer.daemon.api import Api, refuse
from observer.daemon.hooks import Hooks
from observer.daemon.listening import loopback_socket, unix_socket
from observer.daemon.loops import Loops
from observer.daemon.mcp import Mcp
from observer.daemon.viewer import site
from observer.daemon.viewer.visit import Host
from observer.memory import wake
from observer.memory.facade import Memory
from observer.records.problems import ObserverError
from observer.store.files import read_text
from observer.store.home import Home
from observer.store.lock import Lock, holder

LOG_BYTES = 2 * 2**20

log = logging.getLogger(__name__)


def run(home: Home) -> None:
    """Runs until it is signalled. Finding another daemon at work is no failure, or a service manager would retry."""
    lock = Lock(home)
    while not lock.take("daemon"):
        if (other := holder(home)) and other.role == "daemon":
            print(f"A daemon is already running for {home.path} (pid {other.pid}).", file=sys.stderr)
            return
        time.sleep(0.05)  # a command has it, and will be done
    try:
        os.umask(0o077)
        heap.share_among_threads()
        faulthandler.enable()  # a crash in native code would otherwise leave no trace
        # Background work runs in threads, and a hook must not wait for them 5 ms at each of its steps.
        sys.setswitchinterval(0.001)
        home.stopped.unlink(missing_ok=True)
        _load_environment(home)
        _start_logging(home)
        asyncio.run(_serve(home, lock))
    finally:
        lock.release()


async def _serve(home: Home, lock: Lock) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with contextlib.AsyncExitStack() as stack:
        memory = await stack.enter_async_context(Memory(home, lock=lock))
        private, local = stack.enter_context(unix_socket(home)), loopback_socket(memory.config.viewer.port)
        port = local.getsockname()[1] if local else 0
        if local:  # or a short answer waits 40 ms for the acknowledgement of its headers
            local.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        loops = Loops(memory)
        hooks = Hooks(loops)
        mcp = Mcp(memory, hooks.go_first)
        stack.callback(lambda: loops.spool.write_down(memory.config))
        stack.push_async_callback(mcp.close)
        stack.push_async_callback(hooks.close)
        url = f"http://127.0.0.1:{port}" if local else None
        codes = Codes()
        api = Api(loops, hooks, codes, private.getsockname(), url)
        host = Host(memory, api.status, loops.set_paused, loops.apply_settings, stop)
        app = Starlette(
            routes=[*api.routes(), Route("/mcp", mcp), *site.routes(host)],
            exception_handlers={ObserverError: refuse, 404: partial(_not_found, host)},
        )
        server = _Server(
            uvicorn.Config(
                Access(app, load_token(home), port, codes),
                http="h11",  # httptools, which uvicorn prefers if it is installed, sets no limit on headers
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                date_header=False,
                timeout_graceful_shutdown=1,
            ),
            stop,
        )
        hooks.drop_old_marks()
        log.info("observer %s started, pid %d", __version__, os.getpid())
        working = asyncio.create_task(_work(hooks, loops, lock))
        working.add_done_callback(lambda _: stop.set())
        try:
            await server.serve([private, local] if local else [private])
        finally:
            working.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await working
            log.info("Stopped")


async def _work(hooks: Hooks, loops: Loops, lock: Lock) -> None:
    # The hook that woke the daemon is answered before the stages load their libraries and models.
    await asyncio.sleep(2 * wake.RETRY_S)
    await hooks.go_first()
    await loops.run(lock.is_in_place)


async def _not_found(host: Host, request: Request, _: Exception) -> Response:
    if site.wants_page(request):
        return await site.not_found(host, request)
    return JSONResponse({"error": "There is no such route. /api/openapi.json lists them."}, 404)


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, stop: asyncio.Event) -> None:
        super().__init__(config)
        self._stop = stop

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the daemon has more to end than the server

    async def main_loop(self) -> None:
        await self._stop.wait()  # uvicorn's own wakes ten times a second, for ever


class _RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def _start_logging(home: Home) -> None:
    handlers: list[logging.Handler] = [
        RotatingFileHandler(home.log, maxBytes=LOG_BYTES, backupCount=1, encoding="utf-8", errors="replace", delay=True)
    ]
    if sys.stderr is not None and sys.stderr.isatty():
        handlers.append(logging.StreamHandler())
    for handler in handlers:
        handler.setFormatter(_RedactingFormatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.raiseExceptions = False  # a full disk is reported elsewhere
    logging.basicConfig(level=logging.WARNING, handlers=handlers, force=True)
    logging.getLogger("observer").setLevel(logging.INFO)


def _load_environment(home: Home) -> None:
    if home.environment.exists():
        try:
            os.environ.update(json.loads(read_text(home.environment)))
        except (ValueError, TypeError):
            raise ObserverError(
                f"{home.environment}: not a JSON object of texts. Correct it, or delete it and run `observer install`."
            ) from None
