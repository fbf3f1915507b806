"""The hook: `python -I -S hook.py HOME AGENT EVENT` passes its input to the daemon and prints the answer.

Whatever is broken, it exits 0 by its deadline and prints a whole answer or nothing. It is compiled on every run and
agents wait for it, so it imports only what is built in; what a stopped daemon calls for is in `observer.memory.wake`.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import posix
import sys

# The promised 1 s and 2 s, less the time that a busy machine takes to start Python.
DEADLINE_SECONDS = 0.85
SESSION_START_DEADLINE_SECONDS = 1.85


def exchange(home: str, target: str, body: bytes, headers: str = "", timeout: float | None = None) -> tuple[int, bytes]:
    """One POST to the daemon: its status and body. OSError if the daemon is down or goes away before the end."""
    path = home + "/daemon.sock"
    if posix.lstat(path).st_mode & 0o170000 == 0o120000:  # a link to a path short enough for a socket
        path = posix.readlink(path)
    if posix.stat(path).st_uid != posix.geteuid():
        raise PermissionError(f"{path} belongs to another user")
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.settimeout(timeout)
        connection.connect(path)
        # HTTP/1.0 rules out chunks and keep-alive: the answer is all that comes before the end of the stream.
        head = f"POST {target} HTTP/1.0\r\nHost: localhost\r\nContent-Type: application/json\r\n{headers}"
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        reply, _, answer = b"".join(iter(lambda: connection.recv(65536), b"")).partition(b"\r\n\r\n")
    finally:
        connection.close()
    length = reply.lower().partition(b"\r\ncontent-length:")[2].partition(b"\r")[0]
    if not reply[9:12].isdigit() or len(answer) < int(length or 0):
        raise ConnectionResetError("the daemon's answer was cut off")
    return int(reply[9:12]), answer


def main(home: str, agent: str, event: str) -> None:
    is_start = event.replace(".", "").lower() == "sessionstart"
    _signal.signal(_signal.SIGALRM, lambda *_: posix._exit(0))
    _signal.setitimer(_signal.ITIMER_REAL, SESSION_START_DEADLINE_SECONDS if is_start else DEADLINE_SECONDS)
    payload = sys.stdin.buffer.read()
    target = f"/hook/{agent}/{event}"
    try:
        status, answer = exchange(home, target, payload)
    except OSError:
        sys.path.append(__file__.rsplit("/", 2)[0])
        from observer.memory import wake

        wake.spool(home, agent, event, payload)
        if not is_start:
            wake.wake(home)
            return
        status, answer = wake.await_briefing(home, agent, payload, lambda: exchange(home, target, payload))
    if status == 200:
        sys.stdout.buffer.write(answer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    finally:
        posix._exit(0)
