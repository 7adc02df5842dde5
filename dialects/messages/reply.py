"""Replies from /messages."""

from ...core.jsonio import Json, as_count, as_object, as_text, dig, dumps, objects, parsed
from ..events import Call, CallPiece, Done, Event, Fault, Finish, FinishReason, OtherOutput, Seal, Thought, Usage
from ..reply_format import Block, ReplyReader, ReplyWriter, read_fault, read_text
from ..stream import sse
from ..usage import read_messages_usage
from .request import seal_of, write_thinking

_REASONS: dict[str, FinishReason] = {
    "end_turn": "stop",
    "max_tokens": "length",
    "tool_use": "calls",
    "refusal": "filtered",
    "model_context_window_exceeded": "overflow",
}
_WIRE_REASONS = {reason: wire for wire, reason in _REASONS.items()}
_USAGE_NAMES = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
_STOP_EVENT = sse.event({"type": "message_stop"})
_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


class MessagesReader(ReplyReader):
    """Reads numbered content blocks, each with a start, deltas and a stop."""

    def __init__(self) -> None:
        self._usage: Json = {}
        self._open_calls: set[int] = set()
        self._next_index = 0
        self._has_reason = False
        self._stopped = False

    def read_event(self, payload: Json) -> list[Event]:
        key = as_count(payload.get("index"))
        match payload.get("type"):
            case "content_block_delta":
                return self._read_delta(key, as_object(payload.get("delta")))
            case "content_block_start":
                self._next_index = key + 1
                return self._read_block(key, as_object(payload.get("content_block")))
            case "content_block_stop" if key in self._open_calls:
                return [CallPiece(key, {}, last=True)]
            case "message_start":
                return [self._read_usage(dig(payload, "message.usage"))]
            case "message_delta":
                finish = _read_reason(payload.get("delta"))
                if finish:
                    self._has_reason = True
                return [*finish, self._read_usage(payload.get("usage"))]
            case "message_stop":
                self._stopped = True
                return [Done()]
            case kind:
                return read_fault(payload, kind)

    def read_whole(self, body: Json) -> list[Event]:
        if body.get("error"):
            return [Fault(body)]
        events: list[Event] = []
        for key, block in enumerate(objects(body.get("content"))):
            events += self._read_block(key, block)
        finish = _read_reason(body)
        if events and not finish:
            finish = [Finish("stop")]
        return [*events, *finish, self._read_usage(body.get("usage"))]

    def missing_ending(self, reason: FinishReason, usage: Usage) -> bytes:
        ending = b""
        if not self._has_reason:
            ending += _reason_event(reason, {"output_tokens": usage.output})
        if not self._stopped:
            ending += _STOP_EVENT
        return ending

    def add_call(self, finish: Json, call: Call) -> bytes:
        as_object(finish.get("delta"))["stop_reason"] = _WIRE_REASONS["calls"]
        return MessagesWriter.lone_call(call, self._next_index)

    def _read_block(self, key: int, block: Json) -> list[Event]:
        match block.get("type"):
            case "text":
                return read_text(block.get("text"))
            case "thinking" | "redacted_thinking":
                thought = Thought(as_text(block.get("thinking")))
                seal = seal_of(block)
                if seal:
                    return [thought, Seal(seal)]
                return [thought]
            case "tool_use":
                self._open_calls.add(key)
                given = dumps(block["input"]).decode() if block.get("input") else ""
                call_id = as_text(block.get("id"))
                name = as_text(block.get("name"))
                return [CallPiece(key, block, "input", given, call_id, name, restates=True)]
            case _:
                return [OtherOutput()]

    def _read_delta(self, key: int, delta: Json) -> list[Event]:
        match delta.get("type"):
            case "text_delta":
                return read_text(delta.get("text"))
            case "thinking_delta":
                return [Thought(as_text(delta.get("thinking")))]
            case "signature_delta":
                return [Seal(as_text(delta.get("signature")))]
            case "input_json_delta" if key in self._open_calls:
                return [CallPiece(key, delta, "partial_json", as_text(delta.get("partial_json")))]
            case _:
                return []

    def _read_usage(self, usage: object) -> Usage:
        """Input is reported at the start and output at the end; later figures win."""
        self._usage |= {name: count for name, count in as_object(usage).items() if count}
        return read_messages_usage(self._usage)


def _read_reason(holder: object) -> list[Event]:
    reason = as_text(dig(holder, "stop_reason"))
    if not reason:
        return []
    return [Finish(_REASONS.get(reason, "stop"))]


def _reason_event(reason: FinishReason, usage: Json) -> bytes:
    delta = {"stop_reason": _WIRE_REASONS[reason], "stop_sequence": None}
    return sse.event({"type": "message_delta", "delta": delta, "usage": usage})


class MessagesWriter(ReplyWriter):
    """Writes numbered content blocks, or a whole message."""

    passing_error = "overloaded_error"

    @staticmethod
    def error(status: int, code: str, message: str) -> Json:
        kind = _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message, "code": code}}

    @staticmethod
    def stream_error(kind: str, code: str, message: str) -> Json:
        return {"type": "error", "error": {"type": kind, "message": message, "code": code}}

    def start(self) -> bytes:
        return sse.event({"type": "message_start", "message": {**self.whole(), "stop_reason": None}})

    def block_start(self, block: Block) -> bytes:
        return sse.event({"type": "content_block_start", "index": block.index, "content_block": _content(block)})

    def block_delta(self, block: Block, text: str) -> bytes:
        kind, field = _DELTAS[block.kind]
        return _delta(block, {"type": kind, field: text})

    def block_end(self, block: Block) -> bytes:
        signature = b""
        if block.seal:
            signature = _delta(block, {"type": "signature_delta", "signature": block.seal})
        return signature + sse.event({"type": "content_block_stop", "index": block.index})

    def end(self) -> bytes:
        return _reason_event(self.reason, self._usage()) + _STOP_EVENT

    def whole(self) -> Json:
        return {
            "id": f"msg_{self.reply_id}",
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": [_content(block) for block in self.blocks],
            "stop_reason": _WIRE_REASONS[self.reason],
            "stop_sequence": None,
            "usage": self._usage(),
        }

    def _usage(self) -> Json:
        usage = self.usage
        return dict(zip(_USAGE_NAMES, (usage.fresh, usage.cached, usage.written, usage.output), strict=True))


_DELTAS = {
    "text": ("text_delta", "text"),
    "thought": ("thinking_delta", "thinking"),
    "call": ("input_json_delta", "partial_json"),
}


def _delta(block: Block, delta: Json) -> bytes:
    return sse.event({"type": "content_block_delta", "index": block.index, "delta": delta})


def _content(block: Block) -> Json:
    if block.kind == "call":
        return {"type": "tool_use", "id": block.call_id, "name": block.name, "input": as_object(parsed(block.text))}
    if block.kind == "text":
        return {"type": "text", "text": block.text}
    return write_thinking(block.text, block.seal)
