"""The quota of each route, as the status document shows it."""

import math

from ...core.durations import DAY
from ...core.jsonio import Json
from ...profiles.data_files import data
from ...profiles.registry import Registry
from ...profiles.route import Route
from ...routing.quota.level import left_at
from ...store.quota import LimitMet, Reading


def quota_of(readings: list[Reading], now: float) -> list[Json]:
    """What is left of each allowance by now. One that has been full for a day is no news, and is left out."""
    shown: list[Json] = []
    for reading in readings:
        left = left_at(reading, now)
        if left is None or now > reading.full_at + DAY:
            continue
        shown.append(
            {
                "name": reading.name,
                "unit": reading.unit,
                "limit": reading.limit and round(reading.limit),
                "remaining": round(left, 1) if reading.unit == "percent" else math.floor(left),
                "full_at": reading.full_at if reading.full_at > now else None,
                "read_at": reading.time,
            }
        )
    return shown


def shared_counts(registry: Registry, records: dict[str, Json], limits_met: dict[str, LimitMet]) -> list[Json]:
    """For each provider whose free models may share a daily count: that count today, and when a limit was last met."""
    members: dict[str, set[str]] = {}
    for name in {*records, *limits_met, *(name for met in limits_met.values() for name in met.requests)}:
        route = registry.find(name)
        if route and shares_a_count(route):
            members.setdefault(route.provider.id, set()).add(name)
    return [
        {
            "provider": provider,
            "requests_today": sum(records.get(name, {}).get("requests_today", 0) for name in names),
            "requests_at_last_limit": _count_at_last_limit(names, limits_met),
        }
        for provider, names in sorted(members.items())
    ]


def shares_a_count(route: Route) -> bool:
    return route.provider.kind in data("quota")["shared_by_free_models"] and not route.paid


def _count_at_last_limit(names: set[str], limits_met: dict[str, LimitMet]) -> int | None:
    """The count at the first limit of the latest day that had one. Later ones mostly follow from it.

    A limit that was met before any request shows only that something else used the quota.
    """
    counted = [
        (limits_met[name].time, sum(limits_met[name].requests.get(member, 0) for member in names))
        for name in names & limits_met.keys()
    ]
    telling = [(-(time // DAY), time, requests) for time, requests in counted if requests]
    if not telling:
        return None
    return min(telling)[2]
