"""What a feature is handed, and how it plugs in.

A feature's module defines `FEATURE = Feature(...)`, and `features.py` lists it. To have work done, add a record with a
`due` time: the engine then starts its kind's workflow, once, with the job's id as both argument and workflow id.
All features, calls and workflows share one event loop.
"""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Generator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..client.lease import leased_proxy
from ..config.loading import Sources
from ..config.settings import Settings
from ..core.jsonio import Json
from ..snapshot.snapshot import load_snapshot
from .job import OPEN_STATES, Job, Kind, Result, State
from .records import Records

T = TypeVar("T")

Call = Callable[["Engine", Json], Awaitable[Json]]
JobHook = Callable[["Engine", Job], Awaitable[None]]
Workflow = Callable[[str], Coroutine[Any, Any, Any]]


@dataclass(frozen=True)
class Feature:
    """What one feature adds to the engine.

    - `calls`: by path. Each is a POST of a JSON object. A `TokenweirError` or a pydantic error becomes a refusal.
    - `workflows`: each a `@DBOS.workflow(name=...)` that takes the job's id. It marks the job running, and ends it. If
      it raises, or returns with the job still open, the job fails. Its name and the order of its steps are stored.
    - `on_due`: for a kind that recurs, in place of a workflow. It must move the job's `due` on, or end the job.
    - `on_cancel`: stops what a job began outside the engine. The job's record and workflow are already cancelled.
    - `lifetime`: entered before any call or workflow runs, and left when the engine stops.
    """

    calls: Mapping[str, Call] = field(default_factory=dict[str, Call])
    workflows: Mapping[Kind, Workflow] = field(default_factory=dict[Kind, Workflow])
    on_due: Mapping[Kind, JobHook] = field(default_factory=dict[Kind, JobHook])
    on_cancel: Mapping[Kind, JobHook] = field(default_factory=dict[Kind, JobHook])
    lifetime: Callable[["Engine"], AbstractAsyncContextManager[object]] | None = None


class Engine:
    """All that outlives a job. A workflow, whose arguments are stored, gets it from `current()`."""

    def __init__(self, sources: Sources, records: Records, features: Sequence[Feature] = ()) -> None:
        self.sources = sources
        self.records = records
        self.features = features
        self.holds = 0
        self.cancel_workflow: Callable[[str], Awaitable[None]] | None = None  # set once DBOS runs
        self._shared: dict[Callable[[Engine], Any], Any] = {}

    def settings(self) -> Settings:
        """The settings as they are now. The engine may run for months, so they are read on each call."""
        return load_snapshot(self.sources).settings

    def shared(self, make: Callable[["Engine"], T]) -> T:
        """The engine's one `make(engine)`, such as its bridge, made on first use."""
        if make not in self._shared:
            self._shared[make] = make(self)
        return self._shared[make]

    @contextmanager
    def held(self) -> Generator[None]:
        """Keeps the engine from stopping as idle, for work that has no open record."""
        self.holds += 1
        try:
            yield
        finally:
            self.holds -= 1

    @asynccontextmanager
    async def proxy(self) -> AsyncGenerator[Settings]:
        """Keeps a proxy running for the block, and yields the settings that say where it is."""
        settings = self.settings()
        with ExitStack() as stack:
            await asyncio.to_thread(stack.enter_context, leased_proxy(self.sources, settings))
            yield settings

    async def cancel(self, job_id: str, reason: str = "cancelled by the user") -> Job:
        """Cancels the job and all its descendants. One that has ended stays as it is."""
        was_open = self.records.get(job_id).is_open
        job = self.records.end(job_id, State.CANCELLED, Result(reason=reason))
        if was_open and self.cancel_workflow:
            await self.cancel_workflow(job_id)
        for child in self.records.list(parent=job_id, states=OPEN_STATES):
            await self.cancel(child.id, reason)
        for feature in self.features:
            if was_open and job.kind in feature.on_cancel:
                await feature.on_cancel[job.kind](self, job)
        return job


_current: list[Engine] = []


def current() -> Engine:
    """The engine of this process."""
    return _current[-1]


@contextmanager
def as_current(engine: Engine) -> Generator[Engine]:
    _current.append(engine)
    try:
        yield engine
    finally:
        _current.remove(engine)
