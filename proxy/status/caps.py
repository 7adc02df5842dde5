"""The spending caps in the status document, and how much of each is used."""

import sqlite3
from collections.abc import Sequence

from ...core.jsonio import Json
from ...routing.cap_text import cap_name, standing_text
from ...routing.caps import Limit, Standing
from ..state.standings import read_standings

_LATEST_SESSION = "SELECT id FROM sessions WHERE cost > 0 ORDER BY last DESC LIMIT 1"


def read_caps(connection: sqlite3.Connection, limits: Sequence[Limit], now: float) -> list[Json]:
    """A cap on each session is shown for the latest one that cost money."""
    if not limits:
        return []
    latest = connection.execute(_LATEST_SESSION).fetchone()
    session = latest[0] if latest else ""
    standings = [read_standings(connection, [limit], limit.root or session, None, now)[0] for limit in limits]
    return [_described(standing, now) for standing in standings]


def _described(standing: Standing, now: float) -> Json:
    limit = standing.limit
    return {
        "name": cap_name(limit),
        "setting": limit.setting,
        "period": limit.period,
        "limit": limit.dollars,
        "spent": standing.spent,
        "reserved": standing.reserved,
        "resets_at": standing.resets_at,
        "session": standing.session or None,
        "reached": standing.is_reached,
        "warning": standing_text(standing, now) if standing.is_near else None,
    }
