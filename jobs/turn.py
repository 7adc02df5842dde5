"""One turn of an OpenCode session, from its prompt to its result.

Running the same turn again, after a crash at any point, picks it up where it stands and sends nothing twice.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from ..opencode.sessions.driver import TURNED_DOWN, Driver, Ending, Outcome, Rule, cancel, family

POLL = 0.5  # seconds
FIRST_POLL = 0.05
WINDING_DOWN = 5  # seconds that an interrupted session is given
MOST_RESTARTS = 2  # of a turn whose server keeps dying
RESTARTED = (
    "A restart cut your work off in the middle. A command that was running may have done part of its job, "
    "so check before you repeat it. Then go on with the task."
)
NOBODY_THERE = (
    "This session runs unattended, so nobody can approve or answer this, and it was refused. "
    "Do not try to get around the refusal. Go on with what you can do, and say in your final answer what you could not."
)


@dataclass(frozen=True)
class Turn:
    """What to ask, and of whom. Every field must be the same when the turn is run again."""

    key: str  # names this turn for good, such as the job's id
    prompt: str
    title: str = "tokenweir job"
    agent: str | None = None
    model: str | None = None  # provider/model
    deadline: float | None = None  # seconds since the epoch
    parent: str | None = None
    rules: tuple[Rule, ...] = ()
    session: str | None = None  # one that exists, in place of a fresh one; it keeps its agent, model and rules
    synthetic: bool = False
    unattended: bool = True  # if not, prompts wait for the user
    cap: float | None = None  # dollars, for the session and its subagents; only `run_unattended` keeps it


@dataclass(frozen=True)
class TurnResult:
    """How a turn ended, and what it left."""

    ending: Ending
    session: str | None = None
    reason: str = ""
    text: str = ""
    diff: str = ""
    cost: float | None = None  # dollars, if known
    refused: list[str] = field(default_factory=list[str])


@dataclass(frozen=True)
class Hooks:
    """Where a caller takes part in a turn. Each may be called again after a crash."""

    # Gets the session's id before anything is sent. Record it, so that a cancel can find the session.
    opened: Callable[[str], Awaitable[None]] | None = None
    # Gets the session and its failure. It may wait, as for quota, and return a note with which the turn goes on.
    # The time limit cuts the wait short.
    failed: Callable[[str, Outcome], Awaitable[str | None]] | None = None
    # Gets each refusal as it is made. A result lists only those since the last crash.
    refused: Callable[[str], Awaitable[None]] | None = None


async def run_turn(driver: Driver, turn: Turn, hooks: Hooks | None = None) -> TurnResult:
    """Takes the turn to its end. Cancelling this call leaves the session running: stop that with `cancel`."""
    hooks = hooks or Hooks()
    session = turn.session or await driver.open(
        turn.key, title=turn.title, agent=turn.agent, model=turn.model, parent=turn.parent, rules=turn.rules
    )
    if hooks.opened:
        await hooks.opened(session)
    run = _Run(driver, turn, hooks, session)
    outcome = await run.within_time_limit()
    return TurnResult(outcome.ending, session, outcome.reason, outcome.text, await run.diff(), refused=run.refused)


async def diff_of_stopped_turn(driver: Driver, key: str, session: str) -> str:
    """What a turn had changed when it was interrupted. OpenCode works that out as the session winds down."""
    run = _Run(driver, Turn(key, prompt=""), Hooks(), session)
    deadline = time.monotonic() + WINDING_DOWN
    while time.monotonic() < deadline:
        if await driver.is_idle(session):
            break
        await asyncio.sleep(FIRST_POLL)
    return await run.diff()


def _was_cut_off(outcome: Outcome) -> bool:
    """Whether its server died, or gave up on a proxy that had gone with a killed engine."""
    return outcome.ending == "lost" or "ECONNREFUSED" in outcome.reason


@dataclass
class _Run:
    """A turn under way. It is made of legs: the prompt, then each note with which it went on."""

    driver: Driver
    turn: Turn
    hooks: Hooks
    session: str
    refused: list[str] = field(default_factory=list[str])

    async def within_time_limit(self) -> Outcome:
        """The limit is a time of day, so it also counts while the engine is down or the machine sleeps."""
        if self._is_late():
            return await self._stop()
        legs = asyncio.create_task(self._all_legs())
        try:
            while not self._is_late():
                await asyncio.wait([legs], timeout=POLL)
                if legs.done():
                    return legs.result()
        finally:
            legs.cancel()
            await asyncio.wait([legs])
        return await self._stop()

    async def sent_keys(self) -> list[str]:
        keys: list[str] = []
        while await self.driver.was_sent(self.session, self._key(len(keys))):
            keys.append(self._key(len(keys)))
        return keys

    async def diff(self) -> str:
        return "".join([await self.driver.diff(self.session, key) for key in await self.sent_keys()])

    def _key(self, leg: int) -> str:
        if leg == 0:
            return self.turn.key
        return f"{self.turn.key}/again-{leg}"

    def _is_late(self) -> bool:
        return self.turn.deadline is not None and time.time() >= self.turn.deadline

    async def _all_legs(self) -> Outcome:
        leg = max(0, len(await self.sent_keys()) - 1)
        text = self.turn.prompt
        losses = 0
        while True:
            outcome = await self._leg(self._key(leg), text)
            losses += _was_cut_off(outcome)
            note = await self._note_after(outcome)
            if not note or losses > MOST_RESTARTS:
                return outcome
            text = note
            leg += 1

    async def _note_after(self, outcome: Outcome) -> str | None:
        """The words with which the turn goes on, if it should."""
        if _was_cut_off(outcome) and not self.turn.session:
            return RESTARTED
        if outcome.ending == "failed" and self.hooks.failed:
            return await self.hooks.failed(self.session, outcome)
        if outcome.reason == TURNED_DOWN and self.turn.unattended:
            return NOBODY_THERE
        return None

    async def _leg(self, key: str, text: str) -> Outcome:
        began = time.monotonic()
        while not await self.driver.was_sent(self.session, key):
            if await self.driver.is_idle(self.session):
                await self.driver.send(self.session, key, text, synthetic=self.turn.synthetic)
            if not await self.driver.was_sent(self.session, key):
                await asyncio.sleep(_pause(began))
        while True:
            outcome = await self.driver.outcome(self.session, key)
            if outcome and not await self._has_busy_subagents():
                return outcome
            if self.turn.unattended:
                await self._refuse_prompts()
            await asyncio.sleep(_pause(began))

    async def _has_busy_subagents(self) -> bool:
        """One in the background can outlast the turn. Those of a session that we did not open are not ours to await."""
        if self.turn.session:
            return False
        members = await family(self.driver, self.session)
        return not all([await self.driver.is_idle(member) for member in members])

    async def _refuse_prompts(self) -> None:
        for member in await family(self.driver, self.session):
            for refusal in await self.driver.refuse_prompts(member, NOBODY_THERE):
                self.refused.append(refusal)
                if self.hooks.refused:
                    await self.hooks.refused(refusal)

    async def _stop(self) -> Outcome:
        """Ends a turn whose time is up. One that finished in time, with nobody watching, keeps its outcome."""
        keys = await self.sent_keys()
        if not keys:
            return Outcome("timed_out", reason="it reached its time limit before it could start")
        outcome = await self.driver.outcome(self.session, keys[-1])
        if not outcome or not self.turn.session:
            await cancel(self.driver, self.session)
        if outcome and outcome.ending == "done":
            return outcome
        reason = "it reached its time limit"
        if outcome and outcome.ending == "failed":
            reason += f", after a failure: {outcome.reason}"
        outcome = outcome or await self.driver.outcome(self.session, keys[-1])
        return Outcome("timed_out", outcome.text if outcome else "", reason)


def _pause(began: float) -> float:
    """Short at first, so that a workflow's next step follows a brief turn at once."""
    return min(POLL, FIRST_POLL + (time.monotonic() - began) / 10)
