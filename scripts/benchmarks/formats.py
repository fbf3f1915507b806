"""Runs the readers alone over a folder of real transcripts, to find what they get wrong or pass over.

    python -m scripts.benchmarks.formats FOLDER

Exits 1 if a file is unreadable, or if the user's words open with markup or hold an agent's stock text.
"""

import argparse
import re
import sys
from collections import Counter
from pathlib import Path

from observer.agents import READERS
from observer.agents.reader import Reader, State
from observer.agents.values import mapping, parse, string
from observer.records.codec import Json

# Kept apart from the readers' own patterns, and wider than they are.
INJECTED = re.compile(
    r"\A(?:<[A-Za-z<]|\[Request |Caveat:|# (?:AGENTS\.md|Context from|Files mentioned)|This session is being"
    r"|The user (?:wants|doesn't want) to|Review the current code changes)"
    r"|</(?:system-reminder|command-\w+|local-command-\w+|ide_\w+|user_query|hook_context|pasted_content|skill)\b"
    r"|^(?:Base directory for this skill|## My request|Stop hook feedback)",
    re.MULTILINE,
)


def records_in(path: Path) -> tuple[list[Json], int]:
    """Also the number of lines that are not JSON."""
    data = path.read_bytes()
    parsed = [parse(data)] if data.startswith(b"{\n") else list(map(parse, data.splitlines()))
    return [record for records, _ in parsed for record in records], sum(bool(fault) for _, fault in parsed)


def type_of(record: Json) -> str:
    inner = mapping(record.get("payload") or record.get("attachment"))
    names = (record.get("type"), record.get("subtype"), inner.get("type"), mapping(inner.get("item")).get("type"))
    return "/".join(filter(None, map(string, names)))


def progress(reader: Reader) -> object:
    return len(reader.events), len(reader.rewinds), dict(reader.state.open_calls)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    totals: Counter[str] = Counter()
    seen: Counter[tuple[str, str]] = Counter()
    used, faults = set(), []
    for path in sorted(parser.parse_args().folder.rglob("*.jsonl")):
        records, broken = records_in(path)
        kind = next((kind for record in records for kind in READERS.values() if kind.recognises(record)), None)
        if kind is None:
            faults.append(f"{path}: of no known format")
            continue
        reader = kind(State(marks=kind.sidecar(path)), lambda event: event)
        for record in records:
            before, name = progress(reader), (kind.agent, type_of(record))
            reader.read(record)
            seen[name] += 1
            if progress(reader) != before:
                used.add(name)
        words = {event.uid: event.users_words for event in reader.events if event.users_words}
        faults += [f"{path}: {text[:100]!r}" for text in words.values() if INJECTED.search(text)]
        totals.update(sessions=1, empty=not reader.events, messages=len(words), rewinds=len(reader.rewinds))
        faults += [f"{path}: {broken} lines are not JSON"] if broken else []
    for agent, record_type in sorted(seen.keys() - used):
        print(f"passed over: {agent} {record_type} {seen[agent, record_type]:,}")
    print(*faults, ", ".join(f"{count:,} {what}" for what, count in totals.items()), sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
