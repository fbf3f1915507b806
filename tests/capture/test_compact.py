import gc
import random
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from observer.capture.compact import MAX_EDITS, MAX_FAILURE, MAX_WORDS, clean
from observer.records.events import Action, Edit, Event, Kind, Outcome
from observer.records.failures import signatures
from tests.support.secrets import SECRETS

NOISE = "".join(f"compiling unit {number} of the program\n" for number in range(300))


def said(text, kind=Kind.PROMPT):
    return clean(Event(uid="u", agent="codex", session="s", at=1.0, kind=kind, text=text))


def call(command="", text="", action=Action.SHELL, outcome=Outcome.OK, **rest):
    common = {"uid": "u", "agent": "codex", "session": "s", "at": 1.0, "kind": Kind.CALL}
    return clean(Event(**common, action=action, input=command, text=text, outcome=outcome, **rest))


def test_no_secret_survives_in_any_field():
    for secret in SECRETS:
        text = secret.text
        events = [said(text), call(text, text, intent=text), call("make", NOISE + text, outcome=Outcome.FAILED)]
        events.append(call(action=Action.EDIT, edits=(Edit("a.py", text, text, context=text),)))
        assert secret.value not in repr(events), secret.kind


def test_a_cut_never_leaves_part_of_a_secret():
    secret = SECRETS[0]
    for padding in range(MAX_WORDS // 2 - 100, MAX_WORDS // 2, 7):
        text = said(f"{'.' * padding} {secret.text} {'.' * MAX_WORDS}").text
        assert secret.value[:4] not in text


@pytest.mark.parametrize("command", ["cat a.py", "nl -ba a.py | sed -n 1,9p", "git show HEAD:a.py", "grep DB .env"])
def test_a_read_keeps_no_content(command):
    assert call(command, "content").text == ""
    assert call("a.py", "content", Action.READ).text == ""


@pytest.mark.parametrize("program", ["grep", "egrep", "fgrep", "rg", "ag", "ack", "git grep", "git diff --"])
def test_no_way_of_searching_a_file_of_secrets_keeps_its_lines(program):
    assert call(f"{program} HOST .env", "HOST=swordfish").text == ""
    assert call(f"{program} HOST settings.py", "HOST=swordfish").text == "HOST=swordfish"


def test_a_read_that_failed_says_why_and_no_more():
    complaint = "cat: b.py: No such file or directory"
    assert call("cat a.py b.py", f"content\n{complaint}", outcome=Outcome.FAILED).text == complaint


def test_nothing_of_a_file_of_secrets_is_kept():
    edits = (Edit("app/.env.local", "A=old", "A=swordfish", context="B=swordfish"), Edit(".env.example", added="A="))
    event = call("A=swordfish", "A=swordfish", Action.EDIT, files=("app/.env.local",), edits=edits)
    assert "swordfish" not in repr(event)
    assert event.edits[1].added == "A="
    assert "swordfish" not in call("cat > .env <<EOF\nA=swordfish\nEOF").input
    assert "swordfish" not in call("echo A=swordfish | tee -a .env", "A=swordfish").input
    assert call("make && cat .env", "A=swordfish").text == ""


def test_long_output_keeps_head_tail_and_errors():
    text = call("make", f"first\n{NOISE}KeyError: 'customer'\n{NOISE}last", outcome=Outcome.FAILED).text
    assert len(text) <= MAX_FAILURE
    assert text.startswith("first\n")
    assert text.endswith("\nlast")
    assert "\nKeyError: 'customer'\n" in text


def test_words_are_kept_more_generously_than_thoughts_and_searches():
    sizes = [said(NOISE), said(NOISE, Kind.THOUGHT), call("make", NOISE), call("rg unit", NOISE)]
    lengths = [len(event.text) for event in sizes]
    assert MAX_WORDS >= lengths[0] > lengths[1] > lengths[2] > lengths[3] > 0


def test_edits_share_a_budget():
    event = call(action=Action.EDIT, edits=tuple(Edit(f"{n}.py", NOISE, NOISE) for n in range(10)))
    assert len(event.edits) == 10
    assert sum(len(edit.added + edit.removed) for edit in event.edits) <= MAX_EDITS


def test_our_own_words_are_dropped():
    assert said('Fix it.\n<observer-memory kind="guard">\nseen before\n</observer-memory>').text == "Fix it."
    assert said("Fix it.\n<observer-memory>\ncut sho").text == "Fix it."
    assert said("What is <observer-memory> for?").text == "What is <observer-memory> for?"
    event = call("retry", "#1 seen before", Action.MEMORY)
    assert (event.input, event.text) == ("", "")


def test_text_is_made_storable():
    assert said("a\0b \ud83d \x1b[31mc\x1b[0m\r\n한 é").text == "ab \ufffd c\n한 é"
    assert call("make", "10%\r50%\rdone\r\n").text == "done\n"


LINES = [NOISE, "x" * 900, "KeyError: 'a'", "E   assert 1 == 2", "ValueError: " + "long " * 90, "OSError: disk full"]
LINES += ["TypeError: no rate", *(f"FAIL: test_{name} (shop.Tests)" for name in "abcd"), "FAILED a.py::test_e - Boom"]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(LINES), max_size=16).map("\n".join))
def test_cutting_keeps_the_signatures(output):
    event = call("pytest", output, outcome=Outcome.FAILED)
    assert signatures(event.text) == signatures(output)
    assert clean(event) == event


@given(st.text(), st.integers(1, 300), st.sampled_from(Action), st.sampled_from(Outcome))
def test_cleaning_twice_changes_nothing(text, times, action, outcome):
    event = call(text, text * times, action, outcome, edits=(Edit("a", text * times),))
    assert clean(event) == event


@pytest.mark.parametrize("seed", range(20))
def test_tests_that_are_named_again_and_again_are_cut_like_any_output(seed):
    choose = random.Random(seed)
    lines = [f"FAIL: test_{choose.choice('abc')} (shop.Totals)" for _ in range(2000)]
    for at in choose.sample(range(2000), seed % 4):
        lines[at] = f"KeyError: 'no {choose.choice(['tax', 'price'])} in ledger'"
    output = "\n".join(lines)
    kept = call("make", output, outcome=Outcome.FAILED).text
    assert len(kept) <= MAX_FAILURE and signatures(kept) == signatures(output)


def test_nothing_of_a_huge_call_stays_in_memory():
    call("make", NOISE, outcome=Outcome.FAILED)
    tracemalloc.start()
    try:
        call("echo " + "word " * 100_000, "Error: the build failed\n" * 20_000, outcome=Outcome.FAILED)
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < 300_000
    finally:
        tracemalloc.stop()
