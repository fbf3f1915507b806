"""Lists what redaction takes out of the text that is kept of real sessions, for judging false removals.

It prints the values, so give it only transcripts whose secrets you may see.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from observer.capture import batches, compact
from observer.capture.fingerprints import Known
from observer.capture.redact import REDACTED, take_secrets
from observer.records.events import Event

AROUND = 40


def texts(event: Event) -> list[str]:
    edits = [text for edit in event.edits for text in (edit.removed, edit.added, edit.context)]
    return [event.text, event.input, event.intent, *edits]


def read(path: Path) -> tuple[list[Event], dict[str, str]]:
    """The cleaned events, and each removed value with a line that it stood in."""
    removed: dict[str, str] = {}

    def clean(event: Event) -> Event:
        cleaned = compact.clean(event)
        for whole, kept in zip(texts(event), texts(cleaned), strict=False):
            for value in take_secrets(whole)[1] if REDACTED in kept else ():
                at = whole.find(value)
                removed.setdefault(value, whole[max(0, at - AROUND) : at + len(value) + AROUND])
        return cleaned

    events, position, more = [], batches.Position(), True
    with mock.patch.object(batches, "clean", clean):
        while more:
            batch = batches.read_batch(path, position, final=True)
            events += batch.events
            position, more = batch.position, batch.more
    return events, removed


def recurrences(events: list[Event]) -> Iterator[tuple[str, str]]:
    """The event's uid and the line, wherever a value goes only because it was recognised elsewhere."""
    fingerprints = defaultdict(set)
    for event in events:
        fingerprints[event.session].update(event.secrets)
    for event in events:
        if fingerprints[event.session]:
            known = Known(event.session, fingerprints[event.session])
            lines = (line for text in texts(event) for line in text.split("\n"))
            yield from ((event.uid, line) for line in lines if known.remove(line) != line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    counts: Counter[str] = Counter()
    values: dict[str, str] = {}
    recurring: set[str] = set()
    for path in (path for folder in parser.parse_args().folders for path in batches.find_transcripts(folder)):
        events, removed = read(path)
        again = list(recurrences(events))
        values = removed | values
        recurring.update(line for _, line in again)
        changed = {event.uid for event in events if any(REDACTED in text for text in texts(event))}
        counts.update({"transcripts": 1, "events": len(events), "changed by a pattern": len(changed)})
        counts["changed by recurrence"] += len({uid for uid, _ in again})
    for value, line in sorted(values.items()):
        print(f"pattern     {value[:60]!r} in {line[:200]!r}")
    for line in sorted(recurring):
        print(f"recurrence  {line.strip()[:200]}")
    print(
        ", ".join(f"{name}: {count:,}" for name, count in counts.items()), f"; distinct values: {len(values)}", sep=""
    )


if __name__ == "__main__":
    main()
