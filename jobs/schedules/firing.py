"""One run of a prompt in a fresh, unattended session."""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dbos import DBOS

from ...core.errors import TokenweirError
from ...opencode.sessions.driver import Agent
from ..engine import Engine, current
from ..job import Job, Result, State
from ..turn import Hooks, Turn, TurnResult, diff_of_stopped_turn
from ..unattended.run import PROGRAM, checked, own_server, run_unattended, stop_unattended
from ..unattended.servers import Servers
from ..unattended.spending import cost_of
from .order import Spec
from .permissions import rules_for

_REFUSED = "refused, as nobody could be asked: "
_STATES = {"done": State.DONE, "aborted": State.CANCELLED}


@DBOS.workflow(name="firing")
async def firing(job_id: str) -> None:
    await _run(job_id)


@DBOS.step(name="firing.run", preemptible=True)
async def _run(job_id: str) -> None:
    """After a crash it runs again, and finds the same session by the job's id."""
    engine = current()
    job = engine.records.update(job_id, state=State.RUNNING)
    if not job.is_open:
        return
    try:
        turn = await _take_turn(engine, job)
    except TokenweirError as error:
        turn = TurnResult("failed", reason=str(error))
    result = Result(reason=_reason(turn), text=turn.text, diff=turn.diff, cost=turn.cost)
    engine.records.end(job_id, _STATES.get(turn.ending, State.FAILED), result)


async def on_cancel(engine: Engine, job: Job) -> None:
    """Stops the session, and records what it had spent and changed."""
    if not job.session:
        return
    await stop_unattended(engine, job.session)
    cost = await cost_of(engine, job.session)
    result = job.result.model_copy(update={"cost": cost})
    engine.records.update(job.id, result=result)
    with suppress(TokenweirError):  # the folder or OpenCode may be gone, and the run is stopped all the same
        async with own_server(engine, Path(job.directory), _program(Spec.model_validate(job.spec))) as driver:
            diff = await diff_of_stopped_turn(driver, job.id, job.session)
        engine.records.update(job.id, result=result.model_copy(update={"diff": diff}))


async def check_choices(engine: Engine, job: Job) -> None:
    """Raises if OpenCode lacks the job's agent or model, so that a slip is not first noticed the morning after."""
    spec = Spec.model_validate(job.spec)
    async with engine.shared(Servers).use(_program(spec), Path(job.directory)) as place:
        server, _ = await place.running()
        await checked(await place.driver(), server, Turn(job.id, spec.prompt, agent=spec.agent, model=spec.model))


async def _take_turn(engine: Engine, job: Job) -> TurnResult:
    spec = Spec.model_validate(job.spec)
    directory = Path(job.directory)
    program = _program(spec)
    agents: list[Agent] = []
    if spec.agent_rules or spec.session_rules:
        async with own_server(engine, directory, program) as driver:
            agents = await driver.agents()
    turn = Turn(
        key=job.id,
        prompt=spec.prompt,
        title=f"tokenweir job {job.name}",
        agent=spec.agent,
        model=spec.model,
        deadline=(job.started or time.time()) + spec.time_limit,
        rules=rules_for(spec, agents),
        cap=spec.cap,
    )

    async def opened(session: str) -> None:
        if not engine.records.update(job.id, session=session).is_open:  # its cancel found no session to stop
            raise TokenweirError("it was cancelled")

    # Each refusal is recorded at once, so that a crash loses none.
    refusals = list(filter(None, [job.result.reason.removeprefix(_REFUSED)]))

    async def refused(refusal: str) -> None:
        refusals.append(refusal)
        if engine.records.get(job.id).is_open:
            engine.records.update(job.id, result=Result(reason=_reason(TurnResult("done", refused=refusals))))

    result = await run_unattended(engine, directory, turn, Hooks(opened=opened, refused=refused), program)
    return replace(result, refused=refusals)


def _program(spec: Spec) -> str:
    """The OpenCode that the job was added with, unless an upgrade has moved it or this is another machine."""
    if spec.program and Path(spec.program).exists():
        return spec.program
    return PROGRAM


def _reason(turn: TurnResult) -> str:
    """A run that ended well may still have been kept from part of its task."""
    reasons = [turn.reason]
    if turn.refused:
        reasons.append(_REFUSED + ", ".join(dict.fromkeys(turn.refused)))
    return "; ".join(filter(None, reasons))
