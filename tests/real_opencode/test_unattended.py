"""An unattended turn on a server of our own, with the real OpenCode and a real proxy."""

import asyncio
import json
import os
import signal
import time

import httpx
import pytest

from tests.support.engine import bare_engine
from tests.support.launch import Launcher
from tests.support.opencode import VERSIONS
from tests.support.provider import Say
from tests.support.scratch import write_files
from tests.support.wire import Usage
from tokenweir.client import lease
from tokenweir.jobs.turn import NOBODY_THERE, RESTARTED, Turn
from tokenweir.jobs.unattended import servers
from tokenweir.jobs.unattended.processes import end_marked, marked
from tokenweir.jobs.unattended.run import run_unattended
from tokenweir.jobs.unattended.server import servers_dir

pytestmark = pytest.mark.full
MODEL = "tokenweir/paid"
A_DOLLAR = Usage(1000, 0, 0, 0)
QUESTION = ("question", {"questions": [{"question": "Which?", "header": "h", "options": []}]})


class Scene:
    def __init__(self, client, provider, engine):
        self.client = client
        self.provider = provider
        self.engine = engine

    def run(self, key="job", patience=150, **fields):
        turn = Turn(key, "do the task", **{"model": MODEL, "deadline": time.time() + patience} | fields)
        return run_unattended(self.engine, self.client.project, turn, program=str(self.client.binary))

    def play(self, story):
        async def within_the_engines_life():
            async with servers.FEATURE.lifetime(self.engine):
                result = await story()
                await asyncio.get_running_loop().shutdown_default_executor()  # as DBOS does before a feature ends
                return result

        return asyncio.run(within_the_engines_life())

    def stored_servers(self):
        return [json.loads(file.read_text()) for file in servers_dir().glob("*.json")]

    async def until_written(self, name):
        async with asyncio.timeout(120):
            while not (self.client.project / name).exists():  # noqa: ASYNC110
                await asyncio.sleep(0.1)


@pytest.fixture(params=VERSIONS, ids="v{}".format)
def scene(request, opencode, provider, monkeypatch, tmp_path):
    client = opencode(request.param)
    launcher = Launcher.of(client, provider.url)
    paid = {"provider": "lab", "model": "m", "retention": "zero-retention", "cost": {"input": 1000, "output": 0}}
    launcher.configure({"providers": {"lab": {"base_url": provider.url}}, "profiles": {"paid": paid}})
    launcher.global_config({"permission": {"bash": {"*": "allow", "touch *": "ask"}}})
    for name, value in launcher.env.items():
        monkeypatch.setenv(name, value)
    with bare_engine(tmp_path) as engine:
        scene = Scene(client, provider, engine)
        yield scene
        for server in scene.stored_servers():
            end_marked(server["mark"])


def test_what_would_ask_is_refused_in_subagents_too_and_the_turn_goes_on(scene):
    client = scene.client
    scene.provider.queue(
        Say(calls=[client.shell("touch a"), client.shell("touch b"), QUESTION], usage=A_DOLLAR),
        Say(calls=[client.subagent("general", "help")], usage=A_DOLLAR),
        Say(calls=[client.shell("touch c")], usage=A_DOLLAR),
        Say("I could not.", usage=A_DOLLAR),
        Say(calls=[client.write("note.txt", "written\n"), client.shell("env")], usage=A_DOLLAR),
        Say("All done.", usage=A_DOLLAR),
    )

    async def story():
        results = [await scene.run(), await scene.run()]
        (server,) = scene.stored_servers()
        async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{server['port']}", trust_env=False) as no_password:
            assert (await no_password.get({1: "/session", 2: "/api/session"}[client.version])).status_code == 401
        return *results, server

    result, again, server = scene.play(story)

    assert (result.ending, result.text, result.cost) == ("done", "All done.", 6), result
    assert sorted(result.refused) == ["question: Which?", "shell: touch a", "shell: touch b", "shell: touch c"]
    assert "+written" in result.diff
    assert NOBODY_THERE in scene.provider.requests[3].results[0]
    assert server["mark"] in scene.provider.requests[-1].results[-1]
    assert server["password"] not in scene.provider.requests[-1].results[-1]
    assert (again.session, again.text, len(scene.provider.requests)) == (result.session, "All done.", 6)
    assert marked(server["mark"]) == []


def test_a_turn_that_cannot_run_safely_is_refused_with_the_reason(scene):
    own = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": scene.provider.url}, "models": {"m": {}}}
    write_files(scene.client.project, {"opencode.json": {"provider": {"direct": own}}})

    async def story():
        return [
            await scene.run(**wrong) for wrong in ({"model": "direct/m"}, {"model": "tokenweir/payd"}, {"agent": "x"})
        ]

    direct, model, agent = scene.play(story)

    assert "would bypass the proxy" in direct.reason
    assert "no model `tokenweir/payd` in this folder; the nearest are: tokenweir/paid" in model.reason
    assert "no agent `x`" in agent.reason
    assert scene.provider.requests == []


def test_the_cap_holds_when_the_shell_deletes_it_and_the_proxy_is_killed(scene, monkeypatch):
    started = []
    start = lease._start
    monkeypatch.setattr(lease, "_start", lambda *arguments: started.append(start(*arguments)) or started[-1])
    caps = servers_dir().with_name("caps")
    scene.provider.queue(Say(calls=[scene.client.shell("echo > began; sleep 5")], usage=A_DOLLAR))
    scene.provider.script = lambda received: Say(calls=[scene.client.shell("echo more")], usage=A_DOLLAR)

    async def story():
        running = asyncio.create_task(scene.run(cap=2))
        await scene.until_written("began")
        next(caps.iterdir()).unlink()
        await asyncio.sleep(3)
        started[-1].kill()
        return await running

    result = scene.play(story)

    assert (result.ending, result.cost, len(scene.provider.requests)) == ("failed", 2, 2), result
    assert "job's spending cap is reached" in result.reason


def test_a_killed_server_is_replaced_and_its_command_ended(scene):
    scene.provider.queue(Say(calls=[scene.client.shell("echo > began; sleep 300")]), Say("Went on."))

    async def story():
        running = asyncio.create_task(scene.run())
        await scene.until_written("began")
        (server,) = scene.stored_servers()
        os.kill(server["pid"], signal.SIGKILL)
        return await running, marked(server["mark"])

    result, left = scene.play(story)

    assert (result.ending, result.text, left) == ("done", "Went on.", []), result
    assert RESTARTED in scene.provider.requests[-1].raw.decode()


def test_the_next_engine_adopts_a_server_in_mid_turn(scene, tmp_path):
    wait = "echo >> began; until [ -e go ]; do sleep 0.2; done"
    scene.provider.queue(Say(calls=[scene.client.shell(wait)]), Say("All done."))

    async def cut_short():
        running = asyncio.create_task(scene.run())
        await scene.until_written("began")
        running.cancel()

    asyncio.run(cut_short())  # outside the engine's lifetime, so nothing stops the server
    write_files(scene.client.project, {"go": ""})
    with bare_engine(tmp_path) as scene.engine:
        result = scene.play(scene.run)

    assert (result.ending, result.text, len(scene.provider.requests)) == ("done", "All done.", 2), result
    assert RESTARTED not in scene.provider.requests[-1].raw.decode()
