"""Writes memory out, redacted and a page at a time: as lossless JSON Lines, or as Markdown to read."""

import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import TextIO

from observer import __version__
from observer.recall.render import one_line
from observer.records.codec import Json, digest, dumps
from observer.records.filters import Scope
from observer.records.observations import UNTRUE, Observation
from observer.records.sessions import Project, Session
from observer.records.times import to_day, to_iso
from observer.sharing import exchange, markdown, shared_file
from observer.sharing.exchange import EXPORT_FORMAT
from observer.store import observations, projects, tombstones, transfer
from observer.store.sql import Sql


@dataclass(slots=True)
class Exported:
    observations: int = 0
    sessions: int = 0


async def write_lines(sql: Sql, scope: Scope, out: TextIO) -> Exported:
    exported, lines = Exported(), 0
    async for line in _lines(sql, scope):
        out.write(dumps(line) + "\n")
        lines += 1
        exported.observations += line["kind"] == "observation"
        exported.sessions += line["kind"] == "session"
    out.write(dumps({"kind": "end", "lines": lines + 1}) + "\n")
    return exported


async def write_markdown(sql: Sql, scope: Scope, out: TextIO) -> Exported:
    """Current wordings only, and without first versions that were withdrawn or merged."""
    exported = Exported()
    out.write(f"<!-- {EXPORT_FORMAT}: to read, not to import -->\n")
    for project in (*await _projects(sql, scope), None):
        own = Scope(project_id=project.id if project else None)
        found = [o async for o in transfer.each_observation(sql, own) if o.project_id == own.project_id]
        observations = [o for o in found if o.closure is None or o.closure.ending in UNTRUE]
        records = [session async for session in transfer.each_session(sql, own)]
        if observations or records:
            out.write(f"\n# {one_line(project.path) if project else 'Global'}\n")
        out.writelines(_observation(exchange.redacted(o)) for o in sorted(observations, key=lambda o: o.valid_from))
        out.writelines(_session(exchange.redacted_session(s)) for s in sorted(records, key=lambda s: s.started_at))
        exported.observations += len(observations)
        exported.sessions += len(records)
    return exported


async def _lines(sql: Sql, scope: Scope) -> AsyncIterator[Json]:
    yield {"kind": EXPORT_FORMAT, "version": exchange.VERSION, "observer": __version__, "at": to_iso(time.time())}
    uids: dict[int | None, str | None] = {None: None}
    for project in await _projects(sql, scope):
        uids[project.id] = project.uid
        aliases = [{"path": path, "kind": kind} for path, kind in (await projects.aliases(sql, project.id)).items()]
        yield {
            "kind": "project",
            "uid": project.uid,
            "path": project.path,
            "remote": project.remote,
            "aliases": aliases,
        }
    async for observation in transfer.each_observation(sql, scope):
        # The daemon may be at work: a project may be newer than this export, or an observation forgotten this moment.
        if observation.project_id in uids and (history := await observations.history(sql, observation.id)):
            yield {
                "kind": "observation",
                "project": uids[observation.project_id],
                "current": observation.revision,
                "uses": observation.uses,
                "revisions": [exchange.encode_revision(revision, outside_paths=True) for revision in history],
            }
    async for session in transfer.each_session(sql, scope):
        if session.project_id in uids:
            yield {
                "kind": "session",
                "project": uids[session.project_id],
                "session": exchange.encode_session(session),
                "passages": list(map(exchange.redacted_passage, await transfer.passages(sql, session.row))),
            }
    if scope.all_projects:
        for kind, key, at in await tombstones.every(sql):
            yield {"kind": "forgotten", "what": kind, "id": key, "at": at}
        for name, path, at in await tombstones.every_local(sql):
            what = "session" if name else "project"
            yield {"kind": "forgotten", "what": what, "id": name or digest(path), "at": at, "path": path}


async def _projects(sql: Sql, scope: Scope) -> list[Project]:
    return [project for project in await projects.every(sql) if scope.admits(project.id)]


def _observation(observation: Observation) -> str:
    closure = observation.closure
    marks = (
        f"#{observation.id}",
        observation.type,
        to_day(observation.valid_from),
        observation.agent,
        observation.author,
        observation.origin,
    )
    successor = f" by #{observation.superseded_by}" if observation.superseded_by else ""
    return _block(
        observation.title,
        ", ".join(filter(None, (*marks, "pinned" if observation.pinned else ""))),
        f"**{observation.status.capitalize()}{successor}, {to_day(closure.valid_to)}.** {closure.reason}"
        if closure
        else "",
        observation.symptom and f"Symptom: {one_line(observation.symptom)}",
        shared_file.wording(observation, heading="###"),
        f"Files: {one_line(', '.join(observation.files))}" if observation.files else "",
    )


def _session(session: Session) -> str:
    standing = session.standing
    lists = {
        "Asked": session.summary.asked,
        "Constraint": standing.constraints,
        "Done": standing.done,
        "Learned": session.summary.learned,
        "Left open": standing.left_open,
        "Next": (standing.next_step,) if standing.next_step else (),
    }
    return _block(
        f"Session: {session.title or session.id}",
        ", ".join(
            filter(None, (to_day(session.started_at), session.agent, session.machine, session.branch, session.id))
        ),
        "\n".join(markdown.item(f"{label}: {text}") for label, texts in lists.items() for text in texts),
    )


def _block(title: str, *paragraphs: str) -> str:
    return "\n" + "\n\n".join((f"## {one_line(title)}", *filter(None, paragraphs))) + "\n"
