"""The rows of the ledger from which sessions' pauses are read."""

import sqlite3

from ..core.jsonio import Json
from .outcomes import PINGS, Ending
from .reports import RECENT_ATTEMPTS, named_rows

_NUMBERS = ("time", "fresh", "cached", "written", "cost", "steps_share")


def requests_and_pings(connection: sqlite3.Connection) -> list[Json]:
    """Among the latest attempts, the answered requests and the pings, in the order in which they began."""
    numbers = ", ".join(f"{name} + 0 AS {name}" for name in _NUMBERS)  # a damaged row may hold text
    query = f"""
        WITH latest AS (SELECT * FROM attempts WHERE id > (SELECT max(id) FROM attempts) - ?)
        SELECT session, role, route, outcome, effort, awaits, {numbers} FROM latest
        WHERE role != 'title' AND outcome IN (?, ?, ?)
            AND session IN (SELECT session FROM latest WHERE awaits != '')
        ORDER BY time, id"""
    values = (RECENT_ATTEMPTS, Ending.OK, *PINGS)
    return named_rows(connection.execute(query, values))
