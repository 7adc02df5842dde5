"""What the proxy does for jobs, which it knows only from the engine's summary."""

import subprocess
import time

from ...config.loading import Sources
from ...config.paths import write_atomically
from ...core.jsonio import Json, dumps, objects
from ...store.jobs_folder import engine_lives, jobs_dir, read_object, start_engine, summary_file
from ..state.events import Event
from ..state.services import Services

RETRY_SECONDS = 30  # between two starts, so that an engine that cannot run costs little


def revive_engine(sources: Sources) -> None:
    """Starts the engine if it died in mid-job. For a proxy that stops because that engine's lease was its last."""
    jobs = objects(read_object(summary_file()).get("jobs"))
    if any(job.get("state") == "running" for job in jobs) and not engine_lives():
        start_engine(sources)


class JobsWatcher:
    """Passes job events on, and starts the engine again if jobs wait for it."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._engine: subprocess.Popen[bytes] | None = None
        self._next_start = 0.0

    async def check(self) -> None:
        snapshot = self._services.snapshot
        if snapshot.sources.trial:
            return
        summary = read_object(summary_file())
        self._publish(objects(summary.get("events")))
        if self._engine:
            self._engine.poll()  # or one that has ended stays a zombie
        # With a shared database, another machine may add a job for this one at any time.
        is_needed = summary.get("open") or snapshot.settings.jobs.database_url
        if is_needed and time.monotonic() >= self._next_start and not engine_lives():
            self._next_start = time.monotonic() + RETRY_SECONDS
            self._engine = start_engine(snapshot.sources)

    def _publish(self, events: list[Json]) -> None:
        """Sends the events that no proxy has sent. The mark is on disk, since a proxy may last for only one job."""
        if not events:
            return
        mark = jobs_dir() / "events-sent.json"
        sent = read_object(mark).get("number", 0)
        unsent = [event for event in events if event["number"] > sent]
        if unsent:
            write_atomically(mark, dumps({"number": unsent[-1]["number"]}))
        for event in unsent:
            job = {key: event[key] for key in ("id", "kind", "name", "state", "cost")}
            detail = f"{job['kind']} {job['name'] or job['id']}: {job['state']}"
            told = Event("job", event["time"], event["session"] or "", "", "", detail, job=job)
            self._services.feed.publish(told, self._services.snapshot.settings.events.webhooks)
