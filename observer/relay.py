"""The stdio MCP server: `python -I -S relay.py HOME [AGENT]` carries each message to the daemon and its answer back.

Every request gets one answer, in order, if only an error, unless it is cancelled. The daemon holds no session, so it
may restart under the relay, which ends with its input. There is one per agent session, so it imports little.
"""

import binascii
import contextlib
import json
import os
import queue
import sys
import threading
import time
from urllib.parse import quote_from_bytes, unquote, urlsplit

if __name__ == "__main__":
    sys.path.append(os.path.dirname(os.path.dirname(__file__)))

from observer import __version__
from observer.hook import exchange
from observer.memory import wake

ANSWER_WITHIN_SECONDS = 25.0  # clients give up on a server after 30 s
LAST_ANSWERS_WITHIN_SECONDS = 8.0  # once the input has ended
ROOTS_WITHIN_SECONDS = 2.0
ROOTS_REQUEST = "observer-roots"
# Codex gives a server one second to list its tools, and Claude Code shuns one that failed to. A daemon may be starting
# or stopped, so these requests get the answer that it gave last time, while it is asked again for next time.
GREETINGS = ("initialize", "server/discover", "tools/list")
GREETINGS_FILE = "greetings.json"
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INTERNAL_ERROR = -32700, -32600, -32601, -32603

Message = dict[str, object]


class Workspace:
    """The folder that a client works in. Most start their servers there; Cursor starts them in the home folder."""

    def __init__(self, agent: str) -> None:
        self._cwd, self._is_cursor = os.getcwd(), agent == "cursor"
        self._is_nowhere = self._cwd in ("/", os.path.realpath(os.path.expanduser("~")))
        listed = os.environ.get("WORKSPACE_FOLDER_PATHS", "")
        self._named = [listed] if os.path.isdir(listed) else [path.strip() for path in listed.split(",")]
        self._roots: list[str] = []
        self._answered = threading.Event()
        self._answered.set()
        self.has_roots = False

    def folder(self, arguments: Message) -> str:
        """Of several that are open, the one that the call names or has a file in. Empty if none is known."""
        if not (self._is_cursor or self._is_nowhere):
            return self._cwd
        if self.has_roots and self._answered.is_set():  # a client that never answered is not waited for again
            self._answered.clear()
            _write({"jsonrpc": "2.0", "id": f"{ROOTS_REQUEST}-{time.monotonic_ns()}", "method": "roots/list"})
            self._answered.wait(ROOTS_WITHIN_SECONDS)
        if not (folders := [path for path in self._roots or self._named if os.path.isabs(path)]):
            return "" if self._is_cursor and self._is_nowhere else self._cwd
        files = arguments.get("files")
        for path in (arguments.get("project"), arguments.get("file"), *(files if isinstance(files, list) else [files])):
            if around := [folder for folder in folders if f"{path}/".startswith(os.path.join(folder, ""))]:
                return max(around, key=len)
        return self._cwd if self._cwd in folders else folders[0]

    def hear(self, reply: Message) -> None:
        roots = _inside(reply, "result").get("roots")
        uris = [str(root.get("uri")) for root in roots if isinstance(root, dict)] if isinstance(roots, list) else []
        with contextlib.suppress(ValueError):
            self._roots = [unquote(urlsplit(uri).path) if uri.startswith("file:") else uri for uri in uris]
        self._answered.set()


class Relay:
    def __init__(self, home: str, agent: str = "") -> None:
        self._home = home
        self._workspace = Workspace(agent)
        self._headers = "Accept: application/json, text/event-stream\r\n"
        self._headers += f"X-Observer-Agent: {agent}\r\n" if agent else ""
        self._version: object = None  # what `initialize` agreed on; newer clients say it in every request
        self._cancelled: dict[str, bool] = {}  # for each request that awaits its answer

    def hear(self, line: bytes) -> None:
        """Takes note of a line as it comes, since cancellations and the client's replies cannot wait their turn."""
        with contextlib.suppress(ValueError, RecursionError):
            parsed = json.loads(line)
            for message in parsed if isinstance(parsed, list) else [parsed]:
                if not isinstance(message, dict):
                    continue
                if "method" not in message:
                    if str(message.get("id")).startswith(ROOTS_REQUEST):
                        self._workspace.hear(message)
                elif "id" in message:
                    self._cancelled[repr(message["id"])] = False
                elif message["method"] == "notifications/cancelled":
                    key = repr(_inside(message, "params").get("requestId"))
                    if key in self._cancelled:
                        self._cancelled[key] = True

    def answer(self, line: bytes, deadline: float) -> Message | list[Message] | None:
        """A batch, which the protocol had in version 2025-03-26, is answered with one."""
        try:
            parsed = json.loads(line)
        except (ValueError, RecursionError):
            return _error(None, PARSE_ERROR, "The message is not JSON.")
        if parsed and isinstance(parsed, list):
            return [reply for message in parsed if (reply := self._unless_cancelled(message, deadline))] or None
        return self._unless_cancelled(parsed, deadline)

    def _unless_cancelled(self, message: object, deadline: float) -> Message | None:
        if not isinstance(message, dict):
            return _error(None, INVALID_REQUEST, "A message must be a JSON object.")
        if "id" not in message or "method" not in message:
            return None
        key = repr(message["id"])
        reply = None if self._cancelled.get(key) else self._reply(message, deadline)
        return None if self._cancelled.pop(key, False) else reply

    def _reply(self, message: Message, deadline: float) -> Message:
        if message["method"] == "subscriptions/listen":
            return _error(message["id"], METHOD_NOT_FOUND, "observer's tools never change.")
        try:
            ask = self._greet if message["method"] in GREETINGS else self._ask
            reply = ask(message, deadline)
        except TimeoutError:
            cause = "observer's daemon did not answer in time. Run `observer stop`, then `observer start`."
        except (FileNotFoundError, ConnectionRefusedError):
            cause = "observer's daemon is not running. Run `observer start`."
        except (OSError, ValueError, RecursionError) as error:
            cause = f"observer's daemon gave no answer ({error}). Try again, then see `observer logs`."
        else:
            if message["method"] == "initialize":
                self._version = _inside(reply, "result").get("protocolVersion")
                self._workspace.has_roots = "roots" in _inside(_inside(message, "params"), "capabilities")
            return {**reply, "id": message["id"]}
        return _error(message["id"], INTERNAL_ERROR, cause)

    def _greet(self, message: Message, deadline: float) -> Message:
        params = _inside(message, "params")
        version = params.get("protocolVersion") or _inside(params, "_meta").get(VERSION_KEY, self._version)
        key, path = f"{message['method']} {version}", os.path.join(self._home, GREETINGS_FILE)

        def ask() -> Message:
            reply, known = self._ask(message, deadline), _load_greetings(path)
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

    def _ask(self, message: Message, deadline: float) -> Message:
        params = _inside(message, "params")
        routing = {
            "MCP-Protocol-Version": _inside(params, "_meta").get(VERSION_KEY, self._version),
            "Mcp-Method": message["method"],
            "Mcp-Name": params.get("name", params.get("uri")),
        }
        headers = self._headers + "".join(f"{k}: {_header(v)}\r\n" for k, v in routing.items() if isinstance(v, str))
        if message["method"] == "tools/call":
            folder = self._workspace.folder(_inside(params, "arguments"))
            headers += f"X-Observer-Cwd: {quote_from_bytes(os.fsencode(folder))}\r\n"
        line = json.dumps(message, ensure_ascii=False).encode(errors="replace")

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
                    _write(reply)

    # In a thread, so that the end of the input is seen while the daemon hangs.
    answering = threading.Thread(target=answer_all, daemon=True)
    answering.start()
    with contextlib.suppress(KeyboardInterrupt):
        for line in sys.stdin.buffer:
            if line.strip():
                relay.hear(line)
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


def _write(message: object) -> None:
    sys.stdout.buffer.write(json.dumps(message).encode() + b"\n")
    sys.stdout.buffer.flush()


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
