"""Runs inside a daemon, and kills it with SIGKILL when one of its stages has made a chosen amount of progress.

Progress is counted in SQL statements, so a kill lands in its stage however busy the machine is.
"""

import os
import re
import signal
import sqlite3
import threading
from typing import Any

# The statements that show a stage at work.
STAGES = {
    "migration": re.compile(r"(?m)^\s*CREATE |^\s*INSERT INTO migrations"),
    "capture": re.compile(r"^INSERT OR REPLACE INTO (events|transcripts)"),
    "rules": re.compile(r"^INSERT INTO episodes|^UPDATE events SET episode_id|^UPDATE threads SET note"),
    "model": re.compile(r"^INSERT INTO spend|^UPDATE episodes SET state"),
    "indexing": re.compile(r"(?s)^INSERT OR REPLACE INTO vectors.*WHERE seq =|^INSERT .*'reconciled_seq'"),
    "consolidation": re.compile(r"^VACUUM INTO|^INSERT (OR REPLACE )?INTO (runs|run_edits|digests)|SET body = NULL"),
}


def arm(statements: dict[str, int], delay: float) -> None:
    """Dies `delay` seconds after the first stage to get there runs that many statements, and names the stage."""
    connect = sqlite3.connect

    def die() -> None:
        os.kill(os.getpid(), signal.SIGKILL)

    def count(statement: str) -> None:
        for stage in list(statements):
            if STAGES[stage].search(statement):
                statements[stage] -= 1
                if not statements[stage]:
                    statements.clear()
                    os.write(2, f"{stage}\n".encode())
                    threading.Timer(delay, die).start() if delay else die()
                    return

    def traced(*arguments: Any, **options: Any) -> sqlite3.Connection:
        connection: sqlite3.Connection = connect(*arguments, **options)
        connection.set_trace_callback(count)
        return connection

    sqlite3.connect = traced  # type: ignore[assignment]
