"""Binds the port and runs the app."""

import asyncio
import errno
import gc
import json
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any, cast

import uvicorn

from ..config.settings import Settings
from ..config.token import token_for_serving
from ..core.errors import ConfigError
from ..core.log import log
from ..opencode.wiring.snippet import snippet
from ..snapshot.snapshot import ConfigSnapshot
from ..snapshot.warnings import unresolved
from ..store.store import Store, open_store
from .app import create_app
from .background.jobs import revive_engine
from .http.protocol import HttpProtocol
from .state.leases import Leases
from .state.services import Services
from .state.upgrade import Upgrade, become_new_code, inherited_listener, is_rehearsal

IDLE_CONNECTION = 620  # seconds; longer than a client keeps one, so that it never reuses a closed one
DRAIN_SECONDS = 60  # for replies under way at a stop; systemd kills after 90
OPEN_FILES = 10_240  # the most that every macOS grants
_OWN_PATHS = ("/status", "/events", "/healthz")


class _Server(uvicorn.Server):
    """A server that, when told to stop, lets replies under way finish for a limited time."""

    def __init__(self, config: uvicorn.Config, on_shutdown: list[Callable[[], None]]) -> None:
        super().__init__(config)
        self._on_shutdown = on_shutdown
        self._told_twice = False

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """A second signal ends the drain. uvicorn's own way heeds only Ctrl-C, and skips saving the ledger."""
        if self.should_exit:
            self._told_twice = True
        else:
            super().handle_exit(sig, frame)

    def is_answering(self) -> bool:
        """Whether a request to a provider is under way."""
        cycles = [connection.cycle for connection in cast(list[Any], list(self.server_state.connections))]
        under_way = [cycle for cycle in cycles if cycle and not cycle.response_complete]
        return any(not cycle.scope["path"].startswith(_OWN_PATHS) for cycle in under_way)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for end_streams in self._on_shutdown:  # those that would never end by themselves
            end_streams()
        for connection in cast(list[Any], list(self.server_state.connections)):
            # A listener that has stopped reading would never take the last of its events.
            if connection.transport.get_write_buffer_size() and connection.scope["path"] == "/events":
                connection.transport.abort()
        cutting = asyncio.create_task(self._cut_after_drain())
        try:
            await super().shutdown(sockets)
        finally:
            cutting.cancel()

    async def _cut_after_drain(self) -> None:
        """Drops the clients that are left. Each request then ends as it does when its client hangs up."""
        deadline = time.monotonic() + DRAIN_SECONDS
        while not self._told_twice and time.monotonic() < deadline:  # noqa: ASYNC110  (a signal handler sets it)
            await asyncio.sleep(0.1)
        for connection in cast(list[Any], list(self.server_state.connections)):
            connection.transport.abort()


def serve(snapshot: ConfigSnapshot, while_leased: bool = False) -> None:
    """Runs the proxy until a signal comes or, with `while_leased`, until nobody holds a lease."""

    def stop() -> None:
        server.should_exit = True

    def restart() -> None:
        handed_on.append(listener.dup())  # the server closes its own
        stop()

    if is_rehearsal():
        return
    handed_on: list[socket.socket] = []
    upgrade = Upgrade(lambda: server.is_answering(), restart)
    settings = snapshot.settings
    _allow_many_connections()
    listener = inherited_listener(settings) or _listen(settings)
    token = _token(settings)
    if token and not settings.token and not while_leased:  # then the output is a log file
        print(_connection_advice(snapshot, token), flush=True)
    trial = snapshot.sources.trial
    services = Services(snapshot, store=Store(trial.ledger) if trial else None)
    if trial and snapshot.limits:
        services.meter.count_in(open_store())
    log.info(f"tokenweir is listening on {settings.origin}/v1; status at {settings.origin}/status")
    for warning in unresolved(snapshot):
        log.warning(warning)
    leases = Leases(services, stop if while_leased else None, None if trial else upgrade)
    config = uvicorn.Config(
        create_app(services, token, leases),
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        http=HttpProtocol,
        ws="none",
        timeout_graceful_shutdown=DRAIN_SECONDS + 5,
        timeout_keep_alive=IDLE_CONNECTION,
    )
    server = _Server(config, [leases.end_all, services.feed.close])
    # What start-up made lives for good, and a request makes many objects but few cycles.
    gc.freeze()
    gc.set_threshold(20_000)
    server.run([listener])
    if handed_on:
        become_new_code(handed_on[0], settings)
    if while_leased and not trial:
        revive_engine(snapshot.sources)


def _token(settings: Settings) -> str:
    """The token that requests must carry. Empty if they need none."""
    try:
        return token_for_serving(settings)
    except OSError as error:
        raise ConfigError(
            f"cannot keep an access token in {error.filename}: {error.strerror}; set TOKENWEIR_TOKEN"
        ) from None


def _allow_many_connections() -> None:
    """Raises the limit on open files. A stream takes two, and macOS starts a process with 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = OPEN_FILES
        if hard != resource.RLIM_INFINITY:
            wanted = min(wanted, hard)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _listen(settings: Settings) -> socket.socket:
    """Binds the port before anything else starts, so that a taken one gets a clear error."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            fix = (
                "if it is tokenweir, use it as it is; otherwise choose another with --port, or `port` in tokenweir.yml"
            )
            raise ConfigError(f"port {settings.port} on {settings.host} is already in use; {fix}") from None
        raise ConfigError(
            f"cannot listen on {settings.host}:{settings.port}: {error.strerror}; check `host` and `port`"
        ) from None


def _connection_advice(snapshot: ConfigSnapshot, token: str) -> str:
    settings = snapshot.settings
    return (
        "This address can be reached from other machines, so requests need a token. Put this in opencode.json:\n"
        f"{json.dumps(snippet(snapshot.registry, settings.origin, token))}\n"
        f"The status page: {settings.origin}/status?token={token}"
    )
