"""The jobs in the status document, from the summary that the engine writes."""

from pydantic import ValidationError

from ...core.jsonio import Json
from ...store.jobs_folder import read_object, summary_file
from .models import Jobs


def read_jobs() -> Json | None:
    """None if there are no jobs, or if the summary is damaged. The engine writes a new one when it starts."""
    summary = read_object(summary_file())
    if not summary.get("jobs"):
        return None
    try:
        return Jobs.model_validate({"open": summary.get("open"), "listed": summary["jobs"]}).model_dump()
    except ValidationError:
        return None
