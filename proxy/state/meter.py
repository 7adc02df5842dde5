"""Keeps spending within its caps: a request reserves before it is sent, and settles afterwards."""

import asyncio
import secrets
import sqlite3
from collections import deque
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ...core.log import log
from ...profiles.route import Route
from ...routing import cap_text
from ...routing.caps import Limit, Standing, is_metered, reached
from ...snapshot.snapshot import ConfigSnapshot
from ...store import reservations
from ...store.records import AttemptRow
from ...store.reservations import Presence, Reservation
from ...store.store import Store, UnusableError
from .events import Event, EventBus, EventType
from .standings import read_standings

LOOK_AGAIN = 0.25  # seconds; another process's settlement, or a raised cap, wakes nobody here
TRIES_WHILE_LOCKED = 3
KEPT_NOTICES = 64

LimitSource = Callable[[], Iterable[Limit]]


class Meter:
    """Whatever may cost money calls `reserve` before it sends, and `settle` with its row however it ends.

    Append to `sources` to add limits that are not in the settings.
    """

    def __init__(
        self,
        store: Store,
        snapshot: Callable[[], ConfigSnapshot],
        now: Callable[[], float],
        feed: EventBus,
        in_background: Callable[[Coroutine[None, None, None]], None],
    ) -> None:
        self.sources: list[LimitSource] = [lambda: snapshot().limits]
        self.gives_notices = True  # each is given once, so a process that nobody watches leaves them to one that is
        self._ledger = store
        self._store = store
        self._snapshot = snapshot
        self._now = now
        self._feed = feed
        self._in_background = in_background
        self._presence = Presence(store.path, secrets.token_hex(8))
        self._settled = asyncio.Event()
        self._told_of_damage = False
        self._notices: deque[tuple[Event, bool]] = deque(maxlen=KEPT_NOTICES)  # and whether each is for all sessions

    def count_in(self, store: Store) -> None:
        """Count in the user's database, where this proxy's own ledger is another. The meter closes it."""
        self._store = store
        self._presence = Presence(store.path, self._presence.name)
        self.gives_notices = False

    def limits(self) -> list[Limit]:
        return [limit for source in self.sources for limit in source()]

    def limits_on(self, route: Route) -> list[Limit]:
        if not is_metered(route):
            return []
        return [limit for limit in self.limits() if limit.covers(route)]

    async def caps_reached(self, session: str, parent: str | None) -> list[Limit]:
        """The caps that would now stop a paid request of the session."""
        limits = self.limits()
        if not limits:
            return []
        query = partial(read_standings, limits=limits, session=session, parent=parent, now=self._now())
        return [standing.limit for standing in reached(await asyncio.wrap_future(self._store.read(query)))]

    async def reserve(self, route: Route, row: AttemptRow, most: float, *, wait: bool = True) -> Reservation | None:
        """Set aside `most` dollars for the attempt that `row` will record. None if no cap is on the route.

        Raises `AttemptError` with a `CapFailure` if it may not be sent. While only other requests' reservations are
        in the way, it waits for them to settle; or, without `wait`, raises as well.
        """
        while limits := self.limits_on(route):
            settled = self._settled
            reservation = self._reservation(route, row, most)
            standings = await self._try_to_reserve(route, limits, reservation)
            if not standings:
                return None
            if not route.paid:
                raise cap_text.unpriced_error(route, standings[0].limit)
            if all(standing.has_room for standing in standings):
                return reservation
            if reached(standings):
                await self._give_notices(limits, reservation)
                raise cap_text.reached_error(reached(standings), self._now())
            if not wait:
                raise cap_text.crowded_error()
            with suppress(TimeoutError):
                await asyncio.wait_for(settled.wait(), LOOK_AGAIN)
        return None

    def settle(self, route: Route, row: AttemptRow, reservation: Reservation | None) -> None:
        """Write the attempt's row, which takes the place of its reservation in one transaction."""
        if reservation is None:
            self._ledger.add_attempt(row)
            return
        row.time = reservation.time  # it may have waited into another day
        counted = row
        if self._store is not self._ledger:
            self._ledger.add_attempt(row)
            counted = _cost_alone(row)
        self._store.settle(reservation.id, counted)
        self._store.flush()
        self._settled.set()
        self._settled = asyncio.Event()
        self._in_background(self._give_notices(self.limits_on(route), reservation))

    def release(self, reservation: Reservation | None) -> None:
        """Give back a reservation for which nothing was sent after all, and write no row."""
        if reservation:
            self._store.settle(reservation.id, None)
            self._store.flush()

    def notices_for(self, session: str) -> list[Event]:
        """The recent warnings that concern a session, for OpenCode's plugin to show."""
        return [event for event, is_for_all in self._notices if is_for_all or event.session == session]

    async def settle_abandoned(self) -> None:
        """Put in the ledger what processes that have died left reserved."""
        if await asyncio.wrap_future(self._store.read(reservations.has_any)):
            with suppress(UnusableError):
                work = partial(reservations.settle_abandoned, database=self._store.path)
                await asyncio.wrap_future(self._store.transact(work))

    def close(self) -> None:
        """Call it once the ledger is closed: whatever is still reserved then counts as abandoned."""
        if self._store is not self._ledger:
            self._store.close()
        self._presence.end()

    def _reservation(self, route: Route, row: AttemptRow, most: float) -> Reservation:
        return Reservation(
            id=secrets.token_hex(8),
            owner=self._presence.name,
            time=self._now(),
            session=row.session,
            parent=row.parent,
            role=row.role,
            provider=route.provider.id,
            route=route.id,
            model=route.model,
            project=row.project,
            cost=most,
        )

    async def _try_to_reserve(self, route: Route, limits: list[Limit], reservation: Reservation) -> list[Standing]:
        """The standings before the reservation, which is made if they all have room."""

        def reserve_if_room(connection: sqlite3.Connection) -> list[Standing]:
            self._presence.show()
            reservations.settle_abandoned(connection, self._store.path)
            standings = read_standings(connection, limits, reservation.session, reservation.parent, reservation.time)
            if standings and route.paid and all(standing.has_room for standing in standings):
                reservations.add(connection, reservation)
            return standings

        problem = ""
        for _ in range(TRIES_WHILE_LOCKED):
            transaction = self._store.transact(reserve_if_room)
            try:
                standings = await asyncio.wrap_future(transaction)
            except UnusableError as error:
                problem = str(error)
                continue
            except asyncio.CancelledError:  # the store's thread may reserve all the same
                transaction.add_done_callback(lambda _: self._store.settle(reservation.id, None))
                raise
            self._tell_of_damage(reservation)
            return standings
        raise cap_text.uncounted_error(limits[0], problem)

    def _tell_of_damage(self, reservation: Reservation) -> None:
        if self._store.notice and not self._told_of_damage:
            self._told_of_damage = True
            self._tell("cap_warning", f"Spending caps count from zero again: {self._store.notice}.", reservation)

    async def _give_notices(self, limits: list[Limit], reservation: Reservation) -> None:
        """Tell of each cap that is newly near or reached."""
        if not self.gives_notices:
            return
        now = self._now()

        def read_news(connection: sqlite3.Connection) -> list[Standing]:
            standings = read_standings(connection, limits, reservation.session, reservation.parent, now)
            near = [standing for standing in standings if standing.is_near]
            return [standing for standing in near if reservations.is_news(connection, _subject(standing), now)]

        with suppress(UnusableError):
            for standing in await asyncio.wrap_future(self._store.transact(read_news)):
                kind = "cap_reached" if standing.is_reached else "cap_warning"
                self._tell(kind, cap_text.standing_text(standing, now), reservation, standing.session is None)

    def _tell(self, kind: EventType, text: str, about: Reservation, is_for_all: bool = True) -> None:
        log.warning(text)
        event = Event(kind, self._now(), about.session, about.role, about.route, text)
        self._notices.append((event, is_for_all))
        self._feed.publish(event, self._snapshot().settings.events.webhooks)


def _subject(standing: Standing) -> str:
    """What a notice is about. Another period, session or amount makes it news again."""
    limit = standing.limit
    return f"{limit.setting} {limit.dollars} {standing.resets_at or standing.session} {standing.is_reached}"


def _cost_alone(row: AttemptRow) -> AttemptRow:
    """The row without its savings, which in a comparison of settings are not the user's own."""
    bare = AttemptRow(row.time, row.session, row.parent, row.role, row.route, row.model, row.outcome)
    return replace(
        bare, provider=row.provider, cost=row.cost, cost_source=row.cost_source, cost_estimated=row.cost_estimated
    )
