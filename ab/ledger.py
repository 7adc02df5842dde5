"""What one run's ledger says: what was spent, and whether the provider let the agent finish."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from ..opencode.wiring.files import open_read_only
from ..store.notes import NoteKind, read_notes
from ..store.outcomes import NEVER_SENT, PINGS, Ending, FailureKind, is_routes_fault

_SPENT = (FailureKind.QUOTA, FailureKind.NO_CREDIT)
_LASTING = (*_SPENT, FailureKind.BAD_KEY, FailureKind.WITHDRAWN, FailureKind.CLIENT_REFUSED, FailureKind.CHARGED)
_LIMITS = (*_SPENT, FailureKind.RATE_LIMIT, FailureKind.TOO_LARGE_FOR_RATE)


@dataclass(frozen=True)
class Trouble:
    """A failure of the provider's, from which a session did not recover."""

    kind: str
    reason: str

    @property
    def is_quota(self) -> bool:
        return self.kind in _LIMITS

    @property
    def lasts(self) -> bool:
        """Whether the next request, and the next run, would fail as well."""
        return self.kind in _LASTING


@dataclass(frozen=True)
class Ledger:
    """The attempts of one run, oldest first."""

    attempts: list[sqlite3.Row]

    @classmethod
    def read(cls, file: Path) -> "Ledger":
        """The ledger as it stands. It is empty if the proxy was ended before it had made one."""
        if not file.exists():
            return cls([])
        with closing(open_read_only(file)) as database:
            database.row_factory = sqlite3.Row
            if not database.execute("PRAGMA user_version").fetchone()[0]:
                return cls([])
            return cls(database.execute("SELECT * FROM attempts ORDER BY id").fetchall())

    def total(self, *columns: str) -> int:
        return sum(attempt[column] for attempt in self.attempts for column in columns)

    @property
    def dollars(self) -> float:
        return sum(attempt["cost"] for attempt in self.attempts)

    @property
    def requests(self) -> int:
        """Those that reached the provider."""
        return sum(attempt["outcome"] not in NEVER_SENT for attempt in self.attempts)

    @property
    def cuts(self) -> int:
        return sum(bool(_notes(attempt, NoteKind.CUT)) for attempt in self.attempts)

    @property
    def trouble(self) -> Trouble | None:
        """The failure that ended the work of the agent or a subagent, if one did.

        A refusal of one request counts only if nothing was ever answered. Later on, the arm may have caused it.
        """
        was_answered = any(attempt["outcome"] == Ending.OK for attempt in self.attempts)
        latest = {attempt["session"]: attempt for attempt in self.attempts if _tells_of_provider(attempt)}
        for attempt in reversed(latest.values()):
            outcome = attempt["outcome"]
            if outcome == Ending.OK:
                continue
            if outcome in _LIMITS or _is_providers_fault(outcome) or not was_answered:
                return Trouble(outcome, "; ".join(_notes(attempt, NoteKind.FAILURE)) or outcome)
        return None


def _tells_of_provider(attempt: sqlite3.Row) -> bool:
    if attempt["outcome"] in (Ending.CANCELLED, Ending.STOPPED, *PINGS):
        return False
    return attempt["role"] != "title"


def _is_providers_fault(outcome: str) -> bool:
    """A model that repeats itself has failed at the task, perhaps for lack of what was cut."""
    return is_routes_fault(outcome) and outcome != FailureKind.DEGENERATE


def _notes(attempt: sqlite3.Row, kind: NoteKind) -> list[str]:
    return [note["text"] for note in read_notes(attempt["marks"]) if note["kind"] == kind]
