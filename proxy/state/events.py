"""Events for listeners: /events and webhooks. docs/guards.md lists them."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from ...core.jsonio import Json, dumps
from ...core.log import log
from ...dialects.stream import sse
from ...routing.failures import AttemptError
from ..upstream.transport import Upstream

BACKLOG = 1000  # events, for each listener
QUIET_SECONDS = 15  # between keep-alives
WEBHOOK_SECONDS = 10

EventType = Literal[
    "session_start",
    "failover",
    "route_down",
    "route_up",
    "compaction",
    "privacy_notice",
    "guard",
    "cap_warning",
    "cap_reached",
    "job",
]


@dataclass(frozen=True, slots=True)
class Event:
    """Something that happened to a session or a route. It holds no prompt, output or key."""

    type: EventType
    time: float
    session: str
    role: str
    route: str
    detail: str = ""
    until: float | None = None  # the end of the cooldown, for `route_down` alone
    job: Json | None = None  # for `job` alone

    def as_json(self) -> Json:
        """The event as listeners get it."""
        fields: Json = {
            "type": self.type,
            "time": self.time,
            "session": self.session,
            "role": self.role,
            "route": self.route,
            "detail": self.detail,
        }
        if self.until is not None:
            fields["until"] = self.until
        if self.job:
            fields["job"] = self.job
        return fields


class EventBus:
    """Hands each event to every listener. A slow listener loses its oldest events and holds up nobody."""

    def __init__(self, upstream: Upstream, in_background: Callable[[Coroutine[None, None, None]], None]) -> None:
        self._upstream = upstream
        self._in_background = in_background
        self._listeners: dict[asyncio.Event, deque[Event]] = {}  # backlogs, by the signal that wakes their stream
        self._undelivered: dict[str, deque[Event]] = {}  # by webhook
        self._closed = False

    def publish(self, event: Event, webhooks: list[str]) -> None:
        """Queues the event for each open stream and each webhook."""
        for arrived, backlog in self._listeners.items():
            backlog.append(event)
            arrived.set()
        for url in webhooks:
            if url not in self._undelivered:
                self._undelivered[url] = deque(maxlen=BACKLOG)
                self._in_background(self._deliver_backlog(url))
            self._undelivered[url].append(event)

    def close(self) -> None:
        """Ends every stream, or a shutdown would wait for them for ever."""
        self._closed = True
        for arrived in self._listeners:
            arrived.set()

    async def stream(self) -> AsyncIterator[bytes]:
        """Server-sent events from now on. It opens with a keep-alive, and marks each silence with another."""
        arrived = asyncio.Event()
        backlog: deque[Event] = deque(maxlen=BACKLOG)
        self._listeners[arrived] = backlog
        try:
            while not self._closed:
                arrived.clear()
                waiting = b"".join(sse.event(event.as_json()) for event in backlog)
                backlog.clear()
                yield waiting or sse.KEEP_ALIVE
                with suppress(TimeoutError):
                    await asyncio.wait_for(arrived.wait(), QUIET_SECONDS)
        finally:
            del self._listeners[arrived]

    async def _deliver_backlog(self, url: str) -> None:
        backlog = self._undelivered[url]
        while backlog:
            await self._post(url, backlog.popleft())
        del self._undelivered[url]

    async def _post(self, url: str, event: Event) -> None:
        """Tries once. A warning never names the URL, which may hold a secret."""
        headers = [("content-type", "application/json")]
        try:
            async with asyncio.timeout(WEBHOOK_SECONDS):
                reply = await self._upstream.send("POST", url, headers, dumps(event.as_json()), None)
                await reply.close()
        except (AttemptError, TimeoutError):
            log.warning("a webhook could not be reached; check `events.webhooks`")
            return
        if reply.status >= 300:
            log.warning(f"a webhook answered {reply.status}; check `events.webhooks`")
