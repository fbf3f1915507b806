"""What the hook and the relay do when the daemon is down. Only the standard library is used.

A daemon started from here gets nothing of the agent that called: no keys, descriptors, folder or process group.
Starts are rationed, so a daemon that cannot run costs little, and none follows `observer stop` or an uninstall.
"""

import contextlib
import fcntl
import os
import sys
import time
from collections.abc import Callable, Mapping

STOPPED = "stopped"  # in the data folder: the user wants no daemon
CRASH_LOG = "daemon.err"
STARTS = "daemon.starts"  # in the data folder: the times of recent starts
START_TAKES_SECONDS = 4.0
RETRY_S = 0.02
MOST_STARTS = 4
MOST_STARTS_WITHIN_SECONDS = 120.0
# Whose and where, but no secrets. Everything else that the daemon needs is in its environment file.
KEPT_VARIABLES = ("HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "HF_HOME", "HF_HUB_OFFLINE")
SPOOLED_AGENTS = ("cursor",)  # the others' transcripts hold all that a hook could tell
MOST_SPOOLED = 10_000
STAMP = "observer_spooled"
FINGERPRINTS = "observer_secrets"
SESSION_KEYS = ("conversation_id", "session_id", "sessionId")
UNBRIEFED = ".unbriefed"
# Where an answer holds a line for the user, for the agents that show one.
NOTICE_KEYS = dict.fromkeys(("claude-code", "codex", "gemini"), "systemMessage") | {"opencode": "notice"}

Request = Callable[[], tuple[int, bytes]]


def wake(home: str) -> bool:
    """Starts the daemon, if that is allowed. True if one is on its way, whoever started it."""
    if os.path.exists(os.path.join(home, STOPPED)):
        return False
    try:
        with open(os.path.join(home, STARTS), "a+b", buffering=0, opener=private) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            now = time.time()
            times = [int(word) / 1000 for word in file.read().split() if word.isdigit()]
            recent = [at for at in times if abs(now - at) < MOST_STARTS_WITHIN_SECONDS]
            if any(abs(now - at) < START_TAKES_SECONDS for at in recent):
                return True
            if len(recent) >= MOST_STARTS:
                return False
            file.truncate(0)
            file.write(" ".join(str(int(at * 1000)) for at in [*recent, now]).encode())
        _spawn(home)
    except OSError:  # no data folder, or no room in it: a daemon would fare no better
        return False
    return True


def when_awake(home: str, request: Request, patience_s: float) -> tuple[int, bytes]:
    """Makes the request, starting the daemon and waiting for it if need be. One that reached it is not repeated."""
    deadline = time.monotonic() + patience_s
    while True:
        try:
            return request()
        except (FileNotFoundError, ConnectionRefusedError):
            if time.monotonic() > deadline or not wake(home):
                raise
        time.sleep(RETRY_S)


def await_briefing(home: str, agent: str, payload: bytes, request: Request) -> tuple[int, bytes]:
    """Starts the daemon and waits for its answer to a session's start. If it cannot run, the answer tells the user.

    The hook's deadline may end the wait. The daemon then finds a mark, and briefs the session at its next hook.
    """
    if os.path.exists(os.path.join(home, STOPPED)):
        return 200, b""
    wake(home)
    import json

    def ask() -> tuple[int, bytes]:
        try:
            return request()
        except OSError:
            if not (cause := _crash(home)):
                raise
        notice = f"observer cannot start, so nothing is recalled or captured. {cause}"
        return 200, json.dumps({NOTICE_KEYS[agent]: notice}).encode() if agent in NOTICE_KEYS else b""

    mark = ""
    with contextlib.suppress(OSError, ValueError, AttributeError):
        mark = owe_briefing(home, str(next(filter(None, map(json.loads(payload).get, SESSION_KEYS)), "")))
    answer = when_awake(home, ask, START_TAKES_SECONDS)
    with contextlib.suppress(OSError):
        os.unlink(mark)
    return answer


def unbriefed(home: str, session: str) -> str:
    """The empty file that exists while a session is owed its briefing."""
    return os.path.join(home, "spool", session.encode(errors="replace")[-100:].hex() + UNBRIEFED)


def owe_briefing(home: str, session: str) -> str:
    """Makes that file, and returns its path."""
    mark = unbriefed(home, session)
    with contextlib.suppress(FileExistsError):
        os.mkdir(os.path.dirname(mark), 0o700)
    os.close(private(mark, os.O_CREAT | os.O_WRONLY))
    return mark


def payload_of(body: bytes) -> dict[str, object]:
    """A hook's input, stamped with its arrival. An event with no id is known by that, in the spool as in memory."""
    import json

    return {STAMP: f"{time.time_ns()}-{os.getpid()}", **json.loads(body.decode("utf-8-sig", errors="replace"))}


def spool(home: str, agent: str, event: str, payload: bytes | dict[str, object]) -> str:
    """Keeps an event that no transcript will hold, without its secrets. Returns its file, if it could be written."""
    if agent not in SPOOLED_AGENTS:
        return ""
    import json

    from observer.capture import fingerprints
    from observer.capture.redact import take_secrets
    from observer.records.terminal import plain

    found: list[str] = []

    def redact(text: str) -> str:
        text, secrets = take_secrets(plain(text))
        found.extend(secrets)
        return text

    def named(key: str, value: object) -> object:
        """Some secrets are known only by their name."""
        pair = f'"{key}": "{value}"'
        return "[redacted]" if isinstance(value, str) and "\n" not in value and redact(pair) != pair else value

    def cleaned_fields(fields: dict[str, object]) -> dict[str, object]:
        return {key: named(key, cleaned(item)) for key, item in fields.items() if key != "user_email"}

    def cleaned(value: object) -> object:
        if isinstance(value, dict):
            return cleaned_fields(value)
        if isinstance(value, list):
            return [cleaned(item) for item in value]
        if not isinstance(value, str):
            return value
        try:  # tool output comes as JSON within JSON, where escapes would hide a secret's edges
            return json.dumps(cleaned(json.loads(value))) if value.startswith("{") else redact(value)
        except ValueError:
            return redact(value)

    folder = os.path.join(home, "spool")
    try:
        fields = payload_of(payload) if isinstance(payload, bytes) else payload
        arrival, pid = map(int, str(fields[STAMP]).split("-"))
        kept = cleaned_fields(fields)
        session = next((str(fields[key]) for key in SESSION_KEYS if fields.get(key)), "")
        kept[FINGERPRINTS] = sorted(fingerprints.of(found, session, is_typed="prompt" in fields))
        text, path = json.dumps(kept), os.path.join(folder, f"{arrival}-{pid}.{agent}.{event}.json")
        if not os.path.isdir(folder):
            os.mkdir(folder, 0o700)
        if len(os.listdir(folder)) < MOST_SPOOLED:
            partial = os.path.join(folder, f".{os.getpid()}.partial")
            with open(partial, "w", encoding="ascii", opener=private) as file:
                file.write(text)
            os.replace(partial, path)
            return path
    except (OSError, TypeError, ValueError, RecursionError):
        pass  # there is nobody to tell: the agent must not be
    return ""


def clean_environment(home: str, environ: Mapping[str, str]) -> dict[str, str]:
    kept = {name: environ[name] for name in KEPT_VARIABLES if name in environ}
    return {**kept, "OBSERVER_HOME": home, "PATH": "/usr/local/bin:/usr/bin:/bin"}


def _crash(home: str) -> str:
    """Why the last start failed, with the remedy. Empty while there is hope."""
    try:
        with open(os.path.join(home, CRASH_LOG), encoding="utf-8", errors="replace") as file:
            lines = file.read(65536).splitlines()
    except OSError:
        return ""
    if lines and lines[-1].startswith("observer: "):
        return lines[-1].removeprefix("observer: ")[:400]
    return "Run `observer doctor`." if any(line.startswith("Traceback") for line in lines) else ""


def _spawn(home: str) -> None:
    import subprocess

    with open(os.path.join(home, CRASH_LOG), "wb", opener=private) as errors:
        # Through a shell that exits at once, so that the daemon is no child of the agent's to wait for or to kill.
        subprocess.run(
            ["/bin/sh", "-c", '"$@" &', "sh", sys.executable, "-P", "-m", "observer", "daemon"],
            env=clean_environment(home, os.environ),
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            start_new_session=True,
        )


def private(path: str, flags: int) -> int:
    """An `opener` for files that only their owner may read."""
    return os.open(path, flags, 0o600)
