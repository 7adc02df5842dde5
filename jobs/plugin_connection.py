"""The line to one OpenCode's plugin, which polls for orders and posts their answers. bridge.js is the other end."""

import asyncio
import itertools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, PositiveInt

from ..core.jsonio import Json
from ..opencode.sessions.transport import ApiError, UnreachableError

LONGEST_POLL = 20  # seconds; OpenCode gives up on a request that is silent for long
USUAL_GAP = 3  # seconds between two polls, at most
MOST_GAPS = 200  # for which a process that lives, but is suspended or starved, is waited for
PATIENCE = 60  # seconds, for the answer to an order
CLAIM_PATIENCE = 10


class Server(BaseModel):
    """What a plugin says of itself in each poll."""

    id: str
    pid: PositiveInt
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


class Answer(BaseModel):
    """What came of an order, in the terms of HTTP."""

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
        self._waiting: dict[int, asyncio.Future[Answer | None]] = {}
        self._has_orders = asyncio.Event()
        self._expiry: asyncio.TimerHandle | None = None
        self.is_open = True
        self.is_silent = False  # it has stopped polling, though its process lives

    async def request(
        self, method: str, path: str, query: Mapping[str, str] | None = None, body: Json | None = None
    ) -> Any:
        return await self._order({"method": method, "path": path, "query": dict(query or {}), "body": body}, PATIENCE)

    async def claim(self, session: str) -> Claim | None:
        """None if it does not say."""
        if self.is_silent:
            return None
        try:
            return Claim.model_validate(await self._order({"claim": session}, CLAIM_PATIENCE))
        except (UnreachableError, ApiError):
            return None

    async def next_orders(self) -> list[Json]:
        """Waits for orders, and gives none if the poll has lasted long enough."""
        self.is_silent = False
        if self._expiry:
            self._expiry.cancel()
        try:
            await asyncio.wait_for(self._has_orders.wait(), LONGEST_POLL)
        except TimeoutError:
            pass
        except asyncio.CancelledError:  # it hung up
            self.close()
            raise
        self._expect_poll(MOST_GAPS)
        self._has_orders.clear()
        orders = list(self._unsent.values())
        self._unsent.clear()
        return orders

    def answered(self, order: int, answer: Answer | None) -> None:
        waiting = self._waiting.get(order)
        if waiting and not waiting.done():
            waiting.set_result(answer)

    def close(self) -> None:
        self.is_open = False
        for order in self._waiting:
            self.answered(order, None)

    def _expect_poll(self, gaps_left: int) -> None:
        self._expiry = asyncio.get_running_loop().call_later(USUAL_GAP, self._poll_is_late, gaps_left)

    def _poll_is_late(self, gaps_left: int) -> None:
        self.is_silent = True
        if gaps_left and _lives(self.server.pid):
            self._expect_poll(gaps_left - 1)
        else:
            self.close()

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


def _lives(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
