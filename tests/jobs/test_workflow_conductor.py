"""The order in which steps run, on real records and with no OpenCode."""

import asyncio
import time

import pytest

from tests.support.engine import bare_engine
from tokenweir.jobs.job import Job, Kind, Result, State
from tokenweir.jobs.workflows import conductor
from tokenweir.jobs.workflows.casting import Role
from tokenweir.jobs.workflows.graph import Graph
from tokenweir.jobs.workflows.stored import WorkflowSpec, steps_of, store


class Stage:
    """A step named `bad...` fails, and one named `slow...` lasts while `holding` is set."""

    def __init__(self):
        self.prompts, self.stopped, self.active, self.together = [], [], set(), []
        self.holding = True

    async def perform(self, step, prompt):
        self.prompts.append((step.name, prompt))
        self.active.add(step.name)
        self.together.append(set(self.active))
        await asyncio.sleep(0.001)
        while self.holding and step.name.startswith("slow"):  # noqa: ASYNC110
            await asyncio.sleep(0.001)
        self.active.remove(step.name)
        state = State.FAILED if step.name.startswith("bad") else State.DONE
        return state, Result(text=f"result of {step.name}", cost=1)

    async def stop(self, step):
        self.stopped.append(step.name)

    def objection(self):
        return None

    async def reached(self, name):
        async with asyncio.timeout(10):
            while name not in self.active:  # noqa: ASYNC110
                await asyncio.sleep(0.001)


@pytest.fixture
def engine(tmp_path, monkeypatch):
    monkeypatch.setattr(conductor, "TICK", 0.005)
    with bare_engine(tmp_path) as engine:
        yield engine


@pytest.fixture
def stage():
    return Stage()


def add(engine, needs, directory="/project", cap=None):
    """A step whose name holds `write` writes."""
    graph = Graph(steps=[{"id": name, "prompt": "p", "needs": needed} for name, needed in needs.items()])
    spec = WorkflowSpec(steps=len(needs), parallel=graph.parallel, unattended=True, time_limit=60, cap=cap)
    roles = {name: Role("general", None, "write" in name, ()) for name in needs}
    return store(engine.records, Job(kind=Kind.WORKFLOW, directory=directory, spec=spec.model_dump()), graph, roles)


async def conduct(engine, job, stage, **options):
    await conductor.Conductor(engine, job, stage, **options).run()


def states(engine, job):
    return {step.name: step.state for step in steps_of(engine.records, job)}


def test_four_run_at_once_and_a_step_gets_only_the_results_it_needs(engine, stage):
    job = add(engine, {"last": "a, e"} | dict.fromkeys("abcde", ""))
    asyncio.run(conduct(engine, job, stage))
    assert max(map(len, stage.together)) == 4
    assert [name for name in "abcde" if f"result of {name}" in dict(stage.prompts)["last"]] == ["a", "e"]
    assert engine.records.get(job.id).state == "done"


def test_dependants_of_a_failure_are_skipped_and_the_rest_go_on(engine, stage):
    job = add(engine, {"c": "b", "b": "bad", "bad": "", "x": "", "y": "x"})
    asyncio.run(conduct(engine, job, stage))
    assert states(engine, job) == {"c": "skipped", "b": "skipped", "bad": "failed", "x": "done", "y": "done"}
    assert engine.records.get(job.id).state == "failed"


@pytest.mark.parametrize(("other_folder", "most"), [("/project", 1), ("/project/part", 1), ("/project2", 2)])
def test_writers_take_a_folder_in_turn_across_workflows(engine, stage, other_folder, most):
    jobs = [add(engine, {"write1": "", "write2": "", "read": ""}), add(engine, {"write3": ""}, other_folder)]

    async def both():
        await asyncio.gather(*(conduct(engine, job, stage) for job in jobs))

    asyncio.run(both())
    assert max(len(names - {"read"}) for names in stage.together) == most
    assert {"write1", "read"} in stage.together


def test_a_cancel_stops_what_runs_and_starts_no_more(engine, stage):
    job = add(engine, {"a": "", "slow": "a", "b": "slow"})

    async def cancelled():
        running = asyncio.create_task(conduct(engine, job, stage))
        await stage.reached("slow")
        await engine.cancel(job.id)
        await running

    asyncio.run(cancelled())
    assert stage.stopped == ["slow"]
    assert states(engine, job) == {"a": "done", "slow": "cancelled", "b": "cancelled"}


def test_after_a_restart_only_unfinished_steps_go_on_and_a_writer_keeps_its_folder(engine, stage):
    job = add(engine, {"a": "", "slow-write": "a"})
    later = Stage()

    async def restarted():
        running = asyncio.create_task(conduct(engine, job, stage))
        await stage.reached("slow-write")
        running.cancel()
        await asyncio.wait([running])
        later.holding = False
        await asyncio.gather(conduct(engine, add(engine, {"write": ""}), later), conduct(engine, job, later))

    asyncio.run(restarted())
    assert stage.stopped == []
    assert later.together == [{"slow-write"}, {"write"}]
    assert later.prompts[0] == stage.prompts[1]


def test_the_time_limit_stops_the_children(engine, stage):
    job = add(engine, {"slow": ""})
    asyncio.run(conduct(engine, job, stage, clock=lambda: time.time() + 99 * len(stage.active)))
    assert stage.stopped == ["slow"]
    assert "time limit" in engine.records.get(job.id).result.reason


def test_no_step_starts_once_the_cap_is_reached(engine, stage):
    job = add(engine, {"a": "", "b": "a", "c": "b"}, cap=2)
    asyncio.run(conduct(engine, job, stage))
    assert states(engine, job) == {"a": "done", "b": "done", "c": "cancelled"}
    assert "cap of $2.00" in engine.records.get(job.id).result.reason
