"""The hub: a stateless HTTP service that keeps one ordered log per project, and one per person, in PostgreSQL."""

from importlib.util import find_spec

from observer.records.problems import ObserverError


def require_extra() -> None:
    """Call it before importing any module of this package. Clients of a hub need none of them."""
    if not (find_spec("psycopg") and find_spec("psycopg_pool")):
        raise ObserverError(
            "Running a hub needs PostgreSQL's driver. Run `scripts/install --hub`, "
            "or install the package as session-observer[hub]."
        )
