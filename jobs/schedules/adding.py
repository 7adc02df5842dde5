"""The call that adds a schedule, a single run or a follow-up, for the command line and for the tool."""

import time
from pathlib import Path

from ...core.errors import RequestError
from ...core.jsonio import Json
from ...opencode.install.service import service_manager
from ..engine import Engine
from ..follow_ups import add_follow_up
from ..job import Job, Kind
from ..lookup import open_job_named
from .firing import check_choices
from .order import Order, job_for
from .permissions import confined_to
from .recurrence import cron_of

FIRINGS_SHOWN = 3


async def add(engine: Engine, body: Json) -> Json:
    order = Order.model_validate(body)
    now = time.time()
    job = job_for(order, now)
    if order.asked_by:
        job = await confined_to(engine, order.asked_by, job)
    elif order.agent or order.model:
        await check_choices(engine, job)
    namesake = order.name and open_job_named(engine.records, job.name)
    if namesake:
        raise RequestError(f"job {namesake} is already named `{job.name}`; cancel it, or choose another --name")
    if job.session and not order.asked_by:  # a typed id may be wrong, or be that of another folder's session
        job = await add_follow_up(
            engine, job.session, job.spec["prompt"], job.due or now, Path(job.directory), job.name
        )
    else:
        job = engine.records.add(job)
    return {"job": job.model_dump(mode="json"), "next": _next_times(job, now), "warning": _restart_warning()}


def _next_times(job: Job, now: float) -> list[float]:
    if job.kind == Kind.SCHEDULE:
        return cron_of(job).upcoming(now, FIRINGS_SHOWN)
    return [job.due or now]


def _restart_warning() -> str | None:
    """The engine stays up for a pending job, but after a reboot only a proxy starts it again."""
    service = service_manager()
    if service and service.file.exists():
        return None
    fix = "Have your system run `tokenweir serve` at start-up."
    if service:
        fix = "`tokenweir setup --service` starts it at each login."
    return f"after a reboot, nothing will be running to fire this until you next start tokenweir. {fix}"
