"""Brings a stubbed result back when the model reads its made-up path.

The client resends the whole history, so the original is always in the request, and nothing is stored.
"""

import re
from dataclasses import replace

from ..dialects.jsonio import as_count
from ..dialects.parts import Kind, Part
from ..opencode import tools
from .stubs import recall_id

_RECALL_PATH = re.compile(r"\.tokenweir[/\\]recall[/\\]([0-9a-f]+)\W*$")
GONE = "That output is no longer in the conversation. Repeat the call that produced it."
RESTORED = "The attachment is back in its place, earlier in the conversation."


def id_asked_for(result: Part) -> str:
    """Empty if the call behind `result` was no recall."""
    call = result.call
    if call is None or ".tokenweir" not in call.text or tools.tool_of(result) != tools.READ:
        return ""
    return found[1] if (found := _RECALL_PATH.search(tools.path_in(call.arguments))) else ""


class Originals:
    """Everything so far that a stub could name."""

    def __init__(self) -> None:
        self._unindexed: list[tuple[int, Part]] = []
        self._by_id: dict[str, list[tuple[int, Part]]] = {}

    def add(self, position: int, part: Part) -> None:
        self._unindexed.append((position, part))

    def named_by(self, result: Part) -> list[tuple[int, Part]] | None:
        """What the call behind `result` asked to recall; None if it was an ordinary call."""
        if not (wanted := id_asked_for(result)):
            return None
        for position, part in self._unindexed:
            self._by_id.setdefault(recall_id(part), []).append((position, part))
        self._unindexed.clear()
        return self._by_id.get(wanted, [])


def recalled(result: Part, original: Part | None) -> Part:
    """What the model gets in place of the client's "File not found"."""
    if original is None:
        return replace(result, text=GONE)
    if original.kind is Kind.MEDIA:
        return replace(result, text=RESTORED, failed=False)
    arguments = result.call.arguments if result.call else {}
    text = _excerpt(original.text, as_count(arguments.get("offset")) or 1, as_count(arguments.get("limit")))
    return replace(result, text=text, media=original.media, failed=False)


def _excerpt(text: str, first: int, limit: int) -> str:
    lines = text.split("\n")
    last = min(len(lines), first + limit - 1) if limit else len(lines)
    if first == 1 and last == len(lines):
        return text
    if first > len(lines):
        return f"The recalled output has {len(lines)} lines; offset counts those, not the lines of a file."
    return "\n".join([*lines[first - 1 : last], "", f"(Lines {first}-{last} of {len(lines)} of the recalled output.)"])
