"""A turn that finds every route spent goes on when one returns, in the real OpenCode."""

import asyncio
import contextlib
import os
import signal
import subprocess
import time

import httpx
import pytest

from tests.support.engine import EngineProcess, bare_engine
from tests.support.launch import Launcher
from tests.support.opencode import VERSIONS
from tests.support.provider import Say, quota
from tests.support.proxy import COMMAND, Proxy
from tests.support.scratch import free_port
from tests.support.terminal import needs_tmux, terminal
from tests.support.waiting import eventually
from tokenweir.jobs.turn import Turn
from tokenweir.jobs.unattended import servers
from tokenweir.jobs.unattended.run import run_unattended

pytestmark = [pytest.mark.full, pytest.mark.parametrize("version", VERSIONS, ids="v{}".format)]
PATIENCE = 180  # seconds
AUDITOR = {"auditor": {"mode": "primary", "prompt": "You audit."}}


def working(provider):
    return [received for received in provider.requests if not received.is_title]


def spent_at_first(provider, times=1):
    """The quota is spent for an hour at each of the first requests."""

    def script(received):
        if received.is_title:
            return Say("A title")
        if len(working(provider)) > times:
            return Say("All done.")
        return quota(3600)

    provider.script = script


@pytest.fixture
def launcher(version, opencode, provider):
    launcher = Launcher.of(opencode(version), provider.url)
    launcher.settings = {
        "providers": {"lab": {"base_url": provider.url}},
        "profiles": {"only": {"provider": "lab", "model": "only-model", "retention": "zero-retention"}},
    }
    launcher.configure(launcher.settings)
    launcher.global_config({"agent": AUDITOR, "model": "tokenweir/only"})
    return launcher


def proxy_pid(launcher):
    """The proxy that `run` started is known by its port."""
    listed = subprocess.run(["pgrep", "-f", f"while-leased --port={launcher.port}$"], capture_output=True, text=True)
    return int(listed.stdout.split()[0]) if listed.stdout else None


def answers(launcher):
    with contextlib.suppress(httpx.TransportError):
        return httpx.get(f"{launcher.origin}/healthz", trust_env=False).is_success


def kill_proxy(launcher):
    os.kill(proxy_pid(launcher), signal.SIGKILL)
    eventually(lambda: not answers(launcher), PATIENCE)


def reset(launcher):
    eventually(lambda: answers(launcher), PATIENCE)
    httpx.post(f"{launcher.origin}/status/reset", trust_env=False, timeout=30).raise_for_status()


@contextlib.contextmanager
def headless(launcher, command, folder):
    """Yields the process, and the files that hold its output and its errors."""
    output, errors = folder / "stdout", folder / "stderr"
    with output.open("w") as stdout, errors.open("w") as stderr:
        options = {"cwd": launcher.project, "env": launcher.env, "stdin": subprocess.DEVNULL}
        process = subprocess.Popen(command, stdout=stdout, stderr=stderr, start_new_session=True, **options)
    try:
        yield process, output, errors
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        print(output.read_text(), errors.read_text())


def until_said(process, errors, text, times=1):
    eventually(lambda: errors.read_text().count(text) >= times or process.poll() is not None, PATIENCE)
    assert process.poll() is None


def test_run_waits_twice_and_outlives_its_proxy(launcher, provider, tmp_path):
    spent_at_first(provider, times=2)
    launcher.flags = ["--wait"]
    with headless(launcher, launcher.command("run", "audit this"), tmp_path) as (process, output, errors):
        until_said(process, errors, "waiting to go on in")
        kill_proxy(launcher)
        eventually(lambda: answers(launcher), PATIENCE)
        assert len(working(provider)) == 1
        reset(launcher)
        until_said(process, errors, "waiting to go on in", times=2)
        reset(launcher)
        assert process.wait(PATIENCE) == 0
    assert "All done." in output.read_text()
    assert len(working(provider)) == 3


def test_ctrl_c_ends_a_run_that_waits(launcher, provider, tmp_path):
    spent_at_first(provider)
    launcher.flags = ["--wait"]
    with headless(launcher, launcher.command("run", "audit this"), tmp_path) as (process, _, errors):
        until_said(process, errors, "waiting to go on in")
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert len(working(provider)) == 1


def resume_jobs(engine):
    if not engine.address():
        return []
    return [job for job in engine.call("/jobs/list")["jobs"] if job["kind"] == "resume"]


def until_states(engine, *states):
    """Newest first."""
    eventually(lambda: tuple(job["state"] for job in resume_jobs(engine)) == states, PATIENCE)


@needs_tmux
def test_weir_wait_outlives_the_engine_and_the_proxy_and_waits_again(launcher, provider, tmp_path):
    spent_at_first(provider, times=2)
    launcher.global_config({"agent": AUDITOR, "model": "tokenweir/only", "default_agent": "auditor"})
    with EngineProcess(launcher.env) as engine, terminal(launcher, tmp_path) as screen:
        screen.showing("Auditor")
        screen.say("audit this")
        screen.showing("To have this turn go on by itself")
        screen.say("/weir wait")
        screen.showing("This turn will go on by itself")
        engine.kill()
        kill_proxy(launcher)
        engine.start()
        reset(launcher)
        until_states(engine, "pending", "failed")
        screen.showing("or sooner if a route")
        reset(launcher)
        print(screen.showing("All done."))
        until_states(engine, "done", "failed")
    sent = working(provider)
    assert len(sent) == 3
    assert "You audit." in str(sent[-1].body)
    assert str(sent[-1].body).count("Continue from where you left off") == 2


@needs_tmux
@pytest.mark.parametrize("way", ["setting", "flag"])
def test_the_terminal_waits_unasked_until_the_user_speaks(way, launcher, provider, tmp_path):
    spent_at_first(provider)
    launcher.configure(launcher.settings | {"jobs": {"resume": way == "setting"}})
    launcher.flags = ["--wait"] * (way == "flag")
    with EngineProcess(launcher.env) as engine, terminal(launcher, tmp_path) as screen:
        screen.showing("Build")
        screen.say("audit this")
        screen.showing("This turn will go on by itself")
        until_states(engine, "pending")
        screen.say("and the tests too")
        until_states(engine, "pending", "skipped")
        reset(launcher)
        print(screen.showing("All done."))
        until_states(engine, "done", "skipped")
    assert len(working(provider)) == 2


@contextlib.contextmanager
def own_service(launcher, version):
    """OpenCode 2's background service, on a port of this test's own."""

    def service(*words):
        subprocess.run([launcher.program, "service", *words], env=launcher.env, check=True, capture_output=True)

    if version == 1:
        yield
        return
    service("set", "port", str(free_port()))
    try:
        yield
    finally:
        service("stop")


def test_after_setup_a_plain_run_waits_in_its_top_session(version, launcher, provider, tmp_path):
    tool, key = ("task", "subagent_type") if version == 1 else ("subagent", "agent")
    delegation = Say(calls=[(tool, {key: "explore", "description": "Look", "prompt": "Look around"})])
    replies = [delegation, quota(3600), Say("All done.")]
    provider.script = lambda received: Say("A title") if received.is_title else replies.pop(0)
    settings = launcher.settings | {"jobs": {"resume": True}}
    with Proxy(launcher.home, settings, port=launcher.port) as proxy, own_service(launcher, version):
        subprocess.run([*COMMAND, "setup", "--yes"], env=launcher.env, check=True, capture_output=True)
        with headless(launcher, [launcher.program, "run", "audit this"], tmp_path) as (process, output, errors):
            eventually(lambda: proxy.log().count("no route answered") >= 2, PATIENCE)
            if version == 1:
                until_said(process, errors, "waiting to go on in")
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(6)
            proxy.process.kill()
            proxy.process.wait()
            proxy.start()
            reset(launcher)
            assert process.wait(PATIENCE) == 0
    assert "All done." in output.read_text()
    assert "audit this" in str(working(provider)[-1].body)


def test_an_unattended_turn_waits_within_its_time_limit(launcher, provider, tmp_path, monkeypatch):
    for name, value in launcher.env.items():
        monkeypatch.setenv(name, value)
    spent_at_first(provider, times=2)

    async def run(engine, key, seconds):
        turn = Turn(key, "audit this", model="tokenweir/only", deadline=time.time() + seconds)
        return await run_unattended(engine, launcher.project, turn, program=str(launcher.program))

    async def reset_after(requests):
        await asyncio.to_thread(eventually, lambda: len(working(provider)) == requests, PATIENCE)
        await asyncio.sleep(3)
        await asyncio.to_thread(reset, launcher)

    async def story(engine):
        async with servers.FEATURE.lifetime(engine):
            patient, *_ = await asyncio.gather(run(engine, "patient", PATIENCE), reset_after(1), reset_after(2))
            provider.script = lambda _: quota(3600)
            return patient, await run(engine, "hurried", 8)

    with Proxy(launcher.home, launcher.settings, port=launcher.port), bare_engine(tmp_path) as engine:
        patient, hurried = asyncio.run(story(engine))
    assert (patient.ending, patient.text) == ("done", "All done.")
    assert hurried.ending == "timed_out"
    assert len(working(provider)) == 4
