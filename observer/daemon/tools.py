"""The MCP tools. They take claude-mem's parameters too, ignore unknown ones, and never leave the caller's project."""

import os
from dataclasses import dataclass, replace
from typing import Any

from observer.memory.conversations import READ_TOKENS
from observer.memory.criteria import Criteria, to_id
from observer.memory.facade import Memory
from observer.recall import render, told
from observer.recall.search.hits import Order
from observer.records.codec import Json
from observer.records.filters import Scope
from observer.records.observations import Attempt, ObservationType, Source
from observer.records.problems import NotFoundError, UsageError

MOST_ROWS = 100
MOST_RELATED = 5  # records in one answer that name their related ones

_TEXT: Json = {"type": "string"}
_NUMBER: Json = {"type": "integer"}
_WHEN: Json = {"type": "string", "description": "2026-12-01, yesterday, 7d"}


def _tool(
    name: str, description: str, required: tuple[str, ...] = (), *, reads: bool = True, **properties: Json
) -> Json:
    schema = {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})
    hints = {"readOnlyHint": True} if reads else {"destructiveHint": False, "openWorldHint": False}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": hints}


# Every agent pays for these in every session: together they stay under 750 tokens.
DEFINITIONS = [
    _tool(
        "search",
        "Step 1. Index of this project's past causes, decisions and dead ends. No query: newest first.",
        query=_TEXT,
        type={"type": "string", "description": ",".join(ObservationType)},
        file=_TEXT,
        dateStart=_WHEN,
        dateEnd=_TEXT,
        limit=_NUMBER,
        offset=_NUMBER,
        history={"type": "boolean"},
    ),
    _tool(
        "timeline",
        "Step 2. What happened around an observation (anchor id, or query).",
        anchor=_NUMBER,
        query=_TEXT,
        depth_before=_NUMBER,
        depth_after=_NUMBER,
    ),
    _tool(
        "get_observations",
        "Step 3. Whole records: the why, and what was tried.",
        ("ids",),
        ids={"type": "array", "items": _NUMBER},
    ),
    _tool("why", "Why code is so. at: FILE:LINE, FILE or a symbol.", at=_TEXT),
    _tool(
        "find_sessions",
        "Past sessions: what was said, done and left open. Step 4: id and at open the turns there; id, a hand-over.",
        query=_TEXT,
        id=_TEXT,
        at=_NUMBER,
        dateStart=_WHEN,
        dateEnd=_TEXT,
        limit=_NUMBER,
    ),
    _tool(
        "remember",
        "Keep a lesson that the code does not show, as one line of text.",
        reads=False,
        text=_TEXT,
        why=_TEXT,
        type=_TEXT,
        tried={"type": "array", "items": {"type": "object", "properties": {"what": _TEXT, "outcome": _TEXT}}},
        files={"type": "array", "items": _TEXT},
        supersedes=_NUMBER,
        confirms=_NUMBER,
    ),
    _tool(
        "invalidate",
        "Mark an observation as wrong or outdated.",
        ("id", "reason"),
        reads=False,
        id=_NUMBER,
        reason=_TEXT,
    ),
]
_NAMES = [definition["name"] for definition in DEFINITIONS]  # each has a method of `Tools`


@dataclass(frozen=True, slots=True)
class Arguments:
    """Models send numbers as text and single values for lists, and mean the obvious by it."""

    given: Json

    def text(self, *names: str) -> str:
        value = next((self.given[name] for name in names if self.given.get(name) not in (None, "")), "")
        return ",".join(map(str, value)) if isinstance(value, list) else str(value)

    def number(self, name: str, default: int, most: int = MOST_ROWS) -> int:
        try:
            return min(int(float(self.text(name) or default)), most)
        except (ValueError, OverflowError):
            raise UsageError(f"`{name}` must be a whole number, not {self.text(name)[:40]!r}.") from None

    def items(self, name: str) -> list[Any]:
        value = self.given.get(name) or []
        return value if isinstance(value, list) else [value]

    def criteria(self) -> Criteria:
        return Criteria(
            file=self.text("file"),
            agent=self.text("agent", "platformSource"),
            session=self.text("session"),
            since=self.text("dateStart"),
            until=self.text("dateEnd"),
            as_of=self.text("as_of"),
            history=self.text("history").lower() == "true",
        )


@dataclass(frozen=True, slots=True)
class Tools:
    memory: Memory
    folder: str  # where the agent started its relay
    agent: str

    async def call(self, name: str, given: Json) -> str:
        if name not in _NAMES:
            raise NotFoundError(f"There is no tool {name!r}. Use one of: {', '.join(_NAMES)}.")
        arguments = Arguments(given)
        scope, remark = await self._scope(arguments.text("project"))
        return render.quote(remark + await getattr(self, f"_{name}")(scope, arguments))

    async def _scope(self, named: str) -> tuple[Scope, str]:
        own = await self.memory.scope(self.folder) if self.folder else Scope()
        if not named or named == os.path.basename(own.worktree):  # claude-mem knows projects by folder name
            return own, ""
        if self.memory.config.recall.cross_project and named == "*":
            return replace(own, all_projects=True), ""
        other = await self.memory.scope(named) if os.path.isabs(named) else None
        if other and (self.memory.config.recall.cross_project or other.worktree == own.worktree):
            return other, ""
        return own, "`project` was ignored: this covers the current project only.\n"

    async def _search(self, scope: Scope, arguments: Arguments) -> str:
        kind = arguments.text("type")
        if kind in ("sessions", "prompts"):
            return await self._find_sessions(scope, arguments)
        criteria = arguments.criteria()
        criteria["type"] = arguments.text("obs_type") or ("" if kind == "observations" else kind)
        orders: dict[str, Order] = {"date_desc": "date_desc", "date_asc": "date_asc"}
        query = arguments.text("query")
        hits = await self.memory.search(
            query,
            project=scope,
            limit=arguments.number("limit", 20),
            offset=arguments.number("offset", 0, most=10**7),
            order=orders.get(arguments.text("orderBy"), "relevance"),
            **criteria,
        )
        if any(not hit.weak for hit in hits):
            return render.index(hits)
        covered = await self.memory.coverage(project=scope, **criteria)
        elsewhere = "\nfind_sessions also searches what was said." if query else ""
        return f"{render.index(hits) or 'Nothing found.'}\n{covered}{elsewhere}"

    async def _timeline(self, scope: Scope, arguments: Arguments) -> str:
        anchor = arguments.text("anchor")
        if not anchor and not arguments.text("query"):
            raise UsageError("Give `anchor`, an id from `search`, or a `query`.")
        centre, found = await self.memory.timeline(
            to_id(anchor) if anchor else arguments.text("query"),
            project=scope,
            before=arguments.number("depth_before", 5),
            after=arguments.number("depth_after", 5),
        )
        if centre is None or not told.may_tell(centre.observation):
            return f"Nothing found.\n{await self.memory.coverage(project=scope)}"
        rows = [render.row(observation) for observation in found]
        heading = f"Around #{centre.observation.id}, oldest first:"
        return "\n".join([f"{render.ONLY_NEAREST} {heading}" if centre.weak else heading, *rows])

    async def _get_observations(self, scope: Scope, arguments: Arguments) -> str:
        ids = [to_id(typed) for typed in arguments.text("ids").strip("[]").split(",") if typed.strip()]
        if not 0 < len(ids) <= MOST_ROWS:
            raise UsageError(f"Give `ids`: from 1 to {MOST_ROWS} ids from `search`.")
        found = told.observations(await self.memory.observations(ids, project=scope))
        missing = set(ids) - {observation.id for observation in found}
        if (order := arguments.text("orderBy")) in ("date_asc", "date_desc"):
            found.sort(key=lambda observation: observation.valid_from, reverse=order == "date_desc")
        found = found[: max(arguments.number("limit", MOST_ROWS), 1)]
        await self.memory.recall.fetched(scope, [observation.id for observation in found])
        records = [render.record(*await self.memory.related(each, project=scope)) for each in found[:MOST_RELATED]]
        records += map(render.record, found[MOST_RELATED:])
        if missing:
            records.append(f"Not in this project's memory: {', '.join(f'#{number}' for number in sorted(missing))}.")
        return "\n\n".join(records)

    async def _why(self, scope: Scope, arguments: Arguments) -> str:
        return render.reasons(*await self.memory.why(arguments.text("at"), project=scope))

    async def _find_sessions(self, scope: Scope, arguments: Arguments) -> str:
        if arguments.text("id"):
            return await self._open_session(scope, arguments)
        criteria = arguments.criteria()
        found = await self.memory.sessions(
            arguments.text("query"), project=scope, limit=arguments.number("limit", 5), **criteria
        )
        records = []
        for session in await told.sessions(self.memory.db.read, found):
            standing = session.standing
            parts = {
                "Done": standing.done[-2:],
                "Learned": session.summary.learned[-2:],
                "Left open": standing.left_open[-2:],
                "Next": (standing.next_step,) if standing.next_step else (),
            }
            lines = [f"{label}: {render.one_line(text, 160)}" for label, texts in parts.items() for text in texts]
            resume = [render.one_line(f"Resume on {session.machine}: {session.resume}")] if session.resume else []
            if session.passage:
                lines.insert(0, f"Matched{'' if session.place is None else f' at={session.place}'}: {session.passage}")
            records.append("\n".join([render.session_row(session), *lines, *resume]))
        return "\n\n".join(records) or f"No such session.\n{await self.memory.coverage(project=scope, **criteria)}"

    async def _open_session(self, scope: Scope, arguments: Arguments) -> str:
        conversations = self.memory.conversations
        session = await conversations.session(scope, arguments.text("id"))
        if not arguments.text("at"):
            return "\n".join((await conversations.handover(scope, session)).lines)
        at, tokens = arguments.number("at", 0, most=10**7), arguments.number("tokens", READ_TOKENS, most=8000)
        return (await conversations.read(session, at, tokens)).text

    async def _remember(self, scope: Scope, arguments: Arguments) -> str:
        if not scope.worktree:
            raise UsageError("This client does not say which folder it works in. Start it in the project's folder.")
        supersedes = arguments.text("supersedes")
        if confirms := arguments.text("confirms"):
            if supersedes:
                raise UsageError("A lesson is either confirmed or superseded. Give only one of the two.")
            confirmed = await self.memory.corrections.confirm(scope, to_id(confirms), source=Source.AGENT)
            return f"Confirmed: {render.row(confirmed)}"
        attempts = [item if isinstance(item, dict) else {"what": item} for item in arguments.items("tried")]
        kept = await self.memory.remember(
            arguments.text("text"),
            project=scope,
            type=arguments.text("type"),
            why=arguments.text("why"),
            tried=[Attempt(Arguments(item).text("what"), Arguments(item).text("outcome")) for item in attempts],
            files=[str(path) for path in arguments.items("files")],
            supersedes=to_id(supersedes) if supersedes else None,
            source=Source.AGENT,
            agent=self.agent,
        )
        return f"{'Held for review' if kept.held else 'Kept'}: {render.row(kept)}"

    async def _invalidate(self, scope: Scope, arguments: Arguments) -> str:
        number = to_id(arguments.text("id"))
        closed = await self.memory.invalidate(number, arguments.text("reason"), project=scope, source=Source.AGENT)
        return render.row(closed) if told.may_tell(closed) else f"Closed #{closed.id}."
