"""The stdio MCP server: `python -I -S relay.py HOME [AGENT]` carries each message to the daemon and its answer back.

Every request gets one answer, in order, if only an error. The relay holds no session, so the daemon may restart under
it, and it ends with its input. There is one per agent session, so it imports little.
"""

import binascii
import contextlib
import json
import os
import queue
import sys
import threading
import time

if __name__ == "__main__":
    sys.path.append(os.path.dirname(os.path.dirname(__file__)))

from observer import __version__, wake
from observer.hook import exchange

ANSWER_WITHIN_SECONDS = 25.0  # clients give up on a server after 30 s
LAST_ANSWERS_WITHIN_SECONDS = 8.0  # once the input has ended
# Codex gives a server one second to list its tools, and Claude Code shuns one that failed to. A daemon may be starting
# or stopped, so these requests get the answer that it gave last time, while it is asked again for next time.
GREETINGS = ("initialize", "server/discover", "tools/list")
GREETINGS_FILE = "greetings.json"
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INTERNAL_ERROR = -32700, -32600, -32601, -32603

Message = dict[str, object]


class Relay:
    def __init__(self, home: str, agent: str = "") -> None:
        self._home = home
        folder = "".join(f"%{byte:02X}" for byte in os.getcwdb())
        self._headers = f"Accept: application/json, text/event-stream\r\nX-Observer-Cwd: {folder}\r\n"
        self._headers += f"X-Observer-Agent: {agent}\r\n" if agent else ""
        self._version: object = None  # what `initialize` agreed on; newer clients say it in every request

    def answer(self, line: bytes, deadline: float) -> Message | None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            return _error(None, PARSE_ERROR, "The message is not JSON.")
        if not isinstance(message, dict):
            return _error(None, INVALID_REQUEST, "A message must be one JSON object.")
        if "id" not in message or "method" not in message:
            return None  # a stateless server has no use for notifications, and asks nothing
        if message["method"] == "subscriptions/listen":
            return _error(message["id"], METHOD_NOT_FOUND, "observer's tools never change.")
        try:
            ask = self._greet if message["method"] in GREETINGS else self._ask
            reply = ask(message, line, deadline)
        except TimeoutError:
            cause = "observer's daemon did not answer in time. Run `observer stop`, then `observer start`."
        except (FileNotFoundError, ConnectionRefusedError):
            cause = "observer's daemon is not running. Run `observer start`."
        except (OSError, ValueError) as error:
            cause = f"observer's daemon gave no answer ({error}). Try again, then see `observer logs`."
        else:
            if message["method"] == "initialize":
                self._version = _inside(reply, "result").get("protocolVersion")
            return {**reply, "id": message["id"]}
        return _error(message["id"], INTERNAL_ERROR, cause)

    def _greet(self, message: Message, line: bytes, deadline: float) -> Message:
        params = _inside(message, "params")
        version = params.get("protocolVersion") or _inside(params, "_meta").get(VERSION_KEY, self._version)
        key, path = f"{message['method']} {version}", os.path.join(self._home, GREETINGS_FILE)

        def ask() -> Message:
            reply, known = self._ask(message, line, deadline), _load_greetings(path)
            if "result" in reply and known.get(key) != reply["result"]:
                _save_greetings(path, {**known, key: reply["result"]})
            return reply

        def ask_quietly() -> None:
            with contextlib.suppress(OSError, ValueError):
                ask()

        if not (result := _inside(_load_greetings(path), key)):
            return ask()
        threading.Thread(target=ask_quietly, daemon=True).start()
        return {"jsonrpc": "2.0", "result": result}

    def _ask(self, message: Message, line: bytes, deadline: float) -> Message:
        params = _inside(message, "params")
        routing = {
            "MCP-Protocol-Version": _inside(params, "_meta").get(VERSION_KEY, self._version),
            "Mcp-Method": message["method"],
            "Mcp-Name": params.get("name", params.get("uri")),
        }
        headers = self._headers + "".join(f"{k}: {_header(v)}\r\n" for k, v in routing.items() if isinstance(v, str))

        def post() -> tuple[int, bytes]:
            return exchange(self._home, "/mcp", line, headers, timeout=max(deadline - time.monotonic(), 1.0))

        status, body = wake.when_awake(self._home, post, deadline - time.monotonic())
        reply = json.loads(body) if body.startswith(b"{") else None
        if not isinstance(reply, dict) or "jsonrpc" not in reply:
            raise ValueError(f"HTTP {status}")
        return reply


def serve(home: str, agent: str = "") -> None:
    relay = Relay(home, agent)
    lines: queue.SimpleQueue[tuple[bytes, float] | None] = queue.SimpleQueue()

    def answer_all() -> None:
        with contextlib.suppress(BrokenPipeError):
            while item := lines.get():
                if reply := relay.answer(*item):
                    sys.stdout.buffer.write(json.dumps(reply).encode() + b"\n")
                    sys.stdout.buffer.flush()

    # In a thread, so that the end of the input is seen while the daemon hangs.
    answering = threading.Thread(target=answer_all, daemon=True)
    answering.start()
    with contextlib.suppress(KeyboardInterrupt):
        for line in sys.stdin.buffer:
            if line.strip():
                lines.put((line, time.monotonic() + ANSWER_WITHIN_SECONDS))
        lines.put(None)
        answering.join(LAST_ANSWERS_WITHIN_SECONDS)


def main(home_path: str | os.PathLike[str]) -> None:
    """`observer mcp`. Like `observer start`, it lifts an earlier `observer stop`. It does not return."""
    home = os.fspath(home_path)
    with contextlib.suppress(OSError):  # the first request will say that there is no daemon
        os.makedirs(home, mode=0o700, exist_ok=True)
        os.unlink(os.path.join(home, wake.STOPPED))
    # A fresh interpreter, to give back whatever the command line has loaded.
    os.execv(sys.executable, [sys.executable, "-I", "-S", __file__, home])


def _load_greetings(path: str) -> Message:
    try:
        with open(path, "rb") as file:
            return _inside(dict(json.load(file)), __version__)
    except (OSError, ValueError, TypeError):
        return {}


def _save_greetings(path: str, greetings: Message) -> None:
    partial = f"{path}.{threading.get_native_id()}"
    with contextlib.suppress(OSError):
        with open(partial, "w", encoding="ascii", opener=wake.private) as file:
            json.dump({__version__: greetings}, file)
        os.replace(partial, path)


def _inside(message: Message, key: str) -> Message:
    value = message.get(key)
    return value if isinstance(value, dict) else {}


def _header(text: str) -> str:
    """The protocol's form for a value that could not stand in a header."""
    if text.isascii() and text.isprintable() and text == text.strip():
        return text
    return f"=?base64?{binascii.b2a_base64(text.encode(errors='replace'), newline=False).decode()}?="


def _error(request_id: object, code: int, text: str) -> Message:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": text}}


if __name__ == "__main__":
    serve(*sys.argv[1:])
    os._exit(0)
