"""Blind grading. An item is named by a hash of what the grader sees, and only hashes and grades are kept.

A sample is the items with the lowest hashes, so it is random, repeatable, and the same for the sheet and the report.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from observer.records.codec import digest

Items = dict[str, str]  # what the grader sees, by hash


def name_of(text: str) -> str:
    return digest(text)[:12]


def sample(texts: Iterable[str], size: int) -> Items:
    return dict(sorted({name_of(text): text for text in texts}.items())[:size])


@dataclass(frozen=True)
class Grades:
    kept: Path
    scale: tuple[str, ...]  # the best first

    def read(self) -> dict[str, str]:
        return dict(json.loads(self.kept.read_text("utf-8"))) if self.kept.exists() else {}

    def sheet(self, samples: Iterable[Items]) -> str:
        """The items that have no grade yet, shuffled together."""
        graded = self.read()
        items = {name: text for each in samples for name, text in each.items() if name not in graded}
        head = (
            f"Grade each item by the rubric. Answer with one line for each: its name, then {' or '.join(self.scale)}."
        )
        # By the end of the hash, since a large population's sample has the lowest beginnings.
        shuffled = sorted(items, key=lambda name: name[::-1])
        return "\n\n".join([head, *(f"## {name}\n{items[name]}" for name in shuffled)]) + "\n"

    def take(self, answers: Iterable[Path]) -> int:
        line = re.compile(rf"\b([0-9a-f]{{12}})\b\W+({'|'.join(self.scale)})\b")
        taken = dict(answer for path in answers for answer in line.findall(path.read_text("utf-8").lower()))
        self.kept.write_text(json.dumps(self.read() | taken, indent=0, sort_keys=True) + "\n", "utf-8")
        return len(taken)

    def report(self, items: Items, population: int, sessions: int) -> str:
        grades, best = self.read(), self.scale[0]
        counts = Counter(grades[name] for name in items if name in grades)
        graded = counts.total()
        head = f"{graded} of a sample of {len(items)} graded"
        if not graded:
            return head
        share = counts[best] / graded
        margin = 1.96 * math.sqrt(share * (1 - share) / graded)
        shares = ", ".join(f"{counts[grade] / graded:.0%} {grade}" for grade in self.scale)
        per_hundred = 100 * share * population / max(sessions, 1)
        return f"{head}: {shares} ({best} ±{margin:.0%}); {per_hundred:.0f} {best} per 100 sessions"
