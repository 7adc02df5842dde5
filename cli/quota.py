"""The lines of `tokenweir status` that say how much quota is left."""

from ..core.jsonio import Json
from ..core.quota_text import allowance_left, sent_today


def quota_lines(status: Json) -> list[str]:
    """A line for each allowance or count that is known. A proxy that was started before an upgrade reports none."""
    lines: list[str] = []
    for route in status["routes"]:
        lines += [f"  {route['profile']}: {allowance_left(each, status['time'])}" for each in route.get("quota", ())]
        if route["requests_at_last_limit"] is not None:
            lines.append(f"  {route['profile']}: {sent_today(route)}")
    for shared in status.get("shared_quotas", ()):
        lines.append(f"  {shared['provider']}, all free models: {sent_today(shared)}")
    if not lines:
        return []
    return ["", "Quota:", *lines]
