"""Talks to the hub. Every answer is bounded and checked, and every failure is one line with a remedy."""

import asyncio
import json
import ssl
from collections.abc import Sequence
from typing import TypeVar
from urllib.parse import urlsplit

import httpx

from observer import __version__
from observer.records.addresses import is_loopback
from observer.records.bodies import read_body
from observer.records.codec import Json
from observer.records.problems import ObserverError, UsageError
from observer.sharing import exchange
from observer.sharing.checking import MalformedError, checked, parse_object
from observer.sharing.sync import protocol
from observer.sharing.sync.connection import Connection, check_url
from observer.sharing.sync.protocol import Access, AuditLine, Page, Receipt

T = TypeVar("T")

CONNECT_SECONDS = 5
ANSWER_SECONDS = 120  # for the whole of it, however slowly it trickles
SILENCE_SECONDS = 30
MAX_ANSWER_BYTES = 2 * protocol.MAX_REQUEST_BYTES

_MEANWHILE = "Recall goes on from this machine's copy, and sync catches up by itself"


class UnreachableError(ObserverError):
    """The hub cannot be used at all just now, for any log."""


class RestoredError(ObserverError):
    """The hub's log lacks an entry that it once had."""


class Remote:
    def __init__(self, connection: Connection) -> None:
        """Slow enough for a thread, since it loads the certificate authorities."""
        check_url(connection)
        if not protocol.TOKEN.fullmatch(connection.token):
            raise UsageError("That is not a hub token. Give the whole line that `observer hub token create` printed.")
        self.connection = connection
        try:
            self._http = httpx.AsyncClient(
                base_url=connection.url,
                headers={"Authorization": f"Bearer {connection.token}", "User-Agent": f"observer/{__version__}"},
                timeout=httpx.Timeout(SILENCE_SECONDS, connect=CONNECT_SECONDS),
                verify=_trust(connection),
                trust_env=not is_loopback(urlsplit(connection.url).hostname or ""),  # a proxy is beyond loopback
            )
        except (httpx.InvalidURL, ValueError, ImportError):
            raise UsageError("The hub's address, or the proxy in HTTPS_PROXY, cannot be used. Correct it.") from None

    async def aclose(self) -> None:
        await self._http.aclose()

    async def access(self) -> Access:
        return await self._ask(Access, "GET", protocol.ACCESS_PATH, {})

    async def pull(self, name: str, after: int, mark: str) -> Page:
        page = await self._ask(Page, "GET", _log_path(name), {"name": name, "after": after, "mark": mark})
        if page.last < after + page.more or len(page.entries) > protocol.MAX_ENTRIES:
            raise self._no_hub("its page does not follow the last one")
        return page

    async def push(self, name: str, entries: Sequence[str], mark: str) -> Receipt:
        """`entries` are JSON texts."""
        body = f'{{"version":{exchange.VERSION},"mark":{json.dumps(mark)},"entries":[{",".join(entries)}]}}'
        return await self._ask(Receipt, "POST", _log_path(name), {"name": name}, body.encode())

    async def audit(self, name: str, limit: int) -> tuple[AuditLine, ...]:
        query = {"name": name, "limit": limit}
        return await self._ask(tuple[AuditLine, ...], "GET", protocol.AUDIT_PATH, query, part="lines")

    async def expel(self, name: str, person: str) -> int:
        return await self._ask(int, "DELETE", protocol.MEMBERS_PATH, {"name": name, "person": person}, part="tokens")

    async def _ask(
        self, kind: type[T], method: str, path: str, query: Json, body: bytes | None = None, part: str = ""
    ) -> T:
        if self._http.is_closed:
            raise UnreachableError("The settings changed during this round. Run `observer sync` again.")
        try:
            async with (
                asyncio.timeout(ANSWER_SECONDS),
                self._http.stream(method, path, params=query, content=body) as response,
            ):
                content = await read_body(response.aiter_bytes(), MAX_ANSWER_BYTES, self._no_hub("it is far too long"))
        except (httpx.HTTPError, OSError) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise UnreachableError(
                    f"The certificate of the hub at {self.connection.url} is not trusted. "
                    "Have it renewed, or name its authority with `observer hub connect --ca-file FILE`."
                ) from None
            raise UnreachableError(
                f"The hub at {self.connection.url} does not answer. {_MEANWHILE}; check the network and the hub."
            ) from None
        if response.status_code != 200:
            raise self._refusal(response.status_code, content)
        try:
            answer = parse_object(content)
            exchange.check_version(answer.get("version"))
            return checked(kind, answer.get(part) if part else answer, "answer")
        except MalformedError as error:
            raise self._no_hub(str(error)) from None

    def _refusal(self, status: int, content: bytes) -> ObserverError:
        url = self.connection.url
        if status == 401:
            return UnreachableError(
                f"The hub at {url} refuses the token: it is unknown, expired or revoked. "
                "Get a new one from whoever runs the hub, then run `observer hub connect`."
            )
        if status == 429:
            return UnreachableError(f"The hub at {url} has had too many requests with this token. {_MEANWHILE}.")
        if status >= 500:
            return UnreachableError(f"The hub at {url} is out of order (HTTP {status}). {_MEANWHILE}; check its log.")
        if status == 413:
            return ObserverError(f"A proxy before the hub at {url} refuses large requests. Have it allow 8 MB.")
        try:
            said = "".join(filter(str.isprintable, str(parse_object(content)["error"])[:300]))
        except (MalformedError, KeyError):
            return self._no_hub(f"HTTP {status}")
        return (RestoredError if status == 409 else ObserverError)(f"The hub refuses: {said}")

    def _no_hub(self, cause: str) -> ObserverError:
        return UnreachableError(
            f"The answer from {self.connection.url} is not one that this observer can use ({cause}). "
            "Check the address, and that observer is as new as the hub."
        )


def _log_path(name: str) -> str:
    return protocol.PERSONAL_LOG_PATH if name == protocol.PERSONAL else protocol.PROJECT_LOG_PATH


def _trust(connection: Connection) -> ssl.SSLContext:
    if urlsplit(connection.url).scheme == "http":
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # never used, and far cheaper than loading the authorities
    try:
        return (
            ssl.create_default_context(cafile=connection.ca_file) if connection.ca_file else httpx.create_ssl_context()
        )
    except OSError:
        raise ObserverError(
            f"{connection.ca_file or 'SSL_CERT_FILE'}: holds no certificate that can be read. Name a PEM file."
        ) from None
