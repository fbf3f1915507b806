"""The hub's HTTP routes. All but /health need a token, which is checked before a body is read.

A project that the token has no right to is answered exactly like one that does not exist. The personal log takes no
name: it is always that of the token's own person.
"""

import asyncio
import json
import logging
import re
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import psycopg
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from observer.records import codec
from observer.records.bodies import read_body
from observer.records.problems import ConflictError
from observer.sharing import exchange
from observer.sharing.checking import MalformedError, checked, parse_object
from observer.sharing.hub import audit, logs, tokens
from observer.sharing.hub.database import Pool
from observer.sharing.hub.tokens import Caller
from observer.sharing.sync import protocol
from observer.sharing.sync.protocol import PERSONAL, Push, Receipt, Received, Refusal, Right

BODY_SECONDS = 120
MAX_AUDIT_LINES = 10_000

_MARK = re.compile(r"(?:[0-9]{1,15}:[0-9a-f]{1,32})?")
_NUMBER = re.compile(r"[0-9]{1,15}")
_UNCACHED = {"Cache-Control": "no-store"}

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Api:
    pool: Pool
    requests_per_minute: int  # of one token, over all replicas
    # Pushes to one log queue here. Waiting for its row lock instead, they would hold every connection of the pool.
    _turns: defaultdict[int, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    def app(self) -> Starlette:
        routes = [
            Route("/health", self._health),
            Route(protocol.ACCESS_PATH, self._access),
            Route(protocol.AUDIT_PATH, self._audit),
            Route(protocol.MEMBERS_PATH, self._expel, methods=["DELETE"]),
        ]
        for path in (protocol.PROJECT_LOG_PATH, protocol.PERSONAL_LOG_PATH):
            routes += [Route(path, self._pull), Route(path, self._push, methods=["POST"])]
        faults = (HTTPException, MalformedError, ConflictError, ClientDisconnect, psycopg.Error)
        return Starlette(routes=routes, exception_handlers=dict.fromkeys(faults, self._refuse))

    async def _health(self, _: Request) -> Response:
        async with self.pool.connection() as postgres:
            await postgres.execute("SELECT 1")
        return _answer({})

    async def _access(self, request: Request) -> Response:
        return _answer(codec.to_plain((await self._caller(request)).access))

    async def _pull(self, request: Request) -> Response:
        caller, name = await self._permitted(request, Right.READER)
        after, mark = _number(request, "after", 0), _mark(request.query_params.get("mark", ""))
        async with self.pool.connection() as postgres:
            page = await logs.read(postgres, caller.log_ids[name], after, mark)
        rest = json.dumps({"version": exchange.VERSION, "last": page.last, "more": page.more, "mark": page.mark})
        text = f'{{"entries":[{",".join(page.entries)}],{rest[1:]}'
        return Response(text, media_type="application/json", headers=_UNCACHED)

    async def _push(self, request: Request) -> Response:
        caller, name = await self._permitted(request, Right.WRITER)
        body = await _body(request)
        async with self._turns[caller.log_ids[name]]:
            mark, offers, refused = await asyncio.to_thread(_read_push, body, name)
            async with self.pool.connection() as postgres:
                accepted, mark = await logs.append(postgres, caller, name, offers, mark)
        return _answer(codec.to_plain(Receipt(mark=mark, accepted=accepted, refused=tuple(refused))))

    async def _audit(self, request: Request) -> Response:
        _, name = await self._permitted(request, Right.ADMIN)
        async with self.pool.connection() as postgres:
            lines = await audit.newest(postgres, min(_number(request, "limit", 100), MAX_AUDIT_LINES), name)
        return _answer({"lines": codec.to_plain(lines)})

    async def _expel(self, request: Request) -> Response:
        caller, name = await self._permitted(request, Right.ADMIN)
        if not protocol.NAME.fullmatch(person := request.query_params.get("person", "")):
            raise MalformedError(f"person must be {protocol.NAME_FORM}")
        async with self.pool.connection() as postgres:
            return _answer({"tokens": await tokens.expel(postgres, caller, caller.log_ids[name], person)})

    async def _caller(self, request: Request) -> Caller:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        is_token = scheme.lower() == "bearer" and protocol.TOKEN.fullmatch(token)
        caller = await self._identify(token) if is_token else None
        if caller is None:
            raise HTTPException(401, "The token is unknown, expired or revoked.", {"WWW-Authenticate": "Bearer"})
        if caller.is_suspended:
            remedy = f"Ask whoever runs the hub for `observer hub token confirm {caller.token_id}`."
            raise HTTPException(403, f"Its database was restored, so this token is suspended. {remedy}")
        if caller.requests > self.requests_per_minute:
            cause = f"A token may make {self.requests_per_minute:,} requests a minute. Wait."
            raise HTTPException(429, cause, {"Retry-After": str(60 - int(time.time()) % 60)})
        return caller

    async def _identify(self, token: str) -> Caller | None:
        """As the first query of every request, it is the one to meet connections from before a database's restart."""
        async with self.pool.connection() as postgres:
            try:
                return await tokens.identify(postgres, token)
            except psycopg.OperationalError:
                if not postgres.broken:
                    raise
        await self.pool.check()
        async with self.pool.connection() as postgres:
            return await tokens.identify(postgres, token)

    async def _permitted(self, request: Request, needed: Right) -> tuple[Caller, str]:
        caller = await self._caller(request)
        is_personal = request.url.path == protocol.PERSONAL_LOG_PATH
        name = PERSONAL if is_personal else request.query_params.get("name", "")
        grant = caller.access.to(name) if is_personal or name else None
        if grant is None:
            raise HTTPException(404, "The token has no right to such a log. Ask for one that has.")
        if not grant.right.includes(needed):
            raise HTTPException(
                403, f"That needs the right {needed}, and the token has {grant.right}. Ask for another."
            )
        return caller, name

    async def _refuse(self, _: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return _answer({"error": error.detail}, error.status_code, error.headers)
        if isinstance(error, psycopg.Error):
            # Only its kind: PostgreSQL's messages can quote what was sent.
            log.error("The database failed a request: %s %s", type(error).__name__, error.sqlstate or "")
            return _answer({"error": "The database is not available. Try again."}, 503, {"Retry-After": "5"})
        if isinstance(error, ConflictError):
            return _answer({"error": str(error)}, 409)
        return _answer({"error": f"The request is malformed: {error}."}, 400)


def _answer(content: codec.Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse({"version": exchange.VERSION, **content}, status, {**_UNCACHED, **(headers or {})})


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"A request has at most {protocol.MAX_REQUEST_BYTES:,} bytes. Split it.")
    try:
        async with asyncio.timeout(BODY_SECONDS):
            return await read_body(request.stream(), protocol.MAX_REQUEST_BYTES, too_large)
    except TimeoutError:
        raise HTTPException(408, f"A request must arrive within {BODY_SECONDS} s. Try again.") from None


def _read_push(body: bytes, name: str) -> tuple[str, list[Received], list[Refusal]]:
    push = checked(Push, parse_object(body), "push")
    exchange.check_version(push.version)
    if len(push.entries) > protocol.MAX_ENTRIES:
        raise HTTPException(413, f"A push has at most {protocol.MAX_ENTRIES:,} entries. Split it.")
    return _mark(push.mark), *protocol.read_entries(push.entries, is_personal=name == PERSONAL)


def _number(request: Request, name: str, default: int) -> int:
    if not _NUMBER.fullmatch(text := request.query_params.get(name, str(default))):
        raise MalformedError(f"{name} must be a whole number, not negative")
    return int(text)


def _mark(text: str) -> str:
    if not _MARK.fullmatch(text):
        raise MalformedError("mark must be one that the hub gave")
    return text
