"""The inside of a `Child`: reads a request from each line of stdin and writes its answer to stdout.

Only the parent holds the other end of stdin. When that closes, for whatever reason and even during a request, the child
ends its process group, itself included: first with SIGTERM, so that an agent can finish saving a renewed login.
"""

import json
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable

from observer.records.problems import ObserverError

GRACE_SECONDS = 3  # between asking a child and its own children to end, and killing them


def serve(*functions: Callable[..., object]) -> None:
    """Calls them by name, one at a time. They take and return plain JSON values."""
    by_name = {function.__name__: function for function in functions}
    answers = os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(2, 1)  # whatever a library prints is no answer
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    try:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # a request then waits for its command, and tidies up
        threading.Thread(target=_listen, args=(requests,), daemon=True).start()
        while True:
            name, arguments, seconds = json.loads(requests.get())
            signal.alarm(int(seconds) + 2 * GRACE_SECONDS)  # native code that hangs may let no other thread run
            print(json.dumps(_answer(by_name[name], arguments)), file=answers, flush=True)
            signal.alarm(0)
    finally:
        _signal_all(signal.SIGKILL)


def _answer(function: Callable[..., object], arguments: list[object]) -> dict[str, object]:
    try:
        return {"result": function(*arguments)}
    except SystemExit:
        raise
    except BaseException as error:  # a panic in Rust is no Exception
        # A library's message may quote the text that it was given.
        return {"error": str(error) if isinstance(error, ObserverError) else type(error).__name__}


def _listen(requests: queue.SimpleQueue[bytes]) -> None:
    for line in sys.stdin.buffer:
        requests.put(line)
    _signal_all(signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    _signal_all(signal.SIGKILL)


def _signal_all(number: int) -> None:
    os.killpg(os.getpid(), number)  # it leads its group
