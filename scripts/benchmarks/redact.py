"""Shows that cleaning is cheap on ordinary text and linear on hostile text. Exits 1 if time outgrows the input."""

import json
import sys
import sysconfig
import time
from collections.abc import Callable
from pathlib import Path

from observer.capture.compact import clean
from observer.capture.redact import redact
from observer.records.events import Action, Event, Kind, Outcome

SIZE = 40_000
FACTOR = 8
MAX_GROWTH = 3 * FACTOR  # quadratic time would give FACTOR squared

# Each is repeated: the beginning of something that never ends, or the densest run of matches.
HOSTILE = (
    *("key aB3", "key=aB3/", "://a:@", "echo a", ":a@tcp", "password', '1", "cannot find symbol\n", "\n[a] "),
    *("the password is ", "login: a / ", "user a pass ", "vault login ", "密码是"),
    *("a", "A1", " ", "\n", "\\", '"', "/a", "a.", "1:", "eyJ-", "sk-", "key=", "password=(", 'secret="\\', "token: "),
    *(
        "://a:",
        "cookie: a",
        "mysql ",
        "bearer a",
        "<private>",
        "<private ",
        "<observer-memory>",
        "\x1b]",
        "$(",
        "cd a;",
    ),
    *(
        "-----BEGIN PRIVATE KEY-----",
        "-----END PRIVATE KEY-----",
        "Error: a: ",
        "FAIL: test_a (a.B)\n",
        "KeyError: 1\n",
    ),
)


def seconds(work: Callable[[str], object], text: str) -> float:
    times = []
    for _ in range(2):
        start = time.process_time()
        work(text)
        times.append(time.process_time() - start)
    return min(times)


def clean_call(text: str) -> Event:
    return clean(
        Event(
            uid="",
            agent="",
            session="",
            at=0,
            kind=Kind.CALL,
            action=Action.SHELL,
            input=text,
            text=text,
            outcome=Outcome.FAILED,
        )
    )


def main() -> int:
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    code = "".join(file.read_text(encoding="utf-8", errors="replace") for file in files)
    taken = seconds(redact, code)
    ratio = taken / seconds(json.loads, json.dumps(code))
    print(f"Redacting Python's standard library: {len(code) / taken / 1e6:.0f} MB/s, {ratio:.0f}x json.loads")

    print(f"{'Cleaning a failed call of':32} {f'{FACTOR}x the text':>12} {'s/MB':>6}")
    worst = 0.0
    for unit in HOSTILE:
        small, large = (seconds(clean_call, unit * (size // len(unit))) for size in (SIZE, SIZE * FACTOR))
        worst = max(worst, large / small)
        print(f"{unit!r:32} {large / small:11.1f}x {large / (SIZE * FACTOR) * 1e6:6.2f}")
    return int(worst > MAX_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
