"""What a running proxy holds between requests."""

import asyncio
from collections.abc import Coroutine
from functools import partial

import httpx

from ...profiles.data_files import data
from ...profiles.route import Route
from ...routing.failures import CLASSES
from ...routing.health import Health
from ...routing.quota.book import QuotaBook
from ...routing.quota.headers import QuotaHeaders
from ...routing.refused_fields import RefusedFields
from ...snapshot.snapshot import ConfigSnapshot
from ...store.quota import read_readings
from ...store.records import Cooldown
from ...store.reports import route_records
from ...store.store import Store, open_store, read_cooldowns
from ..upstream.transport import Upstream
from ..upstream.windows import Windows
from .clock import Clock
from .events import EventBus
from .held_requests import HeldRequests
from .history_cache import HistoryCache
from .latency import RouteLatency
from .meter import Meter
from .sessions import Sessions
from .turns import Turns

DISK_PATIENCE = 0.25  # seconds


def _of_known_kinds(cooldowns: dict[str, Cooldown]) -> dict[str, Cooldown]:
    """Another version of tokenweir may have stored other kinds."""
    return {subject: cooldown for subject, cooldown in cooldowns.items() if cooldown.kind in CLASSES}


class Services:
    """The long-lived objects that requests, chores and status endpoints share.

    `transport`, `store` and `clock` stand for the outside world. Each one left out is the real thing.
    """

    def __init__(
        self,
        snapshot: ConfigSnapshot,
        *,
        transport: httpx.AsyncBaseTransport | None = None,
        store: Store | None = None,
        clock: Clock | None = None,
    ) -> None:
        self.snapshot = snapshot  # replaced whole at each reload
        self.bound_with = snapshot.settings  # as they were when the port was bound
        self.config_problem: str | None = None
        self.clock = clock or Clock()
        self.started = self.clock.now()
        self.store = store or open_store()
        self.health = Health(_of_known_kinds(self.store.read(read_cooldowns).result()), self.store.save_cooldown)
        self.quotas = QuotaBook(self.store.read(read_readings).result(), self.store.save_quota)
        self.quota_headers = QuotaHeaders(data("quota"))
        self.upstream = Upstream(transport)
        self.windows = Windows(self.upstream, self.now)
        self.feed = EventBus(self.upstream, self.in_background)
        self.history_cache = HistoryCache()
        self.held = HeldRequests()
        self.turns = Turns()
        self.latency = RouteLatency()
        self.token_caps: dict[tuple[str, str], int] = {}  # by model and account, as learnt from refusals
        self.refused_fields = RefusedFields()
        self.trial_requests = 0  # sent for a run of `tokenweir ab`; the ledger lacks those still under way
        self.sessions = Sessions(self.store, self.now)
        self.meter = Meter(self.store, lambda: self.snapshot, self.now, self.feed, self.in_background)
        self._tasks: set[asyncio.Task[None]] = set()

    def now(self) -> float:
        """The time of day. If the clock was set, cooldowns move with it, so that each still lasts as long."""
        jump = self.clock.take_jump()
        if jump:
            self.health.shift(jump)
        return self.clock.now()

    async def saved(self) -> None:
        """Wait for the writes so far, but not for a disk in trouble."""
        if not self.store.problem:
            await asyncio.wait([asyncio.wrap_future(self.store.flush())], timeout=DISK_PATIENCE)

    async def share_health(self) -> None:
        """Write what is pending, and take up what another proxy or `tokenweir reset` wrote."""
        self.now()
        before = dict(self.health.cooldowns)
        stored = await asyncio.wrap_future(self.store.read(self.store.changed_cooldowns))
        if stored is None:
            return
        merged = _of_known_kinds(stored)
        current = self.health.cooldowns
        # What a request changed during the read is newer than the file.
        for subject in {*before, *current}:
            if subject not in current:
                merged.pop(subject, None)
            elif current[subject] != before.get(subject):
                merged[subject] = current[subject]
        self.health.cooldowns = merged

    async def reset(self, routes: list[Route] | None) -> int:
        """Forget what keeps requests from `routes`, or from any. Gives the number of cooldowns that ended."""
        cleared = self.health.reset(routes)
        self.sessions.release_pins(routes)
        self.quotas.reset(routes)
        self.token_caps.clear()
        self.refused_fields.clear()
        await self.saved()
        return cleared

    async def measure_fleet(self) -> None:
        records = await asyncio.wrap_future(self.store.read(partial(route_records, now=self.now())))
        self.snapshot = self.snapshot.ranked_by(records)

    def in_background(self, work: Coroutine[None, None, None]) -> None:
        """Runs `work` until it ends or the proxy stops."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.upstream.close()
        self.store.close()
        self.meter.close()
