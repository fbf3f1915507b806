"""Our own parsers get damaged files and hostile text: each gives a result or a plain refusal, and none runs away."""

import contextlib
import json
import random

import pytest

from observer.agents.settings.json_document import JsonDocument
from observer.capture.compact import clean
from observer.records import codec
from observer.records.problems import ObserverError
from observer.store.config import load_config
from scripts.benchmarks.redact import HOSTILE
from tests.support import CHECKOUT
from tests.support.secrets import SECRETS
from tests.support.stories import Story
from tests.support.transcripts import Follower, events_in, recorded

NOISE = [*rb"{ } [ ] \" \\ , : = . # // /* ''' null -1 1e999 \u0000 \ud83d".split(), b'"', b"\n", b"\r", b"\0", b"\xff"]
MEGABYTE = 2**20


def damaged(data, chance):
    """With a few stretches replaced by noise, or by another stretch of the same data."""
    for _ in range(chance.randint(1, 3)):
        at, source = chance.randrange(len(data) + 1), chance.randrange(len(data) + 1)
        patch = chance.choice([b"", data[source : source + 20], chance.choice(NOISE)])
        data = data[:at] + patch + data[at + chance.choice([0, 1, 10]) :]
    return data


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini", "copilot"])
def test_damaged_lines_of_a_transcript_cost_no_other_line(agent, tmp_path):
    original, chance = recorded(agent, "edge_cases", tmp_path), random.Random(agent)
    lines, last_words = original.read_bytes().splitlines(), [e.text for e in events_in(original) if e.text][-1]
    complaints = 0
    for number in range(30):
        hit = chance.sample(range(1, len(lines) // 2), 8)
        follower = Follower(tmp_path / f"{number}.jsonl")
        spoilt = (damaged(line, chance).replace(b"\n", b"") if at in hit else line for at, line in enumerate(lines))
        follower.path.write_bytes(b"\n".join(spoilt))
        events = follower.read(final=True)

        assert last_words in [event.text for event in events]
        assert b"\\u0000" not in codec.dumps(events).encode()  # nor a lone surrogate, which would not encode
        named = {complaint.partition(": ")[0] for complaint in follower.skipped}
        assert named <= {f"{follower.path}, line {at + 1}" for at in hit}
        complaints += len(named)
    assert complaints > 30


def test_a_damaged_config_is_read_or_refused_in_one_line_that_names_it(home):
    lines = (CHECKOUT / "config.example.toml").read_bytes().splitlines()
    example, chance = b"\n".join(filter(None, (line.partition(b"#")[0] for line in lines))), random.Random(1)
    home.create()
    refusals = []
    for _ in range(1000):
        home.config.write_bytes(damaged(example, chance))
        try:
            load_config(home)
        except ObserverError as refusal:
            refusals.append(str(refusal))
    assert 500 < len(refusals) < 1000
    assert [text for text in refusals if "\n" in text or not text.startswith(str(home.config))] == []


def test_damaged_settings_of_an_agent_are_refused_or_come_back_as_they_were():
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": "say 'done' // now"}]}]}
    settings, chance = json.dumps({"hooks": hooks, "on": True, "tabs": [2, 4]}, indent=2).encode(), random.Random(1)
    accepted = 0
    for _ in range(3000):
        text, document = damaged(settings, chance).decode(errors="replace"), None
        with contextlib.suppress(ValueError):
            document = JsonDocument(text)
        if document:
            before = document.get(())
            document.put(("new",), {"x": [1]})
            assert JsonDocument(document.text).get(()) == before | {"new": {"x": [1]}}
            document.remove(("new",))
            assert document.text == text
            accepted += 1
    assert 100 < accepted < 2000


# No clock is read: a megabyte takes seconds at most, and in quadratic time it would outlast the timeout.
@pytest.mark.timeout(120)
@pytest.mark.parametrize("unit", HOSTILE, ids=ascii)
def test_a_megabyte_of_hostile_output_is_cleaned_to_its_end(unit):
    secret = SECRETS[0]
    output = f"{unit * (MEGABYTE // len(unit))}\n\n{secret.text}\n"
    (call,) = Story().run("make", output, code=1).events
    assert secret.value not in clean(call).text
