"""The engine's calls for workflows: two that check and start one, and three that follow it."""

import asyncio
import time
from pathlib import Path

from dbos import DBOS
from pydantic import BaseModel, Field

from ...config.schema import validated
from ...core.errors import RequestError, TokenweirError
from ...core.jsonio import Json
from ...opencode.sessions.driver import Agent
from ..bridge import Bridge
from ..engine import Engine, Feature, current
from ..job import OPEN_STATES, Job, Kind, Result, State
from ..turn import Turn
from ..unattended.run import PROGRAM, checked
from ..unattended.servers import Servers
from .briefing import report
from .casting import Parent, Role, agent_named, cast
from .conductor import Conductor, tally
from .file import TIME_LIMIT, WorkflowFile, seconds_in
from .graph import Graph
from .stages import Callers, stage_for, stop_step
from .stored import WorkflowSpec, steps_of, store

LONGEST_WAIT = 5  # seconds that a poll is held
_LOOK_AGAIN = 0.1  # seconds
_BRIDGE_PATIENCE = 20  # seconds


class _Named(BaseModel):
    id: str = Field(pattern=r"^[0-9a-f]{10}$")


class _Order(_Named):
    """The caller chooses the id, so that a repeated call starts nothing twice."""

    workflow: Json
    directory: Path


class _ToolCall(_Order):
    session: str
    agent: str


async def _call(engine: Engine, body: Json) -> Json:
    """Starts the tool's workflow, with the calling session as the parent."""
    order = _ToolCall.model_validate(body)
    graph = validated(Graph, order.workflow, "workflow")
    if not engine.settings().jobs.tools:
        raise RequestError("workflows are switched off: `jobs.tools` is false; set it to true in tokenweir.yml")
    with engine.held():
        try:
            async with asyncio.timeout(_BRIDGE_PATIENCE):
                driver = await engine.shared(Bridge).wait_for_owner(order.session, order.directory)
        except TimeoutError:
            raise RequestError(
                "the jobs engine cannot reach this OpenCode, so nothing was run; restart OpenCode and try again"
            ) from None
        session = await driver.describe(order.session)
        if not session or session.parent:
            raise RequestError("a subagent may not start a workflow; start it from the main session")
        agents = await driver.agents()
    agent = agent_named(order.agent, agents, "this session")
    roles = cast(graph.steps, Parent(agent.name, session.model, (*agent.rules, *session.rules)), agents)
    spec = _spec(graph, unattended=False, time_limit=seconds_in(TIME_LIMIT))
    return _store(engine, order, graph, roles, spec, session.id)


async def _run(engine: Engine, body: Json) -> Json:
    """Starts a file's workflow, on our own server."""
    order = _Order.model_validate(body)
    file = validated(WorkflowFile, order.workflow, "workflow")
    with engine.held():
        async with engine.shared(Servers).use(PROGRAM, order.directory) as place:
            driver = await place.driver()
            server, _ = await place.running()
            agents = await driver.agents()
            agent = _binding_agent(file, agents)
            roles = cast(file.steps, Parent(agent.name, file.model or agent.model, agent.rules), agents)
            for name, model in {(role.agent, role.model) for role in roles.values()}:
                await checked(driver, server, Turn(order.id, "", agent=name, model=model))
    spec = _spec(file, unattended=True, time_limit=seconds_in(file.time_limit))
    return _store(engine, order, file, roles, spec.model_copy(update={"cap": file.cap, "agent": agent.name}), None)


def _binding_agent(file: WorkflowFile, agents: list[Agent]) -> Agent:
    if file.agent:
        return agent_named(file.agent, agents, "agent")
    return agents[0]


def _spec(graph: Graph, *, unattended: bool, time_limit: float) -> WorkflowSpec:
    return WorkflowSpec(steps=len(graph.steps), parallel=graph.parallel, unattended=unattended, time_limit=time_limit)


def _store(
    engine: Engine, order: _Order, graph: Graph, roles: dict[str, Role], spec: WorkflowSpec, session: str | None
) -> Json:
    workflow = Job(
        id=order.id,
        kind=Kind.WORKFLOW,
        name=graph.name,
        directory=str(order.directory),
        session=session,
        machine=engine.records.machine,
        spec=spec.model_dump(),
    )
    return {"id": store(engine.records, workflow, graph, roles).id}


async def _wait(engine: Engine, body: Json) -> Json:
    """The tool's poll, which also shows that its OpenCode is still there. Gives the report once there is one."""
    job_id = _Named.model_validate(body).id
    heard = engine.shared(Callers).heard
    if job_id in heard:
        heard[job_id] = time.monotonic()
    give_up = time.monotonic() + LONGEST_WAIT
    while engine.records.get(job_id).is_open and time.monotonic() < give_up:  # noqa: ASYNC110
        await asyncio.sleep(_LOOK_AGAIN)
    workflow = engine.records.get(job_id)
    steps = steps_of(engine.records, workflow)
    if workflow.is_open:
        return {"progress": f"{workflow.name}, {tally(steps)}"}
    headline = f"Workflow {workflow.id}: {_ending(workflow)}"
    return {"report": report(headline, {step.name: f"{_ending(step)}\n{step.result.text}".strip() for step in steps})}


def _ending(job: Job) -> str:
    if job.result.reason:
        return f"{job.state} ({job.result.reason})"
    return job.state


async def _progress(engine: Engine, body: Json) -> Json:
    return _outline(engine, body, {"reason"})


async def _results(engine: Engine, body: Json) -> Json:
    return _outline(engine, body, {"reason", "text", "cost"})


def _outline(engine: Engine, body: Json, fields: set[str]) -> Json:
    workflow = engine.records.get(_Named.model_validate(body).id)
    steps = [
        {"id": step.name, "job": step.id, "state": step.state} | step.result.model_dump(include=fields)
        for step in steps_of(engine.records, workflow)
    ]
    whole = {"id": workflow.id, "name": workflow.name, "state": workflow.state}
    return whole | workflow.result.model_dump(include=fields - {"text"}) | {"steps": steps}


@DBOS.step(name="workflow.conduct")
async def _conduct(job_id: str) -> None:
    engine = current()
    workflow = engine.records.update(job_id, state=State.RUNNING)
    try:
        async with stage_for(engine, workflow) as stage:
            await Conductor(engine, workflow, stage).run()
    except TokenweirError as error:
        for step in engine.records.list(parent=job_id, states=OPEN_STATES):
            await engine.cancel(step.id, "its workflow failed")
        engine.records.end(job_id, State.FAILED, Result(reason=str(error)))


@DBOS.workflow(name="workflow")
async def _workflow(job_id: str) -> None:
    await _conduct(job_id)


FEATURE = Feature(
    calls={
        "/workflows/call": _call,
        "/workflows/run": _run,
        "/workflows/wait": _wait,
        "/workflows/progress": _progress,
        "/workflows/results": _results,
    },
    workflows={Kind.WORKFLOW: _workflow},
    on_cancel={Kind.STEP: stop_step},
)
