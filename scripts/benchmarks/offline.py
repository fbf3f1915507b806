"""A provider on loopback that writes each request to a folder and answers from another, so any model can reply offline.

    python -m scripts.benchmarks.offline TRANSCRIPTS... --requests DIR [--replies DIR] [--wait] [--keep DATA_FOLDER]

The request `NAME.md` is answered by `NAME.json`. One that has no reply yet gets an empty list of lessons and is listed
in `missing`; a score means nothing until that is empty. A request holds what the model made of the session so far, so
replies are written in order: with --wait, the run waits for each. --keep leaves the data folder, for grading.
"""

import argparse
import asyncio
import json
import re
import tempfile
from pathlib import Path

from observer import Memory
from observer.records.codec import Json, digest
from observer.store.config import save_settings
from observer.store.home import Home
from tests.support.model_server import ModelServer, Request, Text

_ENTRY = re.compile(r"^\[\d+\] .{0,40}", re.MULTILINE)


class OfflineModel(ModelServer):
    """Use it in a `with` block, and put `settings()` under [model]."""

    def __init__(self, requests: Path | None = None, replies: Path | None = None, *, wait: bool = False) -> None:
        super().__init__(default=self._reply)
        self._requests_folder, self._replies_folder = requests, replies
        self._wait = wait
        self.missing: list[str] = []

    def settings(self, provider: str = "anthropic", **more: object) -> Json:
        return dict(super().settings(provider, **{"daily_budget_usd": 1000.0, "daily_calls": 100_000, **more}))

    def _reply(self, request: Request) -> Text:
        name = name_of(request)
        if self._requests_folder:
            self._requests_folder.mkdir(parents=True, exist_ok=True)
            parts = f"# System\n\n{request.system}\n\n# Schema\n\n{json.dumps(request.schema)}\n\n# User\n\n"
            (self._requests_folder / f"{name}.md").write_text(f"{parts}{request.user}\n", encoding="utf-8")
        reply = self._replies_folder and self._replies_folder / f"{name}.json"
        while reply and self._wait and not reply.is_file() and not self.closing.wait(0.2):
            pass
        if reply and reply.is_file():
            return Text(reply.read_text(encoding="utf-8"))
        self.missing.append(name)
        return Text('{"lessons": []}')


def name_of(request: Request) -> str:
    """A digest of the prompt and of how each numbered event starts: a reply holds as long as its numbers do."""
    return digest(request.system, json.dumps(request.schema), *(_ENTRY.findall(request.user) or [request.user]))


async def ingest(paths: list[Path], model: OfflineModel, folder: Path) -> None:
    """Runs the real pipeline in a data folder of its own."""
    save_settings(Home.at(folder), "model", model.settings())
    save_settings(Home.at(folder), "search", {"embedding_model": "none"})
    async with Memory(folder) as memory:
        await memory.ask_model((await memory.ingest(paths))["unasked"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("transcripts", type=Path, nargs="+")
    parser.add_argument("--requests", type=Path, required=True)
    parser.add_argument("--replies", type=Path)
    parser.add_argument("--wait", action="store_true")
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    model = OfflineModel(arguments.requests, arguments.replies, wait=arguments.wait)
    with model, tempfile.TemporaryDirectory() as folder:
        asyncio.run(ingest(arguments.transcripts, model, arguments.keep or Path(folder)))
    print(f"{len(model.requests)} requests in {arguments.requests}; {len(model.missing)} have no reply yet")


if __name__ == "__main__":
    main()
