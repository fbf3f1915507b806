"""The OpenAPI description of the HTTP API. A test holds it against real answers."""

from collections.abc import Iterable, Iterator

import msgspec
from starlette.routing import BaseRoute, Route

from observer import __version__
from observer.memory.jobs import JOBS
from observer.memory.questions import QUESTIONS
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


def description(routes: Iterable[BaseRoute]) -> Json:
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "observer",
            "version": __version__,
            "description": "Served on the owner's Unix socket, which needs no token, and on 127.0.0.1. "
            "Routes, parameters and fields are only ever added to.",
        },
        "security": [{"token": []}],
        "paths": dict(_paths(routes)),
        "components": {
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer", "description": "The file `token` in the data folder."}
            },
            "schemas": _schemas(),
        },
    }


def _paths(routes: Iterable[BaseRoute]) -> Iterator[tuple[str, Json]]:
    """A route that is not described here fails, and so cannot be left out."""
    operations = _operations()
    for route in routes:
        if isinstance(route, Route) and route.path.startswith("/api/"):
            method = "post" if "POST" in (route.methods or ()) else "get"
            yield route.path, {method: operations[route.path.split("/")[2]]}


def _operations() -> dict[str, Json]:
    observations, status = list_of(_named("Observation")), _named("Status")
    return {
        "search": _question("search", observations),
        "timeline": _question("timeline", observations),
        "observations": _question("observations", observations),
        "sessions": _question("sessions", list_of(_named("Session"))),
        "context": _question("context", _named("Context")),
        "coverage": _question("coverage", _record(text=TEXT)),
        "why": _question("why", _record(text=TEXT, observations=observations)),
        "status": _operation("status", "What is watched, what waits and what is wrong.", status),
        "ready": _operation("ready", "Answers once the daemon is watching.", _record(**_whereabouts())),
        "openapi.json": _operation("openapi", "This description.", {"type": "object"}),
        "pause": _operation("pause", "Stop capturing. What is said meanwhile stays out.", status),
        "resume": _operation("resume", "Capture again.", status),
        "sign-in": _operation(
            "signIn", "Make a link that signs a browser in to the viewer, once.", _record(url=TEXT, expires_in=WHOLE)
        ),
        "events": _operation(
            "events",
            "Store events from any agent, one JSON object a line. They may be sent again.",
            _record(events=WHOLE, skipped=list_of(TEXT)),
            requestBody={"required": True, "content": {"application/jsonl": {"schema": TEXT}}},
        ),
        "jobs": _operation(
            "job",
            "Run a command's long work in the daemon. The answer is lines of progress, then a result or an error.",
            {"anyOf": [_record(progress={"type": "array"}), _record(result={"type": "object"}), _named("Refusal")]},
            "application/jsonl",
            parameters=[{"name": "job", "in": "path", "required": True, "schema": _one_of(JOBS)}],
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
        id=_or_null(WHOLE),
        type=_one_of(ObservationType),
        tried=list_of(_record(what=TEXT, outcome=TEXT)),
        source=_one_of(Source),
        status=_one_of(Status),
        stale=text,
        unchecked=text,
        pinned=FLAG,
        valid_from=TIME,
        valid_to=time,
        until=time,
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
            passage=text,
            place=_or_null(WHOLE),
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
            queue=_record(
                **dict.fromkeys(
                    ("transcripts", "history", "repositories", "turns", "vectors", "model", "parked"), WHOLE
                )
            ),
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


def _question(name: str, answer: Json) -> Json:
    (asked,) = msgspec.json.schema(QUESTIONS[name])["$defs"].values()
    parameters = [
        {"name": parameter, "in": "query", "description": schema.pop("description"), "schema": schema}
        | {"required": parameter in asked["required"]}
        for parameter, schema in asked["properties"].items()
    ]
    return _operation(name, asked["description"], answer, parameters=parameters)


def _operation(name: str, summary: str, answer: Json, media: str = "application/json", **more: object) -> Json:
    return {
        "operationId": name,
        "summary": summary,
        **more,
        "responses": {
            "200": {"description": "Done.", "content": {media: {"schema": answer}}},
            "default": {
                "description": "Refused, with the cause and its remedy.",
                "content": {"application/json": {"schema": _named("Refusal")}},
            },
        },
    }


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
