"""After `setup`, plain OpenCode starts the proxy, and an upgraded proxy restarts into its new code."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.fleets import GLM
from tests.support.launch import Launcher
from tests.support.opencode import VERSIONS
from tests.support.provider import Say
from tests.support.proxy import COMMAND, PATIENCE, Proxy
from tests.support.scratch import write_files
from tests.support.terminal import needs_tmux, terminal
from tests.support.waiting import eventually
from tokenweir.config.paths import PACKAGE

pytestmark = [pytest.mark.full, pytest.mark.parametrize("version", VERSIONS, ids="v{}".format)]
SETTINGS = ".config/tokenweir/tokenweir.yml"


@pytest.fixture
def launcher(version, opencode, provider):
    launcher = Launcher.of(opencode(version), provider.url)
    launcher.plain = [launcher.program, "run", *["--standalone"] * (version == 2), "-m", f"opencode/{GLM}", "hello"]
    provider.script = lambda received: Say("Through the proxy.")
    return launcher


def set_up(launcher, *flags):
    subprocess.run([*COMMAND, "setup", "--yes", *flags], env=launcher.env, check=True, capture_output=True)


def prompt(launcher):
    options = {"cwd": launcher.project, "env": launcher.env, "stdin": subprocess.DEVNULL, "timeout": 3 * PATIENCE}
    run = subprocess.run(launcher.plain, capture_output=True, text=True, **options)
    return run.stdout + run.stderr


def listens(launcher):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", launcher.port)) == 0


def test_it_starts_with_the_config_of_setup_and_stops_after_opencode(launcher):
    named = (launcher.home / SETTINGS).rename(launcher.home / "named.yml")
    set_up(launcher, "--config", named)

    assert "Through the proxy." in prompt(launcher)
    eventually(lambda: not listens(launcher))


def test_a_proxy_that_dies_in_mid_session_is_replaced(launcher, provider):
    set_up(launcher)
    settings = json.loads((launcher.home / SETTINGS).read_text())
    with Proxy(launcher.home, settings, port=launcher.port) as first:

        def kill_the_first(received):
            if first.process.poll() is None:
                first.process.send_signal(signal.SIGKILL)
                first.process.wait()
            return Say("Through the proxy.")

        provider.script = kill_the_first
        assert "Through the proxy." in prompt(launcher)
    eventually(lambda: not listens(launcher))


def test_a_broken_config_is_named_once(launcher):
    set_up(launcher)
    write_files(launcher.home, {SETTINGS: "prot: 1"})

    assert prompt(launcher).count("did you mean `port`") == 1


def test_an_idle_proxy_restarts_into_upgraded_code(launcher, tmp_path):
    installed = tmp_path / "site/tokenweir"
    shutil.copytree(PACKAGE, installed, ignore=shutil.ignore_patterns(".*", "tests", "benchmarks"))
    set_up(launcher)
    variables = launcher.env | {"PYTHONPATH": os.fspath(installed.parent)}
    with subprocess.Popen([*COMMAND, "serve"], env=variables, cwd=launcher.home) as proxy:
        try:
            eventually(lambda: listens(launcher))
            endpoints = installed / "proxy/status/endpoints.py"
            endpoints.write_text(endpoints.read_text().replace('version("tokenweir")', '"upgraded"'))

            assert "Through the proxy." in prompt(launcher)
            assert httpx.get(f"{launcher.origin}/healthz", trust_env=False).json()["version"] == "upgraded"
            assert proxy.poll() is None
        finally:
            proxy.terminate()


def test_two_opencodes_at_once_share_one_proxy(launcher, provider):
    set_up(launcher)
    assert "Through the proxy." in prompt(launcher)  # two first starts would race for OpenCode's own database
    eventually(lambda: not listens(launcher))
    log = launcher.home / ".local/share/tokenweir/run.log"
    log.unlink()
    both = threading.Barrier(2, timeout=PATIENCE)

    def answer_together(received):
        if not received.is_title:
            both.wait()
        return Say("Through the proxy.")

    provider.script = answer_together
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(prompt, [launcher, launcher]))

    assert all("Through the proxy." in output for output in outputs), outputs
    assert log.read_text().count("is listening on") == 1
    eventually(lambda: not listens(launcher))


@needs_tmux
def test_the_terminal_says_that_tokenweir_is_gone_and_works_once_it_is_back(version, launcher, tmp_path):
    set_up(launcher)
    python = tmp_path / "python"
    described = next(launcher.home.glob(".config/opencode/*/installation.json"))
    installation = json.loads(described.read_text())
    installation["command"][0] = str(python)
    described.write_text(json.dumps(installation))

    with terminal(launcher, tmp_path, ["env", launcher.program, *["--standalone"] * (version == 2)]) as screen:
        screen.showing("Build")
        screen.say("hello there")
        screen.showing("no longer installed")
        python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
        python.chmod(0o700)
        screen.say("once more")
        screen.showing("Through the proxy.")
    eventually(lambda: not listens(launcher))
