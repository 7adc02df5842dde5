"""What the ledger adds up to. No query reads more than a bounded number of rows."""

import sqlite3
from collections import defaultdict
from statistics import median

from ..config.schema import LEVELS
from ..dialects.jsonio import Json, loads

RECENT_ATTEMPTS = 5000
LISTED_SESSIONS = 50
CHARTED_ATTEMPTS = 2000
NOT_THE_ROUTES_FAULT = (
    "cancelled",
    "stopped",
    "quota",  # it says how much is allowed, not how well the route works
    "unfit",
    "bad_request",
    "overflow",
    "foreign_reasoning",
    "too_large_for_rate",
)
_REPORTED = ("fresh", "cached", "written", "output", "reasoning", "cost")
_ESTIMATED = ("tokens_before", "tokens_after", "tokens_rewritten", "tokens_saved", "cost_saved", "cost_if_paid")
_EFFORT_RANK: dict[str, int] = {level: rank for rank, level in enumerate(LEVELS)}


def savings(connection: sqlite3.Connection) -> Json:
    """Reported figures count every attempt, since a failed one may be billed. Estimates count those that answered."""
    reported = ", ".join(f"coalesce(sum({name}), 0) AS {name}" for name in _REPORTED)
    estimated = ", ".join(f"coalesce(sum({name}), 0) AS {name}" for name in ("requests", *_ESTIMATED))
    measured = dict(connection.execute(f"SELECT {reported} FROM totals").fetchone())
    estimates = dict(connection.execute(f"SELECT {estimated} FROM totals WHERE outcome = 'ok'").fetchone())
    total_input = measured["fresh"] + measured["cached"] + measured["written"]
    measured["cache_hit_rate"] = measured["cached"] / total_input if total_input else None
    estimates["tokens_not_sent"] = estimates["tokens_before"] - estimates["tokens_after"]
    return {"requests": estimates.pop("requests"), "reported": measured, "estimated": estimates}


def totals(connection: sqlite3.Connection) -> list[Json]:
    """Every sum since the ledger began, by route and outcome."""
    sums = ", ".join(f"sum({name}) AS {name}" for name in ("requests", *_REPORTED, *_ESTIMATED))
    return [dict(row) for row in connection.execute(f"SELECT route, outcome, {sums} FROM totals GROUP BY 1, 2")]


def latest_request(connection: sqlite3.Connection) -> tuple[str, str] | None:
    """The lane and role of the latest main session that got an answer. Until one has, a route that was tried."""
    answered = """SELECT route, role, state FROM sessions JOIN pins ON session = id
        WHERE parent IS NULL ORDER BY last DESC LIMIT 1"""
    if row := connection.execute(answered).fetchone():
        lanes: Json = loads(row["state"])["lanes"]
        in_use = (name for name, lane in reversed(lanes.items()) if lane["route"] == row["route"])
        return next(in_use, row["route"]), row["role"]
    row = connection.execute("SELECT route, role FROM sessions ORDER BY last DESC LIMIT 1").fetchone()
    return row and (row["route"], row["role"])


def sessions(connection: sqlite3.Connection) -> list[Json]:
    """The latest sessions, and their parents."""
    query = """WITH latest AS (SELECT * FROM sessions ORDER BY last DESC LIMIT ?)
        SELECT * FROM latest UNION SELECT * FROM sessions WHERE id IN (SELECT parent FROM latest) ORDER BY last DESC"""
    return [dict(row) for row in connection.execute(query, (LISTED_SESSIONS,))]


def session_attempts(connection: sqlite3.Connection, session: str) -> list[Json]:
    rows = connection.execute(
        "SELECT * FROM attempts WHERE session = ? ORDER BY id DESC LIMIT ?", (session, CHARTED_ATTEMPTS)
    )
    return [
        {**row, "marks": [{"kind": k, "text": text} for k, text in loads(row["marks"])]} for row in map(dict, rows)
    ][::-1]


def _recent(connection: sqlite3.Connection) -> list[sqlite3.Row]:
    columns = "route, model, effort, outcome, first_output_ms, total_ms, output, reasoning"
    return connection.execute(f"SELECT {columns} FROM attempts ORDER BY id DESC LIMIT ?", (RECENT_ATTEMPTS,)).fetchall()


def route_records(connection: sqlite3.Connection, now: float) -> dict[str, Json]:
    """By route: its recent success rate and latency, and how far into its quota it is."""
    records: defaultdict[str, Json] = defaultdict(dict)
    attempts: defaultdict[str, list[sqlite3.Row]] = defaultdict(list)
    for row in _recent(connection):
        if row["outcome"] not in NOT_THE_ROUTES_FAULT:
            attempts[row["route"]].append(row)
    for route, rows in attempts.items():
        waits = [row["first_output_ms"] or 0 for row in rows if row["outcome"] == "ok"]
        records[route] = {
            "recent_attempts": len(rows),
            "success_rate": len(waits) / len(rows),
            "first_output_ms": median(waits) if waits else None,
        }
    today = "SELECT route, sum(requests) FROM totals WHERE day = ? AND outcome != 'unfit' GROUP BY route"
    for route, requests in connection.execute(today, (int(now // 86400),)):
        records[route]["requests_today"] = requests
    for route, requests in connection.execute("SELECT route, requests FROM limit_hits"):
        records[route]["requests_at_last_limit"] = requests
    return dict(records)


def latency(connection: sqlite3.Connection) -> list[Json]:
    """Medians by model and effort, over recent answers."""
    groups: defaultdict[tuple[str, str], list[sqlite3.Row]] = defaultdict(list)
    for row in _recent(connection):
        if row["outcome"] == "ok":
            groups[row["model"], row["effort"]].append(row)
    measures = ("first_output_ms", "total_ms", "output", "reasoning")
    return [
        {"model": model, "effort": effort or None, "requests": len(rows)}
        | {name: median(row[name] or 0 for row in rows) for name in measures}
        for (model, effort), rows in sorted(groups.items(), key=lambda g: (g[0][0], _EFFORT_RANK.get(g[0][1], -1)))
    ]
