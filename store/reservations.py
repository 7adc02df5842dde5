"""Money that is set aside for requests under way, and what has been spent beside it.

Every process on a data folder shares these rows. Call what writes through `Store.transact`.
"""

import sqlite3
from contextlib import closing
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from ..core.jsonio import dumps
from .database import is_damage
from .notes import Note, NoteKind
from .outcomes import Ending
from .records import QUARTER_HOUR, AttemptRow, CostSource
from .store import attempt_insertion


@dataclass(frozen=True, slots=True)
class Reservation:
    """The most that one request may cost, with enough to write its row if its process dies."""

    id: str
    owner: str  # the name of a `Presence`
    time: float
    session: str
    parent: str | None
    role: str
    provider: str
    route: str
    model: str
    project: str
    cost: float


@dataclass(frozen=True, slots=True)
class Use:
    """Dollars that count against a cap."""

    spent: float
    reserved: float


_COLUMNS = [column.name for column in fields(Reservation)]
_OF_ROUTES = """
    (:provider IS NULL OR provider = :provider) AND (:routes = '[]' OR route IN (SELECT value FROM json_each(:routes)))
"""
# A session whose first request is still under way is not yet in `sessions`.
_LINKS = "links (id, parent) AS (SELECT id, parent FROM sessions UNION ALL SELECT session, parent FROM reservations)"
_TREE = f"""
    WITH RECURSIVE {_LINKS}, tree (id) AS (SELECT :root UNION SELECT links.id FROM links JOIN tree ON parent = tree.id)
"""


class Presence:
    """Shows other processes that this one lives, by a lock that the system lifts however the process ends.

    A heartbeat would stop while the machine sleeps, and a process id can be used again.
    """

    def __init__(self, database: Path, name: str) -> None:
        self.name = name
        self._file = _presences(database) / name
        self._lock: sqlite3.Connection | None = None

    def show(self) -> None:
        """Call it within a transaction, so that nobody finds the file between its making and its locking."""
        if self._lock and self._file.exists():
            return
        self.end()
        self._file.parent.mkdir(exist_ok=True)
        self._lock = _locked(self._file)

    def end(self) -> None:
        if self._lock:
            self._lock.close()
            self._lock = None
            self._file.unlink(missing_ok=True)


def _presences(database: Path) -> Path:
    return database.with_name("spenders")


def _locked(file: Path) -> sqlite3.Connection:
    """SQLite's lock, since it works alike on every system."""
    lock = sqlite3.connect(file, timeout=0, check_same_thread=False)
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error:
        lock.close()
        raise
    return lock


def _is_held(file: Path) -> bool:
    try:
        with closing(_locked(file)):
            return False
    except sqlite3.Error as error:
        return not is_damage(error)  # in doubt, its owner lives


def add(connection: sqlite3.Connection, reservation: Reservation) -> None:
    values = ", ".join(f":{name}" for name in _COLUMNS)
    connection.execute(f"INSERT INTO reservations ({', '.join(_COLUMNS)}) VALUES ({values})", asdict(reservation))


def has_any(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("SELECT count(*) FROM reservations").fetchone()[0])


def settle_abandoned(connection: sqlite3.Connection, database: Path) -> None:
    """Enter in the ledger, as estimates, the reservations of processes that have died."""
    living: set[str] = set()
    for file in _presences(database).glob("*"):
        if _is_held(file):
            living.add(file.name)
        else:
            file.unlink(missing_ok=True)
    for row in connection.execute(f"SELECT {', '.join(_COLUMNS)} FROM reservations").fetchall():
        reservation = Reservation(*row)
        if reservation.owner not in living:
            connection.execute(*attempt_insertion(_estimate_for(reservation)))
            connection.execute("DELETE FROM reservations WHERE id = ?", (reservation.id,))


def _estimate_for(reservation: Reservation) -> AttemptRow:
    shared = asdict(reservation)
    del shared["id"], shared["owner"]
    return AttemptRow(
        **shared,
        outcome=Ending.CANCELLED,
        cost_source=CostSource.ESTIMATED,
        cost_estimated=reservation.cost,
        notes=[Note(NoteKind.FAILURE, "tokenweir ended during this request, so it counts at the most it could cost")],
    )


def lineage(connection: sqlite3.Connection, session: str, parent: str | None) -> list[str]:
    """The session and those above it, the topmost last."""
    line = [session]
    query = f"WITH {_LINKS} SELECT max(parent) FROM links WHERE id = ?"
    above = parent or connection.execute(query, (session,)).fetchone()[0]
    while above and above not in line:
        line.append(above)
        above = connection.execute(query, (above,)).fetchone()[0]
    return line


def use_since(connection: sqlite3.Connection, start: float, provider: str | None, routes: tuple[str, ...]) -> Use:
    """What all sessions have used since a midnight. With no provider and no routes, it is of every route."""
    query = f"""SELECT
        (SELECT total(cost) FROM spending WHERE quarter >= :quarter AND {_OF_ROUTES}),
        (SELECT total(cost) FROM reservations WHERE {_OF_ROUTES})
    """
    values = {"quarter": start // QUARTER_HOUR, "provider": provider, "routes": dumps(routes).decode()}
    return Use(*connection.execute(query, values).fetchone())


def use_of_tree(connection: sqlite3.Connection, root: str, provider: str | None, routes: tuple[str, ...]) -> Use:
    """The same for a session and its subagents at any depth, however long ago."""
    query = f"""{_TREE} SELECT
        (SELECT total(cost) FROM attempts WHERE session IN tree AND {_OF_ROUTES}),
        (SELECT total(cost) FROM reservations WHERE session IN tree AND {_OF_ROUTES})
    """
    values = {"root": root, "provider": provider, "routes": dumps(routes).decode()}
    return Use(*connection.execute(query, values).fetchone())


def is_news(connection: sqlite3.Connection, subject: str, now: float) -> bool:
    """True only the first time that any process asks about a subject."""
    return connection.execute("INSERT OR IGNORE INTO cap_notices VALUES (?, ?)", (subject, now)).rowcount > 0
