"""summary.json: all that the proxy knows of jobs. It holds names and outcomes, and never a prompt or a reply."""

import time
from collections import deque

from ..config.paths import write_atomically
from ..core.jsonio import Json, dumps, objects
from ..store.jobs_folder import read_object, summary_file
from .job import Job, State
from .records import Records

LISTED = 20  # each of the running, the next and the latest jobs
KEPT_EVENTS = 200


class Summary:
    """Gathers changes, so that a burst of them costs one write."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._written = read_object(summary_file())
        self._events = deque(objects(self._written.get("events")), maxlen=KEPT_EVENTS)
        self.is_stale = True
        records.listeners.append(self._note)

    def write(self) -> None:
        self.is_stale = False
        summary: Json = {
            "version": 1,
            "open": self._records.count_open(),
            "jobs": [_outline(job) for job in self._records.overview(LISTED)],
            "events": list(self._events),
        }
        if summary != self._written:
            write_atomically(summary_file(), dumps(summary))
            self._written = summary

    def _note(self, job: Job, is_new_state: bool) -> None:
        self.is_stale = True
        if is_new_state and job.state != State.PENDING:
            # Microseconds, so that numbers keep rising even if the file is lost.
            number = time.time_ns() // 1000
            if self._events:
                number = max(number, self._events[-1]["number"] + 1)
            self._events.append(_outline(job) | {"number": number, "time": time.time(), "session": job.session})
        if job.is_open and not self._written.get("open"):
            self.write()  # at once: after a crash, only this makes the proxy start the engine again


def _outline(job: Job) -> Json:
    fields = job.model_dump(mode="json", include={"id", "kind", "name", "parent", "state", "due", "started", "ended"})
    return fields | {"cost": job.result.cost}
