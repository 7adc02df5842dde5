"""Holds back a request that a route's quota has no room for, and reads what each reply says is left."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from ...core.log import log_defect
from ...profiles.route import Route
from ...routing.chain import ChainEntry
from ...routing.failures import AttemptError
from ...routing.no_route import FailedRoute
from ...routing.quota.book import Ticket
from ...routing.quota.level import Demand
from ...routing.quota.shortage import Shortage, shortage_of, worth_waiting
from ..state.services import Services
from ..upstream.transport import UpstreamReply
from .incoming import Incoming
from .outgoing import Outgoing

_MARGIN = 0.05  # seconds added to a wait, so that the request does not arrive just too soon

Outcome = TypeVar("Outcome")


@dataclass(frozen=True, slots=True)
class QuotaClaim:
    """A request that counts against its route's quota, until a reply's headers show it or the attempt ends."""

    services: Services
    route: Route
    ticket: Ticket

    def note_reply(self, reply: UpstreamReply) -> None:
        services = self.services
        self.end()
        try:
            readings = services.quota_headers.read(self.route.provider.kind, reply.headers, services.now())
            services.quotas.note_reply(self.ticket, readings, was_served=reply.status < 300)
        except Exception as defect:
            log_defect("a reply's quota headers could not be read", defect)

    def end(self) -> None:
        self.services.quotas.end(self.ticket)


def claim_quota(incoming: Incoming, outgoing: Outgoing, entry: ChainEntry, account: str) -> QuotaClaim:
    """Raises `AttemptError` if the request would be refused and another route may take it."""
    services = incoming.services
    now = services.now()
    subject = (entry.route.key, account)
    demand = _demand_of(incoming, outgoing)
    longest = services.quotas.longest_wait(subject, demand, now)
    if longest and entry.backup:
        wait, reading = longest
        raise AttemptError(shortage_of(reading, wait))
    return QuotaClaim(services, entry.route, services.quotas.begin(subject, demand, now))


async def waiting_for_quota(
    incoming: Incoming, entry: ChainEntry, open_route: Callable[[], Awaitable[Outcome | FailedRoute]]
) -> Outcome | FailedRoute:
    """Open a route, and again after a pause if its quota will soon have room. Others may take that room first."""
    outcome = await open_route()
    waited = 0.0
    while entry.backup and isinstance(outcome, FailedRoute) and isinstance(outcome.failure, Shortage):
        wait = outcome.failure.wait or 0
        if waited + wait > worth_waiting(incoming.facts, entry.route, entry.backup):
            break
        await incoming.services.clock.pause(wait + _MARGIN)
        waited += wait + _MARGIN
        outcome = await open_route()
    return outcome


def _demand_of(incoming: Incoming, outgoing: Outgoing) -> Demand:
    """Where a size is in doubt it is the smaller one, so that the provider gets to decide."""
    fit = outgoing.fit
    route = outgoing.target.route
    prompt = fit.expected_tokens
    cached = int(prompt * fit.cached_tokens / max(fit.tokens_after, 1))
    if fit.visit is None and incoming.facts.has_replies:  # nothing is known of the cache
        cached = prompt
    longest_reply = incoming.facts.conversation.max_tokens or 0
    if route.output_limit:
        longest_reply = min(longest_reply, route.output_limit)
    if route.context:
        longest_reply = min(longest_reply, max(0, route.context - prompt))
    return Demand(prompt, max(0, prompt - cached), longest_reply)
