"""Tries the routes that the search gives, until one answers."""

from collections.abc import Collection
from dataclasses import dataclass

from ...profiles.route import Route
from ...routing.chain import ChainEntry
from ...routing.logins import why_bound_to_login
from ...routing.no_route import FailedRoute
from ...routing.search import Search
from ...snapshot.credentials import why_unreachable
from ...store.outcomes import FailureKind
from ...store.records import Cooldown
from .attempt import Answer, Attempt
from .incoming import Incoming
from .quota_step import waiting_for_quota
from .race import Race
from .refit import open_fitted


class _SafetyStopError(Exception):
    """Ends a race at once: another route's answer would be a way around the stop."""


@dataclass(frozen=True, slots=True)
class _Availability:
    """Answers the search's questions from this caller's keys and the routes' health."""

    incoming: Incoming

    def why_unreachable(self, route: Route) -> str | None:
        incoming = self.incoming
        facts = incoming.facts
        reason = why_unreachable(route, incoming.arrival.caller, incoming.snapshot, facts.identity.from_opencode)
        return reason or why_bound_to_login(facts, route)

    def cooldown(self, route: Route, now: float) -> Cooldown | None:
        health = self.incoming.services.health
        if not health.cooldowns:  # the usual case, which need not hash a key
            return None
        return health.cooldown_of(route, self.incoming.account_for(route), now)


def start_search(incoming: Incoming) -> Search:
    settings = incoming.snapshot.settings
    return Search(
        incoming.facts,
        incoming.chain.entries,
        _Availability(incoming),
        incoming.services.now(),
        moves_running_sessions=settings.failover.running_sessions,
        fallback_depth=settings.auto.fallback_depth,
    )


async def first_answer(incoming: Incoming, search: Search) -> Answer | None:
    """The first route to give real output, or None once the search has run out."""
    services = incoming.services
    settings = incoming.snapshot.settings.failover

    def next_entry(running: Collection[ChainEntry] = ()) -> ChainEntry | None:
        return search.next(services.now(), running)

    width = incoming.facts.choices.race or settings.race
    hedge = settings.hedge and incoming.facts.choices.race != 1
    try:
        if (width > 1 or hedge) and not incoming.facts.has_login:
            race = Race(next_entry, lambda entry: _try(incoming, search, entry), Answer.aclose, services.latency)
            return await race.winner(width, hedge)
        while entry := next_entry():
            answer = await _try(incoming, search, entry)
            if answer:
                return answer
        return None
    except _SafetyStopError:
        return None


async def _try(incoming: Incoming, search: Search, entry: ChainEntry) -> Answer | None:
    """Try one route, twice if its refusal can be mended, and tell the search if it fails."""
    now = incoming.services.now

    def has_alternative() -> bool:
        # A login is left only at its plan's limit, so giving up on a slow one would gain nothing.
        return not entry.route.provider.is_login and search.has_alternative(now())

    outcome = await waiting_for_quota(incoming, entry, lambda: open_fitted(incoming, entry, has_alternative))
    if isinstance(outcome, FailedRoute) and search.deserves_second_try(outcome):
        outcome = await Attempt(incoming, entry, has_alternative).open(after=outcome.kind)
    if isinstance(outcome, Answer):
        return outcome
    search.note(entry, outcome, now())
    if outcome.kind == FailureKind.SAFETY_STOP:
        raise _SafetyStopError
    return None
