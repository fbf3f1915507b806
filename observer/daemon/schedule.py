"""Closes observations at their end date, and runs consolidation once its cron time has passed and agents are idle.

The clock is read every minute and the last finished run is stored, so a time that passed during sleep, downtime or a
kill is caught up once. APScheduler works out the times; its own timers would fire late after a suspend.
"""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from observer.memory.facade import Memory
from observer.records.problems import ObserverError, Problem
from observer.records.review import RunOutcome
from observer.records.times import HOUR, MINUTE
from observer.store import meta, problems
from observer.upkeep import validity

TICK_SECONDS = MINUTE
RETRY_SECONDS = HOUR

_LAST_RUN = "schedule_last_run"
_PROBLEM = "upkeep"
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat", "sun")
_NICKNAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}

log = logging.getLogger(__name__)


async def run(
    memory: Memory,
    last_activity: Callable[[], float],
    *,
    clock: Callable[[], float] = time.time,
    sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
) -> None:
    """Until it is cancelled. `last_activity` is when an agent last did something, by the same clock."""
    while True:
        wait = TICK_SECONDS
        try:
            await _tick(memory, last_activity, clock)
        except Exception as error:  # upkeep must never take capture and recall down with it
            wait = RETRY_SECONDS if not isinstance(error, _BadSchedule) else wait
            await _report(memory, error)
        await sleep(wait)


def next_time(expression: str, after: float) -> float | None:
    """The first local time after `after` that a five-field cron expression names; None if there is none."""
    from apscheduler.triggers.cron import CronTrigger

    try:
        minute, hour, day, month, weekday = _NICKNAMES.get(expression.strip(), expression).split()
        weekday = _named_weekdays(weekday.lower())
        # Cron fires when either day field matches if both are given; APScheduler wants both to.
        days = [(day, weekday)] if day.startswith("*") or weekday == "*" else [(day, "*"), ("*", weekday)]
        triggers = [
            CronTrigger(minute=minute, hour=hour, day=d, month=month, day_of_week=w, timezone=UTC) for d, w in days
        ]
    except (ValueError, IndexError):
        raise _BadSchedule(
            f"upkeep.schedule is {expression!r}, which is not a cron expression. "
            'Write five fields, such as "0 3 * * *", in config.toml.'
        ) from None
    # APScheduler gets the wall clock as if it were UTC. It knows zones only by name, and the C library knows any `TZ`.
    start = datetime.fromtimestamp(int(after) + 1)
    times = (trigger.get_next_fire_time(None, start.replace(tzinfo=UTC)) for trigger in triggers)
    return min((at.replace(tzinfo=None, fold=start.fold).timestamp() for at in times if at), default=None)


class _BadSchedule(ObserverError):
    """Nothing ran, so it is worth looking again soon."""


async def _tick(memory: Memory, last_activity: Callable[[], float], clock: Callable[[], float]) -> None:
    db, settings, now = memory.db, memory.config.upkeep, clock()
    await validity.close_ended(db)
    last = await meta.get(db.read, _LAST_RUN)
    if last is None or last > now:  # the first start, or the clock was set back
        async with db.write() as tx:
            await meta.put(tx, _LAST_RUN, now)
        return
    due = next_time(settings.schedule, last) if settings.schedule else None
    if any(problem.key == f"{_PROBLEM}:schedule" for problem in await problems.standing(db.read)):
        async with db.write() as tx:
            await problems.clear(tx, f"{_PROBLEM}:schedule")
    activity = last_activity()
    if due is None or now < due or abs(now - activity) < settings.idle_minutes * MINUTE:
        return
    finished = await memory.upkeep.consolidate(should_yield=lambda: last_activity() != activity)
    log.info("Consolidation %d %s: %s", finished.id, finished.outcome, finished.counts)
    if finished.outcome is RunOutcome.FINISHED:
        async with db.write() as tx:
            await meta.put(tx, _LAST_RUN, clock())
            await problems.clear(tx, _PROBLEM)


async def _report(memory: Memory, error: Exception) -> None:
    if isinstance(error, _BadSchedule):
        problem = Problem(f"{_PROBLEM}:schedule", str(error), "")
    elif isinstance(error, ObserverError):
        problem = Problem(f"{_PROBLEM}:run", f"Consolidation failed. {error}", "")
    else:
        log.error("Consolidation failed", exc_info=error)
        problem = Problem(f"{_PROBLEM}:run", "Consolidation failed.", "Please report what `observer logs` shows.")
    try:
        async with memory.db.write() as tx:
            await problems.report(tx, problem)
    except ObserverError:
        log.warning("%s", problem)


def _named_weekdays(field: str) -> str:
    """Cron counts from Sunday and APScheduler from Monday, so days are passed by name."""
    if field == "*":
        return field
    numbered = re.sub("[a-z]+", lambda name: str(_WEEKDAYS.index(name[0])), re.sub(r"-sun\b", "-7", field))
    days = []
    for part in numbered.split(","):
        span, _, step = part.partition("/")
        first, _, last = ("0-6" if span == "*" else span).partition("-")
        days += [_WEEKDAYS[number] for number in range(int(first), int(last or first) + 1, int(step or 1))]
    if not days:
        raise ValueError(field)
    return ",".join(dict.fromkeys(days))
