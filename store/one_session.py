"""What the ledger holds on one session, read through its indexes, so that it can be asked every few seconds."""

import sqlite3

from ..core.jsonio import Json
from .outcomes import Ending


def latest_answer(connection: sqlite3.Connection, session: str, side_roles: tuple[str, ...]) -> Json | None:
    """The session's last answered request, other than for a title or the like."""
    query = f"""SELECT time, route, tokens_before + 0 AS tokens_before, tokens_after + 0 AS tokens_after
        FROM attempts WHERE session = ? AND outcome = ? AND role NOT IN ({", ".join("?" * len(side_roles))})
        ORDER BY id DESC LIMIT 1"""
    row = connection.execute(query, (session, Ending.OK, *side_roles)).fetchone()
    return row and dict(row)


def money_of_tree(connection: sqlite3.Connection, session: str) -> Json:
    """What the session and its subagents, at any depth, have spent and saved."""
    query = """
        WITH RECURSIVE tree (id) AS (SELECT ? UNION SELECT sessions.id FROM sessions JOIN tree ON parent = tree.id)
        SELECT total(cost) AS cost, total(cost_estimated) AS cost_estimated,
            total(cost_saved) AS cost_saved, CAST(total(unpriced_requests) AS INTEGER) AS unpriced_requests
        FROM sessions WHERE id IN tree"""
    return dict(connection.execute(query, (session,)).fetchone())
