"""Who changed what, and when. Each line commits with its change."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from observer.sharing.sync.protocol import AuditLine

if TYPE_CHECKING:  # commands import this module also where the driver is missing
    from observer.sharing.hub.database import Postgres


async def record(
    postgres: "Postgres",
    actions: Sequence[tuple[str, str]],
    log_id: int | None = None,
    person: str = "",
    token: str = "",
) -> None:
    """`actions` are pairs of what was done and to what. With no person, it was the operator."""
    await postgres.execute(
        """INSERT INTO audit (person, token_id, log_id, action, detail)
           SELECT %s, %s, %s, * FROM unnest(%s::text[], %s::text[])""",
        (person, token, log_id, [action for action, _ in actions], [detail for _, detail in actions]),
    )


async def newest(postgres: "Postgres", limit: int, project: str | None = None) -> list[AuditLine]:
    """Oldest of those first."""
    found = await postgres.execute(
        """SELECT a.number, extract(epoch FROM a.at)::float8, a.person, a.token_id, a.action,
                  CASE l.kind WHEN 'project' THEN l.name ELSE '' END, a.detail
           FROM audit a LEFT JOIN logs l ON l.id = a.log_id
           WHERE %(project)s::text IS NULL
              OR a.log_id = (SELECT id FROM logs WHERE kind = 'project' AND name = %(project)s)
           ORDER BY a.number DESC LIMIT %(limit)s""",
        {"project": project, "limit": limit},
        prepare=False,
    )
    return [AuditLine(*row) for row in reversed(await found.fetchall())]
