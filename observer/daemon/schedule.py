"""Runs consolidation once its cron time has passed and agents are idle.

The clock is read every minute and the last finished run is stored, so a time that passed during sleep, downtime or a
kill is caught up once. APScheduler works out the times; its own timers would fire late after a suspend.
"""

import logging
import re
import time
from collections.abc import Callable
from datetime import UTC, datetime

from observer.memory.facade import Memory
from observer.records.problems import ObserverError
from observer.records.review import RunOutcome
from observer.records.times import MINUTE
from observer.store import meta

_LAST_RUN = "schedule_last_run"
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat", "sun")
_NICKNAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}

log = logging.getLogger(__name__)


async def step(memory: Memory, last_activity: Callable[[], float], clock: Callable[[], float] = time.time) -> None:
    """`last_activity` is when an agent last did something, by the same clock."""
    db, settings, now = memory.db, memory.config.upkeep, clock()
    last = await meta.get(db.read, _LAST_RUN)
    if last is not None and last <= now:  # else it is the first start, or the clock was set back
        due = next_time(settings.schedule, last) if settings.schedule else None
        activity = last_activity()
        if due is None or now < due or abs(now - activity) < settings.idle_minutes * MINUTE:
            return
        run = await memory.upkeep.consolidate(should_yield=lambda: last_activity() != activity)
        log.info("Consolidation %d %s: %s", run.id, run.outcome, run.counts)
        if run.outcome is not RunOutcome.FINISHED:
            return
    async with db.write() as tx:
        await meta.put(tx, _LAST_RUN, clock())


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
        raise ObserverError(
            f"upkeep.schedule is {expression!r}, which is not a cron expression. "
            'Write five fields, such as "0 3 * * *", in config.toml.'
        ) from None
    # APScheduler gets the wall clock as if it were UTC. It knows zones only by name, and the C library knows any `TZ`.
    start = datetime.fromtimestamp(int(after) + 1)
    times = (trigger.get_next_fire_time(None, start.replace(tzinfo=UTC)) for trigger in triggers)
    return min((at.replace(tzinfo=None, fold=start.fold).timestamp() for at in times if at), default=None)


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
