"""The jobs in the status document, from the summary that the engine writes."""

from pydantic import ValidationError

from ...core.jsonio import Json
from ...store.jobs_folder import engine_lives, read_object, summary_file


def read_jobs() -> Json | None:
    """None if there are no jobs, or if the summary is damaged. The engine writes a new one when it starts."""
    summary = read_object(summary_file())
    if not summary.get("jobs"):
        return None
    from .models import Jobs  # slow to load, and `tokenweir status` needs no other model

    try:
        jobs = Jobs.model_validate({"open": summary.get("open"), "listed": summary["jobs"]})
    except ValidationError:
        return None
    running = [job for job in jobs.listed if job.state == "running"]
    if running and not engine_lives():  # a killed engine could not correct its summary
        for job in running:
            job.state = "interrupted"
    return jobs.model_dump()
