"""What happens when a schedule is due.

A schedule stores only its next time. However many times were missed while the machine was off or asleep, it is due
once, and so catches up once.
"""

import hashlib
import time

from ..engine import Engine
from ..job import OPEN_STATES, Job, Kind, Result, State
from ..records import Records
from .cron import Cron
from .order import Spec
from .times import zone_named


async def on_due(engine: Engine, schedule: Job) -> None:
    fire(engine.records, schedule, time.time())


def fire(records: Records, schedule: Job, now: float) -> None:
    """Records the firing, then moves the schedule on. A repeat, after a crash or by another machine, adds nothing."""
    if not records.get(schedule.id).is_open:  # cancelled since it was found due
        return
    firing = Job(
        id=hashlib.sha256(f"{schedule.id}@{schedule.due}".encode()).hexdigest()[:12],
        kind=Kind.FIRING,
        name=schedule.name,
        parent=schedule.id,
        directory=schedule.directory,
        created=now,
        due=schedule.due,
        spec=schedule.spec,
    )
    if records.list(parent=schedule.id, states=OPEN_STATES, limit=1):
        result = Result(reason="the run before it was still going")
        firing = firing.model_copy(update={"state": State.SKIPPED, "ended": now, "result": result})
    records.add(firing)
    records.update(schedule.id, due=cron_of(schedule).next_after(now))


def cron_of(schedule: Job) -> Cron:
    spec = Spec.model_validate(schedule.spec)
    return Cron(spec.cron or "", zone_named(spec.zone))
