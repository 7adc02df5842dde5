"""The engine's process. `client/engine.py` starts it."""

import asyncio
import fcntl
import os
import secrets
import signal
import sys
from collections.abc import AsyncGenerator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from dbos import DBOS, DBOSPortableJSONSerializer

from ..client.engine import address_file, jobs_dir
from ..config.loading import Sources
from ..config.paths import write_atomically
from ..core.jsonio import Json, dumps
from .api import serving
from .database import open_database
from .dispatch import Dispatcher
from .engine import Engine, Feature, as_current
from .features import FEATURES
from .records import Records


async def _ping(engine: Engine, body: Json) -> Json:
    return {}


@asynccontextmanager
async def running_engine(sources: Sources, features: Sequence[Feature] = FEATURES) -> AsyncGenerator[Engine]:
    """Runs the engine in this process for the block."""
    database = open_database(jobs_dir() / "jobs.db")
    engine = Engine(sources, Records(database), features)
    engine.cancel_workflow = DBOS.cancel_workflow_async
    async with AsyncExitStack() as stack:
        stack.enter_context(as_current(engine))
        for feature in features:
            if feature.lifetime:
                await stack.enter_async_context(feature.lifetime(engine))
        DBOS(
            config={
                "name": "tokenweir",
                "system_database_url": str(database.url),
                "application_version": "1",
                "serializer": DBOSPortableJSONSerializer(),
                "log_level": "WARNING",
            }
        )
        DBOS.launch()
        stack.callback(DBOS.destroy)
        secret = secrets.token_urlsafe(32)
        calls = {path: call for feature in features for path, call in feature.calls.items()}
        port = await stack.enter_async_context(serving(engine, calls | {"/engine/ping": _ping}, secret))
        write_atomically(address_file(), dumps({"port": port, "secret": secret, "pid": os.getpid(), "version": "1"}))
        stack.callback(address_file().unlink, missing_ok=True)
        stack.callback(asyncio.create_task(Dispatcher(engine).run()).cancel)
        yield engine


async def _run(sources: Sources) -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    async with running_engine(sources):
        await stop.wait()


def main() -> None:
    with (jobs_dir() / "engine.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        asyncio.run(_run(Sources(next(map(Path, sys.argv[1:]), None))))
        os._exit(0)


if __name__ == "__main__":
    main()
