"""The free models that tokenweir may choose by itself."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date

from ..core.jsonio import Json
from ..profiles.patterns import matches
from ..profiles.providers import Provider
from ..profiles.registry import Registry
from ..profiles.route import Route
from .abilities import why_unable
from .floor import may_be_picked, meets_floor
from .ranking import Ranked, rank

MOST_PER_PROVIDER = 5


@dataclass(frozen=True, slots=True)
class Needs:
    """What a request asks of a model that it did not name."""

    category: str = "coding"
    category_named: bool = False
    tools: bool = False
    images: bool = False
    tokens: int = 0
    from_opencode: bool = True
    provider: Provider | None = None  # usable with the client's own key
    current: str | None = None  # the session's route, which it keeps however the ranks move


def is_blocked(route: Route, registry: Registry) -> bool:
    discovery = registry.settings.discovery
    blocked = list(discovery.block)
    if discovery.block_defaults:
        blocked += registry.families.blocked
    return matches(route.key, blocked) or matches(route.model, blocked)


def why_not_automatic(route: Route, registry: Registry) -> str | None:
    """Why tokenweir may not pick a route that the user did not name."""
    if is_blocked(route, registry):
        return "on the blocklist"
    if route.catalog_entry is None or route.catalog_entry.withdrawn:
        return "withdrawn"
    if route.paid:
        return "no longer free"
    if not route.free:
        return "not known to be free"
    return None


def free_routes(registry: Registry, providers: Iterable[Provider]) -> list[Route]:
    """The providers' free text models that tokenweir may pick."""
    routes = (
        registry.for_model(provider, model)
        for provider in providers
        if not provider.subscription
        for model, catalog_entry in registry.catalog.models(provider.kind).items()
        if catalog_entry.cost and not catalog_entry.is_paid and catalog_entry.text_output
    )
    return [route for route in routes if not why_not_automatic(route, registry)]


def choose(
    registry: Registry, providers: list[Provider], needs: Needs, records: Mapping[str, Json], today: date
) -> list[Route]:
    """The routes that the mode admits, best first; then those below the privacy floor, so that they can be named."""
    settings = registry.settings
    if needs.provider and needs.provider not in providers:
        providers = [*providers, needs.provider]
    candidates = free_routes(registry, providers)
    ranked = rank(_suited_to(needs, candidates), needs.category, registry, records, today)
    allowed = [entry for entry in ranked if may_be_picked(entry.route, settings.privacy)]
    # Stated terms first: a provider that is told to enforce the floor may have no host that meets it.
    allowed.sort(key=lambda entry: not meets_floor(entry.route, settings.privacy))
    admitted = [entry.route for entry in _by_mode(allowed, settings.auto.mode, settings.auto.top)]
    current = [route for route in candidates if route.id == needs.current]
    held_back = [entry.route for entry in ranked if entry not in allowed]
    return admitted + current + held_back


def _suited_to(needs: Needs, routes: list[Route]) -> list[Route]:
    """The routes that are able to serve the request and have room for it. If none has room, pruning may make some."""
    able = [route for route in routes if _is_able(route, needs)]
    roomy = [route for route in able if _has_room(route, needs)]
    return roomy or able


def _has_room(route: Route, needs: Needs) -> bool:
    return route.input_limit is None or route.input_limit >= needs.tokens or route.id == needs.current


def _is_able(route: Route, needs: Needs) -> bool:
    if route.needs_client and not needs.from_opencode:
        return False
    return why_unable(route, tools=needs.tools, images=needs.images) is None


def _by_mode(ranked: list[Ranked], mode: str, top: int) -> list[Ranked]:
    """The ranked routes that `auto.mode` admits."""
    if mode == "ultra_free":
        return ranked
    if mode != "balanced":
        return [entry for entry in ranked if entry.leading]
    # One provider's models tend to run out together, so it must not fill the list while others have some to offer.
    places = Counter[Provider]()
    first: list[Ranked] = []
    surplus: list[Ranked] = []
    for entry in ranked:
        places[entry.route.provider] += 1
        if places[entry.route.provider] <= MOST_PER_PROVIDER:
            first.append(entry)
        else:
            surplus.append(entry)
    return [*first, *surplus][:top]
