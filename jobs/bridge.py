"""Reaches the user's own OpenCode servers, through the plugin in each.

A session prompted by a second server is not shown in its terminal, and can run two turns at once. But a terminal's
server has no port that we may use. So the plugin asks the engine for orders, and performs them with its own client.
"""

import asyncio
import itertools
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from ..core.jsonio import Json
from ..opencode.sessions.driver import Driver
from ..opencode.sessions.transport import ApiError, UnreachableError
from ..opencode.sessions.versions import driver_for
from .engine import Engine, Feature

LONGEST_POLL = 20  # seconds; OpenCode gives up on a request that is silent for long
LONGEST_GAP = 5  # seconds between two polls, after which the plugin is taken to be gone
GATHERING = 3  # seconds, in which every open plugin notices a new engine
PATIENCE = 60  # seconds, for the answer to an order
CLAIM_PATIENCE = 10


class Server(BaseModel):
    """What a plugin says of itself in each poll."""

    id: str
    version: Literal[1, 2]
    directory: Path
    started: float


class Claim(BaseModel):
    """What one server has to do with one session."""

    busy: bool = False  # it is running a turn of the session now
    shown: bool = False  # its terminal has the session on screen
    used: float = 0  # when it last ran a turn of the session
    terminal: bool = False  # it has a terminal, whatever that shows
    unattended: bool = False  # it is one that the engine started for a job


class _Answer(BaseModel):
    server: str
    order: int
    status: int
    body: Any = None


class Connection:
    """The `Transport` to one plugin. An order is handed out once, so a caller decides whether to repeat it."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self._numbers = itertools.count()
        self._unsent: dict[int, Json] = {}
        self._waiting: dict[int, asyncio.Future[_Answer | None]] = {}
        self._has_orders = asyncio.Event()
        self._expiry: asyncio.TimerHandle | None = None
        self.is_open = True

    async def request(
        self, method: str, path: str, query: Mapping[str, str] | None = None, body: Json | None = None
    ) -> Any:
        return await self._order({"method": method, "path": path, "query": dict(query or {}), "body": body}, PATIENCE)

    async def claim(self, session: str) -> Claim:
        return Claim.model_validate(await self._order({"claim": session}, CLAIM_PATIENCE))

    async def next_orders(self) -> list[Json]:
        """Waits for orders, and gives none if the poll has lasted long enough."""
        self.is_open = True
        if self._expiry:
            self._expiry.cancel()
        try:
            await asyncio.wait_for(self._has_orders.wait(), LONGEST_POLL)
        except TimeoutError:
            return []
        finally:
            self._expiry = asyncio.get_running_loop().call_later(LONGEST_GAP, self.close)
        self._has_orders.clear()
        orders = list(self._unsent.values())
        self._unsent.clear()
        return orders

    def answered(self, order: int, answer: _Answer | None) -> None:
        waiting = self._waiting.get(order)
        if waiting and not waiting.done():
            waiting.set_result(answer)

    def close(self) -> None:
        self.is_open = False
        for order in self._waiting:
            self.answered(order, None)

    async def _order(self, order: Json, patience: float) -> Any:
        if not self.is_open:
            raise UnreachableError("OpenCode was closed")
        number = next(self._numbers)
        self._unsent[number] = order | {"id": number}
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self._has_orders.set()
        try:
            answer = await asyncio.wait_for(self._waiting[number], patience)
        except TimeoutError:
            raise UnreachableError(f"OpenCode did not answer within {patience} s") from None
        finally:
            self._unsent.pop(number, None)
            del self._waiting[number]
        if answer is None:
            raise UnreachableError("OpenCode was closed")
        if answer.status >= 400:
            raise ApiError(answer.status, str(answer.body))
        return answer.body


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
        for connection in by_right(claims, directory):
            driver = driver_for(connection.server.version, connection, directory)
            try:
                if await driver.describe(session):  # the two versions keep their sessions apart
                    return driver
            except UnreachableError:
                return None
        return None

    async def wait_for_owner(self, session: str, directory: Path) -> Driver:
        while True:
            driver = await self.owner(session, directory)
            if driver:
                return driver
            await asyncio.sleep(1)

    async def poll(self, server: Server) -> list[Json]:
        self._connections = {name: known for name, known in self._connections.items() if known.is_open}
        connection = self._connections.setdefault(server.id, Connection(server))
        return await connection.next_orders()

    def answer(self, answer: _Answer) -> None:
        if answer.server in self._connections:
            self._connections[answer.server].answered(answer.order, answer)

    async def _claims(self, session: str) -> dict[Connection, Claim | None]:
        """Each open connection's claim, or None for one that does not answer."""

        async def ask(connection: Connection) -> Claim | None:
            try:
                return await connection.claim(session)
            except (UnreachableError, ApiError):
                return None

        connections = [connection for connection in self._connections.values() if connection.is_open]
        claims = await asyncio.gather(*map(ask, connections))
        return {known: claim for known, claim in zip(connections, claims, strict=True) if known.is_open}


def by_right(claims: Mapping[Connection, Claim | None], directory: Path) -> list[Connection]:
    """The servers that may prompt a session, the one with the best right first."""
    ranks: dict[Connection, tuple[bool, bool, float, bool, float]] = {}
    has_silent_rival = False
    for connection, claim in claims.items():
        is_here = connection.server.directory.resolve() == directory.resolve()
        if claim is None:
            has_silent_rival |= is_here
        elif _may_prompt(claim, is_here):
            ranks[connection] = (claim.busy, claim.shown, claim.used, is_here, connection.server.started)
    if has_silent_rival:  # it may be in the middle of a turn, unless another says that it is
        ranks = {connection: rank for connection, rank in ranks.items() if rank[0]}
    return sorted(ranks, key=ranks.__getitem__, reverse=True)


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
    engine.shared(Bridge).answer(_Answer.model_validate(body))
    return {}


FEATURE = Feature(calls={"/bridge/poll": _poll, "/bridge/answer": _answer})
