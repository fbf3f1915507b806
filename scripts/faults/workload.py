"""Made-up sessions, commits and shared lessons, and a model that gives a turn the same lesson in any batch."""

import os
import re
import subprocess
from pathlib import Path

from observer.records.codec import Json
from tests.support.model_server import Request
from tests.support.repos import git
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


def trap(story: Story, name: str) -> Story:
    """Adds a turn in which a check runs only once it is given a variable, and a preference that review asks about."""
    check = f"go test ./{name}/..."
    story.user(f"In all my projects, never round the {name.replace('_', ' ')} before summing.")
    story.run(check, f"open /var/cache/{name}/go-build: permission denied", code=1)
    return story.run(f"GOCACHE=/tmp/{name} {check}", "ok").answer("The tests pass.")


def add_commit(repo: Path, message: str, written: float, committed: float) -> str:
    """Returns its hash."""
    dates = {"GIT_AUTHOR_DATE": f"{written:.0f} +0000", "GIT_COMMITTER_DATE": f"{committed:.0f} +0000"}
    identity = ("-c", "user.name=Dev", "-c", "user.email=dev@example.com")
    command = ["git", *identity, "commit", "--quiet", "--allow-empty", "--message", message]
    subprocess.run(command, cwd=repo, env=os.environ | dates, check=True)
    return git(repo, "rev-parse", "HEAD")


def explained(number: int) -> str:
    return f"Cache the {topic(number)} ({number})\n\nWorking it out for each request made page {number} time out."


def share(repo: Path, number: int) -> None:
    """Writes a lesson's file as a teammate would. Every fifth has passed its end date."""
    until = "until: 2025-06-01\n" if number % 5 == 0 else ""
    head = f"---\nobserver: 1\ntype: discovery\ndate: 2025-01-01\n{until}---"
    path = repo / ".observer" / "lessons" / f"{number}.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{head}\n\n# Warehouse {number} reports the {topic(number)} a day late\n", encoding="utf-8")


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
        elif rule := re.search(r"never round the ([^.]*) before summing", turn):
            title = f"In every project, add up the {rule[1]} first and round it last"
            lessons.append({"type": "preference", "title": title, "quote": rule[0], "evidence": numbers[:1]})
    return {"lessons": lessons, "recap": {"goal": "Get every sum right to the cent.", "next": "Commit the fix."}}
