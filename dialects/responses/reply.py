"""Replies from /responses."""

from ...core.jsonio import Json, as_count, as_object, as_text, dig, objects
from ..events import Call, CallPiece, Done, Event, Fault, Finish, FinishReason, OtherOutput, Seal, Text, Thought, Usage
from ..reply_format import (
    Block,
    ReplyReader,
    ReplyWriter,
    openai_error,
    read_fault,
    read_text,
    write_openai_usage,
)
from ..stream import sse
from ..usage import read_openai_usage
from .request import reasoning_text, seal_of, write_call, write_reasoning

USAGE_NAMES = ("input_tokens", "output_tokens")
_INCOMPLETE: dict[FinishReason, str] = {
    "length": "max_output_tokens",
    "overflow": "max_output_tokens",
    "filtered": "content_filter",
}


class ResponsesReader(ReplyReader):
    """Reads numbered output items. A call is stated up to four times, and each must be found for a veto to hold."""

    def __init__(self) -> None:
        self._call_ids: dict[int, str] = {}  # by key; ids can repeat
        self._texts: list[str] = []  # all text so far; some servers give it only whole, or only in the last event
        self._unclaimed_text = 0  # characters that were streamed, and that no finished message accounts for
        self._has_reasoning = False
        self._response: Json = {}  # as the stream last described it
        self._items: list[Json] = []  # those that are done
        self._next_sequence = 0
        self._ended = False

    def read_event(self, payload: Json) -> list[Event]:
        key = as_count(payload.get("output_index"))
        delta = as_text(payload.get("delta"))
        self._next_sequence = as_count(payload.get("sequence_number")) + 1
        self._response = as_object(payload.get("response")) or self._response
        kind = as_text(payload.get("type")).removeprefix("response.")
        match kind:
            case "output_text.delta" | "refusal.delta":
                if not delta:
                    return []
                self._texts.append(delta)
                self._unclaimed_text += len(delta)
                return [Text(delta)]
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self._has_reasoning = True
                return [Thought(delta)]
            case "reasoning_summary_part.added" if payload.get("summary_index"):
                return [Thought("\n\n")]
            case "function_call_arguments.delta":
                return [CallPiece(key, payload, "delta", delta)]
            case "function_call_arguments.done":
                return [CallPiece(key, payload, text=as_text(payload.get("arguments")), restates=True)]
            case _:
                return self._read_stage(kind, key, payload)

    def _read_stage(self, kind: str, key: int, payload: Json) -> list[Event]:
        """An event that begins or ends an item, or ends the response."""
        match kind:
            case "output_item.added":
                return self._read_item(key, as_object(payload.get("item")), done=False)
            case "output_item.done":
                item = as_object(payload.get("item"))
                self._items.append(item)
                return self._read_item(key, item, done=True)
            case "completed" | "incomplete" | "done":
                self._ended = kind != "done"  # some gateways' word, which clients do not know
                response = as_object(payload.get("response"))
                output = [*self._read_unsent_prose(response), *self._read_restated_calls(response)]
                return [*output, *_read_ending(response), Done()]
            case "failed":
                return [Fault(as_object(payload.get("response")))]
            case _:
                return read_fault(payload, kind)

    def read_whole(self, body: Json) -> list[Event]:
        if body.get("error") or body.get("status") == "failed":
            return [Fault(body)]
        events: list[Event] = []
        for key, item in enumerate(objects(body.get("output"))):
            if item.get("type") == "reasoning":
                events.append(Thought(reasoning_text(item)))
            events += self._read_item(key, item, done=True)
        if events or "status" in body:
            events += _read_ending(body)
        return events

    def missing_ending(self, reason: FinishReason, usage: Usage) -> bytes:
        if self._ended:
            return b""
        response = self._response | _outcome(reason, usage) | {"output": self._items}
        kind = f"response.{response['status']}"
        return sse.event({"type": kind, "sequence_number": self._next_sequence, "response": response})

    def add_call(self, finish: Json, call: Call) -> bytes:
        response = as_object(finish.get("response"))
        output = objects(response.get("output")) or self._items
        item = {"status": "completed", **write_call(call.call_id, call.name, call.arguments)}
        self._items = [*output, {"id": f"{_ID_PREFIXES['call']}_{call.call_id}{len(output)}", **item}]
        response["output"] = self._items
        return ResponsesWriter.lone_call(call, len(output))

    def _read_unsent_prose(self, response: Json) -> list[Event]:
        """The reasoning and text that only the last event holds."""
        events: list[Event] = []
        items = objects(response.get("output"))
        sent = "".join(self._texts)
        if not (self._has_reasoning or sent or self._call_ids):  # reasoning may not follow what it led to
            for item in items:
                if item.get("type") == "reasoning":
                    events += [Thought(reasoning_text(item)), Seal(seal_of(item))]
        whole = "".join(_message_text(item) for item in items if item.get("type") == "message")
        if whole.startswith(sent):
            events += read_text(whole.removeprefix(sent))
        return events

    def _read_finished_message(self, item: Json) -> list[Event]:
        """A message's text, unless it was streamed."""
        text = _message_text(item)
        if self._unclaimed_text:
            self._unclaimed_text = max(0, self._unclaimed_text - len(text))
            return []
        self._texts.append(text)
        return read_text(text)

    def _read_restated_calls(self, response: Json) -> list[Event]:
        """The calls of the last event, under the keys with which they were streamed. Any other gets a negative key."""
        calls = [item for item in objects(response.get("output")) if item.get("type") == "function_call"]
        unclaimed = dict(self._call_ids)
        pieces: list[Event] = []
        for position, call in enumerate(calls):
            streamed = (key for key, call_id in unclaimed.items() if call_id == as_text(call.get("call_id")))
            key = next(streamed, -1 - position)
            unclaimed.pop(key, None)
            pieces += self._read_item(key, call, done=True)
        return pieces

    def _read_item(self, key: int, item: Json, done: bool) -> list[Event]:
        match item.get("type"):
            case "function_call":
                arguments, call_id, name = (as_text(item.get(field)) for field in ("arguments", "call_id", "name"))
                self._call_ids[key] = call_id
                return [CallPiece(key, item, "arguments", arguments, call_id, name, restates=True, last=done)]
            case "reasoning":
                self._has_reasoning = True
                if done:
                    return [Seal(seal_of(item))]
                return [Thought("")]
            case "message" if done:
                return self._read_finished_message(item)
            case "message":
                return []
            case _:
                return [OtherOutput()]


def _message_text(item: Json) -> str:
    return "".join(as_text(block.get("text") or block.get("refusal")) for block in objects(item.get("content")))


def _read_ending(response: Json) -> list[Event]:
    cause = dig(response, "incomplete_details.reason")
    reason: FinishReason = "stop"
    if cause == "content_filter":
        reason = "filtered"
    elif cause:
        reason = "length"
    return [Finish(reason), read_openai_usage(response.get("usage"), *USAGE_NAMES)]


def _outcome(reason: FinishReason, usage: Usage) -> Json:
    """The fields of a response that say how it ended."""
    cause = _INCOMPLETE.get(reason)
    return {
        "status": "incomplete" if cause else "completed",
        "incomplete_details": cause and {"reason": cause},
        "usage": write_openai_usage(usage, *USAGE_NAMES),
    }


class ResponsesWriter(ReplyWriter):
    """Writes numbered output items, with every event that the official SDKs expect around each."""

    error = staticmethod(openai_error)
    _sequence = 0

    @staticmethod
    def stream_error(kind: str, code: str, message: str) -> Json:
        # The documented shape is flat, and the live one nested; clients read one or the other.
        flat = {"type": "error", "sequence_number": 0, "code": code, "message": message, "param": None}
        return flat | {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def start(self) -> bytes:
        return self._event("created", response=self._response("in_progress"))

    def block_start(self, block: Block) -> bytes:
        item = self._item(block, "in_progress")
        added = self._event("output_item.added", output_index=block.index, item=item)
        if block.kind == "call":
            return added
        return added + self._block_event(f"{_PARTS[block.kind]}.added", block, part=_content(block))

    def block_delta(self, block: Block, text: str) -> bytes:
        return self._block_event(f"{_STREAMS[block.kind]}.delta", block, delta=text)

    def block_end(self, block: Block) -> bytes:
        if block.kind == "call":
            ended = self._block_event("function_call_arguments.done", block, arguments=block.text, name=block.name)
        else:
            ended = self._block_event(f"{_STREAMS[block.kind]}.done", block, text=block.text)
            ended += self._block_event(f"{_PARTS[block.kind]}.done", block, part=_content(block))
        return ended + self._event("output_item.done", output_index=block.index, item=self._item(block, "completed"))

    def end(self) -> bytes:
        response = self.whole()
        return self._event(response["status"], response=response)

    def whole(self) -> Json:
        output = [self._item(block, "completed") for block in self.blocks]
        return self._response("completed") | _outcome(self.reason, self.usage) | {"output": output}

    def _response(self, status: str) -> Json:
        head = {"id": f"resp_{self.reply_id}", "object": "response", "created_at": self.created, "model": self.model}
        return {**head, "status": status, "output": [], "error": None}

    def _item_id(self, block: Block) -> str:
        return f"{_ID_PREFIXES[block.kind]}_{self.reply_id}{block.index}"

    def _item(self, block: Block, status: str) -> Json:
        if block.kind == "thought":
            return {"id": self._item_id(block), **write_reasoning(block.text, block.seal)}
        if block.kind == "call":
            return {"id": self._item_id(block), "status": status, **write_call(block.call_id, block.name, block.text)}
        content = [_content(block)] if block.pieces else []
        return {
            "id": self._item_id(block),
            "type": "message",
            "status": status,
            "role": "assistant",
            "content": content,
        }

    def _block_event(self, name: str, block: Block, /, **fields: object) -> bytes:
        return self._event(
            name, item_id=self._item_id(block), output_index=block.index, **_PLACES[block.kind], **fields
        )

    def _event(self, name: str, /, **fields: object) -> bytes:
        self._sequence += 1
        return sse.event({"type": f"response.{name}", "sequence_number": self._sequence - 1, **fields})


_STREAMS = {"text": "output_text", "thought": "reasoning_summary_text", "call": "function_call_arguments"}
_PARTS = {"text": "content_part", "thought": "reasoning_summary_part"}
_ID_PREFIXES = {"text": "msg", "thought": "rs", "call": "fc"}
_PLACES: dict[str, Json] = {"text": {"content_index": 0}, "thought": {"summary_index": 0}, "call": {}}


def _content(block: Block) -> Json:
    if block.kind == "text":
        return {"type": "output_text", "text": block.text, "annotations": []}
    return {"type": "summary_text", "text": block.text}
