"""Reaches the user's own OpenCode servers, through the plugin in each.

A session prompted by a second server is not shown in its terminal, and can run two turns at once. But a terminal's
server has no port that we may use. So the plugin asks the engine for orders, and performs them with its own client.
"""

import asyncio
import time
from collections.abc import Mapping
from pathlib import Path

from ..core.jsonio import Json
from ..opencode.sessions.driver import Driver
from ..opencode.sessions.transport import UnreachableError
from ..opencode.sessions.versions import driver_for
from .engine import Engine, Feature
from .plugin_connection import Answer, Claim, Connection, Server

GATHERING = 3  # seconds, in which every open plugin notices a new engine


class Bridge:
    """The plugins that are connected. Get it with `engine.shared(Bridge)`."""

    def __init__(self, engine: Engine) -> None:
        self._connections: dict[str, Connection] = {}
        self._gathered = time.monotonic() + GATHERING

    async def owner(self, session: str, directory: Path) -> Driver | None:
        """The server through which to prompt a session of this folder. None if no fitting OpenCode is open.

        The driver raises `UnreachableError` once that server is gone. Ask again then.
        """
        gathering = self._gathered - time.monotonic()
        claims = await self._claims(session)
        while gathering > 0 and not any(claim and claim.busy for claim in claims.values()):
            await asyncio.sleep(min(gathering, 0.25))
            gathering = self._gathered - time.monotonic()
            claims = await self._claims(session)
        for connection in _by_right(claims, directory):
            driver = driver_for(connection.server.version, connection, directory)
            try:
                if await driver.describe(session):  # the two versions keep their sessions apart
                    return driver
            except UnreachableError:
                if connection.is_open:  # only slow, so it keeps its right
                    return driver
        return None

    async def wait_for_owner(self, session: str, directory: Path) -> Driver:
        while True:
            driver = await self.owner(session, directory)
            if driver:
                return driver
            await asyncio.sleep(1)

    def has_silent(self, directory: Path) -> bool:
        """Whether an OpenCode of this folder is suspended or starved, and may yet come back."""
        silent = [known for known in self._connections.values() if known.is_open and known.is_silent]
        return any(_is_in(connection, directory) for connection in silent)

    async def poll(self, server: Server) -> list[Json]:
        self._connections = {name: known for name, known in self._connections.items() if known.is_open}
        connection = self._connections.setdefault(server.id, Connection(server))
        return await connection.next_orders()

    def answer(self, answer: Answer) -> None:
        if answer.server in self._connections:
            self._connections[answer.server].answered(answer.order, answer)

    async def _claims(self, session: str) -> dict[Connection, Claim | None]:
        """Each open connection's claim, or None for one that does not answer."""
        connections = [connection for connection in self._connections.values() if connection.is_open]
        claims = await asyncio.gather(*(connection.claim(session) for connection in connections))
        return {known: claim for known, claim in zip(connections, claims, strict=True) if known.is_open}


def _by_right(claims: Mapping[Connection, Claim | None], directory: Path) -> list[Connection]:
    """The servers that may prompt a session, the one with the best right first."""
    ranks: dict[Connection, tuple[bool, bool, float, bool, float]] = {}
    has_silent_rival = False
    for connection, claim in claims.items():
        is_here = _is_in(connection, directory)
        if claim is None:
            has_silent_rival |= is_here
        elif _may_prompt(claim, is_here):
            ranks[connection] = (claim.busy, claim.shown, claim.used, is_here, connection.server.started)
    if has_silent_rival:  # it may be in the middle of a turn, unless another says that it is
        ranks = {connection: rank for connection, rank in ranks.items() if rank[0]}
    return sorted(ranks, key=ranks.__getitem__, reverse=True)


def _is_in(connection: Connection, directory: Path) -> bool:
    return connection.server.directory.resolve() == directory.resolve()


def _may_prompt(claim: Claim, is_here: bool) -> bool:
    if claim.busy:
        return True
    if claim.unattended:
        return False
    # A server with no terminal, such as that of `opencode run`, may exit at any moment with a stranger's turn.
    return claim.shown or claim.used > 0 or (claim.terminal and is_here)


async def _poll(engine: Engine, body: Json) -> Json:
    return {"orders": await engine.shared(Bridge).poll(Server.model_validate(body))}


async def _answer(engine: Engine, body: Json) -> Json:
    engine.shared(Bridge).answer(Answer.model_validate(body))
    return {}


FEATURE = Feature(calls={"/bridge/poll": _poll, "/bridge/answer": _answer})
