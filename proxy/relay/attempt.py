"""One try at one route. An `Attempt` that reaches its first output becomes an `Answer`."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import cache

from ...core.errors import RunawayError
from ...core.jsonio import as_count
from ...core.log import log
from ...profiles.data_files import quirks_for
from ...routing.adapt import Target
from ...routing.caps import worst_cost
from ...routing.chain import ChainEntry
from ...routing.failures import AttemptError, Failure
from ...routing.no_route import FailedRoute
from ...routing.pins import is_detour, pin_to
from ...routing.refused_fields import Refusals, refused_in
from ...store.outcomes import FailureKind
from .incoming import Incoming
from .outgoing import Outgoing, build
from .patience import CLIENT_PATIENCE, Patience
from .quota_step import claim_quota
from .recipient import Recipient
from .record import AttemptRecord
from .reply import Reply, profile_header

SHORTEST_WAIT = 1  # seconds for a stream to show an error before the client is committed to it


@dataclass(frozen=True, slots=True)
class Answer:
    """A route that has begun to answer. Whoever gets it must close it."""

    incoming: Incoming
    outgoing: Outgoing
    reply: Reply
    first_output: asyncio.Task[None]  # done, unless the client could wait no longer for it
    record: AttemptRecord
    resources: AsyncExitStack

    def accept(self, passed_over: list[FailedRoute]) -> None:
        """Make this the request's answer, and pin the session to its route."""
        facts = self.incoming.facts
        route = self.outgoing.target.route
        self.record.note_answer(self.outgoing, passed_over)
        top_of_chain = self.incoming.chain.routes[0]
        if not facts.identity.is_side_call and not is_detour(facts, passed_over, top_of_chain):
            pin = pin_to(facts, route, top_of_chain, self.outgoing.foreign_reasoning, passed_over)
            self.incoming.services.sessions.pin_route(facts, route, pin, self.outgoing.effort.level or "")

    async def deliver(self, client: Recipient) -> Failure | None:
        """Pass the reply on, all but its end. Returns what cut it short, if anything did."""
        route = self.outgoing.target.route
        try:
            failure = await self.reply.deliver(client, profile_header(route), self.first_output)
        except asyncio.CancelledError:
            # The client gave up on a silent provider. Its retry should try another route first.
            if self.reply.silent_for > CLIENT_PATIENCE and route.timeouts.stall:
                self.record.note_failure(Failure(FailureKind.STALL, detail="the client stopped waiting"))
            raise
        if failure and self.record.note_failure(failure).cooldown:
            await self.incoming.services.saved()
        return failure

    async def aclose(self) -> None:
        self.record.close()
        await self.resources.aclose()


class Attempt:
    """`has_alternative` says whether another route could be tried now, should this one be given up."""

    def __init__(self, incoming: Incoming, entry: ChainEntry, has_alternative: Callable[[], bool]) -> None:
        route = entry.route
        streams = incoming.facts.conversation.stream
        self._incoming = incoming
        self._entry = entry
        self._target = Target(incoming.facts, route, entry.is_hop, _usage_field(incoming.arrival.caller.provider.kind))
        self._key = incoming.key_for(route)
        self._patience = Patience(route, incoming.snapshot.settings.timeouts, streams, has_alternative)
        self._record = AttemptRecord(incoming, route, incoming.account_for(route))
        self._resources = AsyncExitStack()
        self.sent: Outgoing | None = None

    async def open(self, after: FailureKind | None = None) -> Answer | FailedRoute:
        """Send the request and wait for its first output. `after` is the failure that makes this a second try.

        If the route refuses an optional field by name, it is asked once more without it.
        """
        outcome = await self._open(after, frozenset())
        refused = self._fields_refused(outcome)
        if not refused:
            return outcome
        names = ", ".join(sorted(refusal.path for refusal in refused))
        log.info(f"{self._target.route.id} refused {names}, so it is asked again without")
        self._record = AttemptRecord(self._incoming, self._target.route, self._record.account)
        outcome = await self._open(after, refused)
        # Some providers name one field at a time. With any other failure, nothing shows that the field was the cause.
        refused_next = self._fields_refused(outcome)
        if isinstance(outcome, Answer) or refused_next:
            self._incoming.services.refused_fields.remember(self._target, refused | refused_next)
        return outcome

    def _fields_refused(self, outcome: Answer | FailedRoute) -> Refusals:
        if isinstance(outcome, Answer) or outcome.failure is None or self.sent is None:
            return frozenset()
        return refused_in(outcome.failure, self.sent.body, self._target)

    async def _open(self, after: FailureKind | None, refused: Refusals) -> Answer | FailedRoute:
        services = self._incoming.services
        trials = services.health.begin(self._target.route, self._record.account)
        try:
            answer = await self._send(after, refused)
        except AttemptError as error:
            failed = self._record.note_failure(error.failure)
            await self._close()
            if failed.cooldown:
                await services.saved()
            return failed
        except BaseException as error:
            if isinstance(error, RunawayError):
                self._record.note_runaway()
            await self._close()
            raise
        finally:
            services.health.end(trials)
        self._patience.committed = True
        self._record.note_first_output()
        return answer

    async def _send(self, after: FailureKind | None, refused: Refusals) -> Answer:
        incoming = self._incoming
        patience = self._patience
        async with patience.first_output():
            outgoing = await build(incoming, self._target, self._key, patience, after, refused)
        quota = claim_quota(incoming, outgoing, self._entry, self._record.account)
        self._resources.callback(quota.end)
        await self._reserve(outgoing)
        async with patience.first_output():
            reply_filter = outgoing.guarded.reply_filter(self._target.dialect)
            reply_filter.usage_field = self._target.usage_field
            reply_filter.hides_usage = self._target.needs_usage_for_ledger
            reply_filter.truncation_check = outgoing.truncation
            self.sent = outgoing
            self._record.note_sending(outgoing, reply_filter)
            async with patience.silence_before_output():
                upstream = await incoming.services.upstream.send(
                    "POST", outgoing.url, outgoing.headers.items(), outgoing.body, patience.connect_seconds()
                )
                self._resources.push_async_callback(upstream.close)
        quota.note_reply(upstream)
        reply = Reply(upstream, self._target.route, reply_filter, incoming.facts, patience)
        first_output = asyncio.create_task(self._await_output(reply))
        self._resources.push_async_callback(_stop, first_output)
        await self._await_commitment(reply, first_output)
        return Answer(incoming, outgoing, reply, first_output, self._record, self._resources)

    async def _reserve(self, outgoing: Outgoing) -> None:
        """Keep to the spending caps. A racer that waits here starts only if the attempts before it fail."""
        route = self._target.route
        if not self._incoming.services.meter.limits_on(route):
            return
        conversation = self._target.conversation
        settings = self._incoming.snapshot.settings.prune
        most = worst_cost(route, settings, outgoing.fit.expected_tokens, outgoing.reply_limit())
        request = conversation.dialect.request
        choices = as_count(request.option(conversation.fields, request.choices_field))
        await self._record.reserve(most * max(1, choices))
        self._patience.start_again()

    async def _await_output(self, reply: Reply) -> None:
        async with self._patience.first_output():
            await reply.await_output(self._target.is_translated or self._differs_in_form())

    async def _await_commitment(self, reply: Reply, first_output: asyncio.Task[None]) -> None:
        """Return at the first output, or sooner if the client is about to give up on a stream that has begun.

        With no proxy it would have had its headers by then, and keep-alives would hold it for as long as they come.
        """
        timeout = None
        if reply.is_open_stream:
            waited = asyncio.get_running_loop().time() - self._incoming.arrived_at  # for earlier routes too
            timeout = max(SHORTEST_WAIT, CLIENT_PATIENCE - waited)
        await asyncio.wait([first_output], timeout=timeout)
        if first_output.done():
            first_output.result()

    def _differs_in_form(self) -> bool:
        """Whether the reply must be rewritten for its thinking chunks.

        A client reads those only if it named a model that sends them, and then reads nothing else.
        """
        facts = self._incoming.facts
        route = self._target.route
        named = facts.named
        expected = bool(named and named.model == facts.conversation.model and named.quirks.thinking_chunks)
        return route.quirks.thinking_chunks != expected and not route.passthrough

    async def _close(self) -> None:
        self._record.close()
        await self._resources.aclose()


@cache
def _usage_field(provider_kind: str) -> str | None:
    """A client is written for the provider in its URL, whichever model it names."""
    return quirks_for(provider_kind, "", "").get("unasked_usage")


async def _stop(task: asyncio.Task[None]) -> None:
    if task.cancel():
        await asyncio.gather(task, return_exceptions=True)
    failure = None if task.cancelled() else task.exception()
    if isinstance(failure, AttemptError):
        # Its frames hold the task that holds it, and that cycle would keep the request and its reply in memory.
        failure.__traceback__ = None
