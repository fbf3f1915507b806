"""After a real session that added one thing and dropped another, the next one is told that, and nothing made up."""

import re

import pytest

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]


def edit(old, new):
    return {"tool": "edit", "path": "shop/webhooks.py", "old": old, "new": new, "why": "Edit"}


RETRY = "def retry(call):\n    def again(*args):\n        return call(*args) or call(*args)\n\n    return again\n\n\n"
STATUS = 'def batch_status(db):\n    return db.execute("select count(*) from outbox").fetchone()[0]\n\n\n'
TURNS = [
    {
        "prompt": "Add a retry decorator for webhook delivery.",
        "steps": [
            {"say": "Adding the retry decorator.", "calls": [edit("def enqueue(", f"{RETRY}def enqueue(")]},
            {"say": "I added a `retry` decorator to shop/webhooks.py."},
        ],
    },
    {
        "prompt": "Add a batch status tool that counts the outbox.",
        "resume": True,
        "steps": [
            {"calls": [edit("def deliver_next(", f"{STATUS}def deliver_next(")]},
            {"say": "I added a `batch_status` tool to shop/webhooks.py."},
        ],
    },
    {
        "prompt": "Remove the batch status tool, because nothing here is batched.",
        "resume": True,
        "steps": [
            {"calls": [edit(f"{STATUS}def deliver_next(", "def deliver_next(")]},
            {"say": "I removed the batch status tool, because nothing is batched. The retry decorator stays."},
        ],
    },
]


def test_the_briefing_and_the_reason_come_back_and_nothing_is_invented(lab_with):
    lab = lab_with("claude-code", "codex")
    for turn in TURNS:
        lab.finish("claude-code", turn)
    lab.wait_for_lesson("--type", "dead-end")

    def around(prompt):
        """What the model is given before the prompt, and after it."""
        result = lab.finish("codex", {"prompt": prompt, "steps": [{"say": "Noted."}]})
        request = next(request for request in result.requests if request.label == "main:0")
        before, _, after = request.text.rpartition(prompt)
        return before.rpartition("<observer-memory")[2], after

    briefing, recalled = around("should I add a batch status tool?")
    assert "retry decorator" in briefing and re.search(r"\d{4}-\d\d-\d\d", briefing)
    done = [line for line in briefing.replace("\\n", "\n").splitlines() if re.search(r"Done: |#\d+ feature", line)]
    assert done and not [line for line in done if "batch" in line and "remove" not in line.lower()]
    assert "batched" in recalled.partition("<observer-memory")[2]
    for prompt in ("how did we implement rate limiting?", "what did we do last week?"):
        assert "retry" not in around(prompt)[1].lower()
