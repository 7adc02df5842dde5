"""Workflows in the real OpenCode: the tool in its terminal, and `tokenweir jobs run`."""

import json
import os
import re
import signal
import subprocess
import time

import pytest

from tests.support.engine import EngineProcess
from tests.support.launch import Launcher
from tests.support.opencode import VERSIONS
from tests.support.provider import Fail, Hang, Say
from tests.support.proxy import COMMAND
from tests.support.scratch import write_files
from tests.support.terminal import needs_tmux, terminal
from tests.support.waiting import eventually

pytestmark = [pytest.mark.full, pytest.mark.parametrize("version", VERSIONS, ids="v{}".format)]
MODEL = "tokenweir/first"


class Lab:
    """A step's prompt is `DO:word`, and the word says how the model answers."""

    def __init__(self, client, provider, folder):
        self.client, self.provider, self.steps, self.may_finish = client, provider, [], False
        self.launcher = Launcher.of(client, provider.url)
        profile = {"provider": "lab", "model": "first-model", "retention": "zero-retention"}
        profile["cost"] = {"input": 1, "output": 1}
        self.launcher.configure(
            {"providers": {"lab": {"base_url": provider.url}}, "profiles": {"first": profile}, "jobs": {"tools": True}}
        )
        self.launcher.global_config({"model": MODEL, "permission": {"bash": {"touch asked*": "ask"}}})
        (folder / "bin").mkdir()
        (folder / "bin/opencode").symlink_to(client.binary)
        self.launcher.env["PATH"] = f"{folder / 'bin'}{os.pathsep}{self.launcher.env['PATH']}"
        self.engine = EngineProcess(self.launcher.env)
        provider.script = self.answer

    def answer(self, received):
        word = word_of(received)
        calls = {"write": self.client.write("made.txt", "made"), "ask": self.client.shell("touch asked.txt")}
        if received.is_title:
            return Say("Title")
        if word is None and "<step-result" in json.dumps(received.body["messages"][-1]):
            return Say("Workflow over.")
        if word is None and not received.results:
            return Say(calls=[("workflow", {"name": "trial", "steps": self.steps})])
        if word in calls and not received.results:
            return Say(calls=[calls[word]])
        if word == "wait":
            eventually(lambda: self.may_finish, 120)
        return {"fail": Fail(400, "no"), "hang": Hang()}.get(word, Say(f"finished {word}"))

    def asked(self, word):
        return [received for received in self.provider.requests if word_of(received) == word]

    def start(self, steps, **keys):
        write_files(self.client.project, {"flow.json": {"steps": steps} | keys})
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [*COMMAND, "jobs", "run", "flow.json"]
        return subprocess.Popen(command, cwd=self.client.project, env=self.launcher.env, **pipes)

    def states(self):
        return {job["name"]: job["state"] for job in self.engine.call("/jobs/list", {"kinds": ["step"]})["jobs"]}


def word_of(received):
    first = next(message for message in received.body["messages"] if message["role"] == "user")
    found = re.search(r"DO:(\w+)", json.dumps(first))
    return found and found[1]


def step(word, **keys):
    return {"id": word, "prompt": f"DO:{word}"} | keys


def offered(received):
    return {tool["function"]["name"] for tool in received.body["tools"]}


def finished(process):
    output, progress = process.communicate(timeout=240)
    print(progress, output)
    return process.returncode, progress + output


@pytest.fixture
def lab(version, opencode, provider, tmp_path):
    lab = Lab(opencode(version), provider, tmp_path)
    with lab.engine:
        yield lab
        lab.may_finish = True


def test_a_file_runs_to_its_end_through_a_killed_engine(lab):
    steps = [step("look", agent="explore"), step("wait", needs="look"), step("write", needs=["wait"])]
    process = lab.start([*steps, step("ask", needs="write"), step("fail", needs="ask"), step("never", needs="fail")])
    eventually(lambda: lab.asked("wait") or process.poll() is not None, 180)
    lab.engine.kill()
    lab.may_finish = True
    code, output = finished(process)
    assert code == 3
    assert "4 done, 1 failed, 1 skipped" in output
    assert "ask: done (refused: " in output
    assert [len(lab.asked(word)) for word in ("look", "wait", "write", "never")] == [1, 1, 2, 0]
    assert "finished look" in json.dumps(lab.asked("wait")[0].body)
    assert sorted(file.name for file in lab.client.project.glob("*.txt")) == ["made.txt"]


def test_a_file_is_refused_capped_bound_by_plan_or_cancelled(lab):
    code, output = finished(lab.start([step("look"), step("other", agent="nobody")]))
    assert (code, lab.provider.requests) == (1, [])
    assert "unknown agent `nobody`" in output

    code, output = finished(lab.start([step("look"), step("never", needs="look")], cap=0))
    assert (code, lab.provider.requests) == (3, [])

    assert finished(lab.start([step("write")], agent="plan"))[0] == 0
    assert not (lab.client.project / "made.txt").exists()
    assert not offered(lab.asked("write")[0]) & {"edit", "write", "bash", "shell", "workflow", "schedule_task"}

    process = lab.start([step("hang"), step("never", needs="hang")])
    eventually(lambda: lab.asked("hang"), 60)
    process.send_signal(signal.SIGINT)
    code, output = finished(process)
    assert code == 130
    assert "hang: cancelled" in output
    assert lab.asked("hang")[0].disconnected.wait(20)


@needs_tmux
def test_the_tool_asks_shows_its_steps_prompts_and_stops_with_its_session(lab, tmp_path):
    lab.steps = [step("wait", agent="explore"), step("ask", needs=["wait"])]
    with terminal(lab.launcher, tmp_path) as screen:
        screen.showing("Ask anything")
        screen.say("go ahead")
        time.sleep(3)
        if not lab.provider.requests:  # under load, a terminal that is still starting drops the key
            screen.press("Enter")
        print(screen.showing("Allow once"))
        assert not lab.engine.address()
        screen.press("Enter")
        eventually(lambda: lab.asked("wait"), 90)
        lab.engine.kill()
        lab.may_finish = True
        print(screen.showing("touch asked.txt"))
        screen.showing("Allow once")
        screen.press("Enter")
        print(screen.showing("Workflow over."))
        assert (lab.client.project / "asked.txt").exists()
        assert len(lab.asked("wait")) == 1
        assert "finished ask" in json.dumps(lab.provider.requests[-1].body["messages"][-1])
        assert not offered(lab.asked("ask")[0]) & {"workflow", "schedule_task", "task", "subagent"}

        lab.provider.queue(Say(calls=[("workflow", {"name": "again", "steps": [step("hang")]})]))
        screen.say("once more")
        screen.showing("Allow once")
        screen.press("Enter")
        eventually(lambda: lab.asked("hang"), 60)
        screen.press("Escape")
        screen.showing("again to interrupt")
        screen.press("Escape")
        assert lab.asked("hang")[0].disconnected.wait(30)
        assert lab.states() == {"wait": "done", "ask": "done", "hang": "cancelled"}


def test_a_plan_session_only_reads_and_its_workflow_ends_when_opencode_is_killed(lab):
    lab.launcher.global_config({"model": MODEL, "permission": {"workflow": "allow"}})
    lab.steps = [step("write"), step("hang", needs=["write"])]
    with lab.launcher.start("run", "--agent", "plan", "go ahead", stdin=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: lab.asked("hang"), 90)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    assert not offered(lab.asked("write")[0]) & {"edit", "write", "bash", "shell"}
    assert not (lab.client.project / "made.txt").exists()
    eventually(lambda: lab.states() == {"write": "done", "hang": "cancelled"}, 90)
