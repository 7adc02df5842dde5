"""Remembers a request of OpenCode's that found every route spent, so that its turn can go on later."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

from ...routing.failures import CLASSES
from ...routing.needs import needs_of
from ...routing.no_route import FailedRoute
from ...routing.waiting import Wish, offer_text, waits_so_far, when_text, wish_of
from ...snapshot.choices import wanted_route
from ...snapshot.credentials import why_unreachable
from ...store.records import SpentTurn
from ..state.spent_turns import return_times
from .incoming import Incoming


@dataclass(frozen=True, slots=True)
class Offer:
    """What to tell the user about waiting."""

    wish: Wish
    text: str


async def note_if_spent(incoming: Incoming, failed: list[FailedRoute]) -> Offer | None:
    """Stores the refusal if waiting can mend it. The offer is only for a top session that has our plugin."""
    identity = incoming.facts.identity
    if not identity.from_opencode or identity.role == "title" or incoming.snapshot.sources.trial:
        return None
    services = incoming.services
    unsorted = _turn_of(incoming, failed)
    times = await return_times(services, identity.session, unsorted)
    now = services.now()
    spent = {route_id: time for route_id, time in times.items() if time > now and route_id in unsorted.accounts}
    back_at = min(spent.values(), default=math.inf)
    if math.isinf(back_at):
        return None
    turn = _sorted(unsorted, spent, failed)
    services.sessions.note_spent(identity.session, turn)
    await services.saved()
    wish = wish_of(incoming.arrival.caller.headers, incoming.snapshot.settings.jobs.resume)
    if not wish.has_plugin or identity.parent:
        return None
    return Offer(wish, offer_text(wish, when_text(back_at, now), turn.waits))


def _sorted(turn: SpentTurn, spent: Collection[str], failed: list[FailedRoute]) -> SpentTurn:
    return replace(
        turn,
        accounts={route_id: turn.accounts[route_id] for route_id in spent},
        no_help=[route_id for route_id in turn.no_help if route_id not in spent],
        may_pass=any(CLASSES[each.kind].transient for each in failed if each.route.id not in spent),
    )


def _turn_of(incoming: Incoming, failed: list[FailedRoute]) -> SpentTurn:
    """The record, before its routes are sorted into those that are spent and the rest."""
    facts = incoming.facts
    caller = incoming.arrival.caller
    needs = needs_of(facts, None)
    with_keys = [
        route for route in incoming.chain.routes if not why_unreachable(route, caller, incoming.snapshot, True)
    ]
    return SpentTurn(
        time=incoming.services.now(),
        accounts={each.route.id: incoming.account_for(each.route) for each in failed},
        no_help=[route.id for route in with_keys],
        waits=waits_so_far(facts.conversation.parts),
        parent=facts.identity.parent,
        role=facts.identity.role,
        named=wanted_route(facts),
        keyed_provider=caller.provider.id if caller.key else "",
        category=needs.category,
        category_named=needs.category_named,
        tools=needs.tools,
        images=needs.images,
        tokens=needs.tokens,
        pinned=needs.current,
    )
