"""What can be asked of memory over HTTP. The routes and their description are made from these types.

A command that finds no daemon puts the same question here, so that both give the same answer.
"""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, TypedDict

import msgspec
from msgspec import Meta

from observer.memory.criteria import MAX_LIMIT, Criteria, to_id
from observer.memory.facade import Memory
from observer.recall import render
from observer.records import public
from observer.records.codec import Json
from observer.records.filters import Scope
from observer.records.observations import ObservationType
from observer.records.problems import UsageError

_WHEN = "A date, a time, or words such as `yesterday` and `7d`."
TypeName = Annotated[str, Meta(extra_json_schema={"enum": list(ObservationType)})]
Query = Annotated[str, Meta(description="Any text. Without it, the newest come first.")]
Limit = Annotated[int, Meta(description="How many at most.", extra_json_schema={"minimum": 1, "maximum": MAX_LIMIT})]


class Sentence(TypedDict):
    text: str


class Reasons(Sentence):
    observations: list[public.Observation]


class Question(msgspec.Struct, kw_only=True):
    gives: ClassVar[object] = list[public.Observation]  # the type of its answer

    project: Annotated[str, Meta(description="A folder's full path. Needed unless `all_projects` is true.")] = ""
    all_projects: Annotated[bool, Meta(description="Cover every project.")] = False

    async def answer(self, memory: Memory, scope: Scope) -> Any:
        raise NotImplementedError


class _AboutSessions(Question):
    agent: Annotated[str, Meta(description="An agent's name, such as `claude-code`.")] = ""
    session: Annotated[str, Meta(description="A session's id, or its start.")] = ""
    since: Annotated[str, Meta(description=_WHEN)] = ""
    until: Annotated[str, Meta(description=f"{_WHEN} A day counts to its end.")] = ""

    def criteria(self) -> Any:
        return {name: getattr(self, name) for name in Criteria.__annotations__ if hasattr(self, name)}


class _AboutObservations(_AboutSessions):
    type: Annotated[tuple[TypeName, ...], Meta(description="Only these types.")] = ()
    file: Annotated[str, Meta(description="A file, or a folder with all beneath it.")] = ""
    as_of: Annotated[str, Meta(description=f"What held at that time. {_WHEN}")] = ""
    history: Annotated[bool, Meta(description="Closed observations too.")] = False


class Search(_AboutObservations):
    """Find observations."""

    q: Query = ""
    limit: Limit = 20
    offset: Annotated[int, Meta(description="How many to pass over.")] = 0

    async def answer(self, memory: Memory, scope: Scope) -> list[Json]:
        hits = await memory.search(self.q, project=scope, limit=self.limit, offset=self.offset, **self.criteria())
        return [hit.to_json() for hit in hits]


class Timeline(Question):
    """What happened around an observation."""

    id: Annotated[int, Meta(description="The observation in the middle.")] = 0
    q: Annotated[str, Meta(description="Or a query, whose best match is put there.")] = ""
    before: Annotated[int, Meta(description="How many before it.")] = 5
    after: Annotated[int, Meta(description="How many after it.")] = 5

    async def answer(self, memory: Memory, scope: Scope) -> list[Json]:
        if not (self.id or self.q):
            raise UsageError("Say where the timeline is centred, with `id` or `q`.")
        anchor = to_id(self.id) if self.id else self.q
        return (await memory.timeline(anchor, project=scope, before=self.before, after=self.after)).to_json()


class Observations(Question, kw_only=True):
    """Whole records, closed ones too."""

    ids: Annotated[str, Meta(description="Ids joined by commas, as in `3,7`.")]
    evidence: Annotated[bool, Meta(description="Add the events behind each.")] = False
    related: Annotated[bool, Meta(description="Name the closest records of each.")] = False

    async def answer(self, memory: Memory, scope: Scope) -> list[Json]:
        if not (ids := [to_id(typed) for typed in self.ids.split(",") if typed.strip()]):
            raise UsageError("Say which observations, as in `ids=3,7`.")
        found = await memory.observations(ids, project=scope)
        if not self.related:
            return [await memory.record(o, evidence=self.evidence) for o in found]
        return [
            await memory.record(o, evidence=self.evidence) | {"related": [public.of(public.Related, r) for r in others]}
            for o, others in [await memory.related(each, project=scope) for each in found]
        ]


class Sessions(_AboutSessions):
    """Find sessions."""

    gives = list[public.Session]

    q: Query = ""
    limit: Limit = 20

    async def answer(self, memory: Memory, scope: Scope) -> list[Json]:
        found = await memory.sessions(self.q, project=scope, limit=self.limit, **self.criteria())
        return [session.to_json() for session in found]


class Context(Question):
    """Exactly what an agent is given."""

    gives = public.Context

    prompt: Annotated[str | None, Meta(description="What this prompt would bring. Without it, the briefing.")] = None
    last: Annotated[bool, Meta(description="What an agent was last given instead.")] = False

    async def answer(self, memory: Memory, scope: Scope) -> Json:
        return (await memory.context(self.prompt, project=scope, last=self.last)).to_json()


class Coverage(_AboutObservations):
    """What was watched, in a sentence."""

    gives = Sentence

    async def answer(self, memory: Memory, scope: Scope) -> Json:
        return {"text": await memory.coverage(project=scope, **self.criteria())}


class Why(Question):
    """The commits and lessons behind some code. A commit that is not stored has no id."""

    gives = Reasons

    at: Annotated[str, Meta(description="FILE:LINE, FILE:FIRST-LAST, a file, a folder or a symbol.")] = ""

    async def answer(self, memory: Memory, scope: Scope) -> Json:
        found = await memory.why(self.at, project=scope)
        return {"text": render.reasons(*found), "observations": [reason.to_json() for reason in found.reasons]}


QUESTIONS = {kind.__name__.lower(): kind for kind in (Search, Timeline, Observations, Sessions, Context, Coverage, Why)}


def read_question(name: str, parameters: Mapping[str, object]) -> Question:
    """Numbers and flags may be given as text. Unknown parameters are ignored."""
    try:
        return msgspec.convert(parameters, QUESTIONS[name], strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"A parameter is wrong: {error}. /api/openapi.json describes them.") from None
