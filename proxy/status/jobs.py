"""The jobs in the status document, from the summary that the engine writes."""

from pydantic import ValidationError

from ...core.jsonio import Json, as_object, parsed
from ...store.jobs_folder import summary_file
from .models import Jobs


def read_jobs() -> Json | None:
    """None if there are no jobs, or if the summary is damaged. The engine writes a new one when it starts."""
    try:
        summary = as_object(parsed(summary_file().read_bytes()))
        jobs = Jobs.model_validate({"open": summary.get("open"), "listed": summary.get("jobs")})
    except (OSError, ValidationError):
        return None
    if not jobs.listed:
        return None
    return jobs.model_dump()
