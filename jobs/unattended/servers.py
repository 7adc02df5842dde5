"""Our own OpenCode servers: one for each folder, started on demand and stopped when idle."""

import asyncio
import os
import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...client.lease import leased_proxy
from ...config.settings import Settings
from ...core.errors import TokenweirError
from ...core.jsonio import Json
from ...core.log import log
from ...opencode.sessions.driver import Driver
from ...opencode.sessions.http import HttpTransport
from ...opencode.sessions.transport import ApiError, UnreachableError
from ...opencode.sessions.versions import driver_for
from ..engine import Engine, Feature
from .processes import MARK
from .server import Server, servers_dir, start_server

IDLE = 30  # seconds for which an unused server stays; until then it does not see a change to OpenCode's config
MOST_SERVERS = 4  # each takes 200 to 500 MB
START_PATIENCE = 120  # seconds
RENEWAL = 2  # seconds between leases of the proxy
_READY_PATHS = {1: "/global/health", 2: "/api/info"}
_PROBE_PATIENCE = 3  # seconds


class _DiedAtStartError(TokenweirError):
    """A server ended before it answered."""


class Place:
    """The `Transport` to one folder's server. A server that has died is replaced, and the request made again."""

    def __init__(self, engine: Engine, program: str, directory: Path, server: Server | None = None) -> None:
        self.program = program
        self.directory = directory
        self.server = server
        self.users = 0
        self.unused_since = time.monotonic()
        self._engine = engine
        self._http: HttpTransport | None = None
        self._changing = asyncio.Lock()

    async def driver(self) -> Driver:
        server, _ = await self.running()
        return driver_for(server.version, self, self.directory)

    async def request(
        self, method: str, path: str, query: Mapping[str, str] | None = None, body: Json | None = None
    ) -> Any:
        if self._http:
            with suppress(UnreachableError):
                return await self._http.request(method, path, query, body)
        _, http = await self.running()
        return await http.request(method, path, query, body)

    async def running(self) -> tuple[Server, HttpTransport]:
        async with self._changing:
            with suppress(_DiedAtStartError):  # it may have been killed, which must not cost the job
                return await self._running()
            return await self._running()

    async def _running(self) -> tuple[Server, HttpTransport]:
        if self.server and not await asyncio.to_thread(self.server.is_alive):
            await self._end(gently=False)
        if not self.server:
            # Shielded, since the thread would start the server all the same, and nobody would know of it.
            starting = asyncio.create_task(self._start())
            try:
                await asyncio.shield(starting)
            finally:
                await asyncio.wait([starting])
        assert self.server
        self._http = self._http or await self._when_ready(self.server)
        return self.server, self._http

    async def stop_if_unused(self) -> None:
        async with self._changing:
            if not self.users:
                await self._end(gently=True)

    async def close(self) -> None:
        """Ends the server for good. A turn under way is cut off as by a crash, so that the next engine takes it up."""
        await self._changing.acquire()  # and never released
        http = self._http
        self._http = None
        if self.server:  # not on a thread: DBOS has shut the loop's executor down by now
            self.server.end(gently=not self.users)
        if http:
            await http.close()

    async def _start(self) -> None:
        engine = self._engine
        self.server = await asyncio.to_thread(
            start_server, self.program, self.directory, engine.sources, engine.settings()
        )

    async def _when_ready(self, server: Server) -> HttpTransport:
        http = HttpTransport(server.port, server.password)
        deadline = time.monotonic() + START_PATIENCE
        while time.monotonic() < deadline and await asyncio.to_thread(server.is_alive):
            with suppress(UnreachableError, ApiError, TimeoutError):
                await asyncio.wait_for(http.request("GET", _READY_PATHS[server.version]), _PROBE_PATIENCE)
                return http
            await asyncio.sleep(0.2)
        last_words = server.log.read_text(errors="replace").strip().rpartition("\n")[2]
        await http.close()
        await self._end(gently=False)
        message = f"OpenCode's server did not start: {last_words or 'it gave no reason'}"
        if time.monotonic() < deadline:
            raise _DiedAtStartError(message)
        raise TokenweirError(message)

    async def _end(self, *, gently: bool) -> None:
        http = self._http
        self._http = None
        if self.server:
            await asyncio.to_thread(self.server.end, gently=gently)
            self.server = None
        if http:
            await http.close()


class Servers:
    """The engine's places. Get them with `engine.shared(Servers)`."""

    def __init__(self, engine: Engine) -> None:
        self.places: dict[tuple[str, Path], Place] = {}
        self._engine = engine
        self._tending: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def use(self, program: str, directory: Path) -> AsyncGenerator[Place]:
        """Keeps the folder's place for the block. While too many others are in use, it waits."""
        if not await asyncio.to_thread(directory.is_dir):
            raise TokenweirError(
                f"the folder {directory} does not exist; restore it, or add the job again with another --dir"
            )
        while (program, directory) not in self.places:
            await self._stop_unused(self._idle_limit())
            if len(self.places) < MOST_SERVERS:
                self._add(Place(self._engine, program, directory))
            else:
                await asyncio.sleep(1)
        place = self.places[program, directory]
        place.users += 1
        try:
            async with self._engine.proxy():
                yield place
        finally:
            place.users -= 1
            place.unused_since = time.monotonic()

    async def adopt(self) -> None:
        """Takes over the servers that a killed engine left, and ends what is left of those that died."""
        for file in await asyncio.to_thread(lambda: sorted(servers_dir().glob("*.json"))):
            with suppress(ValidationError):
                server = Server.model_validate_json(file.read_bytes())
                if server.is_alive() and (server.program, server.directory) not in self.places:
                    self._add(Place(self._engine, server.program, server.directory, server))
                else:
                    await asyncio.to_thread(server.end)

    async def close(self) -> None:
        await asyncio.gather(*(place.close() for place in self.places.values()))
        if self._tending:
            self._tending.cancel()
            await asyncio.wait([self._tending])

    def _idle_limit(self) -> float:
        if len(self.places) >= MOST_SERVERS:
            return 0
        return IDLE

    def _add(self, place: Place) -> None:
        self.places.setdefault((place.program, place.directory), place)
        if not self._tending or self._tending.done():
            self._tending = asyncio.create_task(self._tend())

    async def _tend(self) -> None:
        """Stops idle servers, and keeps a proxy running for the rest.

        A lease dies unnoticed with its proxy, so a new one is taken before the last is given back.
        """
        settings: Settings | None = None  # read once, since the servers keep to the address that they started with
        with ExitStack() as held:
            while self.places:
                try:
                    settings = settings or self._engine.settings()
                    with held.pop_all():
                        await asyncio.to_thread(held.enter_context, leased_proxy(self._engine.sources, settings))
                except TokenweirError as error:
                    log.warning(f"jobs have no proxy: {error}")
                await asyncio.sleep(RENEWAL)
                await self._stop_unused(IDLE)

    async def _stop_unused(self, idle: float) -> None:
        for key, place in list(self.places.items()):
            if not place.users and time.monotonic() - place.unused_since >= idle:
                await place.stop_if_unused()
                if not place.users and not place.server:
                    self.places.pop(key, None)


@asynccontextmanager
async def _lifetime(engine: Engine) -> AsyncGenerator[None]:
    # If one of our servers started this engine, the proxy and its other children must not be taken for that server's.
    os.environ.pop(MARK, None)
    servers = engine.shared(Servers)
    await servers.adopt()
    try:
        yield
    finally:
        await servers.close()


FEATURE = Feature(lifetime=_lifetime)
