"""Runs the `observer` command as a user does, for the tests of installing."""

import json
import os
import subprocess
import sys
import time

from observer.cli.install.clients import CLIENTS, site_of
from observer.store.lock import holder
from tests.support import CHECKOUT

CACHE = CHECKOUT / ".cache"


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), input="", capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def observer(*arguments, code=0, **options):
    command = [sys.executable, "-m", "observer", *map(str, arguments)]
    result = subprocess.run(command, input="", capture_output=True, text=True, timeout=200, **options)
    assert result.returncode == code, result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    return result


def observer_json(*arguments, **options):
    return json.loads(observer(*arguments, "--json", **options).stdout)


def eventually(look, seconds=60):
    """What `look` returns, once that is true."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return found


def daemon_pid(home):
    current = holder(home)
    return current.pid if current and current.role == "daemon" else None


def run_hook(home, event, cwd, session=None, **options):
    command = site_of(CLIENTS["claude-code"], home, os.environ).hook(event)
    payload = json.dumps({"session_id": session or str(time.time_ns()), "cwd": str(cwd), "source": "startup"})
    return subprocess.run(
        command, shell=True, input=payload, capture_output=True, text=True, check=True, **options
    ).stdout
