"""The rows that the benchmark prints."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Row(NamedTuple):
    measure: str
    baseline: str
    aim: str
    result: str


def share(outcomes: Iterable[float]) -> str:
    values = list(outcomes)
    return f"{sum(values) / len(values):.1%} of {len(values)}" if values else "not measured"


def markdown(rows: Sequence[Row]) -> str:
    lines = [("Measure", "Baseline", "Aim", "observer"), ("---",) * 4, *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
