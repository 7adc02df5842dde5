"""What the ledger adds up to. No query reads more than a bounded number of rows."""

import sqlite3
from collections import defaultdict
from statistics import median

from ..core.durations import DAY
from ..core.jsonio import Json, as_object, as_text
from .notes import read_notes
from .outcomes import NEVER_SENT, Ending, counts_in_success_rate
from .records import (
    ESTIMATED_SUMS,
    MISSES,
    REMOVED_SUMS,
    REPORTED_SUMS,
    SHOWN_COLUMNS,
    SUMS,
    WATCHED_SUMS,
    SessionState,
)
from .salvage import salvaged, stored_json

RECENT_ATTEMPTS = 5000
LISTED_SESSIONS = 50
LISTED_UNPRUNED = 50
LISTED_REFUSALS = 5
REFUSALS_SHOWN_FOR = 3600  # seconds
CHARTED_ATTEMPTS = 2000
_MEASURES = ("first_output_ms", "total_ms", "output", "reasoning")


def savings(connection: sqlite3.Connection) -> Json:
    """What was spent and saved since the ledger began.

    Reported figures count every attempt, since a failed one may be billed. Estimates count those that answered.
    """
    measured = _sum_totals(connection, REPORTED_SUMS)
    answered = _sum_totals(connection, SUMS, where=f"outcome = '{Ending.OK}'")
    estimates = {name: answered[name] for name in ESTIMATED_SUMS}
    total_input = measured["fresh"] + measured["cached"] + measured["written"]
    measured["cache_hit_rate"] = measured["cached"] / total_input if total_input else None
    estimates["tokens_not_sent"] = estimates["tokens_before"] - estimates["tokens_after"]
    estimates["tokens_removed_by_lever"] = {lever: answered[column] for lever, column in REMOVED_SUMS.items()}
    misses = {name: answered[name] for name in MISSES}
    watched = {name: answered[column] for name, column in WATCHED_SUMS.items()}
    return {
        "requests": answered["requests"],
        "reported": measured,
        "estimated": estimates,
        "misses": misses,
        "watched": watched,
    }


def unpruned(connection: sqlite3.Connection, now: float) -> list[Json]:
    """The routes that went unpruned in the last day, newest first, with a row for each cause."""
    query = "SELECT * FROM unpruned WHERE time + 0 > ? ORDER BY time DESC LIMIT ?"
    return [dict(row) for row in connection.execute(query, (now - DAY, LISTED_UNPRUNED))]


def _sum_totals(connection: sqlite3.Connection, columns: tuple[str, ...], where: str = "1") -> Json:
    sums = ", ".join(f"coalesce(sum({name}), 0) AS {name}" for name in columns)
    return dict(connection.execute(f"SELECT {sums} FROM totals WHERE {where}").fetchone())


def totals(connection: sqlite3.Connection) -> list[Json]:
    """Every sum since the ledger began, by route and outcome."""
    sums = ", ".join(f"sum({name}) AS {name}" for name in SUMS)
    return [dict(row) for row in connection.execute(f"SELECT route, outcome, {sums} FROM totals GROUP BY 1, 2")]


def refusals(connection: sqlite3.Connection, now: float) -> list[Json]:
    """The recent sessions whose last request found every route spent, newest first."""
    since = now - REFUSALS_SHOWN_FOR
    query = """SELECT session, state FROM (SELECT * FROM pins WHERE time > ? ORDER BY time DESC LIMIT ?)
        WHERE instr(CAST(state AS TEXT), '"spent":{')"""
    found: list[Json] = []
    for session, stored in connection.execute(query, (since, LISTED_SESSIONS)):
        state = salvaged(SessionState, stored_json(stored))
        turn = state and state.spent
        if turn and turn.time > since:
            found.append({"session": session, "parent": turn.parent, "time": turn.time, "routes": list(turn.accounts)})
    return found[:LISTED_REFUSALS]


def latest_request(connection: sqlite3.Connection, refused: list[Json]) -> tuple[str, str]:
    """The model that the latest main session asked for, and its role. Empty before any."""
    # A session that was refused before any attempt is not in the table `sessions`.
    newest = next((each for each in refused if not each["parent"]), {"session": None, "time": 0})
    query = """SELECT state, last FROM sessions JOIN pins ON session = id WHERE parent IS NULL
        UNION ALL SELECT state, :time FROM pins WHERE session = :session ORDER BY last DESC LIMIT 1"""
    row = connection.execute(query, newest).fetchone()
    if row is None:
        return "", ""
    state = as_object(stored_json(row["state"]))
    return as_text(state.get("asked")), as_text(state.get("asked_as"))


def sessions(connection: sqlite3.Connection) -> list[Json]:
    """The latest sessions, and their parents."""
    query = """WITH latest AS (SELECT * FROM sessions ORDER BY last DESC LIMIT ?)
        SELECT * FROM latest UNION SELECT * FROM sessions WHERE id IN (SELECT parent FROM latest) ORDER BY last DESC"""
    return [dict(row) for row in connection.execute(query, (LISTED_SESSIONS,))]


def session_attempts(connection: sqlite3.Connection, session: str) -> list[Json]:
    """A session's latest attempts, oldest first, each with its notes under `marks`."""
    query = f"SELECT id, {', '.join(SHOWN_COLUMNS)}, marks FROM attempts WHERE session = ? ORDER BY id DESC LIMIT ?"
    attempts = named_rows(connection.execute(query, (session, CHARTED_ATTEMPTS)))
    for attempt in attempts:
        attempt["marks"] = read_notes(attempt["marks"])
    return attempts[::-1]


def named_rows(cursor: sqlite3.Cursor) -> list[Json]:
    """The rows as dicts. `dict(row)` searches the columns for each name, which is slow for thousands of rows."""
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor]


def recent_attempts(connection: sqlite3.Connection) -> list[sqlite3.Row]:
    """The timings and outcomes of the latest attempts on any route."""
    # Adding 0 makes a number of whatever a damaged row holds.
    numbers = ", ".join(f"{name} + 0 AS {name}" for name in _MEASURES)
    columns = f"route, model, effort, outcome, {numbers}"
    return connection.execute(f"SELECT {columns} FROM attempts ORDER BY id DESC LIMIT ?", (RECENT_ATTEMPTS,)).fetchall()


def route_records(
    connection: sqlite3.Connection, now: float, recent: list[sqlite3.Row] | None = None
) -> dict[str, Json]:
    """By route: its recent success rate and latency, and how far into its quota it is."""
    records = defaultdict[str, Json](dict, _reliability(recent or recent_attempts(connection)))
    for route, counts in daily_counts(connection, now).items():
        records[route] |= counts
    return dict(records)


def daily_counts(connection: sqlite3.Connection, now: float) -> dict[str, Json]:
    """By route: the requests sent today, and the day's count when it last met its limit."""
    records = defaultdict[str, Json](dict)
    sent_today = "SELECT route, sum(requests) FROM totals WHERE day = ? AND outcome NOT IN (?, ?, ?) GROUP BY 1"
    for route, requests in connection.execute(sent_today, (int(now // DAY), *NEVER_SENT)):
        records[route]["requests_today"] = requests
    for route, requests in connection.execute("SELECT route, requests FROM limit_hits"):
        records[route]["requests_at_last_limit"] = requests
    return dict(records)


def _reliability(recent: list[sqlite3.Row]) -> dict[str, Json]:
    """By route: how often it answered, and how soon."""
    attempts: defaultdict[str, list[sqlite3.Row]] = defaultdict(list)
    for row in recent:
        if counts_in_success_rate(row["outcome"]):
            attempts[row["route"]].append(row)
    records: dict[str, Json] = {}
    for route, rows in attempts.items():
        waits = [row["first_output_ms"] or 0 for row in rows if row["outcome"] == Ending.OK]
        records[route] = {
            "recent_attempts": len(rows),
            "success_rate": len(waits) / len(rows),
            "first_output_ms": median(waits) if waits else None,
        }
    return records


def latency(recent: list[sqlite3.Row]) -> list[Json]:
    """Medians by model and effort, over recent answers."""
    groups: defaultdict[tuple[str, str], list[sqlite3.Row]] = defaultdict(list)
    for row in recent:
        if row["outcome"] == Ending.OK:
            groups[row["model"], row["effort"]].append(row)
    return [
        {"model": model, "effort": effort or None, "requests": len(rows)}
        | {name: median(row[name] or 0 for row in rows) for name in _MEASURES}
        for (model, effort), rows in groups.items()
    ]
