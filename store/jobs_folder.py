"""The jobs folder as other processes see it: the engine's lock, its summary, and how to start it."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import IO

from ..config.loading import Sources
from ..config.paths import data_dir
from ..config.processes import own_command, start_detached
from ..core.jsonio import Json, as_object, parsed


def jobs_dir() -> Path:
    return data_dir() / "jobs"


def address_file() -> Path:
    return jobs_dir() / "engine.json"


def summary_file() -> Path:
    return jobs_dir() / "summary.json"


def log_file() -> Path:
    return jobs_dir() / "engine.log"


def read_object(file: Path) -> Json:
    """What the file holds. Nothing, if it is missing or damaged."""
    with suppress(OSError):
        return as_object(parsed(file.read_bytes()))
    return {}


def take_lock() -> IO[str] | None:
    """The lock that makes a process the one engine of this folder, held until it is closed. None if another has it."""
    import fcntl  # Windows lacks it, and the proxy imports this module

    jobs_dir().mkdir(parents=True, exist_ok=True, mode=0o700)
    lock = (jobs_dir() / "engine.lock").open("a")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        return None
    return lock


def engine_lives() -> bool:
    lock = take_lock()
    if lock:
        lock.close()
    return lock is None


def start_engine(sources: Sources) -> subprocess.Popen[bytes]:
    """Starts an engine that outlives this process. It ends at once if the folder has one already."""
    command = own_command(module="tokenweir.jobs.main")
    # The DBOS variables of the user's own project could send our traces elsewhere.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("DBOS_")}
    if sources.named:
        variables["TOKENWEIR_CONFIG"] = str(sources.file.absolute())
    if sources.flags.get("port"):
        variables["TOKENWEIR_PORT"] = str(sources.flags["port"])
    return start_detached("the jobs engine", command, log_file(), jobs_dir(), variables)
