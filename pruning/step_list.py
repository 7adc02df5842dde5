"""The list that stands in for folded steps: a line for each call, with how it ended and where to find it.

A list stands where its steps stood, as the result of one `read` of its own path. Later lists have a shorter heading.
"""

import re

from ..core.jsonio import Json, as_text
from ..dialects.parts import Part
from ..opencode.requests import tools
from .commands import complaint_in, ending_of, exit_status_line, purpose_of, seems_to_fail
from .files import base_name
from .stubs import LIST_OPENING, gist_for

_LONGEST_TARGET = 90  # characters
_LONGEST_OUTCOME = 90
_LONGEST_PATH = 260
_EDIT_WORKED = re.compile(r"success|has been updated|^(?:Edited|Created|Wrote) ", re.IGNORECASE)
_DEEP_FOLDER = re.compile(r"^cd /\S{20,}(/[^/\s]+/[^/\s]+) ")
_INCIDENTAL = frozenset({"description", "workdir", "timeout", "timeout_ms", "yield_time_ms", "max_output_tokens"})


class Lines:
    """Writes the lines. A file's folder is given once, or every time if another file shares its name."""

    def __init__(self) -> None:
        self._paths: dict[str, set[str]] = {}
        self._explained = False

    def heading(self, recall_verb: str) -> str:
        """Only the first list explains itself, since it stays in sight."""
        if self._explained:
            return f"{LIST_OPENING}, all done]"
        self._explained = True
        return f"{LIST_OPENING}: calls that you made here, all done; {recall_verb} a path to see one whole]"

    def what_was_done(self, call: Part) -> tuple[str, bool]:
        """The tool and its target, and whether that is all of the call."""
        arguments = call.arguments
        if call.name.lower() in tools.EDITORS:
            return " ".join([call.name, *map(self._short, tools.edited_paths(arguments)[:8])]), False
        values = {key: value for key, value in arguments.items() if key not in _INCIDENTAL}
        target = " ".join([self._shown(key, values) for key in values])
        room_for_path = len(tools.path_in(arguments)[:_LONGEST_PATH])  # its end is the file's name
        shown = _clipped(_DEEP_FOLDER.sub(r"cd …\1 ", target), _LONGEST_TARGET + room_for_path)
        is_whole = bool(arguments) and shown == target and len(values) == len(arguments)
        return f"{call.name} {shown}".rstrip(), is_whole

    def _shown(self, key: str, arguments: Json) -> str:
        value = arguments[key]
        if value == tools.path_in(arguments):
            return self._short(value)
        return as_text(value)[: 4 * _LONGEST_TARGET] or f"{key}={value}"

    def _short(self, path: str) -> str:
        name = base_name(path)
        namesakes = self._paths.setdefault(name, set())
        if namesakes == {path}:
            return name
        namesakes.add(path)
        return path


def how_it_ended(result: Part, in_full: bool) -> str:
    """Empty for a long result that is just what its call asked to see. `in_full` keeps a check's last lines."""
    tool = tools.tool_of(result)
    text = result.text.strip()
    if tool in tools.EDITORS:
        first_line = text[:400].rpartition("Output:\n")[2].partition("\n")[0]
        if not result.failed and _EDIT_WORKED.search(first_line):
            return "ok, with errors" if "errors detected" in text[:400] else "ok"
        return _clipped(text, _LONGEST_OUTCOME)
    if len(text) <= _LONGEST_OUTCOME or result.failed:
        return _clipped(text, _LONGEST_OUTCOME) or "(no output)"
    command = tools.command_of(result)
    if in_full:
        return ending_of(command, text).replace("\n", "\n    ")
    if purpose_of(command).is_check and seems_to_fail(command, text):
        return f"seems to fail: {_clipped(complaint_in(text), _LONGEST_OUTCOME) or _last_line(command, text)}"
    return " ".join(filter(None, [gist_for(result, most=1), _last_line(command, text)]))


def _last_line(command: str, output: str) -> str:
    if not purpose_of(command).work:
        return exit_status_line(output)
    ending = " ".join(ending_of(command, output).split())
    if len(ending) <= _LONGEST_OUTCOME:
        return ending
    return "…" + ending[-_LONGEST_OUTCOME:].split(" ", 1)[-1]


def _clipped(text: str, longest: int) -> str:
    one_line = " ".join(text[: 4 * longest].split())
    return one_line if len(one_line) <= longest else f"{one_line[:longest]}…"
