"""What model calls have cost, day by day."""

from dataclasses import asdict, dataclass

from observer.records.codec import Json
from observer.store.sql import Sql

_TOTALS = "SELECT day, sum(calls), sum(input_tokens), sum(output_tokens), max(sum(cost_usd), 0.0) FROM spend"


@dataclass(frozen=True, slots=True)
class Spend:
    day: str  # the local date, as 2026-12-25
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0

    def to_json(self) -> Json:
        return asdict(self) | {"cost_usd": round(self.cost_usd, 6)}


async def add(tx: Sql, model: str, purpose: str, spend: Spend, *, instead_of: Spend | None = None) -> None:
    """`instead_of` is the reservation that was added for the same call."""
    reserved = instead_of or Spend(spend.day)
    await tx.run(
        """INSERT INTO spend VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
           calls = calls + excluded.calls, input_tokens = input_tokens + excluded.input_tokens,
           output_tokens = output_tokens + excluded.output_tokens, cost_usd = cost_usd + excluded.cost_usd""",
        (
            *(spend.day, model, purpose),
            spend.calls - reserved.calls,
            spend.input_tokens - reserved.input_tokens,
            spend.output_tokens - reserved.output_tokens,
            spend.cost_usd - reserved.cost_usd,
        ),
    )


async def on(sql: Sql, day: str, model: str | None = None) -> Spend:
    row = await sql.one(f"{_TOTALS} WHERE day = ? AND model = coalesce(?, model) GROUP BY day", (day, model))
    return Spend(*row) if row else Spend(day)


async def history(sql: Sql, days: int = 30) -> list[Spend]:
    """The last days on which a model was called, oldest first."""
    rows = await sql.all(f"{_TOTALS} GROUP BY day HAVING sum(calls) > 0 ORDER BY day DESC LIMIT ?", (days,))
    return [Spend(*row) for row in reversed(rows)]
