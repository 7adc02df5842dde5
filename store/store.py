"""Reads and writes on a thread of their own, so that no request waits for the disk or fails with it."""

import math
import sqlite3
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import astuple
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from ..config.paths import data_dir
from ..core.durations import DAY
from ..core.jsonio import dumps
from ..core.log import log
from . import database, spending
from .notes import stored_notes
from .quota import Reading
from .records import ATTEMPT_COLUMNS, SUMS, AttemptRow, Cooldown, SessionState
from .salvage import salvaged, stored_json

KEPT_ATTEMPTS = 200_000
KEPT_SESSIONS = 4096
KEPT_UNPRUNED = 200
KEPT_DAYS = 90
BACKLOG = 50_000  # writes held while the file is locked or full

Result = TypeVar("Result")
_INSERT_ATTEMPT = f"INSERT INTO attempts ({', '.join(ATTEMPT_COLUMNS)}, marks) VALUES ({'?, ' * len(ATTEMPT_COLUMNS)}?)"
_values_of = attrgetter(*ATTEMPT_COLUMNS)


class UnusableError(Exception):
    """The file cannot be read and written now. The message says why."""


class Store:
    """The database. Writes are queued, and reach the file at the next `flush` or `read`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.problem: str | None = None
        self.notice: str | None = None  # of a damaged file that was set aside
        self._pending: deque[tuple[str, tuple[Any, ...]]] = deque(maxlen=BACKLOG)
        self._changed_sessions: dict[str, tuple[SessionState, float]] = {}
        self._thread = ThreadPoolExecutor(1, "tokenweir-store")
        self._file: sqlite3.Connection | None = None
        self._seen_version: int | None = None
        self._write_pending()

    def add_attempt(self, attempt: AttemptRow) -> None:
        self._pending.append(attempt_insertion(attempt))

    def settle(self, reservation_id: str, attempt: AttemptRow | None) -> None:
        """Drop a reservation and add its attempt. They are queued in one step, and so written in one transaction."""
        writes = [attempt_insertion(attempt)] if attempt else []
        self._pending.extend([*writes, ("DELETE FROM reservations WHERE id = ?", (reservation_id,))])

    def save_session(self, session_id: str, session: SessionState, now: float) -> None:
        """A request changes its session several times, so only the state at the next write is encoded."""
        self._changed_sessions[session_id] = (session, now)

    def save_cooldown(self, subject: str, cooldown: Cooldown | None) -> None:
        if cooldown:
            self._pending.append(("INSERT OR REPLACE INTO cooldowns VALUES (?, ?, ?, ?, ?, ?, ?)", astuple(cooldown)))
        else:
            self._pending.append(("DELETE FROM cooldowns WHERE subject = ?", (subject,)))

    def save_quota(self, subject: tuple[str, str], readings: list[Reading]) -> None:
        """Keep the latest readings of a model and account, or drop them if there are none."""
        if readings:
            values = (*subject, max(reading.time for reading in readings), dumps(readings))
            self._pending.append(("INSERT OR REPLACE INTO quotas VALUES (?, ?, ?, ?)", values))
        else:
            self._pending.append(("DELETE FROM quotas WHERE model = ? AND account = ?", subject))

    def save_unpruned(self, route: str, kind: str, text: str, now: float) -> None:
        """Note that a route has just gone unpruned, and why."""
        self._pending.append(("INSERT OR REPLACE INTO unpruned VALUES (?, ?, ?, ?)", (route, kind, text, now)))

    def roll_up(self, now: float) -> None:
        """Drop what only detail needs. Every total stays."""
        oldest_day = now // DAY - KEPT_DAYS
        old_totals = "FROM totals WHERE day BETWEEN 1 AND ?"
        # Day 0 holds all the days that have been rolled up.
        columns = f"route, outcome, {', '.join(SUMS)}"
        self._pending += [
            ("DELETE FROM attempts WHERE id <= (SELECT max(id) FROM attempts) - ?", (KEPT_ATTEMPTS,)),
            (_keep_newest("pins", by="time"), (KEPT_SESSIONS,)),
            (_keep_newest("sessions", by="last"), (KEPT_SESSIONS,)),
            (_keep_newest("unpruned", by="time"), (KEPT_UNPRUNED,)),
            (f"INSERT INTO additions (day, {columns}) SELECT 0, {columns} {old_totals}", (oldest_day,)),
            (f"DELETE {old_totals}", (oldest_day,)),
            ("DELETE FROM cap_notices WHERE time < ?", (oldest_day * DAY,)),
            *spending.rolling_up(now),
            ("DELETE FROM quotas WHERE time < ?", (oldest_day * DAY,)),
            ("DELETE FROM cooldowns WHERE until < ?", (oldest_day * DAY,)),
        ]

    def flush(self) -> Future[None]:
        """Write all that is queued. What cannot be written stays queued, and `problem` says why."""
        return self._thread.submit(self._write_pending)

    def read(self, query: Callable[[sqlite3.Connection], Result]) -> Future[Result]:
        """Run `query` after the writes so far. If the file is unusable, it sees an empty database."""
        return self._thread.submit(self._read, query)

    def transact(self, work: Callable[[sqlite3.Connection], Result]) -> Future[Result]:
        """Run `work` after the writes so far, while no other process writes. It may fail with `UnusableError`."""
        return self._thread.submit(self._transact, work)

    def changed_cooldowns(self, connection: sqlite3.Connection) -> dict[str, Cooldown] | None:
        """All cooldowns, if another process has written since the last call."""
        if connection is not self._file or self._pending:
            return None
        version = connection.execute("PRAGMA data_version").fetchone()[0]
        if version == self._seen_version:
            return None
        self._seen_version = version
        return read_cooldowns(connection)

    def close(self) -> None:
        self.flush()
        self._thread.shutdown()
        if self._file:
            self._file.close()

    def _read(self, query: Callable[[sqlite3.Connection], Result]) -> Result:
        self._write_pending()
        if self._file:
            try:
                return query(self._file)
            except sqlite3.Error as error:
                self._report(error)
        with closing(database.open_in_memory()) as empty:
            return query(empty)

    def _transact(self, work: Callable[[sqlite3.Connection], Result]) -> Result:
        self._write_pending()
        if self._file and not self.problem:
            try:
                with self._file:
                    self._file.execute("BEGIN IMMEDIATE")
                    return work(self._file)
            except (sqlite3.Error, OSError) as error:
                self._report(error)
        raise UnusableError((self.problem or "").partition("; ")[0])

    def _queue_sessions(self) -> None:
        for session_id in list(self._changed_sessions):
            session, time = self._changed_sessions.pop(session_id)
            self._pending.append(("INSERT OR REPLACE INTO pins VALUES (?, ?, ?)", (session_id, time, dumps(session))))

    def _write_pending(self) -> None:
        self._queue_sessions()
        batch = [self._pending.popleft() for _ in range(len(self._pending))]
        try:
            self._file = self._file or database.open_file(self.path)
            with self._file:
                for statement, values in batch:
                    _write(self._file, statement, values)
            self.problem = None
        except (sqlite3.Error, OSError, database.NewerFormatError) as error:
            self._pending.extendleft(reversed(batch))
            self._report(error)

    def _report(self, error: Exception) -> None:
        """Note what is wrong with the file, log it once, and set the file aside if it is damaged."""
        problem = f"{self.path} cannot be used for now ({error}); requests are served, and records wait in memory"
        if database.is_damage(error):
            if self._file:
                self._file.close()
            self._file = None
            try:
                problem = self.notice = f"{self.path} was damaged; it is kept as {database.set_aside(self.path)}"
            except OSError as refusal:
                problem = f"{self.path} is damaged and cannot be moved aside: {refusal.strerror}"
        if problem != self.problem:
            log.warning(problem)
        self.problem = problem


def attempt_insertion(attempt: AttemptRow) -> tuple[str, tuple[Any, ...]]:
    """The statement that adds a row to the ledger, and its values."""
    return _INSERT_ATTEMPT, (*_values_of(attempt), stored_notes(attempt.notes))


def _keep_newest(table: str, by: str) -> str:
    """A statement that deletes a table's oldest rows. It takes the number to keep."""
    return f"DELETE FROM {table} WHERE {by} < (SELECT {by} FROM {table} ORDER BY {by} DESC LIMIT 1 OFFSET ?)"


def _write(file: sqlite3.Connection, statement: str, values: tuple[Any, ...]) -> None:
    try:
        file.execute(statement, values)
    except (OverflowError, UnicodeEncodeError, sqlite3.IntegrityError) as error:  # no retry would ever store it
        log.warning(f"a record was left out of the ledger, since it holds an unusable value ({type(error).__name__})")


def open_store() -> Store:
    return Store(data_dir() / "tokenweir.db")


def read_cooldowns(connection: sqlite3.Connection) -> dict[str, Cooldown]:
    """The cooldowns that can be read. A lost one costs a single request, whose failure sets it again."""
    found = [salvaged(Cooldown, dict(row)) for row in connection.execute("SELECT * FROM cooldowns")]
    return {c.subject: c for c in found if c and math.isfinite(c.since + c.until + c.spent_until)}


def read_sessions(connection: sqlite3.Connection) -> dict[str, SessionState]:
    """The most recent sessions, oldest first."""
    rows = connection.execute("SELECT session, state FROM pins ORDER BY time DESC LIMIT ?", (KEPT_SESSIONS,)).fetchall()
    return {session: salvaged(SessionState, stored_json(state)) or SessionState() for session, state in reversed(rows)}
