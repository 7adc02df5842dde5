"""The text that stands in for what was removed."""

import hashlib
import re
from dataclasses import replace

from ..dialects.jsonio import as_text
from ..dialects.parts import Kind, Part
from ..opencode import tools

RECALL_FOLDER = ".tokenweir/recall/"
REASONING_STUB = "[omitted]"
_ID_LENGTH = 8
STUB = re.compile(r"\[Pruned [^\n]{0,200}?(?:\.tokenweir/recall/[0-9a-f]{8}|repeat the call to see it)")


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
    return replace(part, text=f"{text}\n\n{instructions}" if instructions else text, media=())


def _describe(part: Part) -> str:
    if part.media:
        return "image" if part.media[0].startswith(("data:image/", "http")) else "file"
    lines = part.text.count("\n") + 1
    tool = as_text(tools.tool_of(part))[:24] or "tool"
    return f"{tool} output, {lines} lines" if lines > 1 else f"{tool} output"
