"""Sources to import, and ways to look at what a store holds afterwards."""

import json
import sqlite3

from observer.records.filters import EVERYWHERE
from observer.store import transfer

# The columns of claude-mem that an import can meet, as its schema 52 has them.
CLAUDE_MEM = {
    "sdk_sessions": "content_session_id memory_session_id project platform_source user_prompt custom_title "
    "started_at started_at_epoch completed_at_epoch",
    "observations": "memory_session_id project text type title subtitle facts narrative concepts files_read "
    "files_modified created_at created_at_epoch",
    "session_summaries": "memory_session_id project request investigated learned completed next_steps notes "
    "files_read files_edited created_at_epoch",
    "user_prompts": "session_db_id content_session_id prompt_text created_at_epoch",
    "tool_uses": "session_db_id content_session_id memory_session_id project cwd tool_response",
}
MARCH_2025 = 1_741_000_000


class ClaudeMem:
    def __init__(self, path, *, without=()):
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        self.connection = sqlite3.connect(path, isolation_level=None)
        self.connection.execute("PRAGMA journal_mode = WAL")
        self.tables = {name: columns.split() for name, columns in CLAUDE_MEM.items() if name not in without}
        for name, columns in self.tables.items():
            self.connection.execute(f"CREATE TABLE {name} (id INTEGER PRIMARY KEY, {', '.join(columns)})")
        self.clock = MARCH_2025 * 1000

    def session(self, name, project, cwd=None, prompt="Look into it"):
        self.clock += 60_000
        self.links = {"content_session_id": name, "memory_session_id": f"m-{name}", "project": project}
        self.links["session_db_id"] = self.add("sdk_sessions", user_prompt=prompt, started_at_epoch=self.clock)
        self.add("user_prompts", prompt_text=prompt)
        if cwd:
            self.add("tool_uses", cwd=str(cwd))
        return self

    def observation(self, title, *files, **fields):
        self.add("observations", **{"title": title, "type": "discovery", "files_read": files} | fields)
        return self

    def add(self, table, **fields):
        if table not in self.tables:
            return None
        self.clock += 1000
        given = self.links | {"created_at_epoch": self.clock} | fields
        values = [given.get(column) for column in self.tables[table]]
        values = [json.dumps(value) if isinstance(value, list | tuple) else value for value in values]
        return self.connection.execute(f"INSERT INTO {table} VALUES (NULL{', ?' * len(values)})", values).lastrowid

    def close(self):
        self.connection.close()
        return self.path


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


async def everything(memory):
    """By title, closed ones too."""
    return {o.title: o async for o in transfer.each_observation(memory.db.read, EVERYWHERE)}


async def homes(memory):
    return {title: observation.project for title, observation in (await everything(memory)).items()}


async def export(memory, path, scope=EVERYWHERE, **options):
    with path.open("w", encoding="utf-8") as out:
        await memory.sharing.export(scope, out, **options)
    return path


def stored_bytes(home):
    return b"".join(path.read_bytes() for path in home.path.glob("observer.db*"))
