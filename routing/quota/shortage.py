"""A route has too little quota for a request: how to say so, and how long it is worth waiting for."""

import math
from dataclasses import dataclass

from ...core.durations import duration
from ...profiles.route import Route
from ...request.facts import RequestFacts
from ...store.outcomes import FailureKind
from ...store.quota import Reading
from ..failures import Failure

BRIEF_WAIT = 2  # seconds, where the next route would do as well
WAIT_TO_STAY = 15  # seconds, where moving would lose a cache or begin to cost money


@dataclass(frozen=True, slots=True)
class Shortage(Failure):
    """Why a request was not sent, though it still may be if no other route answers. No fault of the route."""


def shortage_of(reading: Reading, wait: float) -> Shortage:
    """The shortage of an allowance that will have room in `wait` seconds, which may be never."""
    if math.isinf(wait):
        words = f"the request is larger than its whole quota ({reading.limit:,.0f} {reading.name})"
    else:
        words = f"too little quota left ({reading.name}), enough in {duration(wait)}"
    return Shortage(FailureKind.UNFIT, detail=words, wait=wait)


def worth_waiting(facts: RequestFacts, route: Route, backup: Route) -> float:
    """The most seconds to wait for a route's quota, rather than go on to `backup`."""
    has_cache = facts.has_replies and route.id == facts.pinned_route
    begins_to_cost = backup.paid and not route.paid
    if has_cache or begins_to_cost:
        return WAIT_TO_STAY
    return BRIEF_WAIT
