"""The two places where steps run: the OpenCode whose session called the tool, and a server of our own."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from ...core.errors import TokenweirError
from ...opencode.sessions.driver import Driver, cancel
from ...opencode.sessions.transport import UnreachableError
from ..bridge import Bridge
from ..engine import Engine
from ..job import Job, Result, State
from ..quota import wait_for_quota
from ..turn import Hooks, Turn, run_turn
from ..unattended.run import own_server, stop_unattended
from ..unattended.spending import capped, cost_of
from .stored import StepSpec, WorkflowSpec, deadline_of

LONGEST_SILENCE = 45  # seconds without a poll, after which the tool's call is taken to be gone
_STATES = {"done": State.DONE, "aborted": State.CANCELLED}


class Callers:
    """When each workflow's tool call was last heard from."""

    def __init__(self, engine: Engine) -> None:
        self.heard: dict[str, float] = {}


class _Children:
    """Runs steps as children of the workflow's session."""

    def __init__(self, engine: Engine, workflow: Job) -> None:
        self._engine = engine
        self._workflow = workflow

    async def stop(self, step: Job) -> None:
        await stop_step(self._engine, step)

    async def _run(self, driver: Driver, step: Job, prompt: str, *, unattended: bool) -> tuple[State, Result]:
        role = StepSpec.model_validate(step.spec).role
        turn = Turn(
            key=step.id,
            prompt=prompt,
            title=f"{self._workflow.name}: {step.name}",
            agent=role.agent,
            model=role.model,
            parent=self._workflow.session,
            rules=role.rules,
            unattended=unattended,
        )

        async def opened(session: str) -> None:
            self._engine.records.update(step.id, session=session)

        # Each refusal is recorded at once, so that a crash loses none.
        refusals = list(filter(None, [self._engine.records.get(step.id).result.reason]))

        async def refused(refusal: str) -> None:
            refusals.append(f"refused: {refusal}")
            if self._engine.records.get(step.id).is_open:
                self._engine.records.update(step.id, result=Result(reason="; ".join(refusals)))

        # In a user's session, the step fails as a subagent would, and the session itself may wait.
        failed = partial(wait_for_quota, self._engine) if unattended else None
        ended = await run_turn(driver, turn, Hooks(opened=opened, failed=failed, refused=refused))
        reasons = [ended.reason, *refusals]
        result = Result(
            reason="; ".join(filter(None, reasons)),
            text=ended.text,
            diff=ended.diff * role.writes,  # a reader's would show what a writer did meanwhile
            cost=await cost_of(self._engine, str(ended.session)),
        )
        return _STATES.get(ended.ending, State.FAILED), result


class CallersStage(_Children):
    """Over the bridge, so that the user sees the steps and answers their prompts."""

    def __init__(self, engine: Engine, workflow: Job) -> None:
        super().__init__(engine, workflow)
        self._heard = engine.shared(Callers).heard
        self._heard[workflow.id] = time.monotonic()

    async def perform(self, step: Job, prompt: str) -> tuple[State, Result]:
        bridge = self._engine.shared(Bridge)
        while True:
            driver = await bridge.wait_for_owner(str(self._workflow.session), Path(step.directory))
            with suppress(UnreachableError):
                return await self._run(driver, step, prompt, unattended=False)
            await asyncio.sleep(1)

    def objection(self) -> str | None:
        if time.monotonic() - self._heard[self._workflow.id] > LONGEST_SILENCE:
            return "the OpenCode that started it was closed"
        return None


class OwnStage(_Children):
    """On our own server, where whatever would ask is refused."""

    def __init__(self, engine: Engine, workflow: Job, driver: Driver) -> None:
        super().__init__(engine, workflow)
        self._driver = driver

    async def perform(self, step: Job, prompt: str) -> tuple[State, Result]:
        return await self._run(self._driver, step, prompt, unattended=True)

    def objection(self) -> str | None:
        return None


@asynccontextmanager
async def stage_for(engine: Engine, workflow: Job) -> AsyncGenerator[CallersStage | OwnStage]:
    spec = WorkflowSpec.model_validate(workflow.spec)
    if not spec.unattended:
        try:
            yield CallersStage(engine, workflow)
        finally:
            engine.shared(Callers).heard.pop(workflow.id, None)
        return
    async with AsyncExitStack() as stack:
        driver = await stack.enter_async_context(own_server(engine, Path(workflow.directory)))
        # This session is never prompted. As the steps' parent, it puts them all under one cap.
        session = await driver.open(workflow.id, title=workflow.name, agent=spec.agent)
        workflow = engine.records.update(workflow.id, session=session)
        if spec.cap is not None:
            await stack.enter_async_context(capped(engine, session, spec.cap, deadline_of(workflow)))
        yield OwnStage(engine, workflow, driver)


async def stop_step(engine: Engine, step: Job) -> None:
    """Stops the step's session, if it has one and its server still runs."""
    if not step.session or not step.parent:
        return
    workflow = engine.records.get(step.parent)
    if WorkflowSpec.model_validate(workflow.spec).unattended:
        await stop_unattended(engine, step.session)
        return
    with suppress(TokenweirError):
        driver = await engine.shared(Bridge).owner(str(workflow.session), Path(step.directory))
        if driver:
            await cancel(driver, step.session)
