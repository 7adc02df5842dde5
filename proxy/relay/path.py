"""The path of a request, from its bytes to the end of its reply."""

from contextlib import aclosing

from ...routing.logins import is_plan_limit
from ...routing.no_route import FailedRoute
from ..state.held_requests import Turn
from ..state.services import Services
from .failover import first_answer, start_search
from .incoming import Arrival, Incoming, read_incoming
from .pause import hold_for_pause
from .recipient import Recipient
from .refusal import explain_no_answer
from .spent import note_if_spent


async def complete(services: Services, arrival: Arrival, client: Recipient) -> None:
    """Answer one request for a completion. Raises `RequestError` for a refusal of tokenweir's own."""
    # 1. Read it: the conversation, the session and role, and the chain of routes that it may visit.
    incoming = await read_incoming(services, arrival)
    services.sessions.note_request(incoming.facts)
    with services.held.turn(incoming.facts.identity, services.clock.steady()) as turn:
        await _answer(incoming, turn, client)


async def _answer(incoming: Incoming, turn: Turn, client: Recipient) -> None:
    # 2. Try routes until one begins to answer. `outgoing.build` lists the steps of each attempt.
    search = start_search(incoming)
    try:
        answer = await first_answer(incoming, search)
    finally:
        incoming.services.history_cache.keep(incoming.arrival.cache_key, incoming.facts.analyses)
    if answer is None:
        await explain_no_answer(incoming, search.failed, client)
        return

    # 3. Pin the session to that route, and pass its reply on. Closing the answer records it.
    async with aclosing(answer):
        answer.accept(passed_over=search.failed)
        failure = await answer.deliver(client)
    hold_for_pause(answer.record.row, incoming, answer.outgoing, answer.record.account, turn)

    # 4. End the response, with an error if the reply was cut short.
    is_last_word = False
    if failure and answer.outgoing.target.route.provider.is_login and is_plan_limit(failure):
        is_last_word = not search.has_alternative(incoming.services.now())
    if is_last_word:
        await note_if_spent(incoming, [*search.failed, FailedRoute(answer.outgoing.target.route, failure)])
    await answer.reply.end(client, failure, is_last_word=is_last_word)
