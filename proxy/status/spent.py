"""GET /status/spent/SESSION: whether the session's last request found every route spent, and until when."""

import math

from ...core.jsonio import Json
from ...routing.waiting import when_text
from ..state.services import Services
from ..state.spent_turns import first_return


async def spent_status(services: Services, session: str) -> Json:
    turn = services.sessions.spent_turn(session)
    if turn is None:
        return {"spent": False}
    await services.share_health()  # `tokenweir reset` may have written to the file
    back_at = await first_return(services, session, turn)
    now = services.now()
    status = {
        "spent": True,
        "since": turn.time,
        "parent": turn.parent,
        "waits": turn.waits,
        "may_pass": turn.may_pass,
        "resumes": services.snapshot.settings.jobs.resume,
        "usable": back_at <= now,
    }
    if math.isinf(back_at):
        return status | {"back_at": None, "when": "when a cap is raised or a route is added"}
    if back_at <= now:
        return status | {"back_at": now, "when": "now"}
    return status | {"back_at": back_at, "when": when_text(back_at, now)}
