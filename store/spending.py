"""What was spent and saved since a given time, from the table `spending`."""

import math
import sqlite3
from collections.abc import Iterable

from ..core.durations import DAY
from ..core.jsonio import Json
from .records import QUARTER_HOUR, SPENDING_KEYS, SPENDING_SUMS

KEPT_DAYS = 40  # longer than any month
_SUMS = ", ".join(f"coalesce(sum({name}), 0) AS {name}" for name in SPENDING_SUMS)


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
