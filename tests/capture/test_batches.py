import gzip
import json
import os
import tracemalloc

import pytest

from observer.agents.values import MAX_NESTING
from observer.capture.batches import BATCH_BYTES, MAX_LINE_BYTES, Position, find_transcripts, read_batch
from observer.records.events import Kind, Outcome
from observer.records.problems import ObserverError
from tests.support import RECORDINGS
from tests.support.transcripts import Follower, claude, claude_call, events_in, jsonl, texts

ONE, TWO, THREE = (jsonl(claude("user", word)) for word in ("one", "twö", "three"))


@pytest.fixture
def follower(tmp_path):
    return Follower(tmp_path / "Zoë's session.jsonl")


def said(follower, data, **options):
    follower.path.write_bytes(data)
    return texts(follower.read(**options), Kind.PROMPT)


def test_half_a_line_waits_for_its_end(follower):
    assert said(follower, b"") == []
    assert said(follower, ONE[:9]) == []
    assert said(follower, ONE + TWO[:-1]) == ["one"]
    assert said(follower, ONE + TWO) == ["twö"]
    assert not follower.skipped


def test_an_ingest_reads_an_unended_line_and_leaves_a_cut_one_for_later(follower):
    assert said(follower, ONE[:-1], final=True) == ["one"]
    assert said(follower, ONE + TWO[:30], final=True) == []
    assert follower.skipped == [f"{follower.path}, line 2: cut off before its end"]
    assert said(follower, ONE + TWO) == ["twö"]


def test_an_open_call_is_unknown_at_the_end_of_an_ingest_until_its_result_comes(follower):
    asked, result = claude_call("Bash", {"command": "PGPASSWORD=made-up-word psql"}, "Exit code 2", is_error=True)
    said(follower, jsonl(asked))
    assert follower.position.has_open_call
    assert "made-up-word" not in follower.stored
    said(follower, jsonl(asked), final=True)
    said(follower, jsonl(asked, result))

    unknown, failed = follower.events
    assert (unknown.outcome, failed.outcome, failed.uid) == (Outcome.UNKNOWN, Outcome.FAILED, unknown.uid)
    assert not follower.position.has_open_call


def test_a_long_command_that_prints_a_file_of_secrets_shows_none_after_a_pause(follower):
    filler = "echo " + "x" * 2000
    asked, result = claude_call("Bash", {"command": f"{filler}; cat .env; {filler}; ./go"}, "plain-words")
    said(follower, jsonl(asked))
    said(follower, jsonl(asked, result))
    assert follower.events[0].text == ""


def test_calls_that_never_finish_do_not_pile_up(follower):
    said(follower, jsonl(*(claude_call("Bash", {"command": "ls"})[0] for _ in range(500))))
    assert len(follower.events) == 400
    assert len(follower.read(final=True)) == 100


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"type": "user", "mess', "not valid JSON"),
        (b"\xff\xfe\x01binary", "not valid JSON"),
        (b"[1, 2]", "not a JSON object"),
        (b'{"a":' * (MAX_NESTING + 1) + b"1" + b"}" * (MAX_NESTING + 1), "nested more than 200 levels"),
        (b"[" * 200_000, "nested more than 200 levels"),
        (b'{"n": ' + b"9" * 5000 + b"}", "a number too long"),
        (MAX_LINE_BYTES + 5, "longer than 32 MB"),
    ],
    ids=range(7),
)
def test_a_bad_line_is_named_and_reading_goes_on(follower, line, cause):
    line = b"x" * line if isinstance(line, int) else line
    assert said(follower, ONE + line + b"\n" + TWO + b"?\n") == ["one", "twö"]
    first, second = follower.skipped
    assert first.startswith(f"{follower.path}, line 2: ")
    assert cause in first
    assert "line 4" in second


def test_unknown_records_blank_lines_and_records_that_share_a_line(follower):
    data = b'\n{"type": "new-kind"}\n \r\n' + ONE[:-1] + TWO + b"\0\0\0" + THREE
    assert said(follower, data) == ["one", "twö", "three"]
    assert not follower.skipped


def test_text_is_made_fit_to_store_and_is_split_only_at_newlines(follower):
    record = json.dumps(claude("user", "a\u2028b LONE NUL 😀 \\ud83d"), ensure_ascii=False)
    (text,) = said(follower, record.replace("LONE", "\\ud83d").replace("NUL", "\\u0000").encode() + b"\n")
    assert text == "a\u2028b \ufffd \ufffd 😀 \\ud83d"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_files_as_people_save_them(follower, encoding, pack):
    lines = [json.dumps(claude("user", word), ensure_ascii=False) + "\r\n" for word in ("上\u010a", "😀")]
    data = "".join(lines).encode(encoding)
    assert said(follower, pack(data[:-7])) == ["上\u010a"]
    assert said(follower, pack(data)) == ["😀"]
    assert not follower.skipped


def test_records_laid_out_over_many_lines(follower):
    one, two = (json.dumps(json.loads(line), indent=2).encode() + b"\n" for line in (ONE, TWO))
    assert said(follower, one) == ["one"]
    assert said(follower, one + two) == ["twö"]


def test_a_truncated_or_replaced_file_is_read_from_its_start_with_the_same_uids(follower):
    said(follower, ONE + TWO)
    assert said(follower, ONE) == ["one"]
    assert said(follower, THREE + TWO + ONE) == ["three", "twö", "one"]
    assert len({event.uid for event in follower.events}) == 3


def test_a_moved_file_goes_on_where_it_was_and_a_fork_repeats_no_uid(follower, tmp_path):
    said(follower, ONE)
    follower.path = follower.path.rename(tmp_path / "archived.jsonl")
    assert said(follower, ONE + TWO) == ["twö"]

    (tmp_path / "fork.jsonl").write_bytes((ONE + TWO).replace(b'"s1"', b'"s2"'))
    assert [event.uid for event in events_in(tmp_path / "fork.jsonl")] == [event.uid for event in follower.events]


def test_reading_can_stop_at_an_offset(follower):
    assert said(follower, ONE + TWO + THREE, stop_at=len(ONE) + 1) == ["one", "twö"]
    assert follower.position.offset == len(ONE + TWO)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_large_file_is_read_in_flat_memory_and_leaves_nothing_open(tmp_path, pack):
    path, filler = tmp_path / "large", jsonl({"type": "progress", "data": "x" * 50_000})
    path.write_bytes(pack((ONE + filler) * 400))
    descriptors, position, batches = os.listdir("/dev/fd"), Position(), []
    tracemalloc.start()
    while not batches or batches[-1][0]:
        batch = read_batch(path, position)
        position = batch.position
        batches.append((batch.more, batch.bytes_read, len(batch.events)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert sum(count for _, _, count in batches) == 400
    assert max(size for _, size, _ in batches) < BATCH_BYTES + len(filler)
    assert peak < 2 * BATCH_BYTES
    assert len(os.listdir("/dev/fd")) <= len(descriptors)


@pytest.mark.parametrize("damage", [lambda data: data[:-300], lambda data: data[:-8] + bytes(8)])
def test_a_damaged_archive_gives_what_comes_before_the_damage(follower, damage):
    words = [str(number) for number in range(300)]
    read = said(follower, damage(gzip.compress(jsonl(*(claude("user", word) for word in words)))), final=True)
    assert len(read) > 100
    assert read == words[: len(read)]
    assert "damaged gzip data" in follower.skipped[-1]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "the file is empty"),
        (b"Dear diary\n", r"not a transcript of a known agent \(line 1: not valid JSON"),
        (b'{"name": "package"}\n', "not a transcript of a known agent"),
        (b'{\n  "sessionId": "a",\n  "messages": [', r"not valid JSON \(expecting value at line 3"),
        (b"\x1f\x8bnot really gzip", "damaged gzip data"),
        (b"SQLite format 3\0" + bytes(200), "cannot be read"),
        (None, r"cannot be read \(No such file"),
        (os.mkfifo, "not a regular file"),
    ],
)
def test_what_is_no_transcript_gets_one_line_naming_file_and_cause(follower, data, cause):
    if isinstance(data, bytes):
        follower.path.write_bytes(data)
    elif data:
        data(follower.path)
    with pytest.raises(ObserverError, match=cause) as refusal:
        follower.read(final=True)
    assert str(refusal.value).startswith(f"{follower.path}: ")
    assert "\n" not in str(refusal.value)


def test_a_folder_yields_its_transcripts_and_broken_files_but_not_other_programs_data(tmp_path):
    files = {
        "a/one.jsonl": ONE,
        "a/two.JSONL.gz": gzip.compress(TWO),
        "broken.jsonl": b"oops\n",
        "exported.json": json.dumps({"info": {"directory": "/a"}, "messages": []}, indent=1).encode(),
        "log.jsonl": b'{"level": "info"}\n',
        "package.json": b'{\n "name": "shop"\n}',
        "notes.txt": ONE,
    }
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)

    assert find_transcripts(tmp_path) == [tmp_path / name for name in list(files)[:4]]
    assert find_transcripts(tmp_path / "notes.txt") == [tmp_path / "notes.txt"]
    assert len(find_transcripts(RECORDINGS / "claude-code" / "subagent")) == 2
