"""Replies from /chat/completions."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ...core.jsonio import Json, as_count, as_object, as_text, dig, dumps, objects, present, with_path
from ..events import Call, CallPiece, Event, Fault, Finish, FinishReason, OtherOutput, Text, Thought, Usage
from ..reply_format import Block, ReplyReader, ReplyWriter, openai_error, write_openai_usage
from ..stream import sse
from ..usage import read_openai_usage
from .calls import CallSorter
from .request import SIGNATURE_PATH, chunk_thinking, reasoning_text, write_signed_call

DONE = b"[DONE]"
USAGE_NAMES = ("prompt_tokens", "completion_tokens")
_REASONS: dict[str, FinishReason] = {
    "stop": "stop",
    "length": "length",
    "tool_calls": "calls",
    "content_filter": "filtered",
    "model_context_window_exceeded": "overflow",
    "model_length": "overflow",
}
_WIRE_REASONS = {reason: wire for wire, reason in _REASONS.items()} | {"overflow": "length"}
_FILTERED_REASONS = ("content_filter", "content-filter", "sensitive", "safety")  # some go on to name the filter
_OTHER_OUTPUT_FIELDS = ("reasoning_details", "audio", "function_call")
_FAILED_REASON = re.compile(r"error|malformed|insufficient.system.resource|unexpected.tool.call", re.IGNORECASE)


class ChatReader(ReplyReader):
    """Reads chunks and whole completions, which differ only in the key that holds the message."""

    def __init__(self) -> None:
        self._sorters: defaultdict[int, CallSorter] = defaultdict(CallSorter)  # by choice
        self._keys_given = 0
        self._latest: Json = {}  # the last chunk that had a choice
        self._finished = False

    def read_event(self, payload: Json) -> list[Event]:
        return self._read(payload, "delta")

    def read_whole(self, body: Json) -> list[Event]:
        return self._read(body, "message")

    def missing_ending(self, reason: FinishReason, usage: Usage) -> bytes:
        if self._finished:
            return b""
        envelope = {key: self._latest[key] for key in ("id", "object", "created", "model") if key in self._latest}
        return sse.event(envelope | {"choices": [{"index": 0, "delta": {}, "finish_reason": _WIRE_REASONS[reason]}]})

    def add_call(self, finish: Json, call: Call) -> bytes:
        choices = objects(finish.get("choices"))
        if not choices:
            return ChatWriter.lone_call(call, 0)
        written = {"index": 0, **write_signed_call(call.call_id, call.name, call.arguments, "")}
        choices[0]["delta"] = as_object(choices[0].get("delta")) | {"tool_calls": [written]}
        choices[0]["finish_reason"] = _WIRE_REASONS["calls"]
        return b""

    def _read(self, payload: Json, holder: str) -> list[Event]:
        """The events of a chunk or a completion. `holder` is the key of a choice's message."""
        if _reports_error(payload):
            return [Fault(payload)]
        events: list[Event] = []
        for choice in objects(payload.get("choices")):
            self._latest = payload
            reason = choice.get("finish_reason")
            if reason and _has_failed(choice):
                return [Fault(payload)]
            message = as_object(choice.get(holder))
            events += _read_prose(message)
            if "tool_calls" in message:
                events += self._read_calls(choice, message, streamed=holder == "delta")
            if not events and any(map(message.get, _OTHER_OUTPUT_FIELDS)):
                events.append(OtherOutput())
            if reason or holder == "message":
                self._finished = True
                events.append(Finish(_read_reason(as_text(reason))))
        usage = payload.get("usage") or dig(payload, "x_groq.usage")
        if usage:
            events.append(read_openai_usage(usage, *USAGE_NAMES))
        return events

    def _read_calls(self, choice: Json, message: Json, streamed: bool) -> list[CallPiece]:
        """In a stream, an entry is a piece of some call. In a whole reply each entry is a call."""
        pieces: list[CallPiece] = []
        for position, call in enumerate(objects(message["tool_calls"])):
            sorter = self._sorters[as_count(choice.get("index"))] if streamed else CallSorter()
            pieces.append(self._read_call(sorter, as_count(call.get("index", position)), call))
        return pieces

    def _read_call(self, sorter: CallSorter, index: int, call: Json) -> CallPiece:
        call_id = as_text(call.get("id"))
        function = as_object(call.get("function"))
        arguments = function.get("arguments") or ""
        text = arguments if isinstance(arguments, str) else dumps(arguments).decode()
        known = sorter.place(index, call_id, as_text(function.get("name")), text, self._keys_given)
        if known.key == self._keys_given:
            self._keys_given += 1
        seal = as_text(dig(call, SIGNATURE_PATH)) if "extra_content" in call else ""
        return CallPiece(known.key, function, text=text, call_id=call_id, name=known.name, seal=seal)


def _has_failed(choice: Json) -> bool:
    """Whether a choice's finish reason tells of a fault. OpenRouter gives its upstream's reason beside its own."""
    reason = as_text(choice.get("finish_reason"))
    if _read_reason(reason) == "filtered":
        return False
    return bool(_FAILED_REASON.search(f"{reason} {as_text(choice.get('native_finish_reason'))}"))


def _reports_error(payload: Json) -> bool:
    if payload.get("error"):
        return True
    if "base_resp" in payload and dig(payload, "base_resp.status_code"):  # MiniMax's, under HTTP 200
        return True
    return "x_groq" in payload and bool(dig(payload, "x_groq.error"))


def _read_prose(message: Json) -> list[Event]:
    """The reasoning and the text of a message."""
    events: list[Event] = []
    thought = reasoning_text(message)
    if thought:
        events.append(Thought(thought))
    content = message.get("content") or message.get("refusal")
    if not content:
        return events
    if isinstance(content, str):
        events.append(Text(content))
    else:
        events += _read_chunks(content)
    return events


def _read_reason(wire_reason: str) -> FinishReason:
    if wire_reason.lower().startswith(_FILTERED_REASONS):
        return "filtered"
    return _REASONS.get(wire_reason, "stop")


def _read_chunks(content: object) -> Iterator[Event]:
    """Content as a list, in which some providers put their thinking."""
    for chunk in objects(content):
        if "text" in chunk:
            yield Text(as_text(chunk["text"]))
        else:
            yield Thought(chunk_thinking(chunk))


def _signed_call(block: Block) -> Json:
    return write_signed_call(block.call_id, block.name, block.text, block.seal)


class ChatWriter(ReplyWriter):
    """Writes chunks or a whole completion. Each call goes out in one chunk."""

    error = staticmethod(openai_error)
    seals_calls = True
    _calls_written = 0

    @staticmethod
    def stream_error(kind: str, code: str, message: str) -> Json:
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def start(self) -> bytes:
        return self._chunk({"role": "assistant", "content": ""})

    def block_delta(self, block: Block, text: str) -> bytes:
        if block.kind == "text":
            return self._chunk({"content": text})
        if block.kind == "thought":
            return self._chunk({"reasoning_content": text})
        index = self._calls_written
        self._calls_written += 1
        return self._chunk({"tool_calls": [{"index": index, **_signed_call(block)}]})

    def end(self) -> bytes:
        usage = write_openai_usage(self.usage, *USAGE_NAMES)
        counts = with_path({"usage": usage}, self.usage_field or "usage", usage)
        return self._chunk({}, _WIRE_REASONS[self.reason], **counts) + b"data: %s\n\n" % DONE

    def whole(self) -> Json:
        text = "".join(block.text for block in self._of_kind("text"))
        reasoning = "".join(block.text for block in self._of_kind("thought"))
        calls = [_signed_call(block) for block in self._of_kind("call")]
        message: Json = {"role": "assistant", "content": text or None}
        message |= present(reasoning_content=reasoning or None, tool_calls=calls or None)
        choice = {"index": 0, "message": message, "finish_reason": _WIRE_REASONS[self.reason]}
        return self._envelope("chat.completion", choice) | {"usage": write_openai_usage(self.usage, *USAGE_NAMES)}

    def _of_kind(self, kind: str) -> list[Block]:
        return [block for block in self.blocks if block.kind == kind]

    def _chunk(self, delta: Json, reason: str | None = None, **more: object) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return sse.event(self._envelope("chat.completion.chunk", choice) | more)

    def _envelope(self, kind: str, choice: Json) -> Json:
        reply_id = f"chatcmpl-{self.reply_id}"
        return {"id": reply_id, "object": kind, "created": self.created, "model": self.model, "choices": [choice]}
