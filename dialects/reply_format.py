"""What a dialect must say about its replies, and the logic that all of them share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Literal

from ..core.jsonio import Json
from .events import Call, Event, Fault, Finish, FinishReason, Seal, Text, TextSeal, Thought, Usage
from .stream import sse


class ReplyReader(ABC):
    """Turns one reply, streamed or whole, into neutral events."""

    always_gives_reason = False  # so that a stream which stops without a finish reason was cut, whatever it held
    may_come_as_list = False  # of chunks, in place of one whole reply

    @abstractmethod
    def read_event(self, payload: Json) -> list[Event]:
        """What one event of a stream says."""

    @abstractmethod
    def read_whole(self, body: Json) -> list[Event]:
        """What a reply that was not streamed says."""

    @abstractmethod
    def missing_ending(self, reason: FinishReason, usage: Usage) -> bytes:
        """The events that a client needs to take the stream as complete, and that the provider has not sent."""

    @abstractmethod
    def add_call(self, finish: Json, call: Call) -> bytes:
        """Edit a stream's finishing event so that the reply ends with `call`. Returns any events to send before it.

        `finish` is empty where the provider sent no such event.
        """


@dataclass(slots=True)
class Block:
    """One run of text or reasoning, or one call, in a reply that is being written."""

    kind: Literal["text", "thought", "call"]
    index: int
    pieces: list[str] = field(default_factory=list[str])
    seal: str = ""
    call_id: str = ""
    name: str = ""
    gemini_part: Json | None = None  # media and the like, written as it came

    @property
    def text(self) -> str:
        return "".join(self.pieces)


class ReplyWriter(ABC):
    """Turns neutral events into one reply: a stream as they come, or a whole body at the end."""

    passing_error = "server_error"  # the type of error after which a client asks again
    seals_calls = False  # whether a call has a place for its signature
    keep_alive = sse.KEEP_ALIVE  # bytes that a client reads past

    def __init__(self, reply_id: str, model: str, created: int) -> None:
        self.reply_id = reply_id
        self.model = model
        self.created = created
        self.blocks: list[Block] = []
        self.usage = Usage()
        self.usage_field: str | None = None  # where the client reads usage, if not in the dialect's own place
        self._reason: FinishReason = "stop"
        self._current: Block | None = None
        self._text_seal = ""

    @property
    def reason(self) -> FinishReason:
        # Some providers say "stop" after calls, which a client of another dialect would not run.
        if self._reason == "stop" and any(block.kind == "call" for block in self.blocks):
            return "calls"
        return self._reason

    def write(self, event: Event) -> bytes:
        """Take in an event, and return the bytes that it adds to a stream."""
        match event:
            case Text(text):
                return self._extend("text", text)
            case Thought(text):
                return self._extend("thought", text)
            case Seal(seal):
                opening = self._extend("thought", "")
                self.blocks[-1].seal = seal
                return opening + self._close()
            case TextSeal(seal):
                self._text_seal = seal
            case Call():
                return self._write_call(event)
            case Usage():
                self.usage = event
            case Finish(reason):
                self._reason = reason
            case _:
                pass
        return b""

    @classmethod
    def lone_call(cls, call: Call, index: int) -> bytes:
        """The events of one call, to go into a stream that already has `index` blocks."""
        writer = cls(call.call_id, "", 0)
        block = Block("call", index, call_id=call.call_id, name=call.name)
        return writer._open(block) + writer._extend("call", call.arguments) + writer._close()

    def finish(self) -> bytes:
        """The bytes that close any open block and end the stream."""
        reasoning = b""
        # Text has no place for a signature, so a reasoning after it carries one back, as for a call.
        if self._text_seal and self.blocks and self.blocks[-1].kind == "text":
            reasoning = self.write(Seal(self._text_seal))
        return reasoning + self._close() + self.end()

    def _write_call(self, call: Call) -> bytes:
        """Where a call has no place for its signature, that seals a reasoning just before it, which clients replay."""
        reasoning = b""
        if call.seal and not self.seals_calls:
            reasoning = self.write(Seal(call.seal))
        index = len(self.blocks)
        call_id = call.call_id or f"call_{self.reply_id}{index}"
        block = Block("call", index, seal=call.seal if self.seals_calls else "", call_id=call_id, name=call.name)
        return reasoning + self._open(block) + self._extend("call", call.arguments or "{}") + self._close()

    def _extend(self, kind: Literal["text", "thought", "call"], text: str) -> bytes:
        opening = b""
        if self._current is None or self._current.kind != kind:
            opening = self._open(Block(kind, len(self.blocks)))
        if not text:
            return opening
        self.blocks[-1].pieces.append(text)
        return opening + self.block_delta(self.blocks[-1], text)

    def _open(self, block: Block) -> bytes:
        closing = self._close()
        self._current = block
        self.blocks.append(block)
        return closing + self.block_start(block)

    def _close(self) -> bytes:
        block = self._current
        if block is None:
            return b""
        self._current = None
        return self.block_end(block)

    @abstractmethod
    def start(self) -> bytes:
        """The bytes that open a stream."""

    def block_start(self, block: Block) -> bytes:
        return b""

    @abstractmethod
    def block_delta(self, block: Block, text: str) -> bytes:
        """The bytes that add `text` to an open block."""

    def block_end(self, block: Block) -> bytes:
        return b""

    @abstractmethod
    def end(self) -> bytes:
        """The bytes that end a stream, with the finish reason and the usage."""

    @abstractmethod
    def whole(self) -> Json:
        """Everything written so far, as the body of a reply that is not streamed."""

    @staticmethod
    @abstractmethod
    def error(status: int, code: str, message: str) -> Json:
        """The body of an error reply."""

    @staticmethod
    @abstractmethod
    def stream_error(kind: str, code: str, message: str) -> Json:
        """The event that ends a stream with an error of the given type and code."""

    @staticmethod
    def error_frames(event: Json) -> bytes:
        """The last bytes of a stream that ends with this error event."""
        return sse.event(event)


def read_text(value: object) -> list[Event]:
    """The event for a piece of text, or none if it is empty or not text."""
    if value and isinstance(value, str):
        return [Text(value)]
    return []


def read_fault(payload: Json, kind: object) -> list[Event]:
    """What an event of no known kind says: an error, or nothing."""
    if kind == "error" or payload.get("error"):
        return [Fault(payload)]
    return []


def write_openai_usage(usage: Usage, input_name: str, output_name: str) -> Json:
    return {
        input_name: usage.input,
        output_name: usage.output,
        "total_tokens": usage.input + usage.output,
        f"{input_name}_details": {"cached_tokens": usage.cached, "cache_write_tokens": usage.written},
        f"{output_name}_details": {"reasoning_tokens": usage.reasoning},
    }


def openai_error(status: int, code: str, message: str) -> Json:
    """The body of an error reply in both OpenAI dialects."""
    if status >= 500:
        kind = "server_error"
    elif status == 429:
        kind = "rate_limit_error"
    else:
        kind = "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}
