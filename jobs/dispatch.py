"""Starts the jobs that are due."""

import asyncio
import time

from dbos import DBOS, SetWorkflowID

from .engine import Engine
from .job import Job

TICK = 0.25  # seconds


class Dispatcher:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._begun: set[str] = set()

    async def run(self) -> None:
        while True:
            for job in self._engine.records.due(time.time()):
                await self._start(job)
            await asyncio.sleep(TICK)

    async def _start(self, job: Job) -> None:
        for feature in self._engine.features:
            if job.kind in feature.on_due:
                await feature.on_due[job.kind](self._engine, job)
            elif job.kind in feature.workflows and job.id not in self._begun:
                self._begun.add(job.id)
                with SetWorkflowID(job.id):
                    await DBOS.start_workflow_async(feature.workflows[job.kind], job.id)
