"""The record of one piece of unattended work. Its fields are stored, so they may be added to but not changed."""

import secrets
import time
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field

from ..core.jsonio import Json


class Kind(StrEnum):
    SCHEDULE = "schedule"
    FIRING = "firing"  # one run of a schedule
    FOLLOW_UP = "follow_up"
    RESUME = "resume"
    WORKFLOW = "workflow"
    STEP = "step"  # of a workflow


class State(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"


OPEN_STATES = (State.PENDING, State.RUNNING)


def new_id() -> str:
    return secrets.token_hex(5)


class Result(BaseModel):
    """How a job ended. None of the texts leaves the jobs database, except to its owner."""

    model_config = ConfigDict(frozen=True)

    reason: str = ""
    text: str = ""
    diff: str = ""
    cost: float | None = None  # US dollars


class Job(BaseModel):
    """One job. Times are seconds since the epoch."""

    model_config = ConfigDict(frozen=True)

    id: str = Field(default_factory=new_id)
    kind: Kind
    name: str = ""  # shown on the page and in events, so never made from the prompt
    parent: str | None = None
    directory: str
    session: str | None = None
    state: State = State.PENDING
    created: float = Field(default_factory=time.time)
    due: float | None = None  # when the engine starts it; None if its parent does
    started: float | None = None
    ended: float | None = None
    machine: str | None = None  # the only machine that may run it; set once it has a session or has begun
    spec: Json = Field(default={}, repr=False)  # what to do, prompt included; each kind has its own shape
    result: Result = Field(default=Result(), repr=False)

    @property
    def is_open(self) -> bool:
        return self.state in OPEN_STATES
