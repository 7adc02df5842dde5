"""The text that stands in for what was removed."""

import hashlib
import re
from dataclasses import replace

from ..dialects.parts import Edits, Kind, Part
from ..opencode import tools

RECALL_FOLDER = ".tokenweir/recall/"
REASONING_STUB = "[omitted]"
_ID_LENGTH = 8
_STUB_OPENING = re.compile(r"\[Pruned [\w .,-]{1,60}; (read \.tokenweir/recall/[0-9a-f]{8}|repeat the call)")


def recall_id(part: Part) -> str:
    content = "\0".join((part.text, *part.media)).encode(errors="surrogatepass")
    return hashlib.sha1(content, usedforsecurity=False).hexdigest()[:_ID_LENGTH]


def stub_for(part: Part, recallable: bool, names: str = "") -> Part:
    """A stub says what it replaced and how to get it back. Project instructions stay."""
    way_back = f"read {RECALL_FOLDER}{recall_id(part)}" if recallable else "repeat the call to see it"
    text = f"[Pruned {_describe(part)}; {way_back}{names and f' | {names}'}]"
    if part.kind is Kind.MEDIA:
        return replace(part, kind=Kind.USER, text=text, media=())
    instructions = tools.instructions_in(part.text)
    return part.with_text(f"{text}\n\n{instructions}" if instructions else text)


def is_stub(text: str) -> bool:
    return bool(_STUB_OPENING.match(text)) and "\n" not in text.removesuffix(tools.instructions_in(text)).rstrip()


def copied_stub(arguments: str, edits: Edits) -> str | None:
    """What to tell a model whose call holds one of the stubs it was sent. Text that only looks like one passes."""
    for found in _STUB_OPENING.finditer(arguments.replace("\\/", "/")):
        if any(part and part.text.startswith(found[0]) for part in edits.values()):
            return f"it holds the text of a stub and not what the stub replaced. First {found[1]}."
    return None


def _describe(part: Part) -> str:
    if part.media:
        return "image" if part.media[0].startswith(("data:image/", "http")) else "file"
    return f"{re.sub(r'[^a-z0-9_.-]', '', tools.tool_of(part))[:24] or 'tool'} output"
