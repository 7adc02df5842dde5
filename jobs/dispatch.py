"""Starts the jobs that are due, and sees that each record ends when its workflow does."""

import asyncio
import time
from pathlib import Path

from dbos import DBOS, SetWorkflowID
from sqlalchemy.exc import OperationalError

from ..core.log import log_defect
from .engine import Engine
from .job import OPEN_STATES, Job, Result, State

_UNFINISHED = ("PENDING", "ENQUEUED", "DELAYED")  # as DBOS names them


class Dispatcher:
    """The records say what is to run, and where. DBOS carries a job that has begun across a crash."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._records = engine.records
        self._workflows = {kind: run for feature in engine.features for kind, run in feature.workflows.items()}
        self._on_due = {kind: hook for feature in engine.features for kind, hook in feature.on_due.items()}
        self.begun: set[str] = set()

    async def recover(self) -> None:
        """Takes up what the last engine left running, and ends what it was about to end."""
        for job in self._records.list(states=OPEN_STATES):
            if job.machine not in (None, self._records.machine):
                continue
            if job.kind in self._workflows and job.state == State.RUNNING:
                await self._begin(job)
            elif job.kind not in self._workflows and job.parent:
                parent = self._records.find(job.parent)
                if not parent or not parent.is_open:
                    await self._engine.cancel(job.id, "the job that it was part of has ended")

    async def start_due(self) -> None:
        for job in self._records.due(time.time()):
            if job.id in self.begun or not self._can_run(job):
                continue
            try:
                await self._start(job)
            except OperationalError:
                raise  # the database is away; the job stays due
            except Exception as defect:
                log_defect("a job could not start", defect)
                self._records.end(job.id, State.FAILED, Result(reason=f"it could not start: {defect}"))
            await asyncio.sleep(0)  # a thousand may be due at once

    async def settle(self) -> None:
        """Closes the records of workflows that have ended."""
        if not self.begun:
            return
        ids = list(self.begun)
        for workflow in await DBOS.list_workflows_async(workflow_ids=ids, load_input=False):
            if workflow.status not in _UNFINISHED:
                await self._close(workflow.workflow_id, workflow.status, workflow.error)
                self.begun.discard(workflow.workflow_id)

    async def end_jobs_of(self, machines: list[str]) -> None:
        """Fails what dead machines were running. Its session and files are there, so no other can go on with it."""
        for job in self._records.list(states=[State.RUNNING]):
            if job.machine in machines:
                await self._engine.cancel(job.id, "the machine that ran it stopped answering", State.FAILED)

    def _can_run(self, job: Job) -> bool:
        """On one machine, a job with no folder starts and fails. Among several, another may have the folder."""
        return not self._engine.is_shared or job.machine is not None or Path(job.directory).is_dir()

    async def _start(self, job: Job) -> None:
        if job.kind in self._on_due:
            if self._records.get(job.id) == job:  # it may have been cancelled or fired since it was listed
                await self._on_due[job.kind](self._engine, job)
                await self._start_children(job)
        elif job.kind in self._workflows and self._records.claim(job.id):
            await self._begin(job)

    async def _start_children(self, job: Job) -> None:
        """At once, so that a run does not wait until every other schedule of that minute has fired."""
        for child in self._records.list(parent=job.id, limit=1):
            if child.state == State.PENDING and child.id not in self.begun:
                await self._start(child)

    async def _begin(self, job: Job) -> None:
        # One that DBOS knows already is recovered by DBOS.
        if not await DBOS.get_workflow_status_async(job.id):
            with SetWorkflowID(job.id):
                await DBOS.start_workflow_async(self._workflows[job.kind], job.id)
        self.begun.add(job.id)

    async def _close(self, job_id: str, status: str, error: Exception | None) -> None:
        reason = str(error or f"it stopped with no result ({status.lower()})")
        job = self._records.get(job_id)
        children = [child for child in self._records.list(parent=job_id) if child.kind not in self._workflows]
        if job.is_open:
            await self._engine.cancel(job_id, reason, State.FAILED)
        elif status == "CANCELLED":
            # Another machine may have cancelled it, and only this one can stop its sessions.
            for stopped in (job, *children):
                if stopped.state in (State.CANCELLED, State.FAILED):
                    await self._engine.stop_work(stopped)
        for child in children:
            await self._engine.cancel(child.id, "the job that it was part of has ended")
