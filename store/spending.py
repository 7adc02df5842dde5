"""What was spent and saved since a given time, from the table `spending`."""

import sqlite3
from dataclasses import dataclass

from .records import QUARTER_HOUR, SPENDING_SUMS

_SUMS = ", ".join(f"coalesce(sum({name}), 0) AS {name}" for name in SPENDING_SUMS)


@dataclass(frozen=True, slots=True)
class Spending:
    """Sums over the attempts that answered or may be billed. Money is in dollars."""

    requests: int = 0
    cost: float = 0
    cost_estimated: float = 0  # the part of `cost` that is an estimate
    cost_saved: float = 0
    cost_if_paid: float = 0
    unpriced_requests: int = 0  # whose cost is unknown, and so not in `cost`
    tokens_before: int = 0
    tokens_after: int = 0
    tokens_saved: float = 0


def spending_since(
    connection: sqlite3.Connection, since: float, *, provider: str | None = None, route: str | None = None
) -> Spending:
    """The sums from the quarter hour that holds `since`, for one provider or route if given. 0 means all time."""
    query = f"""SELECT {_SUMS} FROM spending
        WHERE quarter >= ? AND provider = coalesce(?, provider) AND route = coalesce(?, route)"""
    return Spending(*connection.execute(query, (int(since // QUARTER_HOUR), provider, route)).fetchone())
