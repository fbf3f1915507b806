"""LoCoMo's conversations as Claude Code transcripts: a project for each, the first speaker as the user."""

import json
import re
import shutil
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from observer import Memory
from observer.records.codec import Json
from scripts.benchmarks.recall.baselines import Bm25
from scripts.benchmarks.recall.stores import Bench
from scripts.benchmarks.recall.table import Row, share
from tests.support.stories import Story

TOP = 10
ADVERSARIAL = 5  # the category whose questions have no answer


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    project: str
    sessions: frozenset[str]  # those that hold its evidence

    def recall(self, found: list[str]) -> float:
        return len(self.sessions.intersection(found)) / len(self.sessions)


async def measure(data: Path, bench: Bench) -> list[Row]:
    shutil.rmtree(transcripts := bench.cache / "locomo-transcripts", ignore_errors=True)
    write_transcripts(data, transcripts)
    texts = {
        _project(sample): {
            _session_id(sample, name): "\n".join(map(_text, turns)) for name, turns in _sessions(sample).items()
        }
        for sample in json.loads(data.read_text(encoding="utf-8"))
    }
    indexes = {project: (Bm25(sessions.values()), list(sessions)) for project, sessions in texts.items()}
    plain, ours = [], []
    async with Memory(await bench.store(data.stem, [(transcripts, None)])) as memory:
        for question in questions(data):
            bm25, names = indexes[question.project]
            plain.append(question.recall([names[place] for place in list(bm25.scores(question.text))[:TOP]]))
            found = await memory.sessions(question.text, project=question.project, limit=TOP)
            ours.append(question.recall([session.id for session in found]))
    return [Row("LoCoMo, `sessions`: recall@10", share(plain), "94%", share(ours))]


def write_transcripts(data: Path, folder: Path) -> None:
    for sample in json.loads(data.read_text(encoding="utf-8")):
        talk = sample["conversation"]
        for name, turns in _sessions(sample).items():
            began = datetime.strptime(talk[f"{name}_date_time"], "%I:%M %p on %d %B, %Y").timestamp()
            story = Story(_project(sample), session=_session_id(sample, name), at=began)
            for turn in turns:
                (story.user if turn["speaker"] == talk["speaker_a"] else story.answer)(_text(turn))
            story.save(folder)


def questions(data: Path) -> list[Question]:
    found = []
    for sample in json.loads(data.read_text(encoding="utf-8")):
        homes = {
            turn["dia_id"]: _session_id(sample, name) for name, turns in _sessions(sample).items() for turn in turns
        }
        for pair in sample["qa"]:
            cited = re.findall(r"D\d+:\d+", " ".join(pair["evidence"]))
            sessions = frozenset(homes[turn] for turn in cited if turn in homes)
            if sessions and pair["category"] != ADVERSARIAL:
                found.append(Question(pair["question"], _project(sample), sessions))
    return found


def _sessions(sample: Json) -> dict[str, list[Json]]:
    return {name: turns for name, turns in sample["conversation"].items() if re.fullmatch(r"session_\d+", name)}


def _text(turn: Json) -> str:
    return f"{turn['speaker']}: {turn['text']} {turn.get('blip_caption', '')}".strip()


def _project(sample: Json) -> str:
    return f"/benchmark/{sample['sample_id']}"


def _session_id(sample: dict, name: str) -> str:
    return f"{sample['sample_id']}-{name}"
