"""Talking to the jobs engine, and starting it if need be. Nothing here imports DBOS."""

import hashlib
import http.client
import subprocess
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec

from ..config.code import is_superseded
from ..config.loading import Sources
from ..core.errors import RequestError, TokenweirError
from ..core.jsonio import Json, as_object, as_text, dig, dumps, parsed
from ..store.jobs_folder import address_file, engine_lives, log_file, read_object, start_engine

START_PATIENCE = 60  # seconds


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


def database_mark(url: str) -> str:
    """Tells two databases apart without showing a password."""
    return hashlib.sha256(url.encode()).hexdigest()


def find_engine() -> EngineClient | None:
    """The engine that is running, if one is."""
    address = read_object(address_file())
    if not address or not engine_lives():  # a killed engine's port may be another program's by now
        return None
    with suppress(KeyError, TokenweirError):
        engine = EngineClient(address["port"], address["pid"], address["secret"])
        engine.call("/engine/ping")
        return engine
    return None


def ensure_engine(sources: Sources) -> EngineClient:
    """The running engine, started first if need be. One from before an upgrade is replaced, unless it is busy."""
    if not find_spec("dbos"):
        raise TokenweirError(
            "jobs need the `jobs` extra. In tokenweir's folder, run: pipx install --force '.[jobs]'. "
            "For a wheel or a git URL, run: pipx install --force 'tokenweir[jobs] @ URL'"
        )
    url = sources.load().jobs.database_url
    old = find_engine()
    if old and not _gives_way(old, url):
        return old
    started: subprocess.Popen[bytes] | None = None
    deadline = time.monotonic() + START_PATIENCE
    while time.monotonic() < deadline:
        engine = find_engine()
        if engine and engine != old:
            return engine
        if started and started.poll():
            last_words = log_file().read_text(errors="replace").strip().rpartition("\n")[2]
            raise TokenweirError(f"the jobs engine did not start: {last_words}; see {log_file()}")
        is_starting = started is not None and started.poll() is None
        if not is_starting and not engine_lives():
            started = start_engine(sources)
        time.sleep(0.05)
    raise TokenweirError(f"the jobs engine did not answer within {START_PATIENCE} s; see {log_file()}")


def _gives_way(engine: EngineClient, url: str) -> bool:
    address = read_object(address_file())
    is_moving = address.get("database") != database_mark(url)
    if not is_superseded(as_text(address.get("version"))) and not is_moving:
        return False
    is_stopping = engine.call("/engine/retire", {"moving": is_moving})["stopping"]
    if is_moving and not is_stopping:
        raise TokenweirError(
            "the running jobs engine has jobs in another database than `jobs.database_url` now names. "
            "Put the setting back, and let them end or cancel them first"
        )
    return is_stopping


def call(sources: Sources, path: str, body: Json | None = None, patience: float = 60) -> Json:
    """Makes one call, to an engine that is started first if need be."""
    return ensure_engine(sources).call(path, body, patience)
