"""What the latest turn changed, as far as a history shows it, and whether that has been reviewed."""

import zlib
from contextlib import suppress
from dataclasses import dataclass, field

from ..core.jsonio import Json, as_text, objects
from ..dialects.fold import Fold
from ..dialects.parts import Kind, Part
from ..opencode.requests import reviewer, tools
from ..opencode.requests.turns import only_continues
from .changes import changed_paths
from .commands import LONGEST_COMMAND
from .places import UNKNOWN_FOLDER, Places
from .shell.scope import TooIntricateError
from .shell.walk import runs_of
from .turn import Turn

_LONGEST_REQUEST = 4000  # characters of the user's words that are kept
# OpenCode 1 does not mark a failed call in every dialect.
_FAILED_EDITS = ('{"error":', "Found multiple matches", "No changes to apply", "The user has specified a rule")
_WRITTEN_TEXTS = ("content", "oldString", "newString", "patchText", "input")
# These record or send work, and change no file of it.
_BOOKKEEPING = frozenset({"add", "commit", "push", "branch", "tag", "init"})


@dataclass(frozen=True, slots=True)
class Change:
    """What one call changed."""

    paths: tuple[str, ...]
    lines: int = 0  # written or replaced; unknown for a command


@dataclass(slots=True)
class Work:
    """The changes of one turn."""

    turn: str = ""  # names the user's message; empty where a compaction took it
    request: str = ""
    changes: dict[str, Change] = field(default_factory=dict[str, Change])  # by call, so that none counts twice
    reviewed: bool = False

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(path for change in self.changes.values() for path in change.paths))

    @property
    def lines(self) -> int:
        return sum(change.lines for change in self.changes.values())

    def after(self, earlier: "Work") -> "Work":
        """This work, with what an earlier request of the same turn showed and a compaction may have removed."""
        if not self.turn:
            reviewed = self.reviewed or earlier.reviewed
            return Work(earlier.turn, earlier.request, earlier.changes | self.changes, reviewed)
        changes = earlier.changes if self.turn == earlier.turn else {}
        return Work(self.turn, self.request, changes | self.changes, self.reviewed)


class TurnWork(Fold):
    """Follows the latest turn's `work`, and has a note for the model at each review's result."""

    def __init__(self, places: Places) -> None:
        super().__init__()
        self._places = places
        self._turn = Turn()
        self._is_unfinished = False
        self.work = Work()
        self.notes: dict[int, str] = {}

    def add(self, position: int, part: Part) -> None:
        self._turn.look_for_summary(part)
        if self._turn.is_typed(part):
            self._begin(position, part.text)
        elif part.kind is Kind.RESULT and part.call:
            self._add_result(position, part, part.call)
        if part.by_model:
            self._is_unfinished = part.kind is Kind.CALL

    def _begin(self, position: int, words: str) -> None:
        """A bare "go on" takes up a turn that was cut short, with its changes."""
        self._turn.begin(words)
        if self._is_unfinished and only_continues(words):
            return
        self.work = Work(f"{position}:{_checksum(words)}", words[:_LONGEST_REQUEST])

    def _add_result(self, position: int, result: Part, call: Part) -> None:
        if reviewer.is_our_call(call):
            self.work.reviewed = True
            self.notes[position] = reviewer.AFTER_REVIEW
        elif not tools.is_rejection(result.text):
            change = self._change_by(result, call.arguments)
            if change.paths:
                self.work.changes[f"{call.call_id}:{_checksum(call.text)}"] = change

    def _change_by(self, result: Part, arguments: Json) -> Change:
        tool = tools.tool_of(result)
        if tool in tools.SHELLS:
            return Change(self._in_the_work(self._changed_by_command(arguments)))
        if tool not in tools.EDITORS or _edit_failed(result):
            return Change(())
        paths = [self._places.resolve(path, self._places.start) for path in tools.edited_paths(arguments)]
        return Change(self._in_the_work(paths), _lines_written(arguments))

    def _changed_by_command(self, arguments: Json) -> list[str]:
        places = self._places
        command = tools.command_in(arguments)
        folder = places.resolve(as_text(arguments.get("workdir")) or ".", places.start)
        paths: list[str] = []
        with suppress(TooIntricateError):
            for run in runs_of(command[:LONGEST_COMMAND], places, folder):
                if run.program != "git" or _BOOKKEEPING.isdisjoint(run.operands[:1]):
                    paths += changed_paths(run, places)
        return [path for path in paths if not places.is_build_output(path)]

    def _in_the_work(self, paths: list[str]) -> tuple[str, ...]:
        """Those that are no scratch files, named from the project's top where they lie below it."""
        kept = [path for path in paths if path != UNKNOWN_FOLDER and not self._places.is_scratch(path)]
        return tuple(f"{path}/".removeprefix(f"{self._places.project}/").rstrip("/") or "." for path in kept)


def _edit_failed(result: Part) -> bool:
    return result.failed or result.text.startswith(_FAILED_EDITS) or tools.edit_did_not_match(result)


def _lines_written(arguments: Json) -> int:
    edits = [arguments, *objects(arguments.get("edits"))]
    return sum(len(as_text(edit.get(name)).splitlines()) for edit in edits for name in _WRITTEN_TEXTS)


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))
