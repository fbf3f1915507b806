"""Which hub this data folder talks to, and its token. They are kept in one file that only the owner can read."""

import os
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from urllib.parse import urlsplit

from observer.records import codec
from observer.records.addresses import is_loopback
from observer.records.problems import ObserverError, UsageError
from observer.sharing.checking import MalformedError, checked, parse_object
from observer.store.files import read_text, write_atomically
from observer.store.home import Home

URL_VARIABLE = "OBSERVER_HUB_URL"
TOKEN_VARIABLE = "OBSERVER_HUB_TOKEN"
PROJECT_VARIABLE = "OBSERVER_HUB_PROJECT"
PLAIN_HTTP_VARIABLE = "OBSERVER_HUB_PLAIN_HTTP"
CA_VARIABLE = "OBSERVER_HUB_CA_FILE"


class Sessions(StrEnum):
    """The projects whose session records go to the same person's other machines."""

    JOINED = "joined"
    ALL = "all"
    NONE = "none"


@dataclass(frozen=True, slots=True, kw_only=True)
class Connection:
    url: str
    token: str = field(repr=False, default="")
    plain_http: bool = False  # the user insists on it beyond loopback
    ca_file: str = ""
    sessions: Sessions = Sessions.JOINED
    sandbox: bool = False  # it takes nothing from the personal log, and adds only session records to it
    # As the hub named them.
    hub: str = ""
    person: str = ""


def path(home: Home) -> Path:
    return home.path / "hub.json"


def load(home: Home) -> Connection | None:
    if not path(home).exists():
        return None
    try:
        return checked(Connection, parse_object(read_text(path(home))), "")
    except MalformedError as error:
        raise ObserverError(f"{path(home)}: {error}. Delete it, then run `observer hub connect URL`.") from None


def save(home: Home, connection: Connection) -> None:
    home.create()
    if path(home).exists():
        os.chmod(path(home), 0o600)
    write_atomically(path(home), codec.dumps(connection))


def check_url(connection: Connection) -> None:
    """The address is never repeated, since it might hold a password."""
    try:
        parts = urlsplit(connection.url)
        is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_address = False
    if not is_address or not connection.url.isprintable() or " " in connection.url:
        raise UsageError("That is not a hub's address. Give one such as https://hub.example.com.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise UsageError(f"A hub's address holds no credentials or query. Put the token in {TOKEN_VARIABLE}.")
    if parts.scheme == "http" and not (connection.plain_http or is_loopback(parts.hostname or "")):
        raise UsageError(
            "Plain HTTP would show the token and your lessons to the network. "
            f"Use https://, or insist with --plain-http or {PLAIN_HTTP_VARIABLE}=1."
        )
