"""Each `tokenweir run` or plugin holds a connection open, so that a proxy which one of them started knows when to stop.

The system closes a connection however its process ends, so no lease outlives its holder.
In the query, `upgrade` asks an outdated proxy to restart first, and `renews` says that the holder can bear a restart.
"""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import parse_qs

from starlette.types import Receive, Scope, Send

from ...core.errors import ConfigError, RequestError
from ...core.jsonio import Json, dumps
from ...dialects.dialect import CHAT
from ...opencode.wiring.installation import plugin_digest
from ...opencode.wiring.kept_addresses import unconfigured
from ..http.connection import ClientConnection
from .services import Services
from .upgrade import Upgrade

FIRST_LEASE_WITHIN = 60  # seconds; whoever started the proxy may have died before taking one


class Leases:
    """The ASGI endpoint that counts open leases, and calls `when_unused` once there is none."""

    def __init__(
        self, services: Services, when_unused: Callable[[], None] | None = None, upgrade: Upgrade | None = None
    ) -> None:
        """Without `when_unused`, the proxy is somebody's own and stays."""
        self._services = services
        self._when_unused = when_unused
        self._upgrade = upgrade
        self._plugin = plugin_digest()
        self._held = 0
        self._firmly_held = 0  # by those that would not take a new lease after a restart
        self._closing = asyncio.Event()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        client: ClientConnection = scope["tokenweir.client"]
        asked = parse_qs(client.query, keep_blank_values=True)
        if "upgrade" in asked:
            await self._restart_if_outdated()
        if self._closing.is_set():
            return await client.refuse(RequestError("the proxy is stopping", 503, "stopping"), CHAT)
        is_firm = "renews" not in asked
        self._held += 1
        self._firmly_held += is_firm
        try:
            with self._services.held.lease():
                await client.read_body()
                await client.while_connected(self._hold(client))
        finally:
            self._held -= 1
            self._firmly_held -= is_firm
            self._stop_if_unused()

    async def expect_one(self) -> None:
        """Stops a leased proxy whose first lease never comes."""
        await asyncio.sleep(FIRST_LEASE_WITHIN)
        self._stop_if_unused()

    def end_all(self) -> None:
        """Ends every lease, since a server waits for its open responses before it stops."""
        self._closing.set()

    async def _restart_if_outdated(self) -> None:
        def is_needed() -> bool:
            return self._firmly_held > 0 or self._closing.is_set()

        if self._upgrade and await self._upgrade.restart_if_idle(is_needed):
            self.end_all()

    async def _hold(self, client: ClientConnection) -> None:
        """Sends one line of JSON, and keeps the response open until the proxy stops."""
        setup = await self._setup()
        await client.start(200, {"content-type": "application/x-ndjson", "cache-control": "no-store"})
        await client.write(dumps(setup) + b"\n")
        await self._closing.wait()
        await client.write(b"", last=True)

    async def _setup(self) -> Json:
        """How the proxy is set up, for the holder to compare with its own config."""
        snapshot = self._services.snapshot
        outdated = await asyncio.to_thread(unconfigured, snapshot.registry)
        upstreams = {name: each.base_url for name, each in snapshot.registry.providers.items() if name not in outdated}
        settings = snapshot.settings
        with suppress(ConfigError):  # a change saved a moment ago is about to apply
            settings = await asyncio.to_thread(snapshot.sources.load)
        redirected = [name for name, provider in snapshot.registry.providers.items() if provider.user_settings.base_url]
        return {
            "upstreams": upstreams,
            "redirected": redirected,
            "settings": settings.digests(),
            "machine": socket.gethostname(),
            "plugin": self._plugin,
            "on_demand": self._when_unused is not None,
            "outdated": self._upgrade is not None and await self._upgrade.is_due(),
        }

    def _stop_if_unused(self) -> None:
        if self._when_unused and not self._held:
            self.end_all()
            self._when_unused()
