"""`tokenweir jobs list`, `show` and `cancel`: the records of unattended work."""

from ..client.engine import EngineClient, ensure_engine
from ..config.loading import Sources
from ..core.errors import TokenweirError
from ..core.jsonio import Json
from ..store.jobs_folder import jobs_dir
from .jobs_text import label, show_job, show_jobs
from .output import print_result, printable

_OPEN = ["pending", "running"]
_ENDED = ["done", "failed", "skipped", "cancelled"]
_LISTED_KINDS = ["schedule", "firing", "follow_up", "resume", "workflow"]  # a step is shown with its workflow


def list_jobs(sources: Sources, ended: int, as_json: bool) -> None:
    """Prints every open job, and the latest `ended` of the others."""
    jobs: list[Json] = []
    if _has_records(sources):
        engine = ensure_engine(sources)
        waiting = engine.call("/jobs/list", {"kinds": _LISTED_KINDS, "states": _OPEN})["jobs"]
        jobs = sorted(waiting, key=lambda job: job["due"] or 0)
        if ended:
            jobs += engine.call("/jobs/list", {"kinds": _LISTED_KINDS, "states": _ENDED, "limit": ended})["jobs"]
    print_result({"jobs": jobs}, lambda result: show_jobs(result["jobs"]), as_json)


def show(sources: Sources, word: str, as_json: bool) -> None:
    engine, job_id = _find(sources, word)
    print_result(engine.call("/jobs/show", {"id": job_id}), show_job, as_json)


def cancel(sources: Sources, word: str, as_json: bool) -> None:
    engine, job_id = _find(sources, word)
    before = engine.call("/jobs/show", {"id": job_id})["job"]
    message = f"Cancelled {label(before)}."
    if before["state"] not in _OPEN:
        message = f"Nothing to cancel: {label(before)} has ended already, as {before['state']}."
    print_result(engine.call("/jobs/cancel", {"id": job_id}), lambda _: print(printable(message)), as_json)


def _has_records(sources: Sources) -> bool:
    """If not, there is no need for the engine, nor for the extra that it runs on."""
    return (jobs_dir() / "jobs.db").exists() or bool(sources.load().jobs.database_url)


def _find(sources: Sources, word: str) -> tuple[EngineClient, str]:
    if not _has_records(sources):
        raise TokenweirError("there are no jobs; `tokenweir jobs add --help` shows how to add one")
    engine = ensure_engine(sources)
    return engine, engine.call("/jobs/find", {"word": word})["id"]
