"""Observations, sessions and events for the terminal, from their public JSON."""

import shutil
import sys
import textwrap
from datetime import datetime

from observer.cli.common import show, styled
from observer.records.codec import Json
from observer.records.wording import counted

_COLOURS = {"bugfix": "green", "dead-end": "red", "decision": "blue", "discovery": "cyan", "preference": "magenta"}
_LABEL_WIDTH = 12


def local_time(iso: str, form: str = "%Y-%m-%d %H:%M") -> str:
    return datetime.fromisoformat(iso).astimezone().strftime(form)


def estimated_cost(dollars: float | None) -> str:
    """Never "$0.00", which would promise that it is free."""
    return "at a price that is not known" if dollars is None else f"about ${max(dollars, 0.01):.2f}"


def print_row(observation: Json, *, with_project: bool = False, mark: str = "") -> None:
    show(
        mark,
        styled(f"#{observation['id']}".ljust(6), bold=True),
        styled(local_time(observation["valid_from"], " %Y-%m-%d  "), dim=True),
        styled(observation["type"].ljust(11), _COLOURS.get(observation["type"])),
        styled(observation["title"]),
        styled(f"  [{_standing(observation)}]", "yellow") if observation["status"] != "active" else "",
        styled("  [not checked]", dim=True) if observation["unchecked"] else "",
        styled(f"  {observation['project'] or 'global'}", dim=True) if with_project else "",
    )


def print_record(observation: Json) -> None:
    print_row(observation)
    print_field("Why", observation["why"])
    print_field("Symptom", observation["symptom"])
    print_field("Facts", *observation["facts"])
    print_field("Tried", *(" → ".join(filter(None, (each["what"], each["outcome"]))) for each in observation["tried"]))
    print_field("Files", ", ".join(observation["files"]))
    print_field("Until", observation.get("until") and local_time(observation["until"]))
    print_field("Changed", observation["stale"])
    print_field("Not checked", observation["unchecked"])
    if closure := observation["closure"]:
        who = closure["author"] or closure["source"]
        print_field("Closed", f"{local_time(closure['at'])} by {who}: {closure['reason'] or closure['ending']}")
    origins = (
        observation["agent"],
        f"commit {observation['commit'][:8]}"
        if observation["origin"] == "git"
        else f"written by {observation['source']}",
        observation["origin"] and f"via {observation['origin']}",
        observation["branch"] and f"branch {observation['branch']}",
        observation["session"] and f"session {observation['session']}",
        f"seen in {len(observation['sessions'])} sessions" if len(observation["sessions"]) > 1 else "",
    )
    print_field("From", ", ".join(filter(None, origins)))


def print_session(session: Json, *, with_project: bool = False) -> None:
    show(
        styled(local_time(session["started_at"]), dim=True),
        "  ",
        styled(session["title"] or "(no title yet)", bold=True),
    )
    calls = f"{counted(session['tool_calls'], 'tool call')} ({session['failed_calls']} failed)"
    where = (session["agent"], session["machine"], session["project"] if with_project else "", session["branch"])
    print_field("Where", f"{', '.join(filter(None, where))}; {counted(session['prompts'], 'prompt')}, {calls}")
    if session["passage"]:
        way = f" (observer read {session['id'][:13]} --at {session['place']})" if session["place"] is not None else ""
        print_field("Matched", session["passage"] + way)
    print_field("Done", *session["done"])
    print_field("Learned", *session["learned"])
    print_field("Left open", *session["left_open"])
    if session["resume"]:  # on one line, to be copied
        show("  ", styled("Resume".ljust(_LABEL_WIDTH), dim=True), styled(session["resume"]))


def print_event(event: Json) -> None:
    what = " ".join(
        filter(None, (event["tool"] or event["kind"], event["input"], event["outcome"] and f"({event['outcome']})"))
    )
    show("  ", styled(local_time(event["at"], "%H:%M:%S"), dim=True), "   ", styled(what, bold=True))
    indent = " " * (_LABEL_WIDTH + 2)
    for edit in event["edits"]:
        for sign, colour, text in (("-", "red", edit["removed"]), ("+", "green", edit["added"])):
            for line in text.splitlines():
                show(indent, styled(f"{sign} {line}", colour))
    if event["text"]:
        show(styled(textwrap.indent(event["text"].rstrip(), indent)))


def print_field(label: str, *values: str | None) -> None:
    """A labelled paragraph or list, wrapped on a terminal and left whole for other programs."""
    width = shutil.get_terminal_size().columns - _LABEL_WIDTH - 3 if sys.stdout.isatty() else sys.maxsize
    present = [value for value in values if value]
    bullet = "- " if len(present) > 1 else ""
    for value in present:
        for line in textwrap.wrap(bullet + value, max(width, 30), subsequent_indent=" " * len(bullet)):
            show("  ", styled(label.ljust(_LABEL_WIDTH), dim=True), styled(line))
            label = ""


def _standing(observation: Json) -> str:
    successor = observation["superseded_by"]
    return f"superseded by #{successor}" if successor else str(observation["status"])
