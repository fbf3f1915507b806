"""Who and where we are, as revisions and sessions record it."""

import getpass
import os

from observer.records.observations import Signer, Source


def machine() -> str:
    return os.environ.get("OBSERVER_MACHINE") or os.uname().nodename


def author() -> str:
    try:
        return os.environ.get("OBSERVER_AUTHOR") or getpass.getuser()
    except (KeyError, OSError):  # a container whose user has no name
        return f"uid-{os.getuid()}"


def signer(source: Source) -> Signer:
    return Signer(source=source, author=author(), machine=machine())
