"""What a feature is handed, and how it plugs in.

A feature's module defines `FEATURE = Feature(...)`, and `features.py` lists it. To have work done, add a record with a
`due` time: the engine then starts its kind's workflow, once, with the job's id as both argument and workflow id.
All features, calls and workflows share one event loop.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Generator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..client.lease import leased_proxy
from ..config.loading import Sources
from ..config.settings import Settings
from ..core.jsonio import Json
from ..core.log import log_defect
from .job import OPEN_STATES, Job, Kind, State
from .records import Records

T = TypeVar("T")
LEASE_LINGER = 3  # seconds, in which the proxy passes on the event of the job's end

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
        self.is_shared = records.database.dialect.name != "sqlite"  # with other machines
        self.holds = 0
        self.last_used = time.monotonic()
        self.stopping = asyncio.Event()
        self._stopped: set[str] = set()
        self.cancel_workflow: Callable[[str], Awaitable[None]] | None = None  # set once DBOS runs
        self._shared: dict[Callable[[Engine], Any], Any] = {}

    def settings(self) -> Settings:
        """The settings as they are now. The engine may run for months, so they are read on each call."""
        return self.sources.load()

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
            self.last_used = time.monotonic()

    @asynccontextmanager
    async def proxy(self) -> AsyncGenerator[Settings]:
        """Keeps a proxy running for the block, and yields the settings that say where it is."""
        settings = self.settings()
        with ExitStack() as stack:
            await asyncio.to_thread(stack.enter_context, leased_proxy(self.sources, settings))
            try:
                yield settings
            finally:
                asyncio.get_running_loop().call_later(LEASE_LINGER, stack.pop_all().close)

    async def cancel(self, job_id: str, reason: str = "cancelled by the user", state: State = State.CANCELLED) -> Job:
        """Ends the job in `state`, and cancels all its descendants. One that has ended stays as it is."""
        # Shielded: a caller that hangs up must not leave half of them running.
        return await asyncio.shield(self._cancel(job_id, reason, state))

    async def _cancel(self, job_id: str, reason: str, state: State) -> Job:
        job = self.records.get(job_id)
        was_open = job.is_open
        if was_open:
            job = self.records.end(job_id, state, job.result.model_copy(update={"reason": reason}))
        if was_open and self.cancel_workflow:
            await self.cancel_workflow(job_id)
        for child in self.records.list(parent=job_id, states=OPEN_STATES):
            await self._cancel(child.id, reason, State.CANCELLED)
        if was_open:
            await self.stop_work(job)
        return job

    async def stop_work(self, job: Job) -> None:
        """Stops what a cancelled job began outside the engine: once, and only on the machine that has it."""
        if job.id in self._stopped or job.machine not in (None, self.records.machine):
            return
        self._stopped.add(job.id)
        for feature in self.features:
            if job.kind in feature.on_cancel:
                try:
                    await feature.on_cancel[job.kind](self, job)
                except Exception as defect:  # the other jobs of a workflow must still be stopped
                    log_defect("a cancelled job's session could not be stopped", defect)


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
