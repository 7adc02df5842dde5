"""Follow-ups, delivered through the plugin's bridge to the real terminals."""

import json
import os
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from tests.support.engine import EngineProcess
from tests.support.launch import Launcher
from tests.support.opencode import VERSIONS
from tests.support.provider import Say
from tests.support.proxy import COMMAND, PATIENCE
from tests.support.terminal import needs_tmux, terminal
from tests.support.waiting import eventually

pytestmark = [pytest.mark.full, needs_tmux, pytest.mark.parametrize("version", VERSIONS, ids="v{}".format)]
AUDITOR = {"auditor": {"mode": "primary", "prompt": "You audit."}}


class Desk:
    """A user's machine, on which the model numbers its replies."""

    def __init__(self, launcher, provider, engine):
        self.launcher, self.provider, self.engine = launcher, provider, engine
        self.may_answer = threading.Event()
        self.may_answer.set()
        provider.script = self._answer

    def _answer(self, received):
        if received.is_title:
            return Say("A title")
        self.may_answer.wait(PATIENCE)
        return Say(f"Reply number {len(self.turns())}.")

    def turns(self):
        return [received for received in self.provider.requests if not received.is_title]

    def session(self):
        return self.turns()[0].headers["x-opencode-session"]

    def add(self, prompt, session=None):
        command = [*COMMAND, "jobs", "add", "--json", "--in", "1s", "--session", session or self.session(), prompt]
        return subprocess.run(command, env=self.launcher.env, cwd=self.launcher.home, capture_output=True, text=True)

    def follow_up(self, prompt):
        added = self.add(prompt)
        assert added.returncode == 0, added.stderr
        return json.loads(added.stdout)["job"]["id"]

    def waits(self, job, reason):
        eventually(lambda: reason in self.engine.job(job)["result"]["reason"], PATIENCE)
        assert self.engine.job(job)["state"] == "pending"


@pytest.fixture
def desk(version, opencode, provider):
    launcher = Launcher.of(opencode(version), provider.url)
    launcher.global_config({"agent": AUDITOR, "model": "opencode/auto"})
    with EngineProcess(launcher.env) as engine:
        yield Desk(launcher, provider, engine)


def kill(screen):
    """Kills the terminal's process and all that it started, but not the proxy, which has a session of its own."""
    os.killpg(int(screen.tmux("display-message", "-p", "#{pane_pid}")), signal.SIGKILL)


def folder(parent, name):
    Path(parent, name).mkdir()
    return Path(parent, name)


def test_a_follow_up_awaits_the_turn_outlives_the_engine_and_finds_its_terminal(version, desk, tmp_path):
    with terminal(desk.launcher, folder(tmp_path, "a")) as screen:
        screen.showing("auto (tokenweir)")  # the model is loaded
        desk.may_answer.clear()
        screen.say("look at the books")
        eventually(desk.turns, PATIENCE)
        job = desk.follow_up("check them again")
        desk.waits(job, "to be idle")
        desk.engine.kill()
        desk.may_answer.set()
        screen.showing("Reply number 1.")
        screen.press("half a thought")
        with terminal(desk.launcher, folder(tmp_path, "b")) as bystander:
            bystander.showing("Ask anything")
            desk.engine.start()
            if version == 1:  # it cannot tell which session is on screen
                screen.showing("A job has begun a turn")
            shown = screen.showing("Reply number 2.")
            ended = desk.engine.ended(job)

    assert "check them again" in shown
    assert "half a thought" in shown
    assert (ended["state"], ended["result"]["text"]) == ("done", "Reply number 2.")
    assert ended["result"]["cost"] is not None
    assert len(desk.turns()) == 2


def test_a_follow_up_waits_for_the_next_opencode_and_keeps_the_agent_and_model(desk, tmp_path):
    desk.engine.start()  # `opencode run` must exit although its bridge is connected
    run = desk.launcher.run("run", "--agent", "auditor", "-m", "opencode/auto/coding", "look at the books")
    assert run.returncode == 0, run.stderr
    assert "OpenCode has no session `ses_none`" in desk.add("hello", "ses_none").stderr
    job = desk.follow_up("check them again")
    desk.waits(job, f"OpenCode to be opened in {desk.launcher.project}")
    reopen = desk.launcher.command("-s", desk.session())

    desk.may_answer.clear()
    with terminal(desk.launcher, folder(tmp_path, "a"), reopen) as screen:
        screen.showing("check them again")
        eventually(lambda: len(desk.turns()) == 2, PATIENCE)
        second = desk.follow_up("and once more")
        desk.waits(second, "to be idle")
        kill(screen)
        assert desk.engine.ended(job)["state"] == "failed"
        desk.waits(second, "OpenCode to be opened")
    desk.may_answer.set()
    with terminal(desk.launcher, folder(tmp_path, "b"), reopen) as screen:
        screen.showing("Reply number 3.")
        assert desk.engine.ended(second)["state"] == "done"

    first, _, last = desk.turns()
    assert "You audit." in last.system
    assert last.model == first.model
    assert json.dumps(last.body).count("check them again") == 1
