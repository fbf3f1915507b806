"""Made-up sessions, and a model that gives a turn the same lesson whichever batch it comes in."""

import re
from pathlib import Path

from observer.records.codec import Json
from tests.support.model_server import Request
from tests.support.stories import Story

SUBJECTS = ("invoice", "refund", "voucher", "shipment", "payroll", "basket", "tariff", "ledger", "receipt", "deposit")
MEASURES = ("total", "weight", "margin", "balance", "surcharge", "discount", "duty")


def topic(number: int) -> str:
    """Seventy in turn, so that a long run meets its own earlier lessons."""
    return f"{SUBJECTS[number % len(SUBJECTS)]}_{MEASURES[number % len(MEASURES)]}"


def failure(name: str) -> str:
    return f"FAILED tests/test_{name}.py::test_{name} - AssertionError: {name} 10.04 differs from 10.05\n1 failed"


def debug(story: Story, name: str, padding: int = 0) -> Story:
    """Adds a turn with one dead end and a fix, and enough calls for the model to be asked at once."""
    check, path = f"pytest tests/test_{name}.py", f"shop/{name}.py"
    nearest, upward = f"    return round({name}, 2)", f"    return math.ceil({name} * 100) / 100"
    story.user(f"The {name} is off by a cent. Please fix it.")
    for part in ("models", "views", "urls", "forms"):
        story.read(f"shop/{part}.py", "# nothing of note\n" * (padding // 72))
    story.run(check, failure(name), code=1).say("Let me try rounding up.").edit(path, nearest, upward, line=12)
    story.run(check, failure(name), code=1).say("Rounding up fails in the same way.").edit(
        path, upward, nearest, line=12
    )
    story.edit(path, f"    {name} = float(text)", f"    {name} = Decimal(text)", line=7).run(check, "8 passed")
    return story.answer(f"Fixed. The cause was that `parse_{name}` returned floats, so half cents were rounded down.")


def session(repo: Path, number: int, at: float) -> Story:
    return debug(Story(repo, session=f"session-{number}", at=at), topic(number))


def reply(request: Request) -> Json:
    wanted = request.schema["properties"]
    if "lessons" not in wanted:
        return {"verdicts": []} if "verdicts" in wanted else {"summary": "Cents were found."}
    lessons = []
    for turn in re.split(r"(?m)^(?=\W?\d+\W* USER)", request.user)[1:]:
        numbers = [int(number) for number in re.findall(r"(?m)^\W?(\d+)\W* [A-Z]", turn)]
        if name := re.search(r"The (\w+) is off by a cent", turn):
            title, why = f"Floats lost half cents of the {name[1]}", f"`parse_{name[1]}` returned floats."
            lessons.append({"type": "bugfix", "title": title, "why": why, "evidence": numbers[-3:]})
    return {"lessons": lessons}
