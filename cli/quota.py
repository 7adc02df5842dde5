"""The lines of `tokenweir status` that say how much quota is left."""

from ..core.durations import duration
from ..core.jsonio import Json


def quota_lines(status: Json) -> list[str]:
    """A line for each allowance or count that is known. A proxy that was started before an upgrade reports none."""
    lines: list[str] = []
    for route in status["routes"]:
        lines += [f"  {route['profile']}: {_left(each, status['time'])}" for each in route.get("quota", ())]
        if route["requests_at_last_limit"] is not None:
            lines.append(f"  {route['profile']}: {_against_last_limit(route)}")
    for shared in status.get("shared_quotas", ()):
        lines.append(f"  {shared['provider']}, all free models: {_against_last_limit(shared)}")
    if not lines:
        return []
    return ["", "Quota:", *lines]


def _left(allowance: Json, now: float) -> str:
    amount = f"{allowance['remaining']:,}"
    if allowance["unit"] == "percent":
        amount = f"{allowance['remaining']:g}% of"
    elif allowance["limit"]:
        amount += f" of {allowance['limit']:,}"
    words = f"{amount} {allowance['name']} left"
    if allowance["full_at"]:
        words += f", full in {duration(allowance['full_at'] - now)}"
    return words


def _against_last_limit(counts: Json) -> str:
    words = f"{counts['requests_today']} sent today"
    if counts["requests_at_last_limit"] is None:
        return f"{words}; no limit met yet"
    return f"{words}; the last limit came at {counts['requests_at_last_limit']}"
