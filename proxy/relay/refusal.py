"""Tells the client why no route answered: with a provider's own error where one fits, and otherwise with ours."""

import asyncio

from ...config.paths import portable_name
from ...core.errors import RequestError
from ...core.log import log
from ...opencode.requests.retry_text import final_text, is_retried
from ...profiles.route import Route
from ...routing import floor, no_route
from ...routing.failures import Failure
from ...routing.logins import is_plan_limit, vendors_answer
from ...routing.no_route import FailedRoute
from ...routing.waiting import with_offer
from ...routing.way_out import Means
from ...snapshot.credentials import why_unreachable
from ...snapshot.fallback_list import keyed_offers
from ...store.outcomes import FailureKind
from .incoming import Incoming
from .recipient import Recipient
from .reply import profile_header
from .spent import Offer, note_if_spent

_RETRY_HEADERS = ("retry-after", "retry-after-ms", "x-should-retry")


async def explain_no_answer(incoming: Incoming, failed: list[FailedRoute], client: Recipient) -> None:
    """Relay a provider's error, or raise a `RequestError`."""
    outcomes = "; ".join(f"{each.route.id}: {each.reason}" for each in failed)
    log.info(f"{incoming.facts.identity.role} -> no route answered ({outcomes or 'none is allowed'})")
    vendors = vendors_answer(failed)
    if vendors is None or vendors.failure is None:
        await _explain(incoming, failed, client)
        return
    if is_plan_limit(vendors.failure):
        await _refuse_if_waiting(incoming, failed)
    await _relay_as_it_came(incoming, vendors.route, vendors.failure, client)


async def _explain(incoming: Incoming, failed: list[FailedRoute], client: Recipient) -> None:
    relayed = next((each for each in failed if each.kind == FailureKind.SAFETY_STOP), None)
    if relayed is None:
        relayed = _own_refusal(incoming, failed)
    if relayed is None:
        await _refuse_if_capped(incoming, failed)
        failed = no_route.decisive(failed)
        _refuse_if_below_floor(incoming, failed)
        _refuse_if_too_long(incoming, failed)
        relayed = no_route.relayable(failed)
    if relayed is None or relayed.failure is None:
        raise _offering(await _no_route_error(incoming, failed), await note_if_spent(incoming, failed))
    if relayed.kind == FailureKind.QUOTA:
        await _refuse_if_waiting(incoming, failed)
    elif relayed.kind == FailureKind.RATE_LIMIT:  # the client retries it, but its turn may end all the same
        await note_if_spent(incoming, failed)
    await _relay_error(incoming, relayed.route, relayed.failure, client)


async def _refuse_if_waiting(incoming: Incoming, failed: list[FailedRoute]) -> None:
    """A provider's own error would set off retries, and would not say that the turn goes on."""
    offer = await note_if_spent(incoming, failed)
    if offer and offer.wish.is_on:
        raise _offering(await _no_route_error(incoming, failed), offer)


async def _no_route_error(incoming: Incoming, failed: list[FailedRoute]) -> RequestError:
    from_opencode = incoming.facts.identity.from_opencode
    means = await _means(incoming)
    return no_route.no_route_error(failed, incoming.chain, means, from_opencode, incoming.services.now())


def _offering(error: RequestError, offer: Offer | None) -> RequestError:
    if offer is None:
        return error
    return with_offer(error, offer.wish, offer.text)


async def _relay_as_it_came(incoming: Incoming, route: Route, failure: Failure, client: Recipient) -> None:
    """An error that came as an event of a stream goes on as one."""
    headers = {"content-type": "application/json", **failure.headers, **profile_header(route)}
    body = failure.body
    if failure.event and incoming.facts.conversation.stream:
        headers["content-type"] = "text/event-stream"
        body = incoming.arrival.dialect.writer.error_frames(failure.event)
    await client.start(failure.status, headers, len(body))
    await client.write(body, last=True)


def _own_refusal(incoming: Incoming, failed: list[FailedRoute]) -> FailedRoute | None:
    """The first choice's refusal, if the search began with one. What the routes after it said matters less."""
    if failed and failed[0].kind == FailureKind.BAD_REQUEST and failed[0].route.id == incoming.chain.routes[0].id:
        return failed[0]
    return None


async def _means(incoming: Incoming) -> Means:
    snapshot = incoming.snapshot
    services = incoming.services

    def is_available(route: Route) -> bool:
        if why_unreachable(route, incoming.arrival.caller, snapshot, incoming.facts.identity.from_opencode):
            return False
        return not services.health.cooldown_of(route, incoming.account_for(route), services.now())

    who = incoming.facts.identity
    caps_reached = await services.meter.caps_reached(who.session, who.parent)
    config_file = portable_name(snapshot.sources.file)
    return Means(snapshot.settings.privacy, config_file, keyed_offers(snapshot), is_available, caps_reached)


async def _refuse_if_capped(incoming: Incoming, failed: list[FailedRoute]) -> None:
    facts = incoming.facts
    if failed and no_route.is_stopped_by_cap(failed, facts.pinned_route or failed[0].route.id, facts.can_compact):
        trial = incoming.snapshot.sources.trial
        if trial:  # or the comparison would count the run as a task that failed
            await asyncio.to_thread(trial.limit_file.write_text, failed[0].reason)
        error = no_route.cap_error(failed, facts.identity.from_opencode, incoming.services.now())
        raise _offering(error, await note_if_spent(incoming, failed))


def _refuse_if_below_floor(incoming: Incoming, failed: list[FailedRoute]) -> None:
    facts = incoming.facts
    privacy = incoming.snapshot.settings.privacy
    if facts.named is None or facts.choices.use or not floor.rules_out(facts.named, privacy):
        return
    # A role's own route may have been tried. Unless compacting or waiting would help, the floor is the cause.
    hopeless = {FailureKind.UNFIT}
    if not facts.can_compact:
        hopeless.add(FailureKind.OVERFLOW)
    if all(each.kind in hopeless for each in failed):
        raise floor.refusal(facts.named, privacy, facts.identity.from_opencode)


def _refuse_if_too_long(incoming: Incoming, failed: list[FailedRoute]) -> None:
    """Ask the client to compact, but not twice in a row: OpenCode 1 compacts for as long as it is told to."""
    if all(each.kind != FailureKind.OVERFLOW for each in failed):
        return
    identity = incoming.facts.identity
    asks_to_compact = True
    if identity.from_opencode and not identity.is_side_call:
        asks_to_compact = not incoming.facts.session.told_to_compact
        incoming.services.sessions.note_told_to_compact(identity.session, asks_to_compact)
    raise no_route.overflow_error(failed, asks_to_compact)


async def _relay_error(incoming: Incoming, route: Route, failure: Failure, client: Recipient) -> None:
    """Pass on a provider's error: as it came if it is in the client's dialect, and otherwise its message."""
    body = failure.body
    status = _error_status(failure)
    headers = profile_header(route)
    if failure.kind == FailureKind.SAFETY_STOP:
        headers["x-should-retry"] = "false"
        if failure.status == 200:
            body = failure.bare_error
        if incoming.facts.identity.from_opencode and is_retried(status, body):
            raise RequestError(final_text(failure.message), 400, final_text(failure.detail or failure.kind), headers)
    if incoming.facts.dialect_for(route) is not incoming.arrival.dialect:
        advice = {name: value for name, value in failure.headers.items() if name in _RETRY_HEADERS}
        raise RequestError(failure.message, status, failure.detail or failure.kind, advice | headers)
    await client.start(status, {"content-type": "application/json", **failure.headers, **headers}, len(body))
    await client.write(body, last=True)


def _error_status(failure: Failure) -> int:
    """The provider's status, unless the error came inside a reply that began well."""
    return failure.status if failure.status >= 400 else failure.traits.status
