"""The one word for how a route stands, so that the page and `tokenweir status` cannot disagree."""

from enum import StrEnum

from ...core.jsonio import Json
from ...profiles.route import Route
from ...routing.chain import Chain
from ...routing.health import Health
from ...snapshot.credentials import account_of, why_unreachable
from ...snapshot.snapshot import ConfigSnapshot

LEAST_HEALTHY_RATE = 0.5


class RouteState(StrEnum):
    """The values are documented. The first that applies is the route's."""

    COOLDOWN = "cooldown"
    NO_KEY = "no_key"
    NO_QUOTA = "no_quota"
    FAILING = "failing"
    BY_NAME = "by_name"
    HEALTHY = "healthy"
    READY = "ready"  # nothing is known against it, but it has no record


def missing_keys(chain: Chain, snapshot: ConfigSnapshot, health: Health) -> dict[Route, str]:
    """The routes of a chain that are passed over for want of a key, each with what to do about it."""
    named = [entry.route for entry in chain.entries if not entry.is_hop]
    called = snapshot.registry.default_provider
    if named:
        called = named[0].provider
    # A client may bring a key for the provider that it calls, unless it was last seen without one.
    accounts = {health.last_account(route) for route in chain.routes if route.provider is called}
    came_keyless = bool(called.anonymous_key) and account_of(called.anonymous_key) in accounts
    missing: dict[Route, str] = {}
    for route in chain.routes:
        if route in named or (route.provider is called and not came_keyless):
            continue
        reason = why_unreachable(route, None, snapshot, from_opencode=True)
        if reason:
            missing[route] = reason
    return missing


def standing(route: Json, missing_key: str | None) -> Json:
    """`state`, `state_text` and `back_at` for a route of the status document."""
    if not route["healthy"]:
        return _stands(RouteState.COOLDOWN, route["reason"], route["until"])
    if missing_key:
        return _stands(RouteState.NO_KEY, missing_key)
    spent = [allowance for allowance in route["quota"] if allowance["remaining"] <= 0 and allowance["full_at"]]
    if spent:
        last_back = max(spent, key=lambda allowance: allowance["full_at"])
        return _stands(RouteState.NO_QUOTA, f"no quota left: {last_back['name']}", last_back["full_at"])
    attempts = route["recent_attempts"]
    if attempts and route["success_rate"] < LEAST_HEALTHY_RATE:
        answered = round(route["success_rate"] * attempts)
        return _stands(RouteState.FAILING, f"failing: answered {answered:,} of {attempts:,} recent attempts")
    if route["held_back"]:
        return _stands(RouteState.BY_NAME, f"only by name: {route['held_back']}")
    if attempts:
        return _stands(RouteState.HEALTHY, "healthy")
    return _stands(RouteState.READY, "ready")


def _stands(state: RouteState, text: str, back_at: float | None = None) -> Json:
    return {"state": state.value, "state_text": text, "back_at": back_at}
