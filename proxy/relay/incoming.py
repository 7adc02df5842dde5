"""Reads a request as it arrived, and works out who is asking for what."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from ...core.errors import RequestError
from ...dialects.address import NOTHING_IN_URL, InUrl
from ...dialects.conversation import Conversation
from ...dialects.dialect import Dialect
from ...opencode.requests.identity import SessionOpening, identify, named_session
from ...profiles.providers import UPSTREAM
from ...profiles.registry import AUTO, AUTO_NAMES, Registry
from ...profiles.route import Route
from ...request.analyses import Analyses
from ...request.facts import RequestFacts
from ...routing.chain import Chain
from ...routing.needs import needs_of
from ...snapshot.choices import chooser_of, chosen_chain
from ...snapshot.credentials import Caller, account_of, account_of_login, key_for
from ...snapshot.snapshot import ConfigSnapshot
from ..state.services import Services

LONG_READ = 512 * 1024  # new bytes; more than this are worked through off the event loop

Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class Arrival:
    """A request as the client sent it."""

    caller: Caller
    dialect: Dialect
    body: bytes
    query: str = ""
    default_url: bool = False  # its URL names no provider
    in_url: InUrl = NOTHING_IN_URL
    path: str = ""  # under the provider's base URL

    @property
    def cache_key(self) -> str:
        """Its place in the history cache, which is needed before the body has been read."""
        return named_session(self.caller.headers) or ""


@dataclass(frozen=True, slots=True)
class Incoming:
    """A request's facts, with what the relay needs in order to send it on. Decisions get the facts alone."""

    facts: RequestFacts
    chain: Chain
    arrival: Arrival
    snapshot: ConfigSnapshot  # as it was on arrival, whatever is reloaded meanwhile
    services: Services
    arrived_at: float  # by the event loop's clock

    def key_for(self, route: Route) -> str | None:
        return key_for(route.provider, self.arrival.caller, self.snapshot, route.paid)

    def account_for(self, route: Route) -> str:
        """Whose cooldowns and quota a request to the route has."""
        if route.provider.is_login:
            return account_of_login(self.arrival.caller)
        return account_of(self.key_for(route))


async def without_blocking(new_bytes: int, work: Callable[[], Result]) -> Result:
    if new_bytes > LONG_READ:
        return await asyncio.to_thread(work)
    return work()


async def read_incoming(services: Services, arrival: Arrival) -> Incoming:
    arrived_at = asyncio.get_running_loop().time()
    snapshot = services.snapshot
    caller = arrival.caller
    analyses = await _read_body(arrival, services.history_cache.take(arrival.cache_key))
    identity = identify(caller.headers, analyses.conversation, analyses.fold(SessionOpening, SessionOpening))
    named = _named_route(arrival, analyses.conversation.model, snapshot.registry)
    role_route = snapshot.registry.role_routes.get(identity.role)
    asked = named.id if named else analyses.conversation.model
    choices = services.sessions.choices_for(identity, asked, chooser_of(caller.headers))
    session = services.sessions.view(identity.session)
    facts = RequestFacts(analyses, identity, session, named, role_route, caller.provider, choices)
    keyed_provider = caller.provider if caller.key else None
    needs = needs_of(facts, keyed_provider)
    if choices.use:
        chain = chosen_chain(snapshot, facts, needs)
    else:
        chain = snapshot.chain(named, identity.role, needs)
    return Incoming(facts, chain, arrival, snapshot, services, arrived_at)


async def _read_body(arrival: Arrival, previous: Analyses | None) -> Analyses:
    """Parse what the body adds to the session's previous request."""
    earlier = None
    new_bytes = len(arrival.body)
    if previous:
        earlier = previous.conversation
        new_bytes -= len(earlier.body)
    conversation = await without_blocking(
        new_bytes, lambda: Conversation(arrival.dialect, arrival.body, earlier, arrival.in_url)
    )
    return Analyses(conversation, previous)


def _named_route(arrival: Arrival, model: str, registry: Registry) -> Route | None:
    """The route that the request names, or None if it asks for `auto`."""
    provider = arrival.caller.provider
    if provider.is_login or model.partition("/")[0] != AUTO:
        return registry.requested(provider, model, arrival.default_url, arrival.dialect.name)
    if model not in AUTO_NAMES:
        raise RequestError(f"unknown category; use one of: {', '.join(AUTO_NAMES)}", 404, "model_not_found")
    is_own_server = provider.id == UPSTREAM or registry.is_local(provider)
    if is_own_server and not registry.default_route:
        fix = "set `default_profile` to say where it starts, or use /opencode/v1"
        raise RequestError(f"`auto` picks cloud models, and this URL names a server of your own; {fix}", 404)
    return None
