"""Renews the caches of paused sessions, for as long as that is expected to pay."""

import asyncio

from ...core.jsonio import as_object, parsed
from ...core.log import log, log_defect
from ...dialects.dialect import dialect_named
from ...dialects.events import Usage
from ...dialects.usage import stated_cost
from ...profiles.pricing import cost_of
from ...pruning.keep_warm.renewal import ping_body, was_renewed
from ...pruning.keep_warm.rule import is_worth_a_ping
from ...routing.failures import AttemptError
from ...routing.quota.level import Demand
from ...store.notes import Note, NoteKind
from ...store.outcomes import Ending
from ...store.records import AttemptRow
from ..relay.accounting import charge
from ..relay.incoming import without_blocking
from ..relay.quota_step import QuotaClaim
from ..state.held_requests import Held
from ..state.services import Services
from ..upstream.transport import read_all

ROLE = "keep_warm"
PING_TIME = 60  # seconds


class Warmer:
    """Sends each held request's pings. Whatever goes wrong ends that pause's pings, and nothing else."""

    def __init__(self, services: Services) -> None:
        self._services = services

    async def check(self) -> None:
        """Starts the pings that are due, and lets go of the requests that will get no more."""
        services = self._services
        for held in services.held.all():
            if held.is_pinging:
                continue
            if not self._may_ping(held):
                services.held.drop(held)
            elif self._idle(held) >= held.terms.interval:
                held.is_pinging = True
                services.in_background(self._renew(held))

    def _idle(self, held: Held) -> float:
        """The seconds since the cache was last renewed, with any time for which the machine slept."""
        return self._services.clock.steady() - held.renewed_at

    def _may_ping(self, held: Held) -> bool:
        services = self._services
        # Any change counts: it may turn the setting off, or forbid the route.
        if not services.held.has(held) or services.snapshot.settings != held.settings:
            return False
        if held.terms.is_too_late(self._idle(held)):
            return False
        if services.health.cooldown_of(held.route, held.account, services.now()):
            return False
        if services.quotas.longest_wait((held.route.key, held.account), _demand_of(held), services.now()):
            return False
        return is_worth_a_ping(held.terms, held.pause, held.pings)

    async def _renew(self, held: Held) -> None:
        renewed = False
        try:
            renewed = await self._ping(held)
        except AttemptError as error:
            log.info(f"{ROLE} -> {held.route.id} was not sent: {error.failure.reason}")
        except Exception as defect:
            log_defect("keeping a cache warm failed", defect)
        held.is_pinging = False
        if not renewed:
            self._services.held.drop(held)

    async def _ping(self, held: Held) -> bool:
        """Whether it renewed the cache. Raises `AttemptError` if a spending cap forbids it."""
        services = self._services
        route = held.route
        body = await without_blocking(len(held.body), lambda: ping_body(held.body, held.dialect, route, held.terms))
        if body is None:
            return False
        row = _new_row(held, services.now())
        price_of_a_miss = cost_of(Usage(written=held.pause.prefix), route, held.settings.prune)
        reservation = await services.meter.reserve(route, row, price_of_a_miss, wait=False)
        if not self._may_ping(held):  # it may have waited for the database
            services.meter.release(reservation)
            return False
        began = services.clock.steady()
        try:
            await self._send(held, body, row)
        finally:
            services.meter.settle(route, row, reservation)
            log.info(f"{ROLE} -> {route.id} cached={row.cached} {row.outcome}", extra={"attempt": row.for_log()})
        if row.outcome != Ending.RENEWED:
            return False
        held.pings += 1
        held.renewed_at = began
        if services.held.has(held):
            services.sessions.note_renewal(held.identity.session, route, row.time)
        return True

    async def _send(self, held: Held, body: bytes, row: AttemptRow) -> None:
        """Sends a ping, and fills in its row. Until the provider says otherwise, it is taken to cost one read."""
        settings = held.settings.prune
        charge(row, held.route, settings, Usage(), stated=None, estimate=Usage(cached=held.pause.prefix))
        try:
            async with asyncio.timeout(PING_TIME):
                status, answer = await self._post(held, body)
        except (AttemptError, TimeoutError):
            row.notes.append(Note(NoteKind.FAILURE, "the ping got no answer"))
            return
        if status != 200:
            row.cost = row.cost_estimated = 0
            row.cost_source = ""
            row.notes.append(Note(NoteKind.FAILURE, f"the ping was refused with status {status}"))
            return
        usage = _usage_in(answer, held.dialect)
        stated = stated_cost(as_object(parsed(answer)))
        if usage.input or stated is not None:
            row.cost_estimated = 0
            charge(row, held.route, settings, usage, stated, estimate=None)
        if was_renewed(usage, held.pause.prefix):
            row.outcome = Ending.RENEWED
        else:
            row.notes.append(Note(NoteKind.FAILURE, "the ping's answer does not show a plain read of the cache"))

    async def _post(self, held: Held, body: bytes) -> tuple[int, bytes]:
        headers = held.headers | {"accept": "application/json"}
        services = self._services
        ticket = services.quotas.begin((held.route.key, held.account), _demand_of(held), services.now())
        quota = QuotaClaim(services, held.route, ticket)
        try:
            reply = await services.upstream.send("POST", held.url, headers.items(), body, None)
            quota.note_reply(reply)
        finally:
            quota.end()
        try:
            return reply.status, await read_all(reply.chunks())
        finally:
            await reply.close()


def _demand_of(held: Held) -> Demand:
    return Demand(held.pause.prefix, uncached_prompt=0, longest_reply=0)


def _new_row(held: Held, now: float) -> AttemptRow:
    route = held.route
    who = held.identity
    row = AttemptRow(now, who.session, who.parent, ROLE, route.id, route.model, Ending.NOT_RENEWED)
    row.provider = route.provider.id
    row.project = held.project
    return row


def _usage_in(answer: bytes, dialect: str) -> Usage:
    events = dialect_named(dialect).reader().read_whole(as_object(parsed(answer)))
    return next((event for event in events if isinstance(event, Usage)), Usage())
