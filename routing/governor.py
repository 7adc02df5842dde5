"""Raises effort where the task needs it. Read from the history, so a turn keeps its level through its tool loop."""

import re
from collections import Counter

from ..config.schema import Level
from ..config.settings import Governor
from ..dialects.fold import Fold
from ..dialects.parts import Kind, Part
from ..opencode import prompts, tools
from ..profiles.route import Route
from .effort import RANK, Effort

ASKS_FOR_EFFORT = "request_effort"
MOST_RAISES = 2
STUCK_AFTER = 3  # failures of one command, or of edits to one file, with no success between
LONG_REQUEST, MANY_FILES, MANY_ITEMS = 1500, 4, 4
REMINDER = (
    "<system-reminder>This task may touch something hard to undo. Before you change it, "
    "check what else depends on it and how the change could be rolled back.</system-reminder>"
)
_READ = 4000  # characters of a message
_CONTINUE = re.compile(
    r"\W*((please|ok(ay)?|yes|yep|continue|go|on|ahead|proceed|keep|going|carry|next|do|it|resume)\W*)+"
)
_TRACE = re.compile(r'traceback \(most|^[ \t]+(at \S.*:\d+|file ".*", line \d)|panicked at|^goroutine \d', re.MULTILINE)
_BREADTH = re.compile(
    r"\b(refactor|redesign|re-?architect|migrate|across|codebase|race condition|deadlock"
    r"|(all|every) (the )?(files?|modules?|services?|endpoints?))\b"
)
_RISK = re.compile(
    r"\b(auth|authentication|authori[sz]ation|oauth|passwords?|credentials?|migrations?|payments?|billing|refunds?"
    r"|(delet|drop|purg|wip|truncat)\w* (\w+ ){0,3}"
    r"(tables?|databases?|data|users?|accounts?|records?|rows?|buckets?))\b"
)
_FILE = re.compile(r"\w\.[a-z]{1,4}\b(?![.(])")
_ITEM = re.compile(r"^ *(\d+[.)]|[-*]) ", re.MULTILINE)
_FAILED = re.compile(
    r"Exited with code [1-9]|\bFAILED\b|\b[1-9]\d* failed|^\w*Error\b|^error\b"
    r"|Could not find oldString",
    re.MULTILINE,
)


def _complexity(text: str, length: int) -> str | None:
    if _TRACE.search(text):
        return "a stack trace"
    if _BREADTH.search(text) or len(_FILE.findall(text)) >= MANY_FILES or len(_ITEM.findall(text)) >= MANY_ITEMS:
        return "broad work"
    return "a long request" if length >= LONG_REQUEST else None


class Task(Fold):
    def __init__(self) -> None:
        super().__init__()
        self.reminders: list[int] = []  # positions of the user messages that set a risky task
        self._failures: Counter[str] = Counter()
        self._answered = True
        self.stated = False  # not so after a compaction, which leaves only a summary of the user's words
        self._begin_task()

    def _begin_task(self) -> None:
        self.risky = False
        # Only the latest task is ever asked about, so its words and steps are read on demand.
        self._words: list[str] = []
        self._unread: list[Part] = []
        self._complexity: str | None = None
        self._raises: list[str] = []
        self._failures.clear()

    @property
    def complexity(self) -> str | None:
        while self._words and not self._complexity:
            words = self._words.pop(0)
            self._complexity = _complexity(words[:_READ].lower(), len(words))
        return self._complexity

    @property
    def raises(self) -> list[str]:
        for part in self._unread:
            if part.call:
                self._note_result(part.call, part)
            elif part.name.endswith(ASKS_FOR_EFFORT):
                self._raise("the agent asked")
        self._unread.clear()
        return self._raises

    def add(self, position: int, part: Part) -> None:
        self._answered = self._answered or part.by_model
        if part.kind in (Kind.CALL, Kind.RESULT):
            self._unread.append(part)
        elif prompts.is_user_speech(part):
            self._assess(position, part.text)

    def _assess(self, position: int, words: str) -> None:
        text = words[:_READ].lower()
        if len(text) < 40 and _CONTINUE.fullmatch(text):
            return
        if self._answered:
            self._begin_task()
        self._answered, self.stated = False, True
        self._words.append(words)
        if not self.risky and _RISK.search(text):
            self.risky = True
            self.reminders.append(position)

    def _note_result(self, call: Part, result: Part) -> None:
        tool = call.name.lower()
        if tool in tools.SHELLS or tool in tools.EDITORS:
            subject = tools.command_in(call.arguments) or tools.path_in(call.arguments)
            failed = result.failed or result.text.startswith('{"error":') or _FAILED.search(result.text[-300:])
            self._failures[subject] = self._failures[subject] + 1 if failed else 0
            if self._failures[subject] >= STUCK_AFTER:
                self._failures[subject] = 0
                self._raise("the agent is stuck")

    def _raise(self, reason: str) -> None:
        if len(self._raises) < MOST_RAISES:
            self._raises.append(reason)


def govern(effort: Effort, task: Task, route: Route, settings: Governor, decided: str | None) -> Effort:
    """`decided` is what this session and role last sent to the route: a level, "" for none, or None if nothing yet."""
    levels, may_cost = route.levels or (), route.paid or not (route.free or route.provider.nearby)
    if not levels or (may_cost and not settings.raise_paid):
        return effort
    usual = effort.level or route.profile.effort.default or route.quirks.default_effort
    held = decided in levels and _is_above(decided, usual)
    if decided is not None and route.quirks.effort_breaks_cache:
        return Effort(decided, "held for the session, since a change would lose the cache") if held else effort
    level, reasons = usual or "medium", list[str]()
    floor = task.complexity and ("high" if task.risky else "medium")
    if floor and (usual is None or RANK[floor] > RANK.get(level, 0)):
        level, reasons = _at_least(RANK[floor], levels), [f"{task.complexity}{' with risk' * task.risky}"]
    for reason in task.raises:
        level, reasons = _at_least(RANK.get(level, 0) + 1, levels), [*reasons, reason]
    raised = Effort(level, ", ".join(reasons)) if reasons and _is_above(level, usual) else effort
    outlasts_summary = held and not task.stated and _is_above(decided, raised.level)
    return Effort(decided, "held through a compaction") if outlasts_summary else raised


def _is_above(level: str | None, other: str | None) -> bool:
    return RANK.get(level or "", -1) > RANK.get(other or "", -1)


def _at_least(rank: int, levels: tuple[Level, ...]) -> Level:
    enough: list[Level] = [level for level in levels if RANK[level] >= rank]
    return enough[0] if enough else levels[-1]
