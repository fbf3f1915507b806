"""What a model might answer, for tests that are not about the reply's shape."""

import re

NOTHING = {"lessons": []}


def one_lesson(request_text, title, why):
    """A bugfix that cites the whole excerpt."""
    shown = [int(number) for number in re.findall(r"^\[(\d+)\] ", request_text, re.MULTILINE)]
    lesson = {"evidence": shown, "type": "bugfix", "title": title, "why": why, "quote": ""}
    recap = {"goal": title, "constraints": [], "done": [], "open": [], "next": ""}
    return {"lessons": [lesson | {name: [] for name in ("facts", "tried", "questions", "replaces")}], "recap": recap}
