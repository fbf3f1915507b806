"""The worker process: reads a call from each line of stdin and writes a reply to stdout.

Only its parent holds the other end of stdin. When that closes, for whatever reason and even during a call, the worker
ends its process group, itself included: first with SIGTERM, so that an agent can finish saving a renewed login.
"""

import importlib
import json
import os
import queue
import signal
import sys
import threading
import time

from observer.distill.llm.calls import GRACE_SECONDS, Call, Fault, Reply
from observer.records import codec

_MODULES = {"agent": "agent_command", "claude-cli": "agent_command", "litellm": "litellm_sdk"}


def answer(call: Call) -> Reply:
    key_name = call.model.api_key_env
    key = os.environ.get(key_name, "").strip()
    if key_name and not key:
        # The name is left out: people paste the key itself there.
        return Reply(fault=Fault.LOGIN, detail="the variable that model.api_key_env names is not set")
    try:
        module = _MODULES.get(call.model.provider, "anthropic_sdk")
        reply: Reply = importlib.import_module(f"observer.distill.llm.providers.{module}").ask(call, key)
    except Exception as error:  # the SDKs pass on what their cloud libraries raise
        detail = f"{type(error).__name__}: {error}"
        return Reply(fault=Fault.LOGIN if "credential" in detail.lower() else Fault.SETUP, detail=detail)
    return reply


def main() -> None:
    replies = os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(2, 1)  # whatever an SDK prints is no reply
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    try:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # a call then waits for its command, and tidies up
        threading.Thread(target=_listen, args=(calls,), daemon=True).start()
        while True:
            reply = answer(codec.loads(Call, calls.get().decode()))
            print(json.dumps(codec.to_plain(reply)), file=replies, flush=True)
    finally:
        _signal_all(signal.SIGKILL)


def _listen(calls: queue.SimpleQueue[bytes]) -> None:
    for line in sys.stdin.buffer:
        calls.put(line)
    _signal_all(signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    _signal_all(signal.SIGKILL)


def _signal_all(number: int) -> None:
    os.killpg(os.getpid(), number)  # it leads its group


if __name__ == "__main__":
    main()
