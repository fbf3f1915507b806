"""One stateless, tool-less call to a model, and how it can end."""

import re
from dataclasses import dataclass
from enum import StrEnum

from observer.records.codec import Json
from observer.records.problems import ObserverError
from observer.store.config import ModelConfig

MAX_OUTPUT_TOKENS = 6000
SCRATCH = "call-"  # then the worker's pid: a folder that lasts for one call

_OUR_TAG = re.compile(r"<(?=\s*/?\s*observer-request)", re.IGNORECASE)
_TOO_LONG = re.compile(r"too (?:long|large)|context.(?:length|window|size)|maximum context", re.IGNORECASE)
_FILTERED = re.compile(
    r"content.(?:filter|policy|management|exists risk)|(?:inappropriate|prohibited|sensitive).content|moderation"
    r"|flagged|usage polic|safety (?:system|filter|reason)",
    re.IGNORECASE,
)


class Unavailable(ObserverError):
    """No model can be asked now. Nothing is wrong with the request, so keep it."""

    def __init__(self, message: str, *, attempted: bool = False) -> None:
        super().__init__(message)
        self.attempted = attempted  # it was this call that failed, not the gate that refused it


class BadReply(ObserverError):
    """The model was asked, and charged for, but what came back cannot be used."""


class Fault(StrEnum):
    LOGIN = "login"  # no key, a wrong key, or no credit
    SETUP = "setup"  # no such model or command, or a request that this provider does not take
    RATE = "rate"
    LIMIT = "limit"  # a subscription is near its limit, or at it
    OUTAGE = "outage"
    SILENCE = "silence"  # sent but never answered, so it may have been charged for
    REPLY = "reply"  # cut off, refused or too long
    UNSAFE = "unsafe"  # an agent's command ignored a restriction


@dataclass(frozen=True, slots=True)
class Route:
    """Which agent is asked. All empty unless the provider is `agent`."""

    agent: str = ""
    back_end: str = ""  # the agent's name for the provider that had the session
    model: str = ""  # the one that the session used


@dataclass(frozen=True, slots=True)
class Call:
    model: ModelConfig  # with its name filled in
    system: str
    user: str
    schema: Json
    seconds: float
    route: Route = Route()


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    text: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0  # only where the provider itself says what was billed
    fault: Fault | None = None  # a warning of LIMIT comes together with a usable text
    detail: str = ""
    model: str = ""  # where it is chosen call by call
    wait: float = 0.0  # seconds, if the provider said how long


def fence(text: str) -> str:
    """The block by which capture knows observer's own requests. Nothing inside can close it."""
    return f"<observer-request>\n{_OUR_TAG.sub('&lt;', text)}\n</observer-request>"


def blames_request(detail: str) -> bool:
    """Whether a complaint that has no status is about this text, so that the next may pass."""
    return bool(_FILTERED.search(detail) or _TOO_LONG.search(detail))


def refusal(status: int, detail: str, retry_after: str | None = None) -> Reply:
    """What an HTTP error means."""
    if status in (400, 403, 422, 451) and _FILTERED.search(detail):
        fault = Fault.REPLY  # it is this text that is refused, and the next may pass
    elif status in (401, 402, 403) or "credit balance" in detail.lower():
        fault = Fault.LOGIN
    elif status == 429:
        fault = Fault.RATE
    elif status >= 500 or status in (408, 409):
        fault = Fault.OUTAGE
    else:
        fault = Fault.REPLY if status == 413 or _TOO_LONG.search(detail) else Fault.SETUP
    wait = float(retry_after) if retry_after and retry_after.isdecimal() else 0.0
    return Reply(fault=fault, detail=f"HTTP {status}: {detail}", wait=wait)
