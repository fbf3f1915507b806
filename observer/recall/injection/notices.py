"""The one line that the user may be shown when a session starts."""

import time
from typing import Any

from observer.recall.injection.ledger import Ledger
from observer.recall.render import clip
from observer.records.filters import Scope
from observer.records.times import DAY
from observer.records.wording import counted
from observer.store import meta, problems, review, shared_files
from observer.store.config import Config
from observer.store.sql import Sql

REMIND_EVERY = 7 * DAY

_REMINDED = "review_reminded_at"
# Faults that cost no memory are left to `status` and `doctor`.
_TOLD_AREAS = ("capture", "rules", "model", "store", "config")


async def trouble(sql: Sql) -> str:
    told = [p for p in await problems.standing(sql) if p.key.partition(":")[0] in _TOLD_AREAS]
    if not told:
        return ""
    more = f" `observer status` lists {len(told) - 1} more." if len(told) > 1 else ""
    return f"observer: {clip(told[0].message, 160)} {clip(told[0].remedy, 120)}{more}".strip()


async def untrusted(sql: Sql, scope: Scope) -> str:
    """Never passed on through the agent, which might run the command itself."""
    if not (waiting := await shared_files.waiting(sql, scope.project_id)):
        return ""
    return (
        f"observer: {counted(waiting, 'lesson')} in .observer/lessons will reach agents once you trust this "
        "repository. Read the files, then run `observer projects trust`, or add `--undo` to decline."
    )


class Reminders:
    """Lines that are used up by being shown. That is recorded through the ledger, so no answer waits for it."""

    def __init__(self, sql: Sql, ledger: Ledger, config: Config) -> None:
        self._sql, self._ledger, self._config = sql, ledger, config
        self._recorded: dict[str, Any] = {}  # the store may not have these yet

    async def take(self, scope: Scope) -> str:
        """That a model is on offer, once; that the review inbox waits, at most weekly whatever the project."""
        if self._config.model.provider == "none" and (notice := await self._get(meta.MODEL_NOTICE)):
            self._put(meta.MODEL_NOTICE, "")
            return str(notice)
        now, waiting = time.time(), await review.waiting(self._sql, scope)
        if not waiting or abs(now - (await self._get(_REMINDED) or 0)) < REMIND_EVERY:
            return ""
        self._put(_REMINDED, now)
        return f"{waiting} {'item waits' if waiting == 1 else 'items wait'} for your review: run `observer review`."

    async def _get(self, key: str) -> Any:
        stored = await meta.get(self._sql, key)
        return self._recorded.get(key, stored)

    def _put(self, key: str, value: object) -> None:
        self._recorded[key] = value
        self._ledger.write(lambda tx: meta.put(tx, key, value))
