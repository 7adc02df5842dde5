"""Which route a request tries next, and when it stops trying."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Protocol

from ..profiles.route import Route
from ..request.facts import RequestFacts
from ..store.outcomes import FailureKind
from ..store.records import Cooldown
from .chain import ChainEntry, Why
from .failures import CLASSES, Failure
from .logins import is_plan_limit
from .no_route import FailedRoute
from .pins import is_worth_return
from .quota.shortage import Shortage


class Availability(Protocol):
    """What keeps a route from being tried. It can change during a search, as other requests fail and succeed."""

    def why_unreachable(self, route: Route) -> str | None: ...

    def cooldown(self, route: Route, now: float) -> Cooldown | None: ...


class Search:
    """One request's way through its chain. Ask `next` for a route, and tell `note` of each that fails."""

    def __init__(
        self,
        facts: RequestFacts,
        chain: Sequence[ChainEntry],
        availability: Availability,
        now: float,
        *,
        moves_running_sessions: bool,
        fallback_depth: int,
    ) -> None:
        self._facts = facts
        self._chain = list(chain)
        self._availability = availability
        self._failed: dict[str, FailedRoute] = {}
        self._waiting = self._in_order(moves_running_sessions, now)
        self._cooling: list[ChainEntry] = []  # passed over for a cooldown, and so the last resorts
        self._short: list[ChainEntry] = []  # passed over for what their quota headers said, which may be wrong
        self._retaken: str | None = None  # the one of those that is being tried after all
        self._tries_left = math.inf if facts.named else 1 + fallback_depth

    @property
    def failed(self) -> list[FailedRoute]:
        """The routes that failed or were passed over so far, in the order that they came up."""
        return [failed for route_id, failed in self._failed.items() if route_id != self._retaken]

    def next(self, now: float, running: Collection[ChainEntry] = ()) -> ChainEntry | None:
        """Take the next route to try, beside those `running`. Healthy routes come first, and then the last resorts."""
        entry = self._next_healthy(now, running)
        if entry:
            return replace(entry, backup=self._backup(now, running))
        if running:
            return None
        if self._short:
            entry = self._short.pop(0)
            self._retaken = entry.route.id
            return replace(entry, backup=None)
        return self._next_cooling(now)

    def note(self, entry: ChainEntry, failed: FailedRoute, now: float) -> None:
        """Take in a route's failure, which may rule out other routes or end the search."""
        self._failed[entry.route.id] = failed
        self._retaken = None
        if isinstance(failed.failure, Shortage):
            self._short.append(entry)
        if failed.kind == FailureKind.SAFETY_STOP:
            self._short = []
        if failed.kind != FailureKind.UNFIT:
            self._tries_left -= 1
        if self._speaks_for_provider(failed):
            self._waiting = [other for other in self._waiting if other.route.provider is not entry.route.provider]
        if self._is_final(entry, failed):
            self._end()
        elif self._tries_left <= 0:
            self._skip_to_spares(now)

    def has_alternative(self, now: float) -> bool:
        """Whether a healthy route would be tried next, if the one being tried now failed."""
        return self._alternative(now) is not None

    def deserves_second_try(self, failed: FailedRoute) -> bool:
        """Whether the provider refused something that another build of the request would leave out."""
        if failed.route.passthrough or failed.failure is None or not failed.failure.status:
            return False
        if failed.kind == FailureKind.OVERFLOW:
            return self._facts.is_compaction and not self._facts.extends_last_request
        return failed.kind == FailureKind.FOREIGN_REASONING

    def _next_healthy(self, now: float, running: Collection[ChainEntry] = ()) -> ChainEntry | None:
        for entry in list(self._waiting):
            if not all(self._may_race(entry.route, other.route) for other in running):
                continue
            self._waiting.remove(entry)
            obstacle = self._obstacle(entry, now)
            if obstacle is None:
                return entry
            self._failed[entry.route.id] = obstacle
            if obstacle.cooldown:
                self._cooling.append(entry)
        return None

    def _next_cooling(self, now: float) -> ChainEntry | None:
        while self._cooling:
            entry = self._cooling.pop(0)
            if self._is_last_resort(entry, now):
                return entry
        return None

    def _alternative(self, now: float) -> Route | None:
        ahead = self._waiting if self._tries_left > 1 else self._spares()
        return next((entry.route for entry in ahead if self._obstacle(entry, now) is None), None)

    def _backup(self, now: float, running: Collection[ChainEntry]) -> Route | None:
        """The route that would get the request, if the one just taken turned out to be short of quota."""
        if running:
            return next(iter(running)).route
        alternative = self._alternative(now)
        if alternative is None and self._short:
            return self._short[0].route
        return alternative

    def _spares(self) -> list[ChainEntry]:
        return [entry for entry in self._waiting if entry.why is Why.SPARE]

    def _skip_to_spares(self, now: float) -> None:
        """The tries are used up. The user's `fallback` list is there for just that case, so it alone stays."""
        spares = self._spares()
        self._waiting = [entry for entry in self._waiting if entry not in spares]
        untried = self._next_healthy(now) or self._next_cooling(now)
        if untried:
            self._failed[untried.route.id] = FailedRoute(untried.route, Failure(FailureKind.UNTRIED))
        self._end()
        self._waiting = spares

    def _is_unexplained(self, failed: FailedRoute) -> bool:
        return failed.failure is not None and failed.failure.is_unexplained(self._facts.conversation.fields)

    def _speaks_for_provider(self, failed: FailedRoute) -> bool:
        """Whether the provider's other models would refuse this request in the same way."""
        if failed.kind == FailureKind.CLIENT_REFUSED:
            return failed.cooldown is None
        siblings = [other for other in self.failed if other.route.provider is failed.route.provider]
        return sum(self._is_unexplained(other) for other in siblings) > 1

    def _end(self) -> None:
        self._waiting = []
        self._cooling = []

    def _pinned(self) -> list[ChainEntry]:
        """The entry that the session is pinned to, if the chain holds it."""
        pin = self._facts.pin
        if pin is None or pin.rechosen:
            return []
        return [entry for entry in self._chain if entry.route.id == pin.route][:1]

    def _in_order(self, moves_running_sessions: bool, now: float) -> list[ChainEntry]:
        """The chain, with the route that the session is pinned to moved to the front."""
        pinned = self._pinned()
        if not moves_running_sessions and (self._facts.pin or self._facts.has_replies):
            return pinned or self._chain[:1]
        if not pinned:
            return list(self._chain)
        first = self._worth_returning_to(pinned[0], now) + pinned
        return first + [entry for entry in self._chain if entry not in first]

    def _worth_returning_to(self, pinned: ChainEntry, now: float) -> list[ChainEntry]:
        """Of the routes that the session fell past: any after a reset, and cheaper ones when a user turn begins."""
        facts = self._facts
        passed = self._chain[: self._chain.index(pinned)]
        if facts.identity.is_side_call:
            return []
        if not (facts.pin and facts.pin.released):
            passed = [entry for entry in passed if is_worth_return(entry.route, pinned.route) and facts.opens_turn]
        return [entry for entry in passed if not self._availability.cooldown(entry.route, now)]

    def _obstacle(self, entry: ChainEntry, now: float) -> FailedRoute | None:
        if entry.is_hop:
            reason = self._availability.why_unreachable(entry.route)
            if reason:
                return FailedRoute(entry.route, Failure(FailureKind.UNFIT, detail=reason))
        cooldown = self._availability.cooldown(entry.route, now)
        if cooldown:
            return FailedRoute(entry.route, cooldown=cooldown)
        return None

    def _may_race(self, route: Route, running: Route) -> bool:
        """Whether `route` may start while `running` is still being waited for."""
        if route.provider is running.provider:  # its models mostly share a quota
            return False
        # Speed is no reason to pay, to go to the cloud, or to ignore a role's own route.
        if route.paid and not running.paid:
            return False
        if running.retention == "local" and route.retention != "local":
            return False
        role_route = self._facts.role_route
        return role_route is None or running.id != role_route.id

    def _is_last_resort(self, entry: ChainEntry, now: float) -> bool:
        """Whether a route's cooldown was only our own caution, so that it is worth a try when all else has failed."""
        cooldown = self._availability.cooldown(entry.route, now)
        if cooldown is None or entry.route.provider.is_login:  # the client then hears the vendor's own answer
            return True
        if cooldown.spent_until > now:
            return False
        if cooldown.kind == FailureKind.CHARGED:
            return not entry.is_hop
        if CLASSES[cooldown.kind].transient or cooldown.kind == FailureKind.QUOTA:
            return True
        return entry.route.id == self._facts.pinned_route or entry == self._chain[0]

    def _is_final(self, entry: ChainEntry, failed: FailedRoute) -> bool:
        """Whether the failure is about the request. From a route new to the session, it may be about that route."""
        if failed.kind == FailureKind.SAFETY_STOP:  # another route's answer would be a way around the stop
            return True
        if entry.route.provider.is_login and failed.failure:
            return not (is_plan_limit(failed.failure) or isinstance(failed.failure, Shortage))
        if failed.kind == FailureKind.OVERFLOW:
            return entry.route.id == self._facts.pinned_route and self._facts.can_compact
        if failed.kind != FailureKind.BAD_REQUEST or self._is_unexplained(failed):
            return False
        return self._believes_refusal(entry)

    def _believes_refusal(self, entry: ChainEntry) -> bool:
        pinned_route = self._facts.pinned_route
        if entry.route.id == pinned_route and not entry.is_hop:
            return True
        refusers = [other.route.id for other in self.failed if other.kind == FailureKind.BAD_REQUEST]
        # A fallback's word alone is not enough: the user has no way to move a session off it.
        is_trusted = len(refusers) > 1 or entry == self._chain[0]
        is_about_request = pinned_route in refusers or not self._facts.has_replies
        return is_trusted and is_about_request
