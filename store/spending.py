"""What was spent and saved since a given time, from the table `spending`."""

import math
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

from ..core.durations import DAY
from ..core.jsonio import Json
from .records import QUARTER_HOUR, SPENDING_KEYS, SPENDING_SUMS

KEPT_DAYS = 40  # longer than any month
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


def breakdown(connection: sqlite3.Connection, starts: Iterable[float]) -> list[Json]:
    """The sums by provider, route, model and project, split at `starts`. Each row has its start as `since`."""
    keys = ", ".join(SPENDING_KEYS)
    query = f"SELECT ? AS since, {keys}, {_SUMS} FROM spending WHERE quarter >= ? AND quarter < ? GROUP BY {keys}"
    rows: list[Json] = []
    end = math.inf
    for start in sorted(set(starts), reverse=True):
        first = start // QUARTER_HOUR
        rows += map(dict, connection.execute(query, (start, first, end)))
        end = first
    return rows


def rolling_up(now: float) -> list[tuple[str, tuple[float]]]:
    """Statements that merge old quarter hours into quarter 0, each with its values."""
    columns = ", ".join((*SPENDING_KEYS, *SPENDING_SUMS))
    old = "FROM spending WHERE quarter BETWEEN 1 AND ?"
    last_old = ((now - KEPT_DAYS * DAY) // QUARTER_HOUR,)
    return [
        (f"INSERT INTO spending_additions (quarter, {columns}) SELECT 0, {columns} {old}", last_old),
        (f"DELETE {old}", last_old),
    ]
