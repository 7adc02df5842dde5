"""Starts a user's turn again when a route returns.

A job is one wait. If the turn that it starts finds every route spent again, another job follows it.
"""

import asyncio
import hashlib
import time
from contextlib import suppress
from pathlib import Path

from dbos import DBOS
from pydantic import BaseModel, Field

from ..core.durations import DAY
from ..core.errors import RequestError
from ..core.jsonio import Json
from ..opencode.sessions.transport import ApiError, UnreachableError
from ..routing.waiting import MOST_WAITS, NOTE
from .bridge import Bridge
from .delivery import deliver, stop_turn
from .engine import Engine, Feature, current
from .job import Job, Kind, Result, State
from .quota import LOOK_AGAIN, ProxyWatch, Spent, watching_proxy

NAME = "resume when a route returns"
LOOKS_TO_BELIEVE = 3  # that the session has gone on; during one of OpenCode's own retries it only seems so
NOTHING_TO_WAIT_FOR = "Nothing to wait for: this session's last request did not end on a quota or a cap that resets."


class Spec(BaseModel):
    """What a resume job stores."""

    since: float  # when the request was refused
    port: int | None = None  # of the proxy that refused it
    returned: bool = False  # a route has, so the note may have been sent


class _Wish(BaseModel):
    session: str = Field(min_length=1)
    directory: str = ""
    port: int | None = Field(default=None, ge=1, le=65535)
    automatic: bool = False  # nobody typed `/weir wait` for this very refusal


async def _add(engine: Engine, body: Json) -> Json:
    wish = _Wish.model_validate(body)
    async with watching_proxy(engine, wish.port) as proxy:
        status = await proxy.ask(wish.session)
        while status.parent:
            wish = wish.model_copy(update={"session": status.parent})
            status = await proxy.ask(wish.session)
    if not status.spent and wish.automatic:
        return {"waiting": False}
    if not status.spent:
        raise RequestError(NOTHING_TO_WAIT_FOR, 409, "not_spent")
    job = _job_for(engine, wish, status)
    return {"waiting": job.is_open, "when": status.when, "reason": job.result.reason}


def _job_for(engine: Engine, wish: _Wish, status: Spent) -> Job:
    """The one job for this refusal, however often it is asked for. Only the user can replace one that has ended."""
    earlier = engine.records.list(kinds=[Kind.RESUME], session=wish.session)
    same = [job for job in earlier if job.spec["since"] == status.since]
    if same and (same[0].is_open or wish.automatic):
        return same[0]
    spec = Spec(since=status.since, port=wish.port)
    job_id = hashlib.sha256(f"{wish.session} {status.since} {len(same)}".encode()).hexdigest()[:10]
    job = Job(id=job_id, kind=Kind.RESUME, name=NAME, directory=wish.directory, session=wish.session)
    job = engine.records.add(job.model_copy(update={"due": time.time(), "spec": spec.model_dump()}))
    if wish.automatic and status.waits >= MOST_WAITS:
        reason = f"every route was still spent after {MOST_WAITS} waits; `/weir wait` waits again"
        return engine.records.end(job.id, State.FAILED, Result(reason=reason))
    return job


async def _cancel(engine: Engine, body: Json) -> Json:
    session = _Wish.model_validate(body).session
    waiting = engine.records.list(kinds=[Kind.RESUME], session=session, states=[State.PENDING])
    for job in waiting:
        await engine.cancel(job.id)
    return {"cancelled": len(waiting)}


class _Resume:
    """One job's way from the refusal to the end of the turn. After a crash it starts from the job's record."""

    def __init__(self, engine: Engine, job: Job, proxy: ProxyWatch) -> None:
        self._engine = engine
        self._job = job
        self._session = str(job.session)
        self._spec = Spec.model_validate(job.spec)
        self._proxy = proxy

    async def run(self) -> None:
        if not self._spec.returned:
            await self._wait_for_route()
        if self._record().is_open:
            await self._deliver()
        if self._record().state == State.FAILED and self._record().started:
            await self._wait_again_if_spent()

    async def _wait_for_route(self) -> None:
        looks_unspent = 0
        while self._record().is_open:
            status = await self._proxy.look(self._session)
            looks_unspent = 0 if status.spent else looks_unspent + 1
            if status.since != self._spec.since and await self._user_has_spoken():
                self._skip("the user has spoken since")
            elif looks_unspent >= LOOKS_TO_BELIEVE or self._has_successor():
                self._skip("the session has gone on since")
            elif status.usable:
                self._engine.records.update(self._job.id, spec=self._job.spec | {"returned": True}, result=Result())
                return
            elif status.spent:
                self._show_wait(status)
            await asyncio.sleep(LOOK_AGAIN)

    def _show_wait(self, status: Spent) -> None:
        """Keeps the record's `due` at the time of the return, for `jobs list` and the page."""
        record = self._record()
        due = status.back_at or record.due
        if record.is_open and (record.due != due or not record.result.reason):
            self._engine.records.update(record.id, due=due, result=Result(reason="waiting for a route to return"))

    async def _deliver(self) -> None:
        attending = asyncio.create_task(self._attend())
        try:
            await deliver(self._engine, self._job.id, NOTE, synthetic=True, unless_spoken_since=self._spec.since)
        finally:
            attending.cancel()

    async def _attend(self) -> None:
        """Keeps a proxy there for the turn, and gives up on an OpenCode that stays closed."""
        deadline = time.time() + DAY
        while True:
            await self._proxy.look(self._session)
            if time.time() > deadline and self._record().state == State.PENDING:
                self._skip("OpenCode was not opened within a day of the route's return")
            await asyncio.sleep(LOOK_AGAIN)

    async def _wait_again_if_spent(self) -> None:
        status = await self._proxy.look(self._session)
        if status.spent and status.since != self._spec.since:
            wish = _Wish(session=self._session, directory=self._job.directory, port=self._spec.port, automatic=True)
            _job_for(self._engine, wish, status)

    async def _user_has_spoken(self) -> bool:
        with suppress(ApiError, UnreachableError):
            driver = await self._engine.shared(Bridge).owner(self._session, Path(self._job.directory))
            if driver:
                return await driver.user_spoke_since(self._session, self._spec.since)
        return False

    def _has_successor(self) -> bool:
        (newest,) = self._engine.records.list(kinds=[Kind.RESUME], session=self._session, limit=1)
        return newest.id != self._job.id

    def _skip(self, reason: str) -> None:
        self._engine.records.end(self._job.id, State.SKIPPED, Result(reason=reason))

    def _record(self) -> Job:
        return self._engine.records.get(self._job.id)


@DBOS.step(name="resume.run", preemptible=True)
async def _run(job_id: str) -> None:
    engine = current()
    job = engine.records.get(job_id)
    with engine.held():  # between this job's end and the next one's record
        async with watching_proxy(engine, job.spec["port"]) as proxy:
            await _Resume(engine, job, proxy).run()


@DBOS.workflow(name="resume")
async def _resume(job_id: str) -> None:
    await _run(job_id)


FEATURE = Feature(
    calls={"/resume/add": _add, "/resume/cancel": _cancel},
    workflows={Kind.RESUME: _resume},
    on_cancel={Kind.RESUME: stop_turn},
)
