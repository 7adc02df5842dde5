"""Waiting for a route to return. The proxy knows when that is, and is asked again and again.

No long timer is set, so a reset, a new fallback or a laptop's sleep shows at the next look.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import ExitStack, asynccontextmanager, suppress
from urllib.parse import quote

from pydantic import BaseModel

from ..client.lease import leased_proxy
from ..client.running import ask_proxy
from ..client.waiting import allow_for_restart
from ..config.loading import Sources
from ..config.settings import Settings
from ..core.errors import TokenweirError
from ..opencode.sessions.driver import Outcome
from ..routing.waiting import MOST_WAITS, NOTE
from .engine import Engine

LOOK_AGAIN = 2.0  # seconds


class Spent(BaseModel):
    """What the proxy says of a session's last request. proxy/status/spent.py writes it."""

    spent: bool
    since: float = 0
    parent: str | None = None
    waits: int = 0
    usable: bool = False
    back_at: float | None = None
    when: str = ""


class ProxyWatch:
    """Asks a proxy about sessions, and starts another if it is gone."""

    def __init__(self, sources: Sources, settings: Settings, leases: ExitStack) -> None:
        self._sources = sources
        self._settings = settings
        self._leases = leases

    def lease(self) -> None:
        allow_for_restart(self._settings)
        self._leases.enter_context(leased_proxy(self._sources, self._settings))

    async def ask(self, session: str) -> Spent:
        """Raises `TokenweirError` if no proxy answers and none can be started."""
        return await asyncio.to_thread(self._ask, session)

    async def look(self, session: str) -> Spent:
        """Like `ask`, but keeps trying: a config with a mistake in it may be mended long before the route returns."""
        while True:
            with suppress(TokenweirError):
                return await self.ask(session)
            await asyncio.sleep(LOOK_AGAIN)

    def _ask(self, session: str) -> Spent:
        while True:
            answer = ask_proxy(self._settings, f"/status/spent/{quote(session, safe='')}")
            if answer:
                return Spent.model_validate(answer)
            self.lease()


@asynccontextmanager
async def watching_proxy(engine: Engine, port: int | None = None) -> AsyncGenerator[ProxyWatch]:
    """`port` is that of the session's own proxy, which `run --port` may have moved."""
    settings = engine.settings()
    if port:
        settings = settings.model_copy(update={"port": port})
    with ExitStack() as leases:
        watch = ProxyWatch(engine.sources, settings, leases)
        with suppress(TokenweirError):  # the first question tries again
            await asyncio.to_thread(watch.lease)
        yield watch


async def wait_for_quota(engine: Engine, session: str, _: Outcome) -> str | None:
    """The `failed` hook of an unattended turn. If every route was spent, it waits, and then gives a note."""
    async with watching_proxy(engine) as proxy:
        status = await proxy.ask(session)
        while status.spent and status.waits < MOST_WAITS:
            if status.usable:
                return NOTE
            await asyncio.sleep(LOOK_AGAIN)
            status = await proxy.look(session)
    return None
