"""Fills a data folder through `observer.Memory`, or reuses one that an earlier run left in the cache."""

import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from observer import Memory
from observer.recall.search.models import fetch_model
from observer.records.codec import Json, digest
from observer.store.config import save_settings
from observer.store.home import Home

Sources = Sequence[tuple[Path, str | None]]  # transcripts, and the project to put them in if not their own


@dataclass(frozen=True, slots=True)
class Bench:
    cache: Path
    embedding_model: str
    model: Json = field(default_factory=dict)  # the settings under [model]; empty for the rules alone
    consolidated: bool = False

    @property
    def distiller(self) -> str:
        return "model" if self.model else "rules"

    async def store(self, name: str, sources: Sources) -> Path:
        """A store with a model's lessons is built anew every time, since its replies may have changed."""
        folder = self.cache / f"{name}-{self.distiller}-{digest(self.embedding_model, self.consolidated, *sources)[:8]}"
        finished = folder / "finished"
        if self.model or not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)
            print(f"Ingesting {name} ({self.distiller})...", file=sys.stderr)
            fetch_model(self.embedding_model)
            save_settings(Home.at(folder), "search", {"embedding_model": self.embedding_model})
            save_settings(Home.at(folder), "model", self.model)
            await self._fill(folder, sources)
            finished.touch()
        return folder

    async def _fill(self, folder: Path, sources: Sources) -> None:
        by_project: dict[str | None, list[Path]] = {}
        for path, project in sources:
            by_project.setdefault(project, []).append(path)
        async with Memory(folder) as memory:
            for project, paths in by_project.items():
                result = await memory.ingest(paths, project=project)
                faults = [*result["failed"], *map(str, memory.finder.semantics.problems())]
                if self.model:
                    asked = await memory.ask_model(result["unasked"])
                    if asked["queued"]:
                        faults += [f"{asked['queued']} episodes were not answered.", *asked["problems"]]
                    if asked["parked"]:
                        print(f"{asked['parked']} episodes so far got no usable reply.", file=sys.stderr)
                if faults:
                    raise SystemExit("\n".join(faults))
            if self.consolidated:
                await memory.run_job("consolidate")
