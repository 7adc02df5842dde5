"""Schedules, the `schedule_task` tool and the agent's shell, in the real OpenCode."""

import json
import shlex
import subprocess
import time

import pytest

from tests.support.engine import EngineProcess
from tests.support.launch import Launcher
from tests.support.opencode import VERSIONS
from tests.support.provider import Say
from tests.support.proxy import COMMAND
from tests.support.terminal import needs_tmux, terminal
from tests.support.waiting import eventually
from tokenweir.jobs.database import open_database
from tokenweir.jobs.records import Records
from tokenweir.store.jobs_folder import read_object

pytestmark = [pytest.mark.full, pytest.mark.parametrize("version", VERSIONS, ids="v{}".format)]
PATIENCE = 180  # seconds


class Desk:
    def __init__(self, client, launcher, provider, engine):
        self.client = client
        self.provider = provider
        self.engine = engine
        self.launcher = launcher

    def script(self, *replies):
        """The model's replies to all but title requests, in order."""
        self.provider.script = lambda received: Say("A title") if received.is_title else replies[len(self.turns()) - 1]

    def turns(self):
        return [received for received in self.provider.requests if not received.is_title]

    def jobs(self, *arguments, stdin=None):
        options = {"env": self.launcher.env, "cwd": self.client.project, "input": stdin}
        done = subprocess.run([*COMMAND, "jobs", *map(str, arguments)], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        print(done.stdout)
        return done.stdout

    def make_due(self, job_id, seconds_ago=0):
        database = open_database(self.engine.folder / "jobs.db")
        Records(database).update(job_id, due=time.time() - seconds_ago)
        database.dispose()

    def runs(self, job_id):
        """A schedule's runs, once the first has ended."""

        def children():
            return self.engine.call("/jobs/show", {"id": job_id})["children"]

        eventually(lambda: any(run["ended"] for run in children()), PATIENCE)
        return children()


@pytest.fixture
def desk(version, opencode, provider):
    client = opencode(version)
    launcher = Launcher.of(client, provider.url)
    priced = {"provider": "lab", "model": "only", "retention": "zero-retention", "cost": {"input": 1, "output": 1}}
    settings = {"providers": {"lab": {"base_url": provider.url}}, "profiles": {"only": priced}}
    launcher.configure(settings | {"jobs": {"tools": True}})
    launcher.global_config({"model": "tokenweir/only"})
    with EngineProcess(launcher.env) as engine:
        yield Desk(client, launcher, provider, engine)
        # While a job is open, a proxy that lingers would start the engine again.
        for job in engine.call("/jobs/list")["jobs"]:
            engine.call("/jobs/cancel", {"id": job["id"]})
        eventually(lambda: not read_object(engine.folder / "summary.json").get("open"), PATIENCE)


def test_a_schedule_catches_up_once_and_its_record_says_what_it_did(desk):
    # In a script, so that the guard does not see it, and without OpenCode's marks.
    unmarked = "env -u OPENCODE_PID -u OPENCODE_SESSION_ID -u TOKENWEIR_UNATTENDED"
    (desk.client.project / "more.sh").write_text(f"{unmarked} {shlex.join(map(str, COMMAND))} jobs add --in 1h more")
    calls = [desk.client.write("note.txt", "all green\n"), desk.client.shell("sh more.sh")]
    desk.script(Say(calls=calls), Say("Wrote the note."))
    added = desk.jobs("add", "--cron", "monthly", "--name", "notes", "--opencode", desk.client.binary, stdin="Write it")
    assert added.count(" 09:00 ") == 3
    (schedule,) = json.loads(desk.jobs("list", "--json"))["jobs"]
    desk.engine.kill()
    desk.make_due(schedule["id"], seconds_ago=100 * 86400)
    desk.engine.start()

    (run,) = desk.runs(schedule["id"])
    shown = desk.jobs("show", run["id"][:6])
    assert (run["state"], len(desk.turns())) == ("done", 2)
    assert run["result"]["cost"] > 0
    assert "Final text:\nWrote the note." in shown
    assert "+all green" in shown
    assert "does not run in OpenCode's shell" in str(desk.turns()[1].results)
    assert "schedule_task" not in desk.turns()[0].declared
    assert run["id"] in desk.jobs("show", "notes")
    assert len(desk.jobs("list").splitlines()) == 4  # two of headings, the schedule and its run
    assert "Cancelled schedule" in desk.jobs("cancel", "notes")


def test_an_unknown_agent_is_refused_at_once(desk):
    with pytest.raises(AssertionError, match=r"no agent `paln`.*plan"):
        desk.jobs("add", "--in", "1h", "--agent", "paln", "--opencode", desk.client.binary, "Write it")
    assert desk.engine.call("/jobs/list")["jobs"] == []


@needs_tmux
def test_the_tool_asks_first_and_a_job_from_plan_cannot_write(desk, tmp_path):
    task = ("schedule_task", {"prompt": "Write the note", "cron": "monthly"})
    write = desk.client.write("note.txt", "all green\n")
    desk.script(Say(calls=[task]), Say("It is scheduled."), Say(calls=[write]), Say("I could not."))
    desk.launcher.global_config({"model": "tokenweir/only", "default_agent": "plan"})
    with terminal(desk.launcher, tmp_path) as screen:
        screen.showing("Plan")
        screen.say("Do it monthly")
        print(screen.showing("Allow once"))
        assert not (desk.engine.folder / "jobs.db").exists()
        screen.press("Enter")
        screen.showing("It is scheduled.")
        assert "Added job" in str(desk.turns()[1].results)
        (schedule,) = desk.engine.call("/jobs/list")["jobs"]
        screen.say("/weir jobs")
        print(screen.showing(f"{schedule['name']}: due"))
    desk.make_due(schedule["id"])

    (run,) = desk.runs(schedule["id"])
    assert (run["state"], run["spec"]["agent"], len(desk.turns())) == ("done", "plan", 4)
    assert not (desk.client.project / "note.txt").exists()


def test_a_run_that_is_cancelled_midway_shows_what_it_had_changed(desk):
    slow = desk.client.shell("echo under way > late.txt; sleep 600")
    desk.script(Say(calls=[desk.client.write("note.txt", "half done\n")]), Say(calls=[slow]))
    desk.jobs("add", "--in", "1s", "--name", "slow", "--opencode", desk.client.binary, "Write it")
    eventually((desk.client.project / "late.txt").exists, PATIENCE)

    desk.jobs("cancel", "slow")

    shown = desk.jobs("show", "slow")
    assert "cancelled by the user" in shown
    assert "+half done" in shown
    if desk.client.version == 2:  # version 1 has no diff for the step that was cut off
        assert "+under way" in shown
