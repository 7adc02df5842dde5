"""Runs a workflow's steps as they become ready.

All that it knows is in the records, and a step's turn is sent once per key. So after a crash it simply runs again.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from typing import Protocol

from ...core.durations import duration
from ...core.errors import TokenweirError
from ...core.money import dollars
from ..engine import Engine
from ..job import Job, Result, State
from .briefing import prompt_of
from .folders import Folders
from .stored import StepSpec, WorkflowSpec, deadline_of, steps_of

TICK = 0.25  # seconds between looks at the limits, at cancels and at a folder that another workflow holds


class Stage(Protocol):
    """Where the steps run."""

    async def perform(self, step: Job, prompt: str) -> tuple[State, Result]:
        """Takes the step to its end, picking it up if it has begun."""
        ...

    async def stop(self, step: Job) -> None: ...

    def objection(self) -> str | None:
        """Why the workflow cannot go on here, if it cannot."""
        ...


class Conductor:
    """One run of one workflow."""

    def __init__(self, engine: Engine, workflow: Job, stage: Stage, clock: Callable[[], float] = time.time) -> None:
        self._records = engine.records
        self._folders = engine.shared(Folders)
        self._workflow = workflow
        self._spec = WorkflowSpec.model_validate(workflow.spec)
        self._stage = stage
        self._clock = clock
        self._steps = {step.name: step for step in steps_of(engine.records, workflow)}
        self._specs = {name: StepSpec.model_validate(step.spec) for name, step in self._steps.items()}
        self._tasks: dict[str, asyncio.Task[tuple[State, Result]]] = {}

    async def run(self) -> None:
        """Returns when the workflow has ended. If it is interrupted, as when the engine stops, the steps go on."""
        try:
            reason = await self._run_steps()
        except asyncio.CancelledError:
            if not self._records.get(self._workflow.id).is_open:
                await self._stop_all("its workflow was cancelled")
            raise
        except Exception:
            await self._stop_all("its workflow failed")
            raise
        else:
            await self._stop_all(reason)
            self._finish(reason)
        finally:
            for name, task in self._tasks.items():
                task.cancel()
                del self._folders.in_hand[self._steps[name].id]

    async def _run_steps(self) -> str:
        """Gives the reason for stopping early, or nothing if every step has ended."""
        while self._open_steps():
            reason = self._reason_to_stop()
            if reason:
                return reason
            self._pick_up_the_running()
            self._skip_the_hopeless()
            self._start_the_ready()
            if self._tasks:
                await asyncio.wait(self._tasks.values(), timeout=TICK, return_when=asyncio.FIRST_COMPLETED)
            elif self._open_steps():
                await asyncio.sleep(TICK)
            await self._collect()
        return ""

    def _open_steps(self) -> list[Job]:
        return [step for step in self._steps.values() if step.is_open]

    def _reason_to_stop(self) -> str | None:
        workflow = self._records.get(self._workflow.id)
        if not workflow.is_open:
            return workflow.result.reason or "its workflow ended"
        if len(self._steps) != self._spec.steps:
            return "the engine stopped while the workflow was being stored"
        if self._clock() > deadline_of(workflow):
            return f"the workflow reached its time limit of {duration(self._spec.time_limit)}"
        spent = self._cost()
        if spent and self._spec.cap is not None and spent >= self._spec.cap:
            return f"the workflow reached its cap of {dollars(self._spec.cap)}"
        return self._stage.objection()

    def _skip_the_hopeless(self) -> None:
        unfinished = [step for step in self._steps.values() if not step.is_open and step.state != State.DONE]
        for cause in unfinished:
            for step in self._open_steps():
                if cause.name in self._specs[step.name].needs:
                    reason = f"it needs `{cause.name}`, which {_past(cause.state)}"
                    unfinished.append(self._end(step, State.SKIPPED, Result(reason=reason)))

    def _pick_up_the_running(self) -> None:
        """Those from before a restart of the engine, which hold their folder already."""
        for step in self._open_steps():
            if step.state == State.RUNNING and step.name not in self._tasks:
                self._start(step)

    def _start_the_ready(self) -> None:
        is_folder_taken = False
        for step in self._open_steps():
            if len(self._tasks) >= self._spec.parallel:
                return
            spec = self._specs[step.name]
            if step.name in self._tasks or any(self._steps[name].state != State.DONE for name in spec.needs):
                continue
            if spec.role.writes:
                is_folder_taken = is_folder_taken or not self._folders.is_free(step.directory)
                if is_folder_taken:
                    continue
            self._start(step)

    def _start(self, step: Job) -> None:
        step = self._steps[step.name] = self._records.update(step.id, state=State.RUNNING)
        if not step.is_open:  # it alone was cancelled
            return
        spec = self._specs[step.name]
        results = {name: self._steps[name].result.text for name in spec.needs}
        prompt = prompt_of(spec.prompt, results, spec.role.writes)
        self._tasks[step.name] = asyncio.create_task(self._stage.perform(step, prompt))
        self._folders.in_hand[step.id] = step

    async def _collect(self) -> None:
        """Records the steps that have ended, and stops those that were cancelled."""
        for name, task in list(self._tasks.items()):
            step = self._steps[name] = self._records.get(self._steps[name].id)
            if not step.is_open:
                await self._stop(step)
            elif task.done():
                try:
                    ending = task.result()
                except TokenweirError as error:
                    await self._stop(step)  # its session may still be at work
                    ending = (State.FAILED, Result(reason=str(error)))
                self._release(step)
                self._end(step, *ending)

    async def _stop_all(self, reason: str) -> None:
        begun = [step for step in self._open_steps() if step.state == State.RUNNING]
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*map(self._stop, begun))
        for step in self._open_steps():
            self._end(step, State.CANCELLED, Result(reason=reason))

    async def _stop(self, step: Job) -> None:
        """Ends our own task first, so that it sends nothing after the session has been stopped."""
        task = self._tasks.get(step.name)
        if task:
            task.cancel()
            await asyncio.wait([task])
        await self._stage.stop(self._records.get(step.id))
        self._release(step)

    def _release(self, step: Job) -> None:
        self._tasks.pop(step.name, None)
        self._folders.in_hand.pop(step.id, None)

    def _end(self, step: Job, state: State, result: Result) -> Job:
        self._steps[step.name] = self._records.end(step.id, state, result)
        return self._steps[step.name]

    def _cost(self) -> float | None:
        costs = [step.result.cost for step in self._steps.values() if step.result.cost is not None]
        if not costs:
            return None
        return sum(costs)

    def _finish(self, reason: str) -> None:
        steps = list(self._steps.values())
        state = State.DONE
        if reason or any(step.state != State.DONE for step in steps):
            state = State.FAILED
        result = Result(
            reason="; ".join(filter(None, [reason, tally(steps)])),
            diff="".join(step.result.diff for step in sorted(steps, key=lambda step: step.ended or 0)),
            cost=self._cost(),
        )
        self._records.end(self._workflow.id, state, result)


def tally(steps: list[Job]) -> str:
    """Such as `steps: 3 done, 1 failed`."""
    counts = Counter(step.state for step in steps)
    return "steps: " + ", ".join(f"{counts[state]} {state}" for state in State if counts[state])


def _past(state: State) -> str:
    if state == State.FAILED:
        return "failed"
    return f"was {state}"
