"""The engine's database and API, and what the proxy does for it."""

import asyncio
import contextlib
import sqlite3
import subprocess
import sys
from types import SimpleNamespace

import httpx
import pytest

from tests.support.engine import bare_engine
from tokenweir.config.loading import Sources
from tokenweir.config.settings import Settings
from tokenweir.core.errors import TokenweirError
from tokenweir.jobs import api, record_calls
from tokenweir.jobs.database import open_database
from tokenweir.jobs.job import Job, Kind, Result, State
from tokenweir.jobs.summary import Summary
from tokenweir.proxy.background import jobs as chore
from tokenweir.store.jobs_folder import jobs_dir

SECRET = {"Authorization": "Bearer right"}


@pytest.fixture
def engine(tmp_path):
    with bare_engine(tmp_path) as bare:
        yield bare


@pytest.fixture
def proxy(monkeypatch):
    """Runs the chore as a new proxy would, and notes its events and the engines that it would start."""
    seen = SimpleNamespace(events=[], starts=[])
    monkeypatch.setattr(chore, "start_engine", seen.starts.append)
    feed = SimpleNamespace(publish=lambda event, webhooks: seen.events.append(event.as_json()))
    services = SimpleNamespace(snapshot=SimpleNamespace(sources=Sources(), settings=Settings()), feed=feed)
    seen.check = lambda: asyncio.run(chore.JobsWatcher(services).check())
    return seen


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        (SECRET, b"{}", 200),
        ({}, b"{}", 401),
        (SECRET | {"Host": "example.com"}, b"{}", 403),
        (SECRET | {"Origin": "http://example.com"}, b"{}", 403),
        (SECRET, b"[1]", 400),
        (SECRET, b" " * 101, 413),
    ],
)
def test_the_api_answers_only_a_proper_call(engine, monkeypatch, headers, body, status):
    monkeypatch.setattr(api, "LARGEST_BODY", 100)

    async def ask():
        async with api.serving(engine, record_calls.FEATURE.calls, "right") as port, httpx.AsyncClient() as client:
            return await client.post(f"http://127.0.0.1:{port}/jobs/list", headers=headers, content=body)

    assert asyncio.run(ask()).status_code == status


def test_a_damaged_database_is_refused(tmp_path):
    (tmp_path / "jobs.db").write_text("not a database" * 100)
    with pytest.raises(TokenweirError, match="damaged"):
        open_database(tmp_path / "jobs.db")


def test_a_newer_database_is_refused(engine, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "jobs.db")) as database, database:
        database.execute("UPDATE tokenweir_format SET version = 99")
    with pytest.raises(TokenweirError, match="newer"):
        open_database(tmp_path / "jobs.db")


def test_the_proxy_starts_an_engine_for_a_pending_job(engine, proxy):
    Summary(engine.records)
    engine.records.add(Job(kind=Kind.FIRING, directory="/project"))
    proxy.check()
    assert len(proxy.starts) == 1


def test_the_end_of_a_job_is_told_once_and_without_its_texts(engine, proxy):
    summary = Summary(engine.records)
    job = engine.records.add(Job(kind=Kind.FIRING, name="nightly", directory="/project", spec={"prompt": "private"}))
    engine.records.end(job.id, State.DONE, Result(text="private"))
    summary.write()
    proxy.check()
    proxy.check()
    assert [event["detail"] for event in proxy.events] == ["firing nightly: done"]
    assert "private" not in str(proxy.events)


def test_with_no_jobs_the_proxy_starts_and_writes_nothing(proxy):
    proxy.check()
    assert not proxy.starts
    assert not jobs_dir().exists()


@pytest.mark.full
def test_the_proxy_and_the_command_line_import_no_dbos():
    program = "import sys, tokenweir.proxy.server, tokenweir.cli.main; sys.exit('dbos' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
