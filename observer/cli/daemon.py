"""The commands that run the daemon, and pause it."""

import collections
import time
from typing import Annotated

import typer

from observer.cli.common import conclude, print_json, say, show, styled
from observer.cli.options import JsonOption
from observer.memory import client
from observer.store.home import Home


def daemon() -> None:
    from observer.daemon.main import run

    run(Home.locate())


def mcp() -> None:
    from observer import relay

    relay.main(str(Home.locate().path))


def start(as_json: JsonOption = False) -> None:
    """Start the daemon in the background, and return when it is watching."""
    home = Home.locate()
    started = client.start_daemon(home)
    whereabouts = client.request(home, "GET", "/api/ready")
    message = f"observer is {'now' if started else 'already'} watching your agents (pid {whereabouts['pid']})."
    conclude(as_json, whereabouts | {"started": started}, message)


def stop(as_json: JsonOption = False) -> None:
    """Stop the daemon. Hooks leave it stopped until `observer start`, which then catches up."""
    home = Home.locate()
    if home.path.is_dir():
        home.stopped.touch(0o600)
    stopped = client.stop_daemon(home)
    message = "observer has stopped." if stopped else "observer was not running."
    conclude(as_json, {"running": False, "stopped": stopped}, message)


def logs(
    lines: Annotated[int, typer.Option("--lines", "-n", min=0, help="How many of the last lines.")] = 50,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing new lines.")] = False,
    as_json: JsonOption = False,
) -> None:
    log = Home.locate().log
    data = log.read_bytes() if log.exists() else b""
    last = collections.deque(data.decode(errors="replace").splitlines(), lines)
    if as_json:
        print_json(list(last))
        return
    for line in last:
        show(styled(line))
    if not data:
        say("The log is empty. `observer start` starts the daemon.")
    offset = len(data)
    while follow:
        time.sleep(0.3)
        if log.exists() and (size := log.stat().st_size) != offset:
            data = log.read_bytes()
            typer.echo(styled(data[offset if size > offset else 0 :].decode(errors="replace")), nl=False)
            offset = len(data)


def pause(as_json: JsonOption = False) -> None:
    _set_paused(True, as_json, "Capture is paused; what is said until `observer resume` stays out. Recall goes on.")


def resume(as_json: JsonOption = False) -> None:
    _set_paused(False, as_json, "Capture goes on from now.")


def _set_paused(paused: bool, as_json: bool, message: str) -> None:
    import asyncio

    from observer.memory.holder import set_paused

    asyncio.run(set_paused(Home.locate(), paused))
    conclude(as_json, {"paused": paused}, message)
