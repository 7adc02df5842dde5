"""Steps that write take their folder one at a time, across all workflows."""

from pathlib import Path

from ..engine import Engine
from ..job import Job, Kind, State
from .stored import StepSpec


class Folders:
    """Who is writing where. A running record holds its folder, so a restart of the engine frees none."""

    def __init__(self, engine: Engine) -> None:
        self._records = engine.records
        self.in_hand: dict[str, Job] = {}  # also those that were cancelled, until their sessions have stopped

    def is_free(self, directory: str) -> bool:
        """Whether no step writes in this folder, in one inside it, or in one that holds it."""
        wanted = Path(directory).resolve()
        for step in [*self.in_hand.values(), *self._records.list(kinds=[Kind.STEP], states=[State.RUNNING])]:
            if step.machine != self._records.machine or not StepSpec.model_validate(step.spec).role.writes:
                continue
            held = Path(step.directory).resolve()
            if held.is_relative_to(wanted) or wanted.is_relative_to(held):
                return False
        return True
