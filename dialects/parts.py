"""The neutral form of a request: a flat list of parts, and the options beside it."""

from dataclasses import dataclass, field
from enum import IntEnum, auto

from ..core.jsonio import Json, as_object, parsed
from .tokens import FRAME_TOKENS, media_tokens, text_tokens

NO_ID = "\0"  # with the tool's name after it, the id of a call or result that came with none; it is never sent


class Kind(IntEnum):
    """What a part is."""

    SYSTEM = auto()
    USER = auto()
    MEDIA = auto()  # an image or file in a user message
    TEXT = auto()  # the assistant's
    REASONING = auto()
    CALL = auto()
    RESULT = auto()
    OPAQUE = auto()  # relayed, but neither edited nor translated


@dataclass(slots=True)
class Part:
    """One thing said in a history: some text, a call, a result and so on. Treat one as read-only.

    Equal parts say the same thing, wherever they sit on the wire.
    """

    kind: Kind
    text: str = ""  # for a call, its arguments
    name: str = ""  # the tool, or the wire type of an opaque part
    call_id: str = ""
    seal: str = ""  # the signature or encrypted form of reasoning, or Gemini's signature on a call or a text
    media: tuple[str, ...] = ()  # URLs, mostly `data:`
    failed: bool = False
    note: str = ""  # tokenweir's own words, sent after the text
    slot: int = field(default=0, compare=False)  # position within its wire item
    item: int = field(default=0, compare=False)
    call: "Part | None" = field(default=None, compare=False, repr=False)  # what a result answers
    tokens: int = field(init=False, compare=False)
    by_model: bool = field(init=False, compare=False)
    _arguments: Json | None = field(init=False, default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        self.tokens = FRAME_TOKENS + text_tokens(self.text)
        for url in self.media:
            self.tokens += media_tokens(url)
        self.by_model = self.kind in _MODEL_KINDS

    @property
    def arguments(self) -> Json:
        """A call's arguments, parsed on first use. Empty if they are not a JSON object."""
        if self._arguments is None:
            self._arguments = as_object(parsed(self.text))
        return self._arguments

    def with_text(self, text: str) -> "Part":
        """The same part, holding only `text`."""
        return Part(self.kind, text, self.name, self.call_id, failed=self.failed, call=self.call)

    @property
    def noted_text(self) -> str:
        """The text as it is sent, with any note after it."""
        if self.note:
            return f"{self.text}\n\n{self.note}"
        return self.text


_MODEL_KINDS = (Kind.TEXT, Kind.REASONING, Kind.CALL)

Edits = dict[int, Part | None]
"""Replacements by position in the list of parts. None drops the part."""


@dataclass(frozen=True, slots=True)
class Tool:
    """A function that the model may call."""

    name: str
    description: str
    schema: Json


@dataclass(frozen=True, slots=True)
class Options:
    """What a request sets beside its history, in terms that every dialect has."""

    tools: list[Tool]
    tool_choice: str | None = None  # auto, none or required
    forced_tool: str | None = None
    parallel_calls: bool | None = None
    stop: list[str] | None = None
    output_schema: Json | None = None


class UntranslatableError(Exception):
    """The request uses something that only its own dialect can say."""
