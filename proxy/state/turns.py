"""What the reviewer gate remembers of each session's turn: the changes that its own history does not show."""

from ...guards.turn_work import Work

_MOST_SESSIONS = 256


class Turns:
    """Keeps a turn's work across a compaction, and adds its subagents' to it. It is held in memory only."""

    def __init__(self) -> None:
        self._latest: dict[str, Work] = {}

    def follow(self, session: str, shown: Work) -> Work:
        """The whole of the turn's work, given what the session's history shows."""
        work = shown.after(self._latest.pop(session, Work()))
        self._latest[session] = work
        if len(self._latest) > _MOST_SESSIONS:
            del self._latest[next(iter(self._latest))]
        return work

    def add_subagents(self, parent: str, work: Work) -> None:
        if parent in self._latest:
            self._latest[parent].changes |= work.changes
