"""A proxy whose code was replaced restarts into the new code, but never under a user."""

import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import pytest

from tests.support.fleets import GLM
from tests.support.provider import Say
from tests.support.proxy import COMMAND, PATIENCE
from tests.support.scratch import free_port, write_files
from tests.support.waiting import eventually
from tokenweir.client import on_demand
from tokenweir.client.lease import leased_proxy
from tokenweir.config.code import installed_code, is_superseded
from tokenweir.config.loading import Sources
from tokenweir.config.paths import PACKAGE


def test_only_code_that_was_replaced_or_removed_is_superseded(tmp_path):
    assert not is_superseded(installed_code())
    assert not is_superseded(f"another-installation {tmp_path}")
    assert is_superseded(f"earlier {PACKAGE}")
    assert is_superseded(f"removed {tmp_path / 'gone'}")


def test_where_a_service_is_installed_it_is_woken_and_no_other_proxy_starts(provider, monkeypatch):
    def wake():
        provider.pages["/healthz"] = {"name": "tokenweir"}

    monkeypatch.setattr(on_demand, "installed_service", lambda: SimpleNamespace(wake=wake))
    on_demand.start_on_demand(Sources(flags={"port": provider.port}))
    assert [asked.path for asked in provider.requests] == ["/healthz"]


@pytest.fixture
def copy(home, tmp_path, provider, monkeypatch):
    """A proxy that runs from a copy of the package."""
    installed = tmp_path / "site/tokenweir"
    shutil.copytree(PACKAGE, installed, ignore=shutil.ignore_patterns(".*", "tests", "benchmarks"))
    port = free_port()
    settings = {"port": port, "offline": True, "providers": {"opencode": {"base_url": provider.url}}}
    write_files(Sources().file.parent, {"tokenweir.yml": settings})
    monkeypatch.setenv("PYTHONPATH", str(installed.parent))

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def upgrade(version='"new"'):
        file = installed / "proxy/status/endpoints.py"
        file.write_text(file.read_text().replace('version("tokenweir")', version))

    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=PATIENCE)
    with client, subprocess.Popen([*COMMAND, "serve"], cwd=home) as process:
        try:
            eventually(listens)
            client.get("/healthz")
            yield SimpleNamespace(client=client, upgrade=upgrade)
        finally:
            process.terminate()


def lease():
    return leased_proxy(Sources(), Sources().load())


def stays_outdated():
    with lease() as held:
        return held.is_outdated


@pytest.mark.full
def test_it_waits_for_the_last_run_to_end(copy):
    with lease():
        copy.upgrade()
        assert stays_outdated()
    eventually(lambda: not stays_outdated())
    assert copy.client.get("/healthz").json()["version"] == "new"


@pytest.mark.full
def test_it_does_not_restart_under_a_request(copy, provider):
    arrived = threading.Event()
    released = threading.Event()

    def answer_late(received):
        arrived.set()
        released.wait(PATIENCE)
        return Say("whole")

    provider.script = answer_late
    body = {"model": GLM, "messages": [{"role": "user", "content": "hi"}]}
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(copy.client.post, "/v1/chat/completions", json=body, headers={"authorization": "Bearer k"})
        assert arrived.wait(PATIENCE)
        copy.upgrade()
        assert stays_outdated()
        released.set()
        assert "whole" in reply.result().text


@pytest.mark.full
def test_new_code_that_cannot_start_leaves_the_old_running(copy):
    copy.upgrade(version="not python at all")
    assert stays_outdated()
