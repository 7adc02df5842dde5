"""One try at one route, from building its request to its row in the ledger."""

import asyncio
import re
import time
from typing import TypeVar

from ..dialects.events import Usage
from ..dialects.watcher import Watcher
from ..profiles.route import Route
from ..routing.dead_end import Miss
from ..routing.failures import AttemptError, Failure
from ..store.records import Attempt as Row
from ..store.records import Lane
from .accounting import account
from .client import Client
from .credentials import account_of, key_for
from .exchange import Exchange
from .logs import log_attempt
from .outgoing import Outgoing, build
from .reply import Reply, profile_header
from .vetting import judge_for

Value = TypeVar("Value")
MOST_CORRECTIONS = 256
MOST_LANES = 32
_STATED_CAP = re.compile(rb"Limit:? (\d+)")


class Attempt:
    def __init__(self, exchange: Exchange, route: Route, second_try: str | None = None) -> None:
        self.route, self.second_try, self._exchange = route, second_try, exchange
        self._state = exchange.state
        self._key = key_for(route.provider, exchange.caller, exchange.world, route.paid)
        self.account = account_of(self._key)
        self._outgoing: Outgoing | None = None
        self._reply: Reply | None = None
        self._started, self._began = self._state.now(), time.perf_counter()
        who = exchange.identity
        self._row = Row(self._started, who.session, who.parent, who.role, route.id, route.model, "cancelled")

    async def open(self) -> Miss | None:
        """Send the request and wait for its first output. Returns the miss if there is none."""
        health = self._state.health
        trials = health.begin(self.route, self.account)
        try:
            await self._await_output()
        except (AttemptError, TimeoutError) as error:
            miss = self._failed(error.failure if isinstance(error, AttemptError) else Failure("stall"))
            await self.close()
            if miss.cooldown:
                await self._state.saved()
            return miss
        except BaseException:
            await self.close()
            raise
        finally:
            health.end(trials)
        self._row.first_output_ms = (time.perf_counter() - self._began) * 1000
        health.answered(self.route, self.account, self._started)
        return None

    async def _await_output(self) -> None:
        route, conversation, timeouts = self.route, self._exchange.conversation, self.route.timeouts
        # A local server may read a long prompt in silence, and a whole reply comes only at its end.
        patient = not conversation.stream or route.self_hosted
        asked_for = "first_output" in route.provider.own.timeouts.model_fields_set
        stall = None if patient else timeouts.stall
        async with asyncio.timeout(timeouts.first_output if asked_for or not patient else None):
            out = self._outgoing = await build(self._exchange, route, self._key, self.second_try)
            async with asyncio.timeout(stall):
                upstream = await self._state.upstream.send(
                    "POST", out.url, out.headers.items(), out.body, timeouts.connect
                )
            watcher = Watcher(out.dialect, judge_for(out.fit.edits, self._row.marks), None)
            self._reply = Reply(upstream, route, watcher, conversation.dialect, conversation.stream)
            await self._reply.await_output(out.dialect is not conversation.dialect, stall)

    async def deliver(self, client: Client, passed_over: list[Miss]) -> None:
        assert self._reply
        try:
            self._settle_session(passed_over)
            failure = await self._reply.deliver(client, profile_header(self.route))
            if failure and self._failed(failure).cooldown:
                await self._state.saved()
            await self.close()
            await self._reply.end(client, failure)
        finally:
            await self.close()

    async def close(self) -> None:
        if self._row.total_ms:
            return
        self._row.total_ms = (time.perf_counter() - self._began) * 1000
        self._record()
        if self._reply:
            await self._reply.close()

    def _failed(self, failure: Failure) -> Miss:
        self._row.outcome = failure.kind
        self._row.marks.append(("failure", failure.reason))
        if failure.kind == "too_large_for_rate" and (cap := _STATED_CAP.search(failure.body)):
            self._state.token_caps[self.route.key, self.account] = int(cap[1])
        # Zen has refused OpenCode's own title and compaction calls while it served the rest.
        if failure.kind == "client_refused" and (
            self._exchange.identity.is_side_call
            or (not self._exchange.identity.from_opencode and self.route.needs_client)
        ):
            return Miss(self.route, failure)
        cooldown = self._state.health.failed(self.route, self.account, failure, self._started, self._state.now())
        return Miss(self.route, failure, cooldown)

    def _settle_session(self, passed_over: list[Miss]) -> None:
        """The session stays with the route that answered."""
        assert self._outgoing
        exchange, route, out, marks = self._exchange, self.route, self._outgoing, self._row.marks
        session, role, home = exchange.session, exchange.identity.role, exchange.home
        if left := next((miss for miss in passed_over if miss.route.id == home or miss.failure), None):
            marks.append(("failover", f"from {left.route.id}: {left.reason}"))
        if out.fit.cut:
            marks.append(("cut", out.fit.cut))
        marks += exchange.marks
        if exchange.identity.is_side_call:
            return
        lane, effort_key, level = Lane(route.id, out.foreign_reasoning), f"{route.id} {role}", out.effort.level or ""
        if level != session.efforts.get(effort_key, "") or (level and role != session.role):
            marks.append(("effort", f"{level or 'none set'}: {out.effort.reason or 'as requested'}"))
        if (lane, level, role, False) != (
            exchange.lane,
            session.efforts.get(effort_key),
            session.role,
            session.told_to_compact,
        ):
            _remember(session.lanes, exchange.lane_name, lane, MOST_LANES)
            _remember(session.efforts, effort_key, level, MOST_LANES)
            session.role, session.told_to_compact = role, False
            exchange.save_session()
            if route.id != home:
                self._state.store.flush()

    def _record(self) -> None:
        row, out, watcher = self._row, self._outgoing, self._reply and self._reply.watcher
        if watcher and watcher.complete and row.outcome == "cancelled":
            row.outcome = "ok"
            self._state.health.completed(self.route, self.account, self._started)
        if watcher and watcher.charged and self.route.free:
            self._state.health.failed(self.route, self.account, Failure("charged"), self._started, self._state.now())
        if out:
            row.effort, row.tokens_before, row.tokens_after = (
                (out.effort.level or "")[:16],
                out.fit.tokens_before,
                out.fit.tokens_after,
            )
            usage = watcher.usage if watcher else Usage()
            account(row, self.route, out.fit, usage, self._exchange.world.settings.prune)
            self._correct_estimate(out, usage)
        self._state.store.add_attempt(row)
        asyncio.get_running_loop().call_soon(log_attempt, row)

    def _correct_estimate(self, out: Outgoing, usage: Usage) -> None:
        fit, route = out.fit, self.route
        ratio = usage.input / max(1, fit.tokens_after)
        has_budget = route.input_limit or route.profile.budgets or route.quirks.truncates_silently
        # Far below the estimate, a provider is leaving cached tokens out of its count.
        if not has_budget or self._exchange.identity.is_side_call or fit.tokens_after < 2000 or ratio < 0.6:
            return
        scale = round(min(4, max(ratio, 1 if route.quirks.truncates_silently else 0)), 2)
        corrections = self._exchange.session.corrections.setdefault(route.key, {})
        if abs(scale / fit.scale - 1) > 0.04 and fit.mark not in corrections:
            _remember(corrections, fit.mark, scale, MOST_CORRECTIONS)
            self._exchange.save_session()


def _remember(table: dict[str, Value], key: str, value: Value, most: int) -> None:
    table[key] = value
    if len(table) > most:
        del table[next(iter(table))]
