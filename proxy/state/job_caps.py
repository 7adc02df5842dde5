"""The spending caps of jobs, as a source of the meter's limits."""

from collections.abc import Callable

from ...config.job_caps import JobCap, saved_caps
from ...routing.caps import JOB_CAP, Limit


class JobCaps:
    """The agent's shell can change the engine's files, so a cap that was once read can only get tighter.

    It ends when its file is gone and its job's time limit has passed.
    """

    def __init__(self, now: Callable[[], float]) -> None:
        self.by_session: dict[str, JobCap] = {}
        self._now = now
        self.take_up(saved_caps())

    def take_up(self, caps: list[JobCap]) -> None:
        for cap in caps:
            known = self.by_session.setdefault(cap.session, cap)
            known.dollars = min(known.dollars, cap.dollars)

    def limits(self) -> list[Limit]:
        for cap in list(self.by_session.values()):
            if self._now() > cap.until and not cap.file.exists():
                del self.by_session[cap.session]
        return [
            Limit(cap.dollars, "session", JOB_CAP, "tokenweir.yml", root=cap.session)
            for cap in self.by_session.values()
        ]
