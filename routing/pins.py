"""The route that a session is pinned to. Moving loses the cache, so it takes a reason."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..profiles.route import Route
from ..request.facts import RequestFacts
from ..store.records import Pin, SessionState
from .no_route import FailedRoute


def is_cheaper(route: Route, current: Route) -> bool:
    """A model with no known price may cost anything, so only one that costs nothing is cheaper."""
    if current.free or current.self_hosted:
        return False
    if route.free or route.self_hosted:
        return True
    if route.cost is None or current.cost is None:
        return False
    return route.cost.input + route.cost.output < current.cost.input + current.cost.output


def is_worth_return(route: Route, current: Route) -> bool:
    """A login is what the user picked, and is paid for already."""
    return route.provider.is_login or is_cheaper(route, current)


def pin_to(
    facts: RequestFacts,
    route: Route,
    top_of_chain: Route,
    foreign_reasoning: str,
    passed_over: Sequence[FailedRoute] = (),
) -> Pin:
    """The session's pin once `route` has answered. It remembers its first choice until it is released.

    A session that a cap has moved is released from the start, so that it returns as soon as the cap allows.
    """
    first_choice = top_of_chain.id
    if facts.pin and facts.pin.home and not facts.pin.released:
        first_choice = facts.pin.home
    released = any(failed.cap_lines for failed in passed_over)
    return Pin(route.id, foreign_reasoning, first_choice, released, mode=facts.choices.mode)


def is_detour(facts: RequestFacts, passed_over: list[FailedRoute], top_of_chain: Route) -> bool:
    """Whether the session's own route refused only this request, for no reason that we know. The session stays."""
    own_route = facts.pinned_route or top_of_chain.id
    failures = [failed.failure for failed in passed_over if failed.route.id == own_route]
    return any(failure and failure.is_unexplained(facts.conversation.fields) for failure in failures)


def release_pins(sessions: Mapping[str, SessionState], routes: list[Route] | None) -> dict[str, SessionState]:
    """The sessions that fell back from `routes`, or from any, each with those pins released."""
    changed: dict[str, SessionState] = {}
    for session_id, session in sessions.items():
        released = {name: replace(pin, released=True) for name, pin in session.lanes.items() if _fell_back(pin, routes)}
        if released:
            changed[session_id] = replace(session, lanes=session.lanes | released)
    return changed


def _fell_back(pin: Pin, routes: list[Route] | None) -> bool:
    if pin.home == pin.route:
        return False
    return routes is None or any(route.id == pin.home for route in routes)
