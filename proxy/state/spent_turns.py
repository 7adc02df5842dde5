"""Says when a session that found every route spent can go on. It reads what is known, and asks no provider."""

import asyncio
import math
from functools import partial

from ...profiles.route import Route
from ...routing.caps import Standing, reached
from ...routing.fleet import Needs
from ...routing.waiting import usable_at
from ...snapshot.credentials import account_of, why_unreachable
from ...snapshot.snapshot import ConfigSnapshot
from ...store.records import SpentTurn
from .services import Services
from .standings import read_standings


async def return_times(services: Services, session: str, turn: SpentTurn) -> dict[str, float]:
    """When each route that could carry the turn is usable, by its id."""
    caps = await _caps_reached(services, session, turn.parent)
    now = services.now()
    return {
        route.id: usable_at(route, services.health.cooldown_of(route, account, now), caps)
        for route, account in _candidates(services, turn)
    }


async def first_return(services: Services, session: str, turn: SpentTurn) -> float:
    """When the first route is usable. Infinity if time alone brings none back."""
    return min((await return_times(services, session, turn)).values(), default=math.inf)


async def _caps_reached(services: Services, session: str, parent: str | None) -> list[Standing]:
    limits = services.meter.limits()
    if not limits:
        return []
    query = partial(read_standings, limits=limits, session=session, parent=parent, now=services.now())
    return reached(await asyncio.wrap_future(services.store.read(query)))


def _candidates(services: Services, turn: SpentTurn) -> list[tuple[Route, str]]:
    """The routes that were spent, and those that the chain has gained since, each with its account."""
    snapshot = services.snapshot
    found: list[tuple[Route, str]] = []
    for route in _routes_now(snapshot, turn):
        if route.id in turn.accounts:
            found.append((route, turn.accounts[route.id]))
        elif _is_new_way(snapshot, turn, route):
            found.append((route, account_of(snapshot.own_key(route.provider) or route.provider.anonymous_key)))
    return found


def _is_new_way(snapshot: ConfigSnapshot, turn: SpentTurn, route: Route) -> bool:
    if route.id in turn.no_help or not snapshot.settings.failover.running_sessions:
        return False
    return why_unreachable(route, None, snapshot, from_opencode=True) is None


def _routes_now(snapshot: ConfigSnapshot, turn: SpentTurn) -> list[Route]:
    """The chain that the refused request would have under the present settings."""
    registry = snapshot.registry
    named = registry.in_ledger(turn.named)
    if turn.named and named is None:
        return []
    provider = registry.providers.get(turn.keyed_provider)
    needs = Needs(turn.category, turn.category_named, turn.tools, turn.images, turn.tokens, True, provider, turn.pinned)
    return snapshot.chain(named, turn.role, needs).routes
