"""The real engine with one toy kind of job, which notes in its folder what it did and waits for a file called `go`."""

import asyncio
import os
import time
from pathlib import Path

from dbos import DBOS

from tokenweir.jobs import chores, machines, main, record_calls
from tokenweir.jobs.engine import Feature, current
from tokenweir.jobs.job import Job, Kind, Result, State


def note(job, what):
    with (Path(job.directory) / "notes").open("a") as notes:
        notes.write(f"{job.id} {what} {os.environ.get('WORKER', 'one')}\n")


def may_go(job):
    return (Path(job.directory) / "go").exists()


@DBOS.step(name="toy.begin")
async def begin(job_id):
    job = current().records.update(job_id, state=State.RUNNING)
    note(job, "began")
    if job.spec.get("raise"):
        raise ValueError(job.spec["raise"])


@DBOS.step(name="toy.finish", preemptible=True)
async def finish(job_id):
    job = current().records.get(job_id)
    note(job, "waits")
    while not may_go(job):  # noqa: ASYNC110
        await asyncio.sleep(0.05)
    current().records.end(job_id, State.DONE, Result(text="private reply"))


@DBOS.workflow(name="toy")
async def toy(job_id):
    await begin(job_id)
    await finish(job_id)


async def add(engine, body):
    return {"id": engine.records.add(Job.model_validate({"kind": "firing", "due": time.time()} | body)).id}


async def stop(engine, job):
    note(job, "stopped")


if __name__ == "__main__":
    machines.LONGEST_SILENCE = 8
    chores.IDLE_SECONDS = float(os.environ.get("IDLE_SECONDS", 60))
    feature = Feature(calls={"/add": add}, workflows={Kind.FIRING: toy}, on_cancel={Kind.FIRING: stop})
    main.main([record_calls.FEATURE, feature])
