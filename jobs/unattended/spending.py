"""A job's spending cap and its cost, both of which the proxy keeps."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from urllib.parse import quote

from ...client.running import ask_proxy
from ...config.job_caps import JobCap, saved_caps
from ...core.durations import DAY
from ...core.errors import TokenweirError
from ...core.jsonio import Json
from ..engine import Engine

_LOOK_AGAIN = 0.5  # seconds


@asynccontextmanager
async def capped(engine: Engine, session: str, dollars: float, deadline: float | None) -> AsyncGenerator[None]:
    """Has the proxy cap the session and its subagents. Raises if it will not."""
    cap = JobCap(session=session, dollars=dollars, until=deadline or time.time() + DAY)
    await _impose(engine, cap)
    keeping = asyncio.create_task(_keep(engine, cap))
    try:
        yield
    finally:
        keeping.cancel()
    cap.file.unlink(missing_ok=True)  # not after an error, which may leave the session running


async def cost_of(engine: Engine, session: str) -> float | None:
    """What the session and its subagents have spent, in dollars. None if no proxy can say."""
    with suppress(TokenweirError):
        return (await _ask(engine, session)).get("spent")
    return None


async def _impose(engine: Engine, cap: JobCap) -> None:
    cap.save()
    kept = (await _ask(engine, cap.session)).get("cap")
    if kept is None or kept > cap.dollars:
        raise TokenweirError("the running proxy cannot keep this job's spending cap; restart the proxy")


async def _keep(engine: Engine, cap: JobCap) -> None:
    """Puts the cap's file back if the agent changes it, so that a proxy which restarts still finds the cap."""
    while True:
        await asyncio.sleep(_LOOK_AGAIN)
        with suppress(TokenweirError, OSError):
            if cap not in saved_caps():
                await _impose(engine, cap)


async def _ask(engine: Engine, session: str) -> Json:
    async with engine.proxy() as settings:
        return await asyncio.to_thread(ask_proxy, settings, f"/status/job-spending?session={quote(session)}") or {}
