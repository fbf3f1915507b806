from scripts.benchmarks import lessons
from tests.support.stories import Story

LABELS = {
    "lessons": [
        {"id": "fix", "file": "a", "kind": "bugfix", "must_mention": [["UTC"], ["clock", "time"]]},
        {"id": "sleep", "file": "a", "kind": "dead-end", "must_mention": [["sleep"], ["slow"]]},
        {"id": "unread", "file": "b", "kind": "dead-end", "must_mention": [["x"]]},
    ],
    "nothing_to_remember": ["c"],
}


def observation(kind, title, tried=()):
    return {
        "type": kind,
        "title": title,
        "why": "",
        "facts": [],
        "tried": [{"what": w, "outcome": o} for w, o in tried],
    }


def test_one_observation_must_hold_every_group():
    found = {
        "a": [observation("bugfix", "Use utc time"), observation("dead-end", "sleep"), observation("change", "slow")]
    }
    coverage = lessons.lessons_covered(LABELS, found)
    assert (coverage.covered, coverage.missed, coverage.share) == (["fix"], ["sleep"], 0.5)


def test_a_dead_end_counts_only_as_a_dead_end_or_an_attempt():
    assert not lessons.dead_ends_covered(LABELS, {"a": [observation("bugfix", "A sleep was slow")]}).covered
    assert lessons.dead_ends_covered(LABELS, {"a": [observation("bugfix", "Fix", [("A sleep", "slow")])]}).covered


def test_the_baseline_reads_only_the_last_message_of_a_turn():
    story = Story().user("Fix it").say("A sleep is slow.").run("ls").answer("The clock is UTC now.")
    assert lessons.baseline(LABELS, {"a": story.events}).covered == ["fix"]


def test_counts():
    found = {"c": [observation("decision", "1234"), observation("change", "12"), observation("dead-end", "123")]}
    assert lessons.from_nothing(LABELS, found) == (2, 1)
    assert lessons.size(found, 36) == lessons.Size(3, 12, 3, 4, 4)
    assert lessons.sample_dead_ends(found) == [("c", found["c"][2])]
