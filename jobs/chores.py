"""What the engine does on a timer."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from dbos import DBOS

from ..core.log import log_defect
from .dispatch import Dispatcher
from .engine import Engine
from .machines import Machines
from .summary import Summary

IDLE_SECONDS = 60
DAY = 86_400
BATCH = 500  # records deleted at once
AFTER_FAILURE = 5  # seconds, so that a database that is away does not fill the log


async def run_chores(engine: Engine, dispatcher: Dispatcher, summary: Summary) -> None:
    """Repeats each chore until it is cancelled."""
    records = engine.records
    machines = Machines(records.database, records.machine)

    async def write_summary() -> None:
        if summary.is_stale:
            summary.write()

    async def stop_if_idle() -> None:
        is_unused = not engine.holds and time.monotonic() - engine.last_used > IDLE_SECONDS
        if is_unused and not dispatcher.begun and not records.count_open():
            engine.stopping.set()

    async def watch_machines() -> None:
        summary.is_stale = True  # the others change records too
        await dispatcher.end_jobs_of(machines.beat())

    async def clean_up() -> None:
        days = engine.settings().jobs.keep_days
        while days and (expired := records.ended_before(time.time() - days * DAY, BATCH)):
            await DBOS.delete_workflows_async(expired)
            records.delete(expired)
            summary.is_stale = True

    seconds_between = {dispatcher.start_due: 0.25, dispatcher.settle: 1, write_summary: 0.25, clean_up: 3600}
    if engine.is_shared:
        seconds_between[watch_machines] = 2
    else:
        seconds_between[stop_if_idle] = 1
    await asyncio.gather(*(_repeat(chore, seconds) for chore, seconds in seconds_between.items()))


async def _repeat(chore: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        try:
            await chore()
        except Exception as defect:
            log_defect(f"the engine's chore {chore.__name__} failed", defect)
            await asyncio.sleep(AFTER_FAILURE)
        await asyncio.sleep(seconds)
