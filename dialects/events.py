"""The neutral form of a reply."""

from dataclasses import dataclass, field
from typing import Literal

from ..core.jsonio import Json

FinishReason = Literal["stop", "length", "calls", "filtered", "overflow"]


@dataclass(slots=True)
class Text:
    """A piece of the answer."""

    text: str


@dataclass(slots=True)
class Thought:
    """Reasoning. Empty when a provider only says that it has begun."""

    text: str


@dataclass(slots=True)
class Seal:
    """Ends a run of reasoning with its signature or encrypted form."""

    seal: str


@dataclass(slots=True)
class TextSeal:
    """Gemini's signature of the text before it. It is no output: an empty reply may have one too."""

    seal: str


@dataclass(slots=True)
class CallPiece:
    """Some of a tool call. `node[field]` is where its arguments sit on the wire, so that it can be rewritten."""

    key: int
    node: Json
    field: str = "arguments"
    text: str = ""
    call_id: str = ""
    name: str = ""
    restates: bool = False  # `text` is all of the arguments so far, not more of them
    last: bool = False
    seal: str = ""  # Gemini's signature, which must come back with the call


@dataclass(slots=True)
class Call:
    """A whole tool call, assembled from its pieces."""

    call_id: str
    name: str
    arguments: str
    seal: str = ""


@dataclass(slots=True)
class OtherOutput:
    """Output that only the provider's own dialect can carry."""

    gemini_part: Json | None = None  # kept for a client of that dialect


@dataclass(slots=True)
class Usage:
    """The tokens of a request and its reply. Input is `fresh`, read from the cache, or `written` to it."""

    fresh: int = 0
    cached: int = 0
    written: int = 0
    output: int = 0  # reasoning included
    reasoning: int = 0
    written_1h: int = 0  # of `written`, to be kept for an hour
    written_12h: int = 0

    @property
    def input(self) -> int:
        return self.fresh + self.cached + self.written


@dataclass(slots=True)
class Finish:
    """Why the model stopped."""

    reason: FinishReason
    gemini_fields: Json = field(default_factory=Json, compare=False)  # such as the token that continues the reply


@dataclass(slots=True)
class Done:
    """The dialect's end marker."""


@dataclass(slots=True)
class Fault:
    """An error inside a reply that began as a success."""

    payload: Json


Event = Text | Thought | Seal | TextSeal | CallPiece | Call | OtherOutput | Usage | Finish | Done | Fault
OUTPUT = (Text, Thought, Seal, CallPiece, OtherOutput)
