"""Talking to the jobs engine, and starting it if need be. Nothing here imports DBOS."""

import http.client
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..config.loading import Sources
from ..config.paths import data_dir
from ..core.errors import RequestError, TokenweirError
from ..core.jsonio import Json, as_object, as_text, dig, dumps, parsed

START_PATIENCE = 60  # seconds


def jobs_dir() -> Path:
    return data_dir() / "jobs"


def address_file() -> Path:
    return jobs_dir() / "engine.json"


@dataclass(frozen=True)
class EngineClient:
    """A running engine."""

    port: int
    pid: int
    secret: str = field(repr=False)

    def call(self, path: str, body: Json | None = None, patience: float = 60) -> Json:
        """The engine's answer. A refusal is raised as a `RequestError`, with the engine's message."""
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=patience)) as connection:
                connection.request("POST", path, dumps(body or {}), {"Authorization": f"Bearer {self.secret}"})
                response = connection.getresponse()
                answer = as_object(parsed(response.read()))
        except (OSError, http.client.HTTPException):
            raise TokenweirError("the jobs engine stopped answering; try again") from None
        if response.status != 200:
            message = as_text(dig(answer, "error.message"))
            raise RequestError(message, response.status, as_text(dig(answer, "error.code")))
        return answer


def find_engine() -> EngineClient | None:
    """The engine that is running, if one is."""
    with suppress(OSError, KeyError, TokenweirError):
        address = as_object(parsed(address_file().read_bytes()))
        engine = EngineClient(address["port"], address["pid"], address["secret"])
        engine.call("/engine/ping")
        return engine
    return None


def ensure_engine(sources: Sources) -> EngineClient:
    """The running engine, started first if need be."""
    engine = find_engine()
    if engine:
        return engine
    jobs_dir().mkdir(parents=True, exist_ok=True, mode=0o700)
    command = [sys.executable, "-P", "-m", "tokenweir.jobs.main"]
    if sources.named_file:
        command.append(str(sources.named_file))
    log = jobs_dir() / "engine.log"
    with log.open("ab") as output:
        started = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    deadline = time.monotonic() + START_PATIENCE
    while time.monotonic() < deadline and not started.poll():
        engine = find_engine()
        if engine:
            return engine
        time.sleep(0.05)
    raise TokenweirError(f"the jobs engine did not start; see {log}")


def call(sources: Sources, path: str, body: Json | None = None, patience: float = 60) -> Json:
    """Makes one call, to an engine that is started first if need be."""
    return ensure_engine(sources).call(path, body, patience)
