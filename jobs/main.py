"""The engine's process. `store/jobs_folder.py` starts it."""

import asyncio
import logging
import os
import secrets
import signal
import sys
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import IO

from dbos import DBOS, DBOSPortableJSONSerializer

from ..client.engine import database_mark
from ..config.code import installed_code
from ..config.loading import Sources
from ..config.paths import write_atomically
from ..core.errors import TokenweirError
from ..core.jsonio import Json, dumps
from ..core.log import log, log_defect, start_logging
from ..store.jobs_folder import address_file, jobs_dir, take_lock
from .api import serving
from .chores import run_chores
from .database import open_database
from .dispatch import Dispatcher
from .engine import Call, Engine, Feature, as_current
from .features import FEATURES
from .machines import this_machine
from .records import Records
from .summary import Summary

# DBOS recovers only workflows of its own version, which by default changes with the code. Never change this.
WORKFLOWS_VERSION = "1"
LOCK_PATIENCE = 2  # seconds; another process may hold the lock just to see whether an engine lives


class _PlacesOnly(logging.Handler):
    """Logs where DBOS met trouble, but not its words, which could quote a prompt or the database's address."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        if error and error.__traceback__:
            log_defect("DBOS met an error", error)
        else:
            log.error("DBOS met an error in %s, line %s", record.funcName, record.lineno)


def _launch_dbos(engine: Engine) -> None:
    machine = engine.records.machine
    version = WORKFLOWS_VERSION
    if engine.is_shared:
        version += f"-{machine}"  # or any machine could take up a recovered workflow, without having its session
    logger = logging.getLogger("dbos")
    logger.handlers = [_PlacesOnly(logging.ERROR)]
    logger.propagate = False
    DBOS(
        config={
            "name": "tokenweir",
            "system_database_url": engine.records.database.url.render_as_string(hide_password=False),
            "application_version": version,
            "executor_id": machine,
            "serializer": DBOSPortableJSONSerializer(),
            "log_level": "ERROR",
        }
    )
    DBOS.launch()


def _calls(dispatcher: Dispatcher, features: Sequence[Feature]) -> dict[str, Call]:
    async def ping(engine: Engine, body: Json) -> Json:
        return {}

    async def retire(engine: Engine, body: Json) -> Json:
        """Gives way to another engine, unless that would interrupt a job or leave one in a database that none reads."""
        is_busy = bool(dispatcher.begun) or engine.holds > 1  # this call is one hold
        would_strand = body.get("moving") and not engine.is_shared and engine.records.count_open()
        if not is_busy and not would_strand:
            engine.stopping.set()
        return {"stopping": engine.stopping.is_set()}

    calls = {path: call for feature in features for path, call in feature.calls.items()}
    return calls | {"/engine/ping": ping, "/engine/retire": retire}


@asynccontextmanager
async def running_engine(sources: Sources, features: Sequence[Feature] = FEATURES) -> AsyncGenerator[Engine]:
    """Runs the engine in this process for the block."""
    url = sources.load().jobs.database_url
    records = Records(open_database(jobs_dir() / "jobs.db", url))
    if url:
        records.machine = this_machine()
    engine = Engine(sources, records, features)
    engine.cancel_workflow = DBOS.cancel_workflow_async
    dispatcher = Dispatcher(engine)
    summary = Summary(records)
    async with AsyncExitStack() as stack:
        stack.enter_context(as_current(engine))
        stack.callback(summary.write)
        for feature in features:
            if feature.lifetime:
                await stack.enter_async_context(feature.lifetime(engine))
        _launch_dbos(engine)
        stack.callback(DBOS.destroy)
        await dispatcher.recover()
        secret = secrets.token_urlsafe(32)
        port = await stack.enter_async_context(serving(engine, _calls(dispatcher, features), secret))
        address = {"port": port, "secret": secret, "pid": os.getpid()}
        identity = {"version": installed_code(), "database": database_mark(url)}
        write_atomically(address_file(), dumps(address | identity))
        stack.callback(address_file().unlink, missing_ok=True)
        stack.callback(asyncio.create_task(run_chores(engine, dispatcher, summary)).cancel)
        yield engine


async def _run(features: Sequence[Feature]) -> None:
    async with running_engine(Sources(), features) as engine:
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, engine.stopping.set)
        await engine.stopping.wait()
    # Not by returning: asyncio would cancel the running workflows, and the next engine is to go on with them.
    os._exit(0)


def _wait_for_lock() -> IO[str] | None:
    deadline = time.monotonic() + LOCK_PATIENCE
    lock = take_lock()
    while not lock and time.monotonic() < deadline:
        time.sleep(0.05)
        lock = take_lock()
    return lock


def main(features: Sequence[Feature] = FEATURES) -> None:
    start_logging("text")
    lock = _wait_for_lock()
    if not lock:
        return
    with lock:
        address_file().unlink(missing_ok=True)  # of an engine that was killed
        try:
            asyncio.run(_run(features))
        except TokenweirError as error:
            sys.exit(" ".join(str(error).splitlines()))


if __name__ == "__main__":
    main()
