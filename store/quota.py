"""What is stored about quotas: providers' latest readings, and the day's counts when a limit was met."""

import math
import sqlite3
from collections import defaultdict
from dataclasses import dataclass

from ..core.jsonio import as_list
from .salvage import salvaged, stored_json


@dataclass(frozen=True, slots=True)
class Reading:
    """What one reply said of one allowance. The names of the fields are stored."""

    name: str
    unit: str  # requests, tokens or percent
    limit: float | None
    remaining: float
    time: float
    full_at: float
    is_steady: bool  # it refills bit by bit until `full_at`, rather than all at once
    takes: str  # what a request needs of it, as profiles/data/quota.yml names it
    rounded_to: float = 0


@dataclass(frozen=True, slots=True)
class LimitMet:
    """The first time that a route's quota ran out, on the latest day that it did."""

    time: float
    requests: dict[str, int]  # that the day had taken by then, by route


def read_readings(connection: sqlite3.Connection) -> dict[tuple[str, str], list[Reading]]:
    """The usable readings by model and account, oldest first."""
    found: dict[tuple[str, str], list[Reading]] = {}
    for model, account, stored in connection.execute("SELECT model, account, readings FROM quotas ORDER BY time"):
        readings = [salvaged(Reading, entry) for entry in as_list(stored_json(stored))]
        found[model, account] = [each for each in readings if each and _is_finite(each)]
    return found


def _is_finite(reading: Reading) -> bool:
    return math.isfinite(reading.remaining + reading.time + reading.full_at + (reading.limit or 0))


def read_limits_met(connection: sqlite3.Connection) -> dict[str, LimitMet]:
    """By the route that met the limit."""
    times: dict[str, float] = {}
    counts = defaultdict[str, dict[str, int]](dict)
    query = "SELECT limited, time + 0, route, requests + 0 FROM counts_at_limit"
    for limited, time, route, requests in connection.execute(query):
        times[limited] = time
        counts[limited][route] = requests
    return {limited: LimitMet(time, counts[limited]) for limited, time in times.items()}
