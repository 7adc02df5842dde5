"""The jobs engine for tests: its records alone, or as the process that users get."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from tokenweir.client.engine import EngineClient
from tokenweir.config.loading import Sources
from tokenweir.jobs.database import open_database
from tokenweir.jobs.engine import Engine, as_current
from tokenweir.jobs.records import Records
from tokenweir.jobs.unattended.processes import end_marked

from .waiting import eventually


@contextlib.contextmanager
def bare_engine(folder, features=()):
    """An engine in this process, with real records but no DBOS and no port. For quick tests of calls and steps."""
    database = open_database(folder / "jobs.db")
    try:
        with as_current(Engine(Sources(), Records(database), features)) as engine:
            yield engine
    finally:
        database.dispose()


class EngineProcess:
    """The engine of the home that `env` names. On exit it stops that home's engine, whoever started it."""

    def __init__(self, env=None, module="tokenweir.jobs.main"):
        self.env = dict(env or os.environ)
        self.module = module
        self.folder = Path(self.env["XDG_DATA_HOME"]) / "tokenweir" / "jobs"
        self.process = None

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()
        for server in self.folder.glob("servers/*.json"):  # those of an engine that was killed
            end_marked(server.stem)
        print(self.log())  # shown when the test fails

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with (self.folder / "engine.log").open("ab") as log:
            command = [sys.executable, "-m", self.module]
            root = Path(__file__).parents[2]
            self.process = subprocess.Popen(command, env=self.env, cwd=root, stdout=log, stderr=log)
        eventually(lambda: self.process.poll() is not None or self.address().get("pid") == self.process.pid, 90)
        assert self.process.poll() in (None, 0), self.log()
        eventually(self.address, 90)  # ours exits at once if a running proxy has started one already
        return self

    def address(self):
        try:
            return json.loads((self.folder / "engine.json").read_text())
        except FileNotFoundError:
            return {}

    def call(self, path, body=None):
        address = self.address()
        return EngineClient(address["port"], address["pid"], address["secret"]).call(path, body)

    def job(self, job_id):
        return self.call("/jobs/show", {"id": job_id})["job"]

    def ended(self, job_id, patience=90):
        eventually(lambda: self.job(job_id)["ended"], patience)
        return self.job(job_id)

    def log(self):
        return "".join(file.read_text() for file in self.folder.glob("engine.log"))

    def stop(self, how=signal.SIGTERM):
        address = self.address()
        if not address:
            return
        with contextlib.suppress(ProcessLookupError):
            os.kill(address["pid"], how)
        if how == signal.SIGTERM:
            with contextlib.suppress(AssertionError):
                eventually(lambda: not self.address(), 15)
                eventually(lambda: not any(self.folder.glob("servers/*.json")), 15)
        if self.process:
            self.process.kill()
            self.process.wait()
        (self.folder / "engine.json").unlink(missing_ok=True)

    def kill(self):
        self.stop(signal.SIGKILL)
