"""Runs inside a daemon, and kills it with SIGKILL when one of its stages has made a chosen amount of progress.

Progress is counted in SQL statements, so a kill lands in its stage however busy the machine is.
"""

import os
import re
import signal
import sqlite3
import threading
from typing import Any

PROGRESS = "progress"  # in HOME: a line for each of those statements, with its stage
_WRITES = r"(?s)^\s*(?:INSERT (?:OR \w+ )?INTO|UPDATE|DELETE FROM) "

# The statements that show a stage at work.
STAGES = {
    "migration": re.compile(r"(?m)^\s*CREATE |^\s*INSERT INTO migrations"),
    "capture": re.compile(_WRITES + r"(?:events(?! SET)|transcripts)"),
    "rules": re.compile(_WRITES + r"(?:episodes(?! SET)|events SET episode_id|threads SET note)"),
    "check-runs": re.compile(_WRITES + "check_runs"),
    "traps": re.compile(_WRITES + "revisions.*GOCACHE"),
    "model": re.compile(_WRITES + "(?:spend|episodes SET state)"),
    "recap": re.compile(_WRITES + 'sessions SET summary.*"recap"'),
    "indexing": re.compile(_WRITES + "(?:vectors.*WHERE seq =|meta.*'reconciled_seq')"),
    "review": re.compile(_WRITES + "review"),
    "history": re.compile(_WRITES + "meta.*'history_"),
    "commits": re.compile(_WRITES + "(?:revisions.*read from git|meta.*'commits:)"),
    "shared-lessons": re.compile(_WRITES + "lesson_files"),
    "end-dates": re.compile(_WRITES + "revisions.*end date has passed"),
    "consolidation": re.compile(_WRITES + "(?:runs|run_edits|digests|events SET body = NULL)|^VACUUM INTO"),
}


def arm(statements: dict[str, int], delay: float) -> None:
    """Dies `delay` seconds after the first stage to get there runs that many statements, and names the stage."""
    connect = sqlite3.connect
    progress = os.open(os.path.expanduser(f"~/{PROGRESS}"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def die() -> None:
        os.kill(os.getpid(), signal.SIGKILL)

    def count(statement: str) -> None:
        for stage in (stage for stage, pattern in STAGES.items() if pattern.search(statement)):
            os.write(progress, f"{stage}\n".encode())
            if stage in statements:
                statements[stage] -= 1
                if not statements[stage]:
                    statements.clear()
                    os.write(2, f"{stage}\n".encode())
                    threading.Timer(delay, die).start() if delay else die()

    def traced(*arguments: Any, **options: Any) -> sqlite3.Connection:
        connection: sqlite3.Connection = connect(*arguments, **options)
        connection.set_trace_callback(count)
        return connection

    sqlite3.connect = traced  # type: ignore[assignment]
