"""Tries routes in order until one answers."""

from collections.abc import Iterator

from ..config.errors import RequestError
from ..dialects.dialect import Dialect
from ..profiles.route import Route
from ..routing import dead_end
from ..routing.chain import Chain
from ..routing.dead_end import Miss
from ..routing.failures import CLASSES, Failure
from .attempt import Attempt
from .client import Client
from .credentials import why_unreachable
from .exchange import Exchange
from .logs import log
from .reply import profile_header


class Failover:
    def __init__(self, exchange: Exchange, chain: Chain) -> None:
        self._exchange, self._chain = exchange, chain
        self._misses: dict[str, Miss] = {}

    @property
    def misses(self) -> list[Miss]:
        return list(self._misses.values())

    async def first_answer(self) -> Attempt | None:
        try:
            for attempt in self._attempts():
                miss = await attempt.open()
                if miss and self._deserves_second_try(miss):
                    attempt = Attempt(self._exchange, miss.route, second_try=miss.kind)
                    miss = await attempt.open()
                if miss is None:
                    return attempt
                self._misses[miss.route.id] = miss
                if self._ends_the_search(miss):
                    break
            return None
        finally:
            self._exchange.finish_reading()

    def _routes(self) -> list[Route]:
        exchange, lane = self._exchange, self._exchange.lane
        routes = sorted(self._chain.routes, key=lambda route: lane is None or route.id != lane.route)
        stays = not exchange.world.settings.failover.running_sessions and (lane or exchange.under_way)
        return routes[:1] if stays else routes

    def _attempts(self) -> Iterator[Attempt]:
        """Healthy routes first. Then, as a last resort, those whose rest was only our own caution."""
        exchange, state = self._exchange, self._exchange.state
        resting: list[Route] = []
        for route in self._routes():
            if route is not exchange.named and (
                reason := why_unreachable(route, exchange.caller, exchange.world, exchange.identity.from_opencode)
            ):
                self._misses[route.id] = Miss(route, Failure("unfit", detail=reason))
                continue
            attempt = Attempt(exchange, route)
            if cooldown := state.health.resting(route, attempt.account, state.now()):
                self._misses[route.id] = Miss(route, cooldown=cooldown)
                resting.append(route)
            else:
                yield attempt
        for route in resting:
            attempt = Attempt(exchange, route)
            cooldown = state.health.resting(route, attempt.account, state.now())
            if cooldown is None or (cooldown.spent_until <= state.now() and self._is_worth_a_try(route, cooldown.kind)):
                yield attempt

    def _is_worth_a_try(self, route: Route, kind: str) -> bool:
        return CLASSES[kind].passing or kind == "quota" or route.id in (self._exchange.home, self._chain.routes[0].id)

    def _deserves_second_try(self, miss: Miss) -> bool:
        if miss.route.passthrough or not (miss.failure and miss.failure.status):
            return False
        flattened = self._exchange.identity.role == "compaction" and not self._exchange.under_way
        return miss.kind == "foreign_reasoning" or (miss.kind == "overflow" and flattened)

    def _ends_the_search(self, miss: Miss) -> bool:
        exchange = self._exchange
        # From a route that is new to the session, either may be about that route and not about the request.
        at_home = miss.route.id == exchange.home
        if miss.kind == "bad_request":
            return at_home or not exchange.under_way
        compacts = exchange.identity.from_opencode and exchange.under_way and not exchange.session.told_to_compact
        return miss.kind == "overflow" and at_home and compacts

    async def explain(self, client: Client, dialect: Dialect) -> None:
        """Tell the client why no route answered."""
        exchange, misses = self._exchange, self.misses
        outcomes = "; ".join(f"{miss.route.id}: {miss.reason}" for miss in misses)
        log.info(f"{exchange.identity.role} -> no route answered ({outcomes or 'none is allowed'})")
        if any(miss.kind == "overflow" for miss in misses):
            raise dead_end.overflow_error(misses, self._may_ask_to_compact())
        miss = dead_end.relayable(misses)
        if miss is None or miss.failure is None:
            raise dead_end.no_route_error(misses, self._chain, exchange.identity.from_opencode, exchange.state.now())
        failure, headers = miss.failure, profile_header(miss.route)
        status = failure.status if failure.status >= 400 else CLASSES[failure.kind].status
        if miss.route.dialect_for(dialect) not in (dialect, None):
            raise RequestError(failure.message, status, failure.detail or failure.kind, headers)
        await client.respond(status, {"content-type": "application/json", **failure.headers, **headers}, failure.body)

    def _may_ask_to_compact(self) -> bool:
        """Once: version 1 compacts for as long as it is told to."""
        exchange, session = self._exchange, self._exchange.session
        if not exchange.identity.from_opencode or exchange.identity.is_side_call:
            return True
        session.told_to_compact = not session.told_to_compact
        exchange.save_session()
        return session.told_to_compact
