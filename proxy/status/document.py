"""The JSON behind /status and `tokenweir status`. docs/status-api.md gives its shape."""

import sqlite3
from collections.abc import Iterable, Sequence

from ...config.logins import login_hosts
from ...config.token import is_loopback
from ...core.jsonio import Json
from ...opencode.wiring.logins import USES_A_LOGIN
from ...opencode.wiring.snippet import snippet
from ...profiles.pricing import prices_of
from ...profiles.registry import AUTO, AUTO_NAMES, Registry
from ...profiles.route import Route
from ...pruning.unpruned import BY_CONFIG, by_config
from ...routing.caps import Limit
from ...routing.chain import Chain, ExcludedRoute
from ...routing.fleet import Needs
from ...routing.health import Health
from ...routing.levels import RANK
from ...snapshot.snapshot import ANY_CODING_TASK, ConfigSnapshot
from ...snapshot.warnings import notes, unresolved
from ...store import reports
from ...store.pauses import requests_and_pings
from ...store.quota import read_limits_met, read_readings
from ...store.spending import breakdown
from .caps import read_caps
from .jobs import read_jobs
from .keep_warm import keep_warm_figures
from .quota import quota_of, shared_counts
from .route_state import missing_keys, standing
from .spending import describe_money, period_starts

_RECORD_DEFAULTS = {
    "requests_today": 0,
    "requests_at_last_limit": None,
    "recent_attempts": 0,
    "success_rate": None,
    "first_output_ms": None,
    "answered": 0,
    "cost_if_paid": 0,
}


def read_ledger(connection: sqlite3.Connection, snapshot: ConfigSnapshot, limits: Sequence[Limit], now: float) -> Json:
    """All that the status needs from the disk, in one visit to the store's thread."""
    recent = reports.recent_attempts(connection)
    records = reports.route_records(connection, now, recent)
    for row in reports.totals(connection):
        if row["outcome"] == "ok":
            records.setdefault(row["route"], {}).update(answered=row["requests"], cost_if_paid=row["cost_if_paid"])
    refused = reports.refusals(connection, now)
    return {
        "refused": refused,
        "records": records,
        # Of several accounts, the one that used the model last.
        "readings": {model: readings for (model, _), readings in read_readings(connection).items()},
        "limits_met": read_limits_met(connection),
        "latest": reports.latest_request(connection, refused),
        "sessions": reports.sessions(connection),
        "spending": breakdown(connection, period_starts(now).values()),
        "savings": reports.savings(connection),
        "caps": read_caps(connection, limits, now),
        "jobs": read_jobs(),
        "unpruned": reports.unpruned(connection, now),
        "keep_warm": keep_warm_figures(requests_and_pings(connection), snapshot, now),
        "latency": sorted(reports.latency(recent), key=lambda row: (row["model"], RANK.get(row["effort"], -1))),
    }


def build_status(
    snapshot: ConfigSnapshot, health: Health, ledger: Json, now: float, warnings: list[str | None]
) -> Json:
    """The status document. `ledger` is what `read_ledger` gave, and is used up."""
    records: dict[str, Json] = ledger.pop("records")
    readings = ledger.pop("readings")
    shared_quotas = shared_counts(snapshot.registry, records, ledger.pop("limits_met"))
    model, chain = _main_chain(snapshot, *ledger.pop("latest"))
    keep_warm = ledger.pop("keep_warm")
    excluded = {exclusion.name: exclusion for exclusion in chain.excluded}
    registry = snapshot.registry
    keyless = missing_keys(chain, snapshot, health)
    routes: list[Json] = []
    for route in _listed_routes(registry, chain, records):
        description = _route(route, snapshot, health, now, route in chain.routes, excluded.get(route.id))
        description["quota"] = quota_of(readings.get(route.key, []), now)
        description |= _RECORD_DEFAULTS | records.get(route.id, {})
        routes.append(description | standing(description, keyless.get(route)))
    return {
        "time": now,
        "chain_for": model,
        "default_provider": registry.default_provider.id,
        "needs_token": bool(snapshot.settings.token) or not is_loopback(snapshot.settings.host),
        "opencode_config": snippet(registry, origin=""),
        "routes": routes,
        "keep_warm": keep_warm,
        "shared_quotas": shared_quotas,
        **ledger,
        **describe_money(ledger["spending"], ledger["sessions"], registry, now),
        "unpruned": [entry for entry in ledger["unpruned"] if _still_holds(entry, snapshot)],
        "warnings": [*dict.fromkeys(filter(None, warnings)), *unresolved(snapshot), *notes(snapshot)],
    }


def _still_holds(unpruned: Json, snapshot: ConfigSnapshot) -> bool:
    """Not so for a cause in the config that the user has since removed."""
    if unpruned["kind"] == "not_routed" and USES_A_LOGIN in unpruned["text"]:
        listed = [host.provider for host in login_hosts().values() if host.login in snapshot.settings.logins]
        return unpruned["route"] not in listed
    route = snapshot.registry.in_ledger(unpruned["route"])
    if route is None or unpruned["kind"] not in BY_CONFIG:
        return True
    return unpruned["kind"] == by_config(route, snapshot.settings.prune)


def _listed_routes(registry: Registry, chain: Chain, used_names: Iterable[str]) -> list[Route]:
    """Each route once: the chain's, those used, the profiles and their hosts, and those that privacy holds back."""
    used = filter(None, map(registry.in_ledger, used_names))
    hosts = [route for routes in registry.other_hosts.values() for route in routes]
    held = chain.held_by_privacy
    return list(dict.fromkeys([*chain.routes, *used, *registry.profiles.values(), *hosts, *held]))


def _main_chain(snapshot: ConfigSnapshot, model: str, role: str) -> tuple[str, Chain]:
    """The model that the latest session asked for, and its chain.

    Before any session: the default profile's, or else that of the first of the user's own that has a fallback.
    """
    registry = snapshot.registry
    if model in AUTO_NAMES:
        category = model.partition("/")[2]
        needs = ANY_CODING_TASK
        if category:
            needs = Needs(category, category_named=True)
        return model, snapshot.chain(None, role, needs)
    named = registry.in_ledger(model)
    if named is None and not registry.default_route:
        with_fallback = (route for name, route in registry.profiles.items() if registry.loaded[name].own_fallback)
        named = next(with_fallback, None)
    if named is None:
        return AUTO, snapshot.chain(None, role)
    return named.id, snapshot.chain(named, role)


def _route(
    route: Route, snapshot: ConfigSnapshot, health: Health, now: float, in_chain: bool, exclusion: ExcludedRoute | None
) -> Json:
    cooldown = health.overview(route)
    if cooldown and cooldown.until <= now:
        cooldown = None
    unpruned = by_config(route, snapshot.settings.prune)
    return {
        "profile": route.id,
        "provider": route.provider.id,
        "model": route.model,
        "healthy": cooldown is None,
        "reason": cooldown and cooldown.reason,
        "failure": cooldown and cooldown.kind,
        "until": cooldown and cooldown.until,
        "retention": route.retention,
        "free": route.free,
        "priced": route.cost is not None,
        "in_chain": in_chain,
        "held_back": exclusion and exclusion.reason,
        "held_by_privacy": bool(exclusion and exclusion.by_privacy),
        "not_pruned": unpruned and unpruned.advice,
        "paid_twin": _paid_twin(route, snapshot),
    }


def _paid_twin(route: Route, snapshot: ConfigSnapshot) -> Json | None:
    """The paid model on which a free route's work is priced, with its prices."""
    if not route.free:
        return None
    twin = snapshot.registry.paid_twin(route)
    return twin and {"model": twin.key} | prices_of(twin, snapshot.settings.prune)
