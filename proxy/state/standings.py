"""Reads from the database how much of each cap is used."""

import sqlite3
from collections.abc import Iterable

from ...routing.caps import Limit, Standing
from ...store import reservations


def read_standings(
    connection: sqlite3.Connection, limits: Iterable[Limit], session: str, parent: str | None, now: float
) -> list[Standing]:
    """The standing of each limit that holds for the session."""
    lineage = reservations.lineage(connection, session, parent)
    holding = [limit for limit in limits if limit.root is None or limit.root in lineage]
    return [_standing(connection, limit, limit.root or lineage[-1], now) for limit in holding]


def _standing(connection: sqlite3.Connection, limit: Limit, root: str, now: float) -> Standing:
    span = limit.span(now)
    if span is None:
        use = reservations.use_of_tree(connection, root, limit.provider, limit.routes)
        return Standing(limit, use.spent, use.reserved, None, root)
    use = reservations.use_since(connection, span.start, limit.provider, limit.routes)
    return Standing(limit, use.spent, use.reserved, span.end)
