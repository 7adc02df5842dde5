"""The machines that share one Postgres database, and which of them have gone silent."""

import secrets
import time

import sqlalchemy as sa

from ..config.paths import write_atomically
from ..store.jobs_folder import jobs_dir
from .database import MACHINES

LONGEST_SILENCE = 60  # seconds


def this_machine() -> str:
    """A lasting name for this data folder. Host names change, and are not unique."""
    file = jobs_dir() / "machine"
    if not file.exists():
        write_atomically(file, secrets.token_hex(6).encode())
    return file.read_text().strip()


class Machines:
    """Each machine counts its beats up. Silence is timed on the listener's clock, so clocks need not agree."""

    def __init__(self, database: sa.Engine, machine: str) -> None:
        self._database = database
        self._machine = machine
        self._heard: dict[str, tuple[int, float]] = {}  # each machine's beats, and when we first saw that count
        self._last_beat = time.monotonic()

    def beat(self) -> list[str]:
        """Shows that this machine lives, and returns those that have been silent for too long."""
        with self._database.begin() as connection:
            count_up = MACHINES.update().where(MACHINES.c.id == self._machine).values(beats=MACHINES.c.beats + 1)
            if not connection.execute(count_up).rowcount:
                connection.execute(MACHINES.insert().values(id=self._machine, beats=0))
            rows = connection.execute(MACHINES.select()).all()
        now = time.monotonic()
        if now - self._last_beat > LONGEST_SILENCE / 2:
            self._heard.clear()  # the database was away, so the others could not beat either
        self._last_beat = now
        for machine, beats in rows:
            if machine not in self._heard or self._heard[machine][0] != beats:
                self._heard[machine] = (beats, now)
        return [machine for machine, (_, since) in self._heard.items() if now - since > LONGEST_SILENCE]
