"""A prompt for one of the user's sessions, at a later time."""

import asyncio
from pathlib import Path

from dbos import DBOS

from ..core.errors import RequestError
from ..opencode.history.reader import HistoryError, open_history
from ..opencode.wiring.files import database_file
from .delivery import deliver, stop_turn
from .engine import Engine, Feature, current
from .job import Job, Kind, Result, State


async def add_follow_up(engine: Engine, session: str, prompt: str, due: float, directory: Path, name: str = "") -> Job:
    """Stores a follow-up. Its folder is the session's own, or `directory` if OpenCode's history cannot be read."""
    folder = await asyncio.to_thread(_folder_of, session) or str(directory)
    job = Job(kind=Kind.FOLLOW_UP, name=name, directory=folder, session=session, due=due, spec={"prompt": prompt})
    return engine.records.add(job)


def _folder_of(session_id: str) -> str | None:
    try:
        with open_history(database_file()) as history:
            sessions = history.sessions
    except HistoryError:
        return None
    for session in sessions:
        if session.id == session_id:
            return session.directory
    message = f"OpenCode has no session `{session_id}` in {database_file()}; `opencode session list` shows them"
    raise RequestError(message, 404, "unknown_session")


@DBOS.step(name="follow_up.deliver", preemptible=True)
async def _deliver(job_id: str) -> None:
    engine = current()
    job = engine.records.get(job_id)
    try:
        await asyncio.to_thread(_folder_of, str(job.session))
    except RequestError:
        engine.records.end(job_id, State.FAILED, Result(reason="its session has been deleted"))
        return
    await deliver(engine, job_id, job.spec["prompt"])


@DBOS.workflow(name="follow_up")
async def _follow_up(job_id: str) -> None:
    await _deliver(job_id)


FEATURE = Feature(workflows={Kind.FOLLOW_UP: _follow_up}, on_cancel={Kind.FOLLOW_UP: stop_turn})
