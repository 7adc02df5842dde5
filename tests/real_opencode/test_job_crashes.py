"""`kill -9` at each stage of a job: it is not lost, does not run twice, and does not stay "running"."""

import json
import os
import signal
import subprocess
import time
from contextlib import ExitStack, suppress

import httpx
import pytest

from tests.real_opencode.test_follow_ups import kill as kill_terminal
from tests.real_opencode.test_resume import proxy_pid, reset
from tests.support.engine import EngineProcess
from tests.support.launch import Launcher
from tests.support.provider import Say, quota
from tests.support.proxy import COMMAND
from tests.support.scratch import write_files
from tests.support.terminal import needs_tmux, terminal
from tests.support.waiting import eventually

pytestmark = [pytest.mark.full, needs_tmux]
PATIENCE = 90  # seconds
TASK = "do the task"
COMMAND_OF_TASK = "echo once >> ran; until [ -e go ]; do sleep 0.1; done"
# A sample of all combinations. The tests of each kind of job have more.
CASES = [
    (1, "firing", "engine", "not_due"),
    (2, "firing", "engine", "no_session"),
    (1, "workflow", "engine", "mid_tool"),
    (2, "firing", "engine", "answered"),
    (2, "resume", "engine", "sent"),
    (1, "follow_up", "proxy", "not_due"),
    (1, "firing", "proxy", "no_session"),
    (2, "workflow", "proxy", "sent"),
    (1, "firing", "proxy", "answered"),
    (1, "firing", "opencode", "no_session"),
    (2, "workflow", "opencode", "sent"),
    (2, "firing", "opencode", "answered"),
    (1, "resume", "opencode", "mid_tool"),
]


class Crash:
    """One job, whose model runs one command and then answers. The model and the command wait at `stage`."""

    def __init__(self, client, provider, kind, stage):
        self.client = client
        self.provider = provider
        self.kind = kind
        self.stage = stage
        self.launcher = Launcher.of(client, provider.url)
        priced = {"provider": "lab", "model": "m", "retention": "zero-retention", "cost": {"input": 1, "output": 1}}
        settings = {"providers": {"lab": {"base_url": provider.url}}, "profiles": {"only": priced}}
        self.launcher.configure(settings | {"jobs": {"resume": kind == "resume"}})
        self.launcher.global_config({"model": "tokenweir/only", "permission": {"bash": {"touch *": "ask"}}})
        self.launcher.env["PATH"] = f"{self._folder_with_opencode()}{os.pathsep}{self.launcher.env['PATH']}"
        self.engine = EngineProcess(self.launcher.env)
        self.screen = None
        self.requests = []  # the job's own
        self.is_held = False
        provider.script = self._answer
        if stage != "mid_tool":
            write_files(client.project, {"go": ""})

    def _folder_with_opencode(self):
        folder = self.launcher.home / "programs"
        folder.mkdir()
        (folder / "opencode").symlink_to(self.client.binary)
        return folder

    def _answer(self, received):
        if received.is_title:
            return Say("A title")
        is_users_turn = self.kind in ("follow_up", "resume") and len(self.turns()) == 1
        if is_users_turn:
            return {"follow_up": Say("Hello."), "resume": quota(3600)}[self.kind]
        self.requests.append(received)
        has_run = COMMAND_OF_TASK in json.dumps(received.body["messages"])
        stage = "answered" if has_run else "sent"
        if stage == self.stage and not self.is_held:
            self.is_held = True
            eventually(lambda: self.stage is None, PATIENCE)
        if has_run:
            return Say("All done.")
        if self.kind == "workflow" and not received.results:
            return Say(calls=[self.client.shell("touch asked")])
        return Say(calls=[self.client.shell(COMMAND_OF_TASK)])

    def turns(self):
        return [received for received in self.provider.requests if not received.is_title]

    def jobs(self, *arguments):
        options = {"env": self.launcher.env, "cwd": self.client.project, "capture_output": True, "text": True}
        done = subprocess.run([*COMMAND, "jobs", *arguments], **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def listed(self):
        return self.engine.call("/jobs/list")["jobs"]

    def begin(self, stack, folder):
        delay = "3s" if self.stage == "not_due" else "0.1s"
        if self.kind == "firing":
            self.jobs("add", "--in", delay, TASK)
        elif self.kind == "workflow":
            write_files(self.client.project, {"flow.json": {"steps": [{"id": "only", "prompt": TASK}]}})
            command = [*COMMAND, "jobs", "run", "flow.json"]
            process = stack.enter_context(subprocess.Popen(command, env=self.launcher.env, cwd=self.client.project))
            stack.callback(process.kill)
        else:
            self._begin_in_terminal(stack.enter_context(terminal(self.launcher, folder)), delay)

    def _begin_in_terminal(self, screen, delay):
        self.screen = screen
        screen.showing("tokenweir")
        screen.showing("Build")
        screen.say("good morning")
        eventually(self.turns, PATIENCE)
        if self.kind == "resume":
            eventually(lambda: self.engine.address() and self.listed(), PATIENCE)
            reset(self.launcher)
        else:
            eventually(lambda: self.status()["sessions"], PATIENCE)
            self.jobs("add", "--in", delay, "--session", self.status()["sessions"][0]["id"], TASK)

    def server_pid(self):
        for file in self.engine.folder.glob("servers/*.json"):
            return json.loads(file.read_text())["pid"]
        return None

    def has_reached_stage(self):
        if self.stage == "no_session":
            return self.server_pid()
        if self.stage == "mid_tool":
            return (self.client.project / "ran").exists()
        return self.is_held or self.stage == "not_due"

    def kill(self, victim):
        if victim == "engine":
            self.engine.kill()
        elif victim == "proxy":
            os.kill(proxy_pid(self.launcher), signal.SIGKILL)
        elif self.screen:
            kill_terminal(self.screen)
        else:
            os.kill(self.server_pid(), signal.SIGKILL)

    def kill_before_the_record(self, victim):
        """The engine is frozen while OpenCode takes the answer, so that it cannot record it."""
        pid = self.engine.address()["pid"]
        os.kill(pid, signal.SIGSTOP)
        try:
            self.release()
            time.sleep(2)
            self.kill(victim)
        finally:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)

    def release(self):
        self.stage = None
        write_files(self.client.project, {"go": ""})

    def status(self):
        return httpx.get(f"{self.launcher.origin}/status", trust_env=False).json()

    def page_shows_running(self):
        with suppress(httpx.TransportError):  # the proxy stops when no job needs it
            return any(job["state"] == "running" for job in self.status()["jobs"]["listed"])
        return False


@pytest.mark.parametrize(("version", "kind", "victim", "stage"), CASES)
def test_a_job_runs_once_and_ends(version, kind, victim, stage, opencode, provider, tmp_path):
    crash = Crash(opencode(version), provider, kind, stage)
    with crash.engine, ExitStack() as stack:
        stack.callback(crash.release)
        crash.begin(stack, tmp_path)
        eventually(crash.has_reached_stage, PATIENCE)
        if stage == "answered":
            crash.kill_before_the_record(victim)
        else:
            crash.kill(victim)
        crash.release()
        if stage in ("sent", "mid_tool", "answered"):  # a job under way needs no command to get its engine back
            eventually(crash.engine.address, PATIENCE)
        assert kind in [job["kind"] for job in json.loads(crash.jobs("list", "--json"))["jobs"]]
        eventually(lambda: all(job["ended"] for job in crash.listed()), PATIENCE)
        eventually(lambda: not crash.page_shows_running(), PATIENCE)
        (job,) = [crash.engine.job(job["id"]) for job in crash.listed() if job["kind"] != "workflow"]

    if victim == "opencode" and crash.screen:  # a user's own OpenCode is not ours to start again
        assert job["state"] == "failed", job
    else:
        assert (job["state"], job["result"]["text"]) == ("done", "All done."), job
    assert (crash.client.project / "ran").read_text() == "once\n"
    assert ("refused: shell: touch asked" in job["result"]["reason"]) == (kind == "workflow")
    prompt = "Continue from where you left off" if kind == "resume" else TASK
    assert json.dumps(crash.requests[-1].body["messages"]).count(prompt) == 1
