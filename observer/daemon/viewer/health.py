"""Whether observer works, and what it did and spent day by day. Every figure is one that the store recorded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

from starlette.responses import Response

from observer.agents import AGENTS
from observer.daemon.viewer.rendering import dollars
from observer.daemon.viewer.visit import Visit
from observer.records.filters import EVERYWHERE
from observer.records.problems import NOT_WIRED

DAYS = 30


@dataclass(frozen=True, slots=True)
class Plot:
    """A bar for each day, and perhaps a line that they should stay under."""

    title: str
    days: Sequence[date]
    values: Sequence[float]
    label: Callable[[float], str] = "{:,.0f}".format
    limit: float | None = None

    @property
    def top(self) -> float:
        return max(*self.values, self.limit or 0) or 1


async def show(visit: Visit) -> Response:
    report = await visit.host.report()
    return await visit.page(
        "health.html",
        report=report,
        problems=report["problems"] + ([] if visit.memory.home.install_record.exists() else [NOT_WIRED]),
        untrusted=await visit.browse.untrusted(EVERYWHERE),
        last_sessions=await visit.browse.last_sessions(AGENTS),
        plots=await _plots(visit),
        model=visit.memory.config.model,
    )


async def set_paused(visit: Visit) -> Response:
    await visit.host.set_paused((await visit.form()).get("paused") != "false")
    return visit.redirect("/health")


async def _plots(visit: Visit) -> list[Plot]:
    days, observations, sessions, spent = zip(*await visit.browse.days(DAYS), strict=True)
    plots = [Plot("Lessons learned", days, observations), Plot("Sessions, by their last day", days, sessions)]

    model = visit.memory.config.model
    costs, calls = [each.cost_usd for each in spent], [each.calls for each in spent]
    if model.provider != "none" or any(calls):
        unpriced = any(calls) and not any(costs)  # as on a subscription, where the cap is on calls
        plots.append(Plot("Model spend", days, costs, dollars, model.daily_budget_usd))
        plots.append(Plot("Model calls", days, calls, limit=model.daily_calls if unpriced else None))
    return plots
