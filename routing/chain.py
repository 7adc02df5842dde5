"""The routes that a request may visit, in order, and those that it may not."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from ..profiles.registry import Registry
from ..profiles.route import Route
from .fleet import why_not_automatic
from .floor import is_enforced, may_be_picked, meets_floor, rules_out


class Why(StrEnum):
    """Who put a route in a chain. Any route but the named one is a hop."""

    NAMED = "named"  # the request
    CHOSEN = "chosen"  # the user's config: a role's route, the default, a fallback or another host
    AUTOMATIC = "automatic"  # tokenweir
    SPARE = "spare"  # the user's top-level `fallback` list


@dataclass(frozen=True, slots=True)
class ChainEntry:
    """A route that may be tried, and why it is in the chain."""

    route: Route
    why: Why
    backup: Route | None = field(default=None, compare=False)  # set by the search: what could answer in its place

    @property
    def is_hop(self) -> bool:
        """Whether the request did not name this route."""
        return self.why is not Why.NAMED


@dataclass(frozen=True, slots=True)
class ExcludedRoute:
    """A route that the chain would hold, but that is never tried."""

    name: str
    reason: str
    route: Route | None = None  # None: the name does not resolve
    by_privacy: bool = False


@dataclass(frozen=True)
class Chain:
    """The routes for one kind of request, best first. Requests share it, so nothing may change it."""

    entries: tuple[ChainEntry, ...] = ()
    excluded: tuple[ExcludedRoute, ...] = ()
    takes_spares: bool = False  # the top-level `fallback` list serves it

    @cached_property
    def routes(self) -> list[Route]:
        return [entry.route for entry in self.entries]

    @property
    def held_by_privacy(self) -> list[Route]:
        """The routes that the privacy floor keeps out."""
        return [exclusion.route for exclusion in self.excluded if exclusion.route and exclusion.by_privacy]


def build_chain(
    registry: Registry,
    named: Route | None,
    role_route: Route | None,
    fleet: Callable[[], Iterable[Route]],
    category_named: bool = False,
) -> Chain:
    """The chain for a request that names a route, or `auto` if `named` is None.

    `fleet` gives the free routes to go on with where the user has not said. Ranking is slow, so it is called only then.
    """
    builder = _ChainBuilder(registry, named)
    if role_route and role_route is not named:
        builder.add_chosen(role_route)
    if named and named.provider.is_login:
        builder.add_login(named)
    elif named:
        builder.add_named(named)
    else:
        builder.add_default(role_route, category_named)
    if builder.open_ended:
        for route in fleet():
            builder.add_automatic(route)
    if builder.takes_spares:
        builder.add_spares()
    return Chain(tuple(builder.entries), tuple(builder.excluded), builder.takes_spares)


def fleet_chain(registry: Registry, fleet: Iterable[Route]) -> Chain:
    """The free routes that tokenweir may pick by itself, whatever the default route is."""
    builder = _ChainBuilder(registry, None)
    for route in fleet:
        builder.add_automatic(route)
    return Chain(tuple(builder.entries), tuple(builder.excluded))


def only_route(registry: Registry, name: str, named: Route | None) -> Chain:
    """The chain that holds one route, whichever the request names. The user chose it by name, for every request."""
    route = registry.with_hosts(name)[0]
    exclusion = _exclusion_by_privacy(route, registry)
    if exclusion and rules_out(route, registry.settings.privacy):
        return Chain(excluded=(exclusion,))
    if named and named.id == route.id:
        return Chain((ChainEntry(named, Why.NAMED),))
    return Chain((ChainEntry(route, Why.CHOSEN),))


def exclusion_of_chosen(route: Route, registry: Registry) -> ExcludedRoute | None:
    """What keeps a route out even where the user's config names it as the default or a fallback."""
    reason = _why_shipped_has_lapsed(route, registry)
    if reason:
        return ExcludedRoute(route.id, reason, route)
    if is_enforced(route, registry.settings.privacy):
        return None
    return _exclusion_by_privacy(route, registry)


def _exclusion_of_automatic(route: Route, registry: Registry) -> ExcludedRoute | None:
    reason = why_not_automatic(route, registry)
    if reason:
        return ExcludedRoute(route.id, reason, route)
    if may_be_picked(route, registry.settings.privacy):
        return None
    return _exclusion_by_privacy(route, registry)


def _exclusion_by_privacy(route: Route, registry: Registry) -> ExcludedRoute | None:
    privacy = registry.settings.privacy
    if meets_floor(route, privacy):
        return None
    reason = f"{route.retention}, below privacy.minimum {privacy.minimum}"
    return ExcludedRoute(route.id, reason, route, by_privacy=True)


def _why_shipped_has_lapsed(route: Route, registry: Registry) -> str | None:
    """Why a shipped profile is no longer the free model that the user took it for."""
    if not registry.is_shipped(route.id):
        return None
    return why_not_automatic(route, registry)


def _leads_to_fleet(start: Route, registry: Registry) -> bool:
    """Whether `auto` may go on from `start` to models that the user did not name."""
    if _why_shipped_has_lapsed(start, registry):
        return True
    return _is_free_in_the_cloud(start) and not registry.has_own_fallback(start.id)


def _leads_to_spares(route: Route, registry: Registry) -> bool:
    """Every free model does, unless the user gave it an empty list, which says that nothing may follow."""
    stands_alone = registry.has_own_fallback(route.id) and not route.profile.fallback
    return _is_free_in_the_cloud(route) and not stands_alone


def _is_free_in_the_cloud(route: Route) -> bool:
    """Only such a route falls back unasked: whoever pays, or runs a model at home, chose it for a reason."""
    return route.free and not route.may_be_local


class _ChainBuilder:
    """Gathers routes and their fallbacks, each model once."""

    def __init__(self, registry: Registry, named: Route | None) -> None:
        self._registry = registry
        self._named = named
        self._adds_unasked = not (named and named.provider.is_login)
        self._models: set[str] = set()
        self.entries: list[ChainEntry] = []
        self.excluded: list[ExcludedRoute] = []
        self.open_ended = False  # the fleet follows
        self.takes_spares = False  # the top-level `fallback` list comes last

    def add_named(self, route: Route) -> None:
        """Add the route that the request names."""
        if self._admit_named(route):
            self._add_fallbacks(route)

    def add_login(self, route: Route) -> None:
        """Add the login that the request came with, and only what the user wrote to follow it."""
        if not self._admit_named(route):
            return
        keyed = self._registry.keyed_profile(route.provider, route.model)
        if keyed is None or not self._registry.has_own_fallback(keyed.id):
            self.takes_spares = True
        elif keyed.profile.fallback:  # an empty list says that nothing may follow
            self.takes_spares = True
            self._add_fallbacks(keyed)

    def add_chosen(self, route: Route) -> None:
        """Add a route that the user's config names."""
        if self._admit_chosen(route):
            self._add_fallbacks(route)

    def add_default(self, role_route: Route | None, category_named: bool) -> None:
        """Add what `auto` means: the default route, and the fleet if both that and the role's route lead to it."""
        default = self._registry.default_route
        open_ended = all(_leads_to_fleet(start, self._registry) for start in (role_route, default) if start)
        # A name such as `auto/speed` asks for the best of a category, which the default need not be.
        if default and not (open_ended and category_named):
            self.add_chosen(default)
        self.open_ended |= open_ended
        # A role may be kept at home on purpose, and the list was not written with that role in mind.
        if not (role_route and role_route.may_be_local):
            self.takes_spares = True

    def add_automatic(self, route: Route) -> None:
        """Add a route that nobody asked for. It leads further only by a list that the user wrote."""
        exclusion = _exclusion_of_automatic(route, self._registry)
        if self._admit(route, Why.AUTOMATIC, exclusion) and self._registry.has_own_fallback(route.id):
            self._add_fallbacks(route)

    def add_spares(self) -> None:
        """Add the top-level `fallback` list, and then what the user wrote to follow the routes on it."""
        admitted: list[Route] = []
        for name in self._registry.settings.fallback:
            route = self._registry.find(name)
            if route is None:
                self.excluded.append(ExcludedRoute(name, "named by `fallback`, but not a profile or provider/model"))
            elif self._admit(route, Why.SPARE, exclusion_of_chosen(route, self._registry)):
                admitted.append(route)
        for route in admitted:
            self._add_fallbacks(route)

    def _add_fallbacks(self, start: Route) -> None:
        """Add all that follows `start`, breadth first: a route's own list outranks the lists of the routes on it."""
        waiting = [start]
        while waiting:
            route = waiting.pop(0)
            self.takes_spares |= _leads_to_spares(route, self._registry)
            for host in self._registry.other_hosts.get(route.id, ()):
                self._admit(host, Why.CHOSEN, _exclusion_by_privacy(host, self._registry))
            if self._registry.has_own_fallback(route.id):
                waiting += [hop for hop in self._listed_fallbacks(route) if self._admit_chosen(hop)]
            elif self._adds_unasked and _is_free_in_the_cloud(route):
                self.open_ended = True
                for hop in self._listed_fallbacks(route):
                    self.add_automatic(hop)

    def _listed_fallbacks(self, route: Route) -> Iterable[Route]:
        """The routes on a profile's `fallback` list. A name that does not resolve is noted as excluded."""
        for name in route.profile.fallback or ():
            hop = self._registry.find(name, route.provider)
            if hop:
                yield hop
            else:
                reason = f"named by `{route.id}`, but not a profile or a live model"
                self.excluded.append(ExcludedRoute(name, reason))

    def _admit_named(self, route: Route) -> bool:
        """Only a floor that the user wrote rules it out."""
        exclusion = None
        if rules_out(route, self._registry.settings.privacy):
            exclusion = _exclusion_by_privacy(route, self._registry)
        return self._admit(route, Why.NAMED, exclusion)

    def _admit_chosen(self, route: Route) -> bool:
        return self._admit(route, Why.CHOSEN, exclusion_of_chosen(route, self._registry))

    def _admit(self, route: Route, why: Why, exclusion: ExcludedRoute | None) -> bool:
        """Enter a route or its exclusion, and say whether the chain has grown."""
        if route.key in self._models:
            return False
        if exclusion:
            if all(earlier.name != exclusion.name for earlier in self.excluded):
                self.excluded.append(exclusion)
            return False
        if route is self._named:  # even where a role's fallbacks reach it first
            why = Why.NAMED
        self._models.add(route.key)
        self.entries.append(ChainEntry(route, why))
        self.excluded = [earlier for earlier in self.excluded if earlier.name != route.id]
        return True
