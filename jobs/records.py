"""Reading and writing jobs.

Each call is one short transaction, and is safe to repeat, since a step may run again after a crash.
"""

import time
from collections.abc import Callable, Collection
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from ..core.errors import RequestError
from .database import JOBS
from .job import OPEN_STATES, Job, Kind, Result, State


class Records:
    """The jobs, as one machine sees them. A job that has ended never changes its state again."""

    def __init__(self, database: sa.Engine, machine: str = "local") -> None:
        self.database = database
        self.machine = machine
        self.listeners: list[Callable[[Job, bool], None]] = []  # told of each change, and whether the state is new

    def add(self, job: Job) -> Job:
        """Stores the job. If its id is taken, returns the job that has it."""
        if job.session and not job.machine:
            job = job.model_copy(update={"machine": self.machine})
        try:
            with self.database.begin() as connection:
                connection.execute(JOBS.insert().values(job.model_dump(mode="json")))
        except IntegrityError:
            return self.get(job.id)
        self._tell(job, is_new_state=True)
        return job

    def find(self, job_id: str) -> Job | None:
        return next(iter(self._read(JOBS.select().where(JOBS.c.id == job_id))), None)

    def get(self, job_id: str) -> Job:
        job = self.find(job_id)
        if job is None:
            raise RequestError(f"there is no job `{job_id}`; `tokenweir jobs list` shows them", 404, "unknown_job")
        return job

    def update(self, job_id: str, **changes: Any) -> Job:
        """Changes fields of a job, and returns it as it then is. A new `state` also sets `started` or `ended`."""
        if isinstance(changes.get("result"), Result):
            changes["result"] = changes["result"].model_dump()
        statement = JOBS.update().where(JOBS.c.id == job_id)
        state = changes.get("state")
        if state is not None:
            statement = statement.where(JOBS.c.state.in_(OPEN_STATES))
            changes = _times_of(state) | changes
        before = self.get(job_id)
        with self.database.begin() as connection:
            is_changed = connection.execute(statement.values(changes)).rowcount > 0
        job = self.get(job_id)
        if is_changed:
            self._tell(job, is_new_state=job.state != before.state)
        return job

    def end(self, job_id: str, state: State, result: Result) -> Job:
        """Ends the job, unless it has ended already."""
        return self.update(job_id, state=state, result=result)

    def list(
        self,
        *,
        kinds: Collection[Kind] = (),
        states: Collection[State] = (),
        parent: str | None = None,
        session: str | None = None,
        limit: int | None = None,
    ) -> "list[Job]":
        """The jobs that match all that is given, newest first."""
        query = JOBS.select().order_by(JOBS.c.created.desc()).limit(limit)
        if kinds:
            query = query.where(JOBS.c.kind.in_(kinds))
        if states:
            query = query.where(JOBS.c.state.in_(states))
        if parent:
            query = query.where(JOBS.c.parent == parent)
        if session:
            query = query.where(JOBS.c.session == session)
        return self._read(query)

    def due(self, now: float) -> "list[Job]":
        """The pending jobs whose time has come and that no other machine holds, earliest first."""
        query = JOBS.select().where(JOBS.c.state == State.PENDING, JOBS.c.due <= now, self._is_ours())
        return self._read(query.order_by(JOBS.c.due))

    def claim(self, job_id: str) -> bool:
        """Makes a pending job this machine's. False if another machine was first, or if it was cancelled."""
        statement = JOBS.update().where(JOBS.c.id == job_id, JOBS.c.state == State.PENDING, self._is_ours())
        with self.database.begin() as connection:
            return connection.execute(statement.values(machine=self.machine)).rowcount > 0

    def count_open(self) -> int:
        with self.database.connect() as connection:
            return connection.scalar(sa.select(sa.func.count()).where(JOBS.c.state.in_(OPEN_STATES))) or 0

    def overview(self, limit: int) -> "list[Job]":
        """Up to `limit` each of the running jobs, the next ones and those that ended last. None has its texts."""
        columns = [column for column in JOBS.c if column.name not in ("spec", "result")]
        outline = sa.select(*columns, JOBS.c.result["cost"].as_float().label("cost")).limit(limit)
        queries = [
            outline.where(JOBS.c.state == State.RUNNING).order_by(JOBS.c.created),
            outline.where(JOBS.c.state == State.PENDING, JOBS.c.due.is_not(None)).order_by(JOBS.c.due),
            outline.where(JOBS.c.ended.is_not(None)).order_by(JOBS.c.ended.desc()),
        ]
        with self.database.connect() as connection:
            rows = [row for query in queries for row in connection.execute(query).mappings()]
        return [Job.model_validate({**row, "result": {"cost": row["cost"]}}) for row in rows]

    def ended_before(self, moment: float, limit: int) -> "list[str]":
        with self.database.connect() as connection:
            return [*connection.scalars(sa.select(JOBS.c.id).where(JOBS.c.ended < moment).limit(limit))]

    def delete(self, job_ids: Collection[str]) -> None:
        with self.database.begin() as connection:
            connection.execute(JOBS.delete().where(JOBS.c.id.in_(job_ids)))

    def _is_ours(self) -> sa.ColumnElement[bool]:
        return sa.or_(JOBS.c.machine.is_(None), JOBS.c.machine == self.machine)

    def _read(self, query: sa.Select[Any]) -> "list[Job]":
        with self.database.connect() as connection:
            return [Job.model_validate(dict(row)) for row in connection.execute(query).mappings()]

    def _tell(self, job: Job, is_new_state: bool) -> None:
        for listener in self.listeners:
            listener(job, is_new_state)


def _times_of(state: State) -> dict[str, Any]:
    if state == State.RUNNING:
        return {"started": sa.func.coalesce(JOBS.c.started, time.time())}
    if state == State.PENDING:
        return {}
    return {"ended": time.time()}
