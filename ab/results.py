"""The folder that holds a comparison's results. Each file is written whole, so a kill at any moment loses no run.

plan.json             what is being compared
tries/N/              one try at a run: its ledger, its proxy's log and, if it came to an end, run.json
"""

import fcntl
import json
import os
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from ..config.paths import write_atomically
from ..config.trial import LEDGER_NAME
from ..core.errors import TokenweirError
from ..core.jsonio import as_object, parsed
from .ledger import Ledger
from .runs import Outcome, Run


@dataclass(frozen=True)
class Try:
    """A run, and what else is worth telling about it."""

    run: Run
    refused_prompts: int = 0
    reason: str = ""  # why it was not graded
    blocks_others: bool = False  # the next run would end the same way

    @property
    def is_final(self) -> bool:
        """Whether the outcome is the agent's own. Any other run is tried again when the comparison is resumed."""
        return self.run.outcome.graded or self.run.outcome is Outcome.TIMED_OUT


class Results:
    """A results folder, which need not exist yet."""

    def __init__(self, folder: Path, identity: dict[str, str]) -> None:
        """Raises `TokenweirError` if the folder holds anything but results of this plan."""
        self.folder = folder
        self._identity = identity
        self._check()

    @contextmanager
    def in_use(self) -> Generator[None]:
        """Creates the folder, and keeps any other `tokenweir ab` out of it for the block."""
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise TokenweirError(
                    f"another `tokenweir ab` is using {self.folder}; wait for it, or give another --out"
                ) from None
            self._check()
            write_atomically(self.folder / "plan.json", json.dumps(self._identity, indent=2).encode())
            yield
        finally:
            os.close(descriptor)

    def latest(self) -> dict[tuple[str, str, int], Try]:
        """The last try at each run, by task, arm and repeat."""
        return {(each.run.task, each.run.arm, each.run.repeat): each for each in self._ended()}

    def runs(self) -> list[Run]:
        """Every try that came to an end, in order."""
        return [each.run for each in self._ended()]

    def spent(self) -> tuple[int, float]:
        """The requests and dollars of all tries, interrupted ones included."""
        ledgers = [Ledger.read(folder / LEDGER_NAME) for folder in self._tries()]
        return sum(ledger.requests for ledger in ledgers), sum(ledger.dollars for ledger in ledgers)

    def new_try(self) -> Path:
        last = max((int(folder.name) for folder in self._tries()), default=0)
        folder = self.folder / "tries" / str(last + 1)
        folder.mkdir(parents=True)
        return folder

    def save(self, folder: Path, ended: Try) -> None:
        write_atomically(folder / "run.json", TypeAdapter(Try).dump_json(ended, indent=2))

    def _ended(self) -> list[Try]:
        return [_read(folder / "run.json") for folder in self._tries() if (folder / "run.json").exists()]

    def _tries(self) -> list[Path]:
        folders = [folder for folder in self.folder.glob("tries/*") if folder.name.isdecimal()]
        return sorted(folders, key=lambda folder: int(folder.name))

    def _check(self) -> None:
        plan_file = self.folder / "plan.json"
        if not plan_file.exists():
            if self.folder.is_file() or any(self.folder.glob("[!.]*")):
                raise TokenweirError(f"{self.folder} holds other things; give --out a new or empty folder")
            return
        stored = as_object(parsed(plan_file.read_bytes()))
        differing = [name for name, value in self._identity.items() if stored.get(name) != value]
        if differing:
            raise TokenweirError(
                f"{self.folder} holds the runs of another plan, which differs in: {', '.join(differing)}. "
                "Repeat that plan's command to resume it, or give --out another folder"
            )


def _read(file: Path) -> Try:
    try:
        return TypeAdapter(Try).validate_json(file.read_bytes())
    except ValueError:
        raise TokenweirError(f"{file} is damaged; remove it, and that run will be made again") from None
