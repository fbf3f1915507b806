"""The embedding model's process meets real signals, and the daemon goes on."""

import json
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from observer.store.config import SearchConfig, save_settings
from scripts.faults import workload
from tests.support.asking import is_gone
from tests.support.repos import make_repo

LOGIN = "Users were signed out because the cookie expired too early"
PARAPHRASE = "why do people keep getting logged off?"
# Stands before the real library, and runs into a fault of native code where a text matches.
TOKENIZERS = """
import ctypes, os, re, sys
sys.path.remove(os.path.dirname(__file__))
del sys.modules["tokenizers"]
import tokenizers
encode = tokenizers.Tokenizer.encode
def faulty(self, text):
    if re.search({pattern!r}, text):
        open(os.environ["HOME"] + "/faults", "a").write(".")
        {fault}
    return encode(self, text)
tokenizers.Tokenizer.encode = faulty
"""
SEGFAULT, ABORT = "ctypes.string_at(0)", "os.abort()"
PANIC = "raise type('PanicException', (BaseException,), {})"
HANG = "ctypes.PyDLL(None).sleep(600)"  # and holds the interpreter's lock


@pytest.fixture
def machine(machine):
    save_settings(machine.home, "search", {"embedding_model": SearchConfig().embedding_model})
    return machine


@pytest.fixture
def shop(tmp_path):
    return make_repo(tmp_path / "shop")


def break_on(machine, pattern, fault):
    (folder := machine.folder / "broken").mkdir()
    (folder / "tokenizers.py").write_text(TOKENIZERS.format(pattern=pattern, fault=fault))
    (machine.folder / "faults").touch()
    machine.environ["PYTHONPATH"] += f":{folder}"


def faults(machine):
    return len((machine.folder / "faults").read_text())


def command(machine, shop, *arguments):
    return subprocess.check_output([sys.executable, "-m", "observer", *arguments], env=machine.environ, cwd=shop)


def found(machine, shop, query):
    return [hit["title"] for hit in machine.get("search", q=query, project=str(shop))]


def model_process(machine):
    (child,) = (p for p in psutil.Process(machine.process.pid).children() if "embedder" in p.cmdline()[-1])
    return child


def gone_within(seconds, pid):
    deadline = time.monotonic() + seconds
    while not is_gone(pid) and time.monotonic() < deadline:
        time.sleep(0.05)
    return is_gone(pid)


def test_a_crashed_model_is_started_again_and_none_outlives_the_daemon(machine, shop):
    command(machine, shop, "remember", LOGIN)
    assert machine.start() and machine.settle(0)
    for number in (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGKILL):
        model_process(machine).send_signal(number)
        assert found(machine, shop, PARAPHRASE) == [LOGIN]
    assert not machine.problems()
    assert not any("onnxruntime" in part.path for part in psutil.Process(machine.process.pid).memory_maps())
    last = model_process(machine)
    machine.process.kill()
    assert gone_within(30, last.pid)


@pytest.mark.parametrize("fault", [SEGFAULT, PANIC])
def test_a_text_that_always_crashes_is_tried_twice_and_found_by_its_words(machine, shop, fault):
    break_on(machine, "hemlock", fault)
    for text in (LOGIN, "The hemlock parser needs a newline"):
        command(machine, shop, "remember", text)
    for _ in range(2):
        assert machine.start() and machine.settle(0)
        assert machine.job("consolidate")
        assert found(machine, shop, PARAPHRASE) == [LOGIN]
        assert found(machine, shop, "parser newline") == ["The hemlock parser needs a newline"]
        assert (faults(machine), machine.problems()) == (2, "")
        machine.stop()


def test_a_question_that_always_crashes_is_answered_by_keywords(machine, shop):
    break_on(machine, "hemlock", ABORT)
    command(machine, shop, "remember", LOGIN)
    assert machine.start() and machine.settle(0)
    for _ in range(4):
        assert found(machine, shop, "hemlock cookie expired") == [LOGIN]
    assert (faults(machine), found(machine, shop, PARAPHRASE)) == (2, [LOGIN])
    machine.stop()
    assert [hit["title"] for hit in json.loads(command(machine, shop, "search", "hemlock cookie", "--json"))] == [LOGIN]


@pytest.mark.parametrize(("pattern", "tries", "cause"), [("", 2, "does not load"), (r"\w", 4, "keeps failing")])
def test_a_model_that_always_crashes_is_given_up_while_capture_goes_on(machine, shop, pattern, tries, cause):
    break_on(machine, pattern, SEGFAULT)
    assert machine.start()
    for number in range(3):
        story = workload.session(shop, number, time.time())
        story.save(machine.claude)
        assert machine.settle(number + 1)
    assert "keywords only" in machine.problems() and cause in machine.problems()
    assert "Segmentation fault" in machine.problems()
    assert "observer-memory" in machine.hook("SessionStart", story, source="startup")
    assert found(machine, shop, workload.topic(2))
    assert faults(machine) == tries


def test_a_text_that_a_broken_model_failed_on_is_embedded_once_it_is_mended(machine, shop):
    break_on(machine, r"\w", SEGFAULT)
    command(machine, shop, "remember", LOGIN)
    assert machine.start() and machine.settle(0)
    assert "keeps failing" in machine.problems()
    machine.stop()
    shutil.rmtree(machine.folder / "broken")
    assert machine.start() and machine.settle(0)
    assert found(machine, shop, PARAPHRASE) == [LOGIN]


def test_a_model_that_hangs_ends_with_a_stopped_or_killed_daemon(machine, shop):
    break_on(machine, "hemlock", HANG)
    command(machine, shop, "remember", "The hemlock parser needs a newline")
    hasty = "from observer.recall.search import embedding; embedding.DEADLINE_SECONDS = 8"
    for end in ("terminate", "kill"):
        before = faults(machine)
        assert machine.start(hasty)
        assert any(faults(machine) > before for _ in machine.while_up())
        hanging = model_process(machine)
        getattr(machine.process, end)()
        machine.process.wait(30)
        assert gone_within(30, hanging.pid)
