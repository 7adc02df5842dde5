"""The `hooks` settings: the user's own commands, run at moments of a session."""

from typing import Annotated, Self, cast

from pydantic import BeforeValidator, Field, model_validator

from .schema import Section

MOMENTS = ("session_start", "before_compaction", "idle")
LONGEST_TIMEOUT = 600  # seconds


class Hook(Section):
    """One shell command, its time limit in seconds, and whether the model gets its output."""

    run: Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$", repr=False)]
    timeout: Annotated[float, Field(gt=0, le=LONGEST_TIMEOUT)] = 10
    context: bool = False


def _as_hooks(given: object) -> list[object]:
    """One hook needs no list around it, and a bare command no `run:`."""
    entries = [given]
    if isinstance(given, list):
        entries = cast(list[object], given)
    return [{"run": entry} if isinstance(entry, str) else entry for entry in entries]


HookList = Annotated[list[Hook], BeforeValidator(_as_hooks)]


class Hooks(Section):
    """The commands for each moment, and the built-in index of the repository."""

    session_start: HookList = []
    before_compaction: HookList = []
    idle: HookList = []
    repository_index: bool = False

    @property
    def moments(self) -> list[str]:
        """Those at which anything runs."""
        moments = [moment for moment in MOMENTS if getattr(self, moment)]
        if self.repository_index and not self.session_start:
            moments.append("session_start")
        return moments

    @model_validator(mode="after")
    def _idle_adds_no_context(self) -> Self:
        if any(hook.context for hook in self.idle):
            raise ValueError("an `idle` hook cannot have `context`, since the turn is over")
        return self
