"""The OpenAPI description of the HTTP API, made from the types of its questions and answers."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

import msgspec
from starlette.requests import Request

from observer import __version__
from observer.memory.jobs import JOBS
from observer.memory.questions import QUESTIONS
from observer.records import public
from observer.records.codec import Json

LINES = "application/jsonl"

# What the operations take that are no questions.
_INPUTS: dict[str, Json] = {
    "events": {"requestBody": {"required": True, "content": {LINES: {"schema": {"type": "string"}}}}},
    "job": {
        "parameters": [{"name": "job", "in": "path", "required": True, "schema": {"type": "string", "enum": JOBS}}],
        "requestBody": {"content": {"application/json": {"schema": {"type": "object"}}}},
    },
}


class Operation(NamedTuple):
    name: str
    method: str
    path: str
    answer: Callable[[Request], Awaitable[Any]]  # its docstring is the summary, unless it is a question
    gives: Any  # the type of its answer
    media: str = "application/json"


class Refusal(msgspec.Struct):
    error: str
    kind: str = ""


def description(operations: Sequence[Operation]) -> Json:
    (refusal, *answers), schemas = msgspec.json.schema_components(
        [Refusal, *(operation.gives for operation in operations)],
        schema_hook=public.SCHEMAS.__getitem__,
        ref_template="#/components/schemas/{name}",
    )
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "observer",
            "version": __version__,
            "description": "Served on the owner's Unix socket, which needs no token, and on 127.0.0.1. "
            "Routes, parameters and fields are only ever added to.",
        },
        "security": [{"token": []}],
        "paths": {
            operation.path: {operation.method.lower(): _operation(operation, answer, refusal)}
            for operation, answer in zip(operations, answers, strict=True)
        },
        "components": {
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer", "description": "The file `token` in the data folder."}
            },
            "schemas": schemas,
        },
    }


def _operation(operation: Operation, answer: Json, refusal: Json) -> Json:
    question = QUESTIONS.get(operation.name)
    return {
        "operationId": operation.name,
        "summary": inspect.getdoc(question or operation.answer),
        **({"parameters": _parameters(question)} if question else _INPUTS.get(operation.name, {})),
        "responses": {
            "200": {"description": "Done.", "content": {operation.media: {"schema": answer}}},
            "default": {
                "description": "Refused, with the cause and its remedy.",
                "content": {"application/json": {"schema": refusal}},
            },
        },
    }


def _parameters(question: type) -> list[Json]:
    (asked,) = msgspec.json.schema(question)["$defs"].values()
    return [
        {"name": name, "in": "query", "description": schema.pop("description"), "schema": schema}
        | {"required": name in asked["required"]}
        for name, schema in asked["properties"].items()
    ]
