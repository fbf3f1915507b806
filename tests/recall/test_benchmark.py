"""The benchmark command, on a corpus of one made-up session."""

import json
import subprocess
import sys

import pytest

from tests.support import CHECKOUT
from tests.support.stories import Story, invoice_rounding


@pytest.fixture
def benchmark(tmp_path):
    file = str(invoice_rounding(Story()).save(tmp_path).relative_to(tmp_path))
    asked = {"direct": "Why was the invoice total off by a cent?", "paraphrased": "What made bills come out wrong?"}
    lesson = {"file": file, "project": "dev/shop", "kind": "bugfix", "questions": asked}
    labels = {
        "lessons": [
            lesson | {"id": "kept", "must_mention": [["parse_price"], ["floats"]]},
            lesson | {"id": "never said", "must_mention": [["leap second"]]},
        ],
        "nothing_to_remember": [],
        "unanswerable": [{"project": "dev/shop", "question": "Why did we move to Kubernetes?"}],
    }
    (tmp_path / "lessons.json").write_text(json.dumps(labels))
    (tmp_path / "manifest.json").write_text(json.dumps({"files": [{"file": file, "repo": "dev/shop"}]}))

    def run(*options):
        command = [sys.executable, "-m", "scripts.benchmarks.recall", tmp_path, "--embedding-model", "none", *options]
        return subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)

    return run


def test_it_prints_each_measure_beside_its_baseline(benchmark):
    table = benchmark().stdout
    assert "Lessons by the rules alone" in table
    assert "| Lessons covered | 50% (1 of 2) | 80% | 50% (1 of 2) |" in table
    assert "| Session in the top 5 of `sessions`: direct | 100.0% of 2 | 100% | 100.0% of 2 |" in table
    assert "silent on unanswerable questions |  | 90% | 100.0% of 1 |" in table


def test_an_offline_model_is_scored_only_once_every_request_has_a_reply(benchmark, tmp_path):
    requests, replies = tmp_path / "requests", tmp_path / "replies"
    unanswered = benchmark("--requests", requests)
    assert unanswered.returncode == 1 and "no reply yet" in unanswered.stderr and not unanswered.stdout
    replies.mkdir()
    for request in requests.glob("*.md"):
        (replies / f"{request.stem}.json").write_text('{"lessons": []}')
    assert (
        "Lessons by a silent model, offline"
        in benchmark("--replies", replies, "--answered-by", "a silent model").stdout
    )
