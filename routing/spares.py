"""Which routes are worth offering for the top-level `fallback` list."""

from collections.abc import Iterable
from datetime import date

from ..config.settings import Privacy
from ..profiles.catalog import ModelFacts
from ..profiles.providers import Provider
from ..profiles.registry import Registry
from ..profiles.retention import STRICTNESS
from ..profiles.route import PriceClass, Route
from .fleet import is_blocked
from .floor import is_enforced, meets_floor
from .ranking import rank

_NEARLY_AS_GOOD = 5  # points in the ranking, which is a year of a model's age


def is_below_floor(route: Route, privacy: Privacy) -> bool:
    """Whether a route on the list is skipped until `privacy.allow` names it."""
    return not (meets_floor(route, privacy) or is_enforced(route, privacy))


def may_cost_money(route: Route) -> bool:
    return route.price_class in (PriceClass.PAID, PriceClass.UNPRICED)


def price_text(route: Route) -> str:
    if route.provider.subscription:
        return "needs a subscription"
    if route.paid and route.cost:
        return f"${route.cost.input:g} in, ${route.cost.output:g} out per million tokens"
    if may_cost_money(route):
        return "price unknown"
    return "free"


def retention_text(route: Route, privacy: Privacy) -> str:
    if is_below_floor(route, privacy):
        return f"{route.retention}, below your privacy.minimum ({privacy.minimum})"
    if not meets_floor(route, privacy):
        return f"{privacy.minimum}, which each request asks the provider to enforce"
    return route.retention


def most_private_first(routes: Iterable[Route], privacy: Privacy) -> list[Route]:
    """Those that the floor admits, then the least weak. Among equals, what costs nothing comes first."""

    def drawbacks(route: Route) -> tuple[int, bool]:
        shortfall = 0
        if is_below_floor(route, privacy):
            shortfall = STRICTNESS[privacy.minimum] - STRICTNESS[route.retention]
        return shortfall, may_cost_money(route)

    return sorted(routes, key=drawbacks)


def best_paid_routes(registry: Registry, providers: Iterable[Provider], today: date) -> list[Route]:
    """One paid coding model for each provider: the cheapest of those that rank near its best."""
    chosen: list[Route] = []
    for provider in providers:
        ranked = rank(_most_private_paid_routes(registry, provider), "coding", registry, {}, today)
        near_best = [entry.route for entry in ranked if entry.points >= ranked[0].points - _NEARLY_AS_GOOD]
        if near_best:
            chosen.append(min(near_best, key=_price))
    return chosen


def _price(route: Route) -> float:
    return route.cost.input + route.cost.output if route.cost else 0


def _can_drive_an_agent(facts: ModelFacts) -> bool:
    return facts.tools and facts.text_output and not facts.withdrawn


def _most_private_paid_routes(registry: Registry, provider: Provider) -> list[Route]:
    """A provider's paid models that can drive an agent: only those that the floor admits, if there are any."""
    routes = [
        registry.for_model(provider, model)
        for model, facts in registry.catalog.models(provider.kind).items()
        if facts.is_paid and _can_drive_an_agent(facts)
    ]
    usable = [route for route in routes if not is_blocked(route, registry)]
    admitted = [route for route in usable if not is_below_floor(route, registry.settings.privacy)]
    return admitted or usable
