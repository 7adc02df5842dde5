"""One turn of an OpenCode session, from its prompt to its result.

Running the same turn again, after a crash at any point, picks it up where it stands and sends nothing twice.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from ..opencode.sessions.driver import Driver, Ending, Outcome, Rule, cancel, family

POLL = 0.5  # seconds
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


@dataclass(frozen=True)
class TurnResult:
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


async def run_turn(driver: Driver, turn: Turn, hooks: Hooks | None = None) -> TurnResult:
    """Takes the turn to its end. Cancelling this call leaves the session running: stop that with `cancel`."""
    hooks = hooks or Hooks()
    session = turn.session or await driver.open(
        turn.key, title=turn.title, agent=turn.agent, model=turn.model, parent=turn.parent, rules=turn.rules
    )
    if hooks.opened:
        await hooks.opened(session)
    refused: list[str] = []
    if not await driver.was_sent(session, turn.key):
        while not await driver.is_idle(session):
            await asyncio.sleep(POLL)
        await driver.send(session, turn.key, turn.prompt, synthetic=turn.synthetic)
    while True:
        outcome = await driver.outcome(session, turn.key)
        if outcome:
            break
        if turn.deadline and time.time() > turn.deadline:
            await cancel(driver, session)
            outcome = Outcome("timed_out", reason="it reached its time limit")
            break
        if turn.unattended:
            for member in await family(driver, session):
                refused += await driver.refuse_prompts(member, NOBODY_THERE)
        await asyncio.sleep(POLL)
    diff = await driver.diff(session, turn.key)
    return TurnResult(outcome.ending, session, outcome.reason, outcome.text, diff, refused=refused)
