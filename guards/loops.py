"""Notices a model that goes round in circles, or past its step cap. Read from the history, so its notes never move."""

import re
import zlib
from collections import deque
from collections.abc import Hashable

from ..config.settings import Loops
from ..dialects.fold import Fold
from ..dialects.jsonio import dumps, without
from ..dialects.parts import Kind, Part
from ..opencode import prompts, tools
from ..store.records import Session

LONGEST_CYCLE = 4
WRAP_UP_STEPS = 4  # what a model gets past the step cap, to write its answer
_POLLING_TOOL = re.compile(r"wait|poll|sleep|stdin|status|output")
_POLLING_COMMAND = re.compile(
    r"\b(sleep|wait|watch|pgrep|squeue)\b|^\s*(tail|ps)\b|\b(gh|glab) (run (view|list)|pr (checks|view)|ci status)"
    r"|\b(kubectl|docker|docker-compose|podman|systemctl)\b.{0,80}\b(get|ps|logs|inspect|status|is-active)\b"
    r"|\btmux\b.{0,80}\bcapture-pane|\bcurl\b.{0,200}\b(health|ready|status)",
    re.IGNORECASE,
)
_WARNING = (
    "[tokenweir] You have done this {times} times with the same result. Try something else, or say what blocks you."
)
_LOOPED = "you keep repeating the same calls with the same results"
_CAPPED = "this turn has reached its limit of steps"
FINAL_ANSWER = "Call no more tools. Give your final answer now: what is done, what is left, and what stands in the way."


def _is_polling(call: Part) -> bool:
    return bool(
        _POLLING_TOOL.search(call.name.lower()) or _POLLING_COMMAND.search(tools.command_in(call.arguments)[:2000])
    )


class Progress(Fold):
    def __init__(self, limits: Loops, step_cap: int | None) -> None:
        super().__init__()
        self._limits, self._step_cap = limits, step_cap
        self.notes: dict[int, str] = {}  # for the model, by the position of the result that carries each
        self._outcomes: list[Hashable] = []
        self._calls = 0
        self._in_step = False
        self._spoken: list[Part] = []  # the user's latest message
        self._begin_turn()

    def _begin_turn(self) -> None:
        self.news: str | None = None  # what the newest step set off
        self.halt: str | None = None  # why calls are vetoed for the rest of the turn
        self.steps = self._steps_since_halt = 0
        self._recent: deque[Hashable] = deque(maxlen=LONGEST_CYCLE)
        self._matches = [0] * LONGEST_CYCLE  # by cycle length: steps in a row that equal the one a cycle earlier
        self._warned = False
        self._media_seen: set[tuple[str, ...]] = set()

    @property
    def user_words(self) -> str:
        return "\n".join(part.text for part in self._spoken)

    @property
    def must_answer(self) -> bool:
        return self.halt == _CAPPED and self._steps_since_halt > 0

    @property
    def ends_with_text(self) -> bool:
        """The model has called a tool even when the request forbade it."""
        return self.halt == _CAPPED and self._steps_since_halt > 1

    @property
    def must_stop(self) -> bool:
        patience = WRAP_UP_STEPS if self.halt == _CAPPED else max(1, self._limits.stop - self._limits.veto)
        return self.halt is not None and self._steps_since_halt >= patience

    @property
    def stop_message(self) -> str:
        """For the user, where `halt` speaks to the model."""
        cause, setting = (
            ("reached its cap of steps", "step_cap")
            if self.halt == _CAPPED
            else ("kept repeating the same calls", "loops")
        )
        return (
            f"tokenweir stopped this turn: the model {cause}, and went on calling tools when asked for a final answer. "
            f"Send a new message to go on, or change guards.{setting}."
        )

    def count_compacted_steps(self, session: Session) -> None:
        """A compaction removes steps from the history, and would otherwise let a runaway outlast any cap."""
        words = self.user_words
        turn = zlib.crc32(words.encode(errors="replace")) if words else session.turn
        is_new_turn = turn != session.turn or (words and not self.steps)
        lost = max(0, session.turn_steps - self.steps)
        session.steps_compacted = 0 if is_new_turn else session.steps_compacted + lost
        session.turn, session.turn_steps = turn, self.steps

    def add(self, position: int, part: Part) -> None:
        if part.by_model and not self._in_step:
            self._outcomes, self._calls, self.news = [], 0, None
            self.steps += 1
        self._in_step = part.by_model
        if part.kind is Kind.CALL:
            self._calls += 1
        elif part.kind is Kind.RESULT and part.call:
            self._outcomes.append(self._outcome(part.call, part))
            if len(self._outcomes) == self._calls:
                self._end_step(position)
        elif part.kind is Kind.MEDIA and part.media not in self._media_seen:
            # Chat carries a tool's image after its result, whose text is the same for every screenshot.
            self._media_seen.add(part.media)
            self._matches = [0] * LONGEST_CYCLE
        elif prompts.is_user_speech(part):
            if self._spoken and self._spoken[-1].item != part.item:
                self._spoken.clear()
            self._spoken.append(part)
            self._begin_turn()

    @staticmethod
    def _outcome(call: Part, result: Part) -> Hashable:
        if _is_polling(call):
            return object()  # equal to nothing, so no cycle runs through it
        arguments = dumps(without(call.arguments, "description")) if '"description"' in call.text else call.text
        return (call.name, arguments, result.text, result.media)

    def _end_step(self, position: int) -> None:
        if self.halt:
            self._steps_since_halt += 1
            return
        times = self._repeats(self._outcomes) if self._limits.enabled else 0
        looped, capped = times >= self._limits.veto, self._step_cap and self.steps >= self._step_cap
        if looped or capped:
            self.halt = _LOOPED if looped else _CAPPED
            self.notes[position] = f"[tokenweir] Stop: {self.halt}. {FINAL_ANSWER}"
            self.news = f"asked for a final answer after {f'{times} repeats' if looped else f'{self.steps} steps'}"
        elif times >= self._limits.warn and not self._warned:
            self.notes[position], self.news = _WARNING.format(times=times), f"warned of a loop after {times} repeats"
        self._warned = times >= self._limits.warn

    def _repeats(self, outcomes: list[Hashable]) -> int:
        """How many times the latest cycle of steps has now run."""
        for length in range(1, LONGEST_CYCLE + 1):
            same = len(self._recent) >= length and self._recent[-length] == tuple(outcomes)
            self._matches[length - 1] = self._matches[length - 1] + 1 if same else 0
        self._recent.append(tuple(outcomes))
        return max(1 + matches // length for length, matches in enumerate(self._matches, 1))
