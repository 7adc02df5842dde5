"""Where the jobs engine has a cap taken up, and reads what a job has spent."""

import asyncio
from functools import partial

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from ...config.job_caps import saved_caps
from ...core.jsonio import Json
from ...store.reservations import use_of_tree
from ..state.job_caps import JobCaps
from ..state.services import Services


class JobSpending:
    """Adds the jobs' caps to the meter. A request names only a session, so it can neither set a cap nor lift one."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._caps = JobCaps(services.now)
        services.meter.sources.append(self._caps.limits)

    async def answer(self, request: Request) -> Response:
        session = request.query_params.get("session", "")
        self._caps.take_up(await asyncio.to_thread(saved_caps))
        await self._services.saved()
        query = partial(use_of_tree, root=session, provider=None, routes=())
        use = await asyncio.wrap_future(self._services.store.read(query))
        answer: Json = {"spent": use.spent}
        if session in self._caps.by_session:
            answer["cap"] = self._caps.by_session[session].dollars
        return JSONResponse(answer)
