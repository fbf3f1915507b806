"""Measures observer beside claude-mem 13.25.3 in one run, then at ten times the usual size, and prints the table.

    python -m scripts.benchmarks.speed PREPARED SWE_CONTEXT [--only ROW...] [--cache FOLDER]

PREPARED is a folder made by scripts/benchmarks/speed/prepare. It needs Linux, and a network namespace that has only
loopback: docs/speed.md gives the command and the method.
"""

import argparse
import os
import platform
import tempfile
from pathlib import Path

from scripts.benchmarks.speed import alone, newcomer, shortlist, side_by_side, tenfold
from scripts.benchmarks.speed.bench import HEADING, Bench

_MEASURES = (
    *(side_by_side.hooks, side_by_side.search, side_by_side.tokens, side_by_side.memory, side_by_side.disk),
    *(alone.rest, alone.ingest, alone.commands, alone.why, alone.freshness, newcomer.install, shortlist.shortlist),
    *(tenfold.million, tenfold.gigabyte, tenfold.crowd, tenfold.busy),
)
ROWS = {measure.__name__: measure for measure in _MEASURES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prepared", type=Path)
    parser.add_argument("swe_context", type=Path, help="a folder with transcripts/ or transcripts.tar.xz")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--cache", type=Path, help="keep the stores (3 GB) here for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (cache := (arguments.cache or Path(scratch)).resolve()).mkdir(parents=True, exist_ok=True)
        bench = Bench(arguments.prepared.resolve(), arguments.swe_context.resolve(), cache)
        print(f"{os.cpu_count()} cores, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}\n\n{HEADING}")
        for name in arguments.only:
            for row in ROWS[name](bench):
                print(row, flush=True)
    print(f"\nLoad at the end: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
