"""The engine as a process: crashes, cancels, upgrades, and two machines on one Postgres."""

import contextlib
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from tests.support.engine import EngineProcess
from tests.support.scratch import free_port, home_variables
from tests.support.waiting import eventually
from tokenweir.client.engine import ensure_engine
from tokenweir.config.loading import Sources
from tokenweir.core.errors import TokenweirError

pytestmark = pytest.mark.full
TOY = "tests.jobs.toy_engine"


def notes(folder):
    return "".join(file.read_text() for file in folder.glob("notes")).splitlines()


def add_waiting(engine, folder, **fields):
    job_id = engine.call("/add", {"directory": str(folder)} | fields)["id"]
    eventually(lambda: any(line.startswith(f"{job_id} waits") for line in notes(folder)))
    return job_id


@pytest.fixture
def engine():
    with EngineProcess(module=TOY) as process:
        yield process


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_job_goes_on_after_its_engine_ends_and_repeats_no_finished_step(engine, tmp_path, how):
    job_id = add_waiting(engine.start(), tmp_path)
    engine.stop(how)
    (tmp_path / "go").touch()
    assert engine.start().ended(job_id)["state"] == "done"
    assert notes(tmp_path).count(f"{job_id} began one") == 1


def test_a_job_that_raises_fails_with_its_children_and_its_words_stay_private(engine, tmp_path):
    folder = {"directory": str(tmp_path)}
    engine.start().call("/add", folder | {"id": "child", "kind": "step", "parent": "top", "due": None})
    engine.call("/add", folder | {"id": "top", "spec": {"raise": "private words"}})
    assert "private words" in engine.ended("top")["result"]["reason"]
    assert engine.ended("child")["state"] == "cancelled"
    engine.stop()
    assert "private" not in engine.log() + (engine.folder / "summary.json").read_text()


def test_an_idle_engine_stops():
    with EngineProcess(os.environ | {"IDLE_SECONDS": "3"}, TOY) as engine:
        assert engine.start().process.wait(30) == 0
        assert not engine.address()


def test_an_engine_of_another_version_gives_way_and_its_pending_jobs_stay(engine, tmp_path):
    job_id = engine.start().call("/add", {"directory": str(tmp_path), "due": time.time() + 900})["id"]
    (engine.folder / "engine.json").write_text(json.dumps(engine.address() | {"version": "0.0.1"}))
    assert ensure_engine(Sources()).pid != engine.process.pid
    assert engine.job(job_id)["state"] == "pending"


def test_a_database_of_the_first_format_still_runs(engine, tmp_path):
    """It was dumped after a `kill -9`, with one job in its second step and one not yet begun."""
    engine.folder.mkdir(parents=True)
    with contextlib.closing(sqlite3.connect(engine.folder / "jobs.db")) as database, database:
        database.executescript(Path(__file__).with_name("jobs-format-1.sql").read_text())
        database.execute("UPDATE tokenweir_jobs SET directory = ?, due = 1", [str(tmp_path)])
    (tmp_path / "go").touch()
    engine.start()
    assert [engine.ended(job_id)["state"] for job_id in ("begun", "later")] == ["done", "done"]
    assert "begun began one" not in notes(tmp_path)


def test_an_unreachable_database_is_named_without_its_password(monkeypatch):
    monkeypatch.setenv("TOKENWEIR_JOBS__DATABASE_URL", f"postgresql://me:hunter2@127.0.0.1:{free_port()}/jobs")
    with pytest.raises(TokenweirError, match="cannot be reached") as raised:
        ensure_engine(Sources())
    assert "hunter2" not in str(raised.value)


@pytest.fixture
def postgres():
    found = [*Path(os.environ.get("LOCAL_SERVERS", ".local-servers")).glob("postgresql/bin/initdb")]
    found += Path("/usr/lib/postgresql").glob("*/bin/initdb")
    if not found:
        pytest.skip("Postgres is not installed; `make local-servers` installs it")
    programs = found[0].resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # it will not run as root
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        create = [programs / "initdb", "-D", folder, "-U", "jobs", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(create, user=user, cwd=folder, check=True, capture_output=True)
        control = [programs / "pg_ctl", "-D", folder, "-l", f"{folder}/log"]
        options = f"-p {port} -h 127.0.0.1 -k {folder} -F"
        subprocess.run([*control, "-o", options, "start"], user=user, cwd=folder, check=True)
        yield f"postgresql://jobs@127.0.0.1:{port}/postgres"
        subprocess.run([*control, "-m", "immediate", "stop"], user=user, cwd=folder, check=True)


def test_two_machines_share_a_postgres(postgres, tmp_path):
    def machine(name):
        variables = home_variables(tmp_path / name) | {"WORKER": name, "TOKENWEIR_JOBS__DATABASE_URL": postgres}
        return EngineProcess(os.environ | variables, TOY)

    with machine("a") as first, machine("b") as second:
        first.start()
        second.start()
        homeless = first.call("/add", {"directory": str(tmp_path / "on-a-third-machine")})["id"]
        cancelled = add_waiting(first, tmp_path, session="ses_1")
        second.call("/jobs/cancel", {"id": cancelled})
        eventually(lambda: f"{cancelled} stopped a" in notes(tmp_path))

        recovered = add_waiting(first, tmp_path, session="ses_2")
        first.kill()
        first.start()
        eventually(lambda: notes(tmp_path).count(f"{recovered} waits a") == 2 or second.job(recovered)["ended"])
        assert f"{recovered} waits b" not in notes(tmp_path)

        done = tmp_path / "done"
        done.mkdir()
        (done / "go").touch()
        shared = [first.call("/add", {"directory": str(done)})["id"] for _ in range(6)]
        assert {second.ended(job_id)["state"] for job_id in shared} == {"done"}
        assert sorted(line.split()[0] for line in notes(done) if "began" in line) == sorted(shared)

        lost = add_waiting(first, tmp_path, session="ses_3")
        handed_over = first.call("/add", {"directory": str(done), "due": time.time() + 3})["id"]
        first.kill()
        assert second.ended(handed_over)["state"] == "done"
        assert second.ended(lost)["result"]["reason"] == "the machine that ran it stopped answering"
        assert second.job(homeless)["state"] == "pending"
