"""A workflow as records: one job for the whole, and one for each step. These shapes are stored."""

import time
from collections.abc import Mapping

from pydantic import BaseModel

from ..job import Job, Kind
from ..records import Records
from .casting import Role
from .graph import Graph


class WorkflowSpec(BaseModel):
    """What holds for all the steps."""

    version: int = 1
    steps: int
    parallel: int
    unattended: bool  # on our own server; if not, in the OpenCode whose session called the tool
    time_limit: float  # seconds
    cap: float | None = None  # dollars
    agent: str | None = None  # of the parent that we open on our own server


class StepSpec(BaseModel):
    """One step, whose id in the workflow is its job's name."""

    version: int = 1
    prompt: str
    needs: list[str]
    role: Role


def store(records: Records, workflow: Job, graph: Graph, roles: Mapping[str, Role]) -> Job:
    """Adds the workflow, due at once, and its steps. Nothing is awaited, so it cannot start without them."""
    workflow = records.add(workflow.model_copy(update={"due": time.time()}))
    for number, step in enumerate(graph.steps, 1):
        spec = StepSpec(prompt=step.prompt, needs=step.needs, role=roles[step.id])
        job = Job(
            id=f"{workflow.id}-{number}",
            kind=Kind.STEP,
            name=step.id,
            parent=workflow.id,
            directory=workflow.directory,
            machine=records.machine,
            spec=spec.model_dump(mode="json"),
        )
        records.add(job)
    return workflow


def deadline_of(workflow: Job) -> float:
    return (workflow.started or workflow.created) + WorkflowSpec.model_validate(workflow.spec).time_limit


def steps_of(records: Records, workflow: Job) -> list[Job]:
    """The steps in the order in which they were written."""
    steps = records.list(parent=workflow.id, kinds=[Kind.STEP])
    return sorted(steps, key=lambda step: int(step.id.rpartition("-")[2]))
