"""Measures the lessons and the recall of observer, through `observer.Memory`, with each baseline recomputed beside it.

    python -m scripts.benchmarks.recall DATA                                   the rules alone
    python -m scripts.benchmarks.recall DATA --provider anthropic              a model, with its key in the environment
    python -m scripts.benchmarks.recall DATA --requests DIR                    writes the model's requests as NAME.md
    python -m scripts.benchmarks.recall DATA --replies DIR --answered-by WHO   reads each reply from NAME.json

DATA holds corpus/ and swe-context/, or is one of them. LoCoMo always runs on the rules alone.
"""

import argparse
import asyncio
import contextlib
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from observer.records.problems import ObserverError
from observer.store.config import PROVIDERS, SearchConfig
from scripts.benchmarks.offline import OfflineModel
from scripts.benchmarks.recall import corpus, locomo, swe
from scripts.benchmarks.recall.stores import Bench
from scripts.benchmarks.recall.table import Row, markdown

PARTS = ("corpus", "swe", "locomo")


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m scripts.benchmarks.recall", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--cache", type=Path, help="keep the stores here; delete it when the data or distilling changes"
    )
    parser.add_argument("--labels", type=Path, help="write the samples to label here, and read their NAME.label files")
    parser.add_argument("--embedding-model", default=SearchConfig().embedding_model)
    parser.add_argument("--consolidate", action="store_true", help="consolidate each store before measuring it")
    live = parser.add_argument_group("a model, by its provider")
    live.add_argument("--provider", choices=[name for name in PROVIDERS if name != "none"])
    for setting in ("--model", "--base-url", "--api-key-env"):
        live.add_argument(setting, default="")
    live.add_argument("--budget", type=float, default=2.0, help="US dollars for each data set (default: 2)")
    offline = parser.add_argument_group("a model, offline")
    offline.add_argument("--requests", type=Path)
    offline.add_argument("--replies", type=Path)
    offline.add_argument("--wait", action="store_true", help="wait for each reply, as later requests depend on it")
    offline.add_argument("--answered-by", help="the model that wrote the replies")
    arguments = parser.parse_args()
    if arguments.provider and (arguments.requests or arguments.replies):
        parser.error("--provider does not go with --requests or --replies")
    if arguments.replies and not arguments.answered_by:
        parser.error("--replies needs --answered-by, so that the table can say which model answered")
    return arguments


def measure(arguments: argparse.Namespace, bench: Bench) -> list[Row]:
    def find(part: str, pattern: str) -> list[Path]:
        data = arguments.data.resolve()
        return sorted([*data.glob(pattern), *data.glob(f"*/{pattern}")]) if part in arguments.only else []

    rows = []
    for labels in find("corpus", "lessons.json"):
        rows += asyncio.run(corpus.measure(labels.parent, bench, arguments.labels))
    for queries in find("swe", "queries.json"):
        rows += asyncio.run(swe.measure(queries.parent, bench))
    for talks in find("locomo", "locomo*.json"):
        rows += asyncio.run(locomo.measure(talks, replace(bench, model={})))
    if not rows:
        raise SystemExit(f"{arguments.data} has no lessons.json, queries.json or locomo*.json, nor has a folder in it.")
    return rows


def main() -> None:
    arguments = read_arguments()
    with contextlib.ExitStack() as stack:
        cache = (arguments.cache or Path(stack.enter_context(tempfile.TemporaryDirectory()))).resolve()
        bench, offline, answered = (
            Bench(cache, arguments.embedding_model, consolidated=arguments.consolidate),
            None,
            "the rules alone",
        )
        if arguments.provider:
            settings = {"provider": arguments.provider, "name": arguments.model, "base_url": arguments.base_url}
            limits = {"daily_budget_usd": arguments.budget, "daily_calls": 10_000}
            bench = replace(bench, model=settings | limits | {"api_key_env": arguments.api_key_env})
            answered = f"{arguments.model or 'the default model'} through {arguments.provider}"
        elif arguments.requests or arguments.replies:
            offline = stack.enter_context(OfflineModel(arguments.requests, arguments.replies, wait=arguments.wait))
            bench = replace(bench, model=offline.settings())
            answered = f"{arguments.answered_by}, offline"
        rows = measure(arguments, bench)
    if offline and offline.missing:
        raise SystemExit(
            f"{len(offline.missing)} of {len(offline.requests)} requests have no reply yet, so there is no score. "
            "Answer each NAME.md of --requests as NAME.json in --replies."
        )
    print(f"Lessons by {answered}. Embeddings by {arguments.embedding_model}.\n\n{markdown(rows)}")


if __name__ == "__main__":
    try:
        main()
    except ObserverError as error:
        sys.exit(str(error))
