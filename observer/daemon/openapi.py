"""The OpenAPI description of the HTTP API. A test holds it against the routes, and against their real answers."""

from collections.abc import Iterable

from observer import __version__
from observer.memory.criteria import MAX_LIMIT
from observer.records.codec import Json
from observer.records.events import Kind, Outcome
from observer.records.observations import Ending, ObservationType, Source, Status
from observer.records.schemas import list_of
from observer.store.injections import Occasion

TEXT: Json = {"type": "string"}
TIME: Json = {"type": "string", "format": "date-time"}
WHOLE: Json = {"type": "integer"}
NUMBER: Json = {"type": "number"}
FLAG: Json = {"type": "boolean"}

_WHEN = "A date, a time, or words such as `yesterday` and `7d`."
_JOBS = ("index", "ingest", "ask-model", "replay", "consolidate")


def description() -> Json:
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "observer",
            "version": __version__,
            "description": "Served on the owner's Unix socket, which needs no token, and on 127.0.0.1. "
            "Routes, parameters and fields are only ever added to.",
        },
        "security": [{"token": []}],
        "paths": _paths(),
        "components": {
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer", "description": "The file `token` in the data folder."}
            },
            "schemas": _schemas(),
        },
    }


def _paths() -> Json:
    scope = [
        _parameter("project", TEXT, "The full path of a folder of the project. Needed unless `all_projects` is true."),
        _parameter("all_projects", FLAG, "Cover every project."),
    ]
    query = _parameter("q", TEXT, "Any text. Without it, the newest come first.")
    limit = _parameter("limit", WHOLE | {"default": 20, "minimum": 1, "maximum": MAX_LIMIT}, "How many at most.")
    of_sessions = [
        _parameter("agent", TEXT, "An agent's name, such as `claude-code`."),
        _parameter("session", TEXT, "A session's id, or its start."),
        _parameter("since", TEXT, _WHEN),
        _parameter("until", TEXT, f"{_WHEN} A day counts to its end."),
    ]
    filters = [
        _parameter("type", list_of(_one_of(ObservationType)), "Only these types."),
        _parameter("file", TEXT, "A file, or a folder with all beneath it."),
        *of_sessions,
        _parameter("as_of", TEXT, f"What held at that time. {_WHEN}"),
        _parameter("history", FLAG, "Closed observations too."),
    ]
    around = [
        _parameter("id", WHOLE, "The observation in the middle."),
        _parameter("q", TEXT, "Or a query, whose best match is put there."),
        *(_parameter(side, WHOLE | {"default": 5}, f"How many {side} it.") for side in ("before", "after")),
    ]
    records = [
        _parameter("ids", TEXT, "Ids joined by commas, as in `3,7`.") | {"required": True},
        _parameter("evidence", FLAG, "Add the events behind each."),
    ]
    context = [
        _parameter("prompt", TEXT, "What this prompt would bring. Without it, the briefing at session start."),
        _parameter("last", FLAG, "What an agent was last given instead."),
    ]
    offset = _parameter("offset", WHOLE | {"default": 0, "minimum": 0}, "How many to pass over.")
    job = {"name": "job", "in": "path", "required": True, "schema": TEXT, "description": f"Such as {', '.join(_JOBS)}."}
    observations, status = list_of(_named("Observation")), _named("Status")
    return {
        "/api/search": _get("search", "Find observations.", observations, [query, *scope, *filters, limit, offset]),
        "/api/timeline": _get("timeline", "What happened around an observation.", observations, around + scope),
        "/api/observations": _get("observations", "Whole records, closed ones too.", observations, records + scope),
        "/api/sessions": _get(
            "sessions", "Find sessions.", list_of(_named("Session")), [query, *scope, *of_sessions, limit]
        ),
        "/api/context": _get("context", "Exactly what an agent is given.", _named("Context"), context + scope),
        "/api/coverage": _get("coverage", "What was watched, in a sentence.", _record(text=TEXT), scope + filters),
        "/api/status": _get("status", "What is watched, what waits and what is wrong.", status),
        "/api/ready": _get("ready", "Answers once the daemon is watching.", _record(**_whereabouts())),
        "/api/openapi.json": _get("openapi", "This description.", {"type": "object"}),
        "/api/pause": _post("pause", "Stop capturing. What is said meanwhile stays out.", status),
        "/api/resume": _post("resume", "Capture again.", status),
        "/api/sign-in": _post(
            "signIn", "Make a link that signs a browser in to the viewer, once.", _record(url=TEXT, expires_in=WHOLE)
        ),
        "/api/events": _post(
            "events",
            "Store events from any agent, one JSON object a line. They may be sent again.",
            _record(events=WHOLE, skipped=list_of(TEXT)),
            requestBody={"required": True, "content": {"application/jsonl": {"schema": TEXT}}},
        ),
        "/api/jobs/{job}": _post(
            "job",
            "Run a command's long work in the daemon. The answer is lines of progress, then a result or an error.",
            {"anyOf": [_record(progress={"type": "array"}), _record(result={"type": "object"}), _named("Refusal")]},
            "application/jsonl",
            parameters=[job],
            requestBody={"content": {"application/json": {"schema": {"type": "object"}}}},
        ),
    }


def _schemas() -> Json:
    texts, text, time = list_of(TEXT), _or_null(TEXT), _or_null(TIME)
    closure = _record(ending=_one_of(Ending), reason=TEXT, source=_one_of(Source), author=text, at=TIME, commit=text)
    observation = _record(
        **dict.fromkeys(("uid", "title", "why", "revision"), TEXT),
        **dict.fromkeys(("facts", "files", "evidence", "sessions"), texts),
        **dict.fromkeys(("symptom", "project", "branch", "commit", "agent", "session", "author", "origin"), text),
        id=WHOLE,
        type=_one_of(ObservationType),
        tried=list_of(_record(what=TEXT, outcome=TEXT)),
        source=_one_of(Source),
        status=_one_of(Status),
        stale=text,
        unchecked=text,
        pinned=FLAG,
        valid_from=TIME,
        valid_to=time,
        recorded_at=TIME,
        superseded_by=_or_null(WHOLE),
        closure=_or_null(closure),
    )
    spent = {"day": TEXT, "calls": WHOLE, "input_tokens": WHOLE, "output_tokens": WHOLE, "cost_usd": NUMBER}
    agent = _record(agent=TEXT, folders=texts, transcripts=WHOLE, skipped_records=WHOLE, last_capture=time)
    status = _record(**_whereabouts(), pending=WHOLE, problems=list_of(_record(key=TEXT, message=TEXT, remedy=TEXT)))
    given = _record(at=TIME, occasion=_one_of(Occasion), agent=TEXT, session=TEXT, subagent=text)
    return {
        "Observation": _with_optional(
            observation, weak=FLAG, anchor=FLAG, reason=TEXT, fetched=FLAG, events=list_of(_named("Event"))
        ),
        "Event": _record(
            **dict.fromkeys(("uid", "agent", "session", "text"), TEXT),
            at=TIME,
            kind=_one_of(Kind),
            tool=text,
            input=text,
            outcome=_or_null(_one_of(Outcome)),
            exit_code=_or_null(WHOLE),
            files=texts,
            edits=list_of(_record(path=TEXT, removed=TEXT, added=TEXT)),
        ),
        "Session": _record(
            **dict.fromkeys(("id", "agent", "machine", "project", "title", "resume"), TEXT),
            **dict.fromkeys(("prompts", "tool_calls", "failed_calls"), WHOLE),
            **dict.fromkeys(("asked", "constraints", "done", "learned", "left_open"), texts),
            next_step=text,
            branch=text,
            started_at=TIME,
            last_at=TIME,
        ),
        "Context": _record(
            text=TEXT, observations=list_of(_named("Observation")), notice=text, tokens=WHOLE, given=_or_null(given)
        ),
        "Status": _with_optional(
            status,
            **dict.fromkeys(("watching_since", "paused_since", "last_capture"), time),
            home=TEXT,
            queue=_record(**dict.fromkeys(("transcripts", "turns", "vectors", "model", "parked"), WHOLE)),
            agents=list_of(agent),
            observations=WHOLE,
            model=_record(
                provider=TEXT,
                name=text,
                daily_calls=WHOLE,
                daily_tokens=WHOLE,
                agents=list_of(_record(agent=TEXT, model=text, **spent, waits_until=time)),
            ),
            spend=_record(**spent, budget_usd=NUMBER),
        ),
        "Refusal": _with_optional(_record(error=TEXT), kind=TEXT),
    }


def _whereabouts() -> Json:
    return {"running": FLAG, "pid": WHOLE, "socket": TEXT, "url": _or_null(TEXT), "version": TEXT}


def _get(name: str, summary: str, answer: Json, parameters: Iterable[Json] = ()) -> Json:
    return {"get": _operation(name, summary, answer, "application/json") | {"parameters": list(parameters)}}


def _post(name: str, summary: str, answer: Json, media: str = "application/json", **more: object) -> Json:
    return {"post": _operation(name, summary, answer, media) | more}


def _operation(name: str, summary: str, answer: Json, media: str) -> Json:
    return {
        "operationId": name,
        "summary": summary,
        "responses": {
            "200": {"description": "Done.", "content": {media: {"schema": answer}}},
            "default": {
                "description": "Refused, with the cause and its remedy.",
                "content": {"application/json": {"schema": _named("Refusal")}},
            },
        },
    }


def _parameter(name: str, schema: Json, meaning: str) -> Json:
    return {"name": name, "in": "query", "description": meaning, "schema": schema}


def _record(**fields: Json) -> Json:
    return {"type": "object", "properties": fields, "required": list(fields)}


def _with_optional(record: Json, **fields: Json) -> Json:
    return record | {"properties": record["properties"] | fields}


def _or_null(schema: Json) -> Json:
    return {"anyOf": [schema, {"type": "null"}]}


def _one_of(choices: Iterable[str]) -> Json:
    return TEXT | {"enum": [str(choice) for choice in choices]}


def _named(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}
