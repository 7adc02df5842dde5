"""Delivers a job's text to a session of the user's: once, through its own OpenCode, and only between turns."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakValueDictionary

from ..opencode.sessions.driver import Driver, Outcome
from ..opencode.sessions.transport import ApiError, UnreachableError
from .bridge import Bridge
from .engine import Engine
from .job import Job, Result, State
from .unattended.spending import cost_of

POLL = 1.0  # seconds
# Looks in a row that must find the session idle. A turn shows as idle for a moment after its prompt, and
# `opencode run` for a moment before it exits.
IDLE_LOOKS = 2
MOST_LOOKS_IN_VAIN = 10  # for a prompt that was sent
BUSY = "waiting for the session to be idle"
CLOSED = "it was delivered, but OpenCode was closed before the end of the turn was seen"
REMOVED = "it was delivered, but is no longer in the session"
_SPENT_BEFORE = "spent_before"  # in the job's spec: the session's dollars before the turn
_STATES = {"done": State.DONE, "aborted": State.CANCELLED}


class _Queues:
    """A lock for each session, so that its deliveries go one at a time, in the order in which they fell due."""

    def __init__(self, engine: Engine) -> None:
        self.locks = WeakValueDictionary[str, asyncio.Lock]()


async def deliver(
    engine: Engine, job_id: str, text: str, *, synthetic: bool = False, unless_spoken_since: float | None = None
) -> Job:
    """Sends the text to the job's session, follows the turn, and ends the job. Call it again after a crash.

    The job stays pending until it is sent, and its record says what it waits for. It is skipped if the user has spoken
    after `unless_spoken_since`. A `synthetic` text is a note from us, not shown as the user's words.
    """
    job = engine.records.get(job_id)
    delivery = _Delivery(engine, job, str(job.session), text, synthetic, unless_spoken_since)
    lock = engine.shared(_Queues).locks.setdefault(delivery.session, asyncio.Lock())
    try:
        async with lock:
            await delivery.send()
        await delivery.follow()
    except ApiError as error:
        engine.records.end(job_id, State.FAILED, Result(reason=str(error)))
    return engine.records.get(job_id)


async def stop_turn(engine: Engine, job: Job) -> None:
    """For `on_cancel`: interrupts the turn that the job began, and never a later one of the user's."""
    if not job.started or not job.session:
        return
    driver = await engine.shared(Bridge).owner(job.session, Path(job.directory))
    with suppress(UnreachableError):  # its turn has ended with it
        if not driver or await driver.user_spoke_since(job.session, job.started):
            return
        if await driver.outcome(job.session, job.id) is None:
            await driver.interrupt(job.session)


@dataclass
class _Delivery:
    engine: Engine
    job: Job
    session: str
    text: str
    synthetic: bool
    unless_spoken_since: float | None
    idle_looks: int = 0
    looks_in_vain: int = 0

    async def send(self) -> None:
        while self._is(State.PENDING):
            try:
                await self._try_to_send()
            except UnreachableError:
                self.idle_looks = 0
            if self._is(State.PENDING):
                await asyncio.sleep(POLL)

    async def follow(self) -> None:
        while self._is(State.RUNNING):
            await asyncio.sleep(POLL)
            with suppress(UnreachableError):
                await self._look_for_end()

    async def _look_for_end(self) -> None:
        driver = await self._owner()
        if driver is None:
            if not self.engine.shared(Bridge).has_silent(Path(self.job.directory)):
                await self._end(Outcome("lost", reason=CLOSED))
            return
        outcome = await driver.outcome(self.session, self.job.id)
        if outcome:
            await self._end(outcome, await driver.diff(self.session, self.job.id))
        elif await driver.is_idle(self.session) and not await driver.was_sent(self.session, self.job.id):
            self.looks_in_vain += 1
            if self.looks_in_vain == MOST_LOOKS_IN_VAIN:
                await self._end(Outcome("lost", reason=REMOVED))

    async def _try_to_send(self) -> None:
        driver = await self._owner()
        if driver is None:
            self._wait(f"waiting for OpenCode to be opened in {self.job.directory}")
            return
        if not await driver.is_idle(self.session):
            self._wait(BUSY)
            return
        self.idle_looks += 1
        if self.idle_looks < IDLE_LOOKS:
            if not await driver.was_sent(self.session, self.job.id):
                await self._note_spending()  # not at the last look, which the sending must follow closely
            return
        if not await driver.was_sent(self.session, self.job.id):
            if self.unless_spoken_since and await driver.user_spoke_since(self.session, self.unless_spoken_since):
                self.engine.records.end(self.job.id, State.SKIPPED, Result(reason="the user has spoken since"))
            if not self._is(State.PENDING):  # a cancel may have come meanwhile
                return
            await driver.send(self.session, self.job.id, self.text, synthetic=self.synthetic)
        self.engine.records.update(self.job.id, state=State.RUNNING, result=Result())

    async def _note_spending(self) -> None:
        spent = await cost_of(self.engine, self.session)
        spec = self.engine.records.get(self.job.id).spec
        self.engine.records.update(self.job.id, spec=spec | {_SPENT_BEFORE: spent})

    async def _cost(self) -> float | None:
        """What the session has spent since the text was sent. Its earlier turns were the user's."""
        before = self.engine.records.get(self.job.id).spec.get(_SPENT_BEFORE)
        after = await cost_of(self.engine, self.session)
        if before is None or after is None:
            return None
        return max(0.0, after - before)

    async def _end(self, outcome: Outcome, diff: str = "") -> None:
        result = Result(reason=outcome.reason, text=outcome.text, diff=diff, cost=await self._cost())
        self.engine.records.end(self.job.id, _STATES.get(outcome.ending, State.FAILED), result)

    def _wait(self, reason: str) -> None:
        self.idle_looks = 0
        job = self.engine.records.get(self.job.id)
        if job.is_open and job.result.reason != reason:
            self.engine.records.update(job.id, result=Result(reason=reason))

    def _is(self, state: State) -> bool:
        return self.engine.records.get(self.job.id).state == state

    async def _owner(self) -> Driver | None:
        return await self.engine.shared(Bridge).owner(self.session, Path(self.job.directory))
