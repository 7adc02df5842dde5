"""The JSON behind /status and `tokenweir status`. docs/status.md gives its shape."""

import sqlite3

from ..dialects.jsonio import Json
from ..profiles.route import Route
from ..pruning.policy import why_unpruned
from ..routing.chain import Chain, Skip, meets_floor
from ..routing.fleet import free_routes
from ..routing.health import Health
from ..store import reports
from .world import World

NAMED_IN_A_NOTE = 12
_RECORD_DEFAULTS = {
    "requests_today": 0,
    "requests_at_last_limit": None,
    "recent_attempts": 0,
    "success_rate": None,
    "first_output_ms": None,
}


def read_ledger(connection: sqlite3.Connection, now: float) -> Json:
    return {
        "records": reports.route_records(connection, now),
        "sessions": reports.sessions(connection),
        "savings": reports.savings(connection),
        "latency": reports.latency(connection),
    }


def unresolved(world: World) -> list[str]:
    """A warning for each fallback that names nothing."""
    chains = (
        world.chain(route)
        for name, route in world.registry.profiles.items()
        if not world.registry.is_shipped(name) or world.registry.loaded[name].own_fallback
    )
    skips = (skip for chain in chains for skip in chain.skips if skip.route is None)
    return list(dict.fromkeys(f"fallback `{skip.name}` is skipped: {skip.reason}" for skip in skips))


def notes(world: World) -> list[str]:
    """Which free models wait for a person to state their terms, and how."""
    routes = free_routes(world.registry, world.usable_providers)
    waiting = [r for r in routes if r.retention == "unknown" and not meets_floor(r, world.settings.privacy)]
    if not waiting:
        return []
    names = ", ".join(route.key for route in waiting[:NAMED_IN_A_NOTE]) + (", ..." * (len(waiting) > NAMED_IN_A_NOTE))
    entry = f'- {{provider: {waiting[0].provider.id}, models: ["{waiting[0].model}"], class: CLASS}}'
    return [
        f"{len(waiting)} free model(s) are not chosen automatically, since their terms are unknown: {names}. "
        f"Read the provider's terms, then add a line like this to retention.yml in your config folder: {entry}"
    ]


def build_status(world: World, health: Health, ledger: Json, now: float, warnings: list[str | None]) -> Json:
    records: dict[str, Json] = ledger.pop("records")
    chain = _main_chain(world)
    skips = {skip.name: skip for skip in chain.skips}
    registry = world.registry
    used = [route for name in records if (route := registry.find(name))]
    hosts = [route for routes in registry.other_hosts.values() for route in routes]
    routes = dict.fromkeys([*chain.routes, *used, *registry.profiles.values(), *hosts])
    return {
        "time": now,
        "routes": [
            _route(route, world, health, now, route in chain.routes, skips.get(route.id))
            | _RECORD_DEFAULTS
            | records.get(route.id, {})
            for route in routes
        ],
        **ledger,
        "warnings": [*filter(None, warnings), *unresolved(world), *notes(world)],
    }


def _main_chain(world: World) -> Chain:
    """The default profile's chain; without one, that of the first of the user's own that has a fallback."""
    registry = world.registry
    own = (route for name, route in registry.profiles.items() if registry.loaded[name].own_fallback)
    return world.chain(None if registry.default_route else next(own, None))


def _route(route: Route, world: World, health: Health, now: float, in_chain: bool, skip: Skip | None) -> Json:
    cooldown = health.overview(route)
    resting = cooldown if cooldown and cooldown.until > now else None
    return {
        "profile": route.id,
        "provider": route.provider.id,
        "model": route.model,
        "healthy": resting is None,
        "reason": resting and resting.reason,
        "failure": resting and resting.kind,
        "until": resting and resting.until,
        "retention": route.retention,
        "free": route.free,
        "in_chain": in_chain,
        "held_back": skip and skip.reason,
        "not_pruned": why_unpruned(route, world.settings.prune),
    }
