"""Notices a call that would replace a whole file which pruning has taken out of the model's sight.

An edit that misquotes a file fails. A write from memory succeeds, and whatever the model forgot is lost.
"""

from collections.abc import Sequence

from ..core.jsonio import as_object, parsed
from ..dialects.events import Call
from ..dialects.parts import Edits, Kind, Part
from ..opencode.requests import tools


def unseen_overwrite(call: Call, parts: Sequence[Part], edits: Edits) -> str | None:
    """What to tell a model whose call writes over such a file. `edits` are those that its request was sent with."""
    if call.name.lower() != tools.WRITE:
        return None
    path = tools.path_in(as_object(parsed(call.arguments)))
    if not path:
        return None
    for position in reversed(range(len(parts))):
        part = parts[position]
        if not _shows(part, path):
            continue
        if not _is_in_sight(part, edits.get(position, part), edits):
            if _found_no_file(part):
                return None
            return f"it would replace {path}, whose text was pruned from your view. Read the file again, then write it."
        if part.kind is Kind.RESULT or part.name.lower() == tools.WRITE:  # an edit shows only a piece
            return None
    return None


def _shows(part: Part, path: str) -> bool:
    """Whether the part is a read of the file, or a change to it."""
    if part.kind is Kind.CALL and part.name.lower() in tools.EDITORS:
        named = tools.edited_paths(part.arguments)
    elif part.call and tools.tool_of(part) == tools.READ:
        named = [tools.path_in(part.call.arguments)]
    else:
        return False
    return any(_is_same_file(path, other) for other in named)


def _is_same_file(one: str, other: str) -> bool:
    """A relative path is taken to be the file of any absolute one that ends with it."""
    shorter, longer = sorted((path.replace("\\", "/").removeprefix("./") for path in (one, other)), key=len)
    if shorter == longer:
        return True
    is_absolute = longer.startswith("/") or longer[1:3] == ":/"
    return is_absolute and longer.endswith(f"/{shorter}")


def _is_in_sight(original: Part, sent: Part | None, edits: Edits) -> bool:
    """Whether it was sent whole, in its own place or as the answer to a recall."""
    if sent and sent.text == original.text:
        return True
    return any(part and original.text in part.text for part in edits.values())


def _found_no_file(part: Part) -> bool:
    return part.kind is Kind.RESULT and tools.is_not_found(part.text)
