"""What a provider sends in each dialect. Shares no code with the product, so that the two check each other."""

import base64
import hashlib
import json
from dataclasses import dataclass

PATHS = {
    "chat": "/chat/completions",
    "responses": "/responses",
    "messages": "/messages",
    "gemini": "/models/m:streamGenerateContent?alt=sse",  # for another model, or a whole reply, see `path_of`
}
DIALECTS = tuple(PATHS)
CREATED = 1_790_000_000
ERROR_MESSAGE = "The provider failed in mid-stream."


@dataclass(frozen=True)
class Usage:
    input: int = 0  # includes the cached tokens
    output: int = 0  # includes the reasoning tokens
    cached: int = 0
    reasoning: int = 0
    written: int = 0  # to the cache; only Messages reports it, and the input includes it


@dataclass(frozen=True)
class Answer:
    serial: int
    model: str
    text: str
    reasoning: str
    calls: list  # of (id, name, arguments as text)
    finish: str  # in chat's words, or a dialect's own
    usage: Usage
    chunk: int | None

    def pieces(self, text):
        size = self.chunk or max(1, -(-len(text) // 3))
        return [text[start : start + size] for start in range(0, len(text), size)]


@dataclass(frozen=True)
class Stream:
    opening: list[bytes]
    output: list[bytes]
    ending: list[bytes]
    error: bytes


class GeminiBody(dict):
    """A request whose model and choice of streaming go in the URL. It keeps them through `|` and `encode`."""

    def __init__(self, fields, model, stream):
        super().__init__(fields)
        self.model = model
        self.stream = stream

    def __or__(self, fields):
        fields = dict(fields)
        model = fields.pop("model", self.model)
        stream = fields.pop("stream", self.stream)
        return GeminiBody({**self, **fields}, model, stream)

    @property
    def path(self):
        return f"/models/{self.model}:{'streamGenerateContent?alt=sse' if self.stream else 'generateContent'}"


class _AddressedBytes(bytes):
    path: str


def path_of(dialect, body):
    """Where `body` is posted, below the base URL."""
    return getattr(body, "path", PATHS[dialect])


def encode(value):
    """As JavaScript writes JSON: compact, with only lone surrogates escaped."""
    content = json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")
    return _addressed(content, value)


def indented(value):
    """In a layout that the proxy would never write, so that a test can tell the client's bytes."""
    return _addressed(json.dumps(value, indent=1).encode(), value)


def _addressed(content, value):
    if isinstance(value, GeminiBody):
        content = _AddressedBytes(content)
        content.path = value.path
    return content


def seal(reasoning):
    """The signature, or encrypted content, that goes with this reasoning."""
    return base64.b64encode(hashlib.sha512(reasoning.encode(errors="surrogatepass")).digest()).decode()


def data_event(value):
    return b"data: " + encode(value) + b"\n\n"


def named_event(kind, **fields):
    return f"event: {kind}\n".encode() + data_event({"type": kind, **fields})


def error_body(dialect, message=ERROR_MESSAGE):
    if dialect == "gemini":
        return {"error": {"code": 500, "message": message, "status": "INTERNAL"}}
    if dialect == "messages":
        return {"type": "error", "error": {"type": "api_error", "message": message}}
    return {"error": {"type": "server_error", "code": "server_error", "message": message}}


def _chat_head(answer, kind):
    return {"id": f"chatcmpl-{answer.serial}", "object": kind, "created": CREATED, "model": answer.model}


def _chat_usage(usage):
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cached},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
    }


def chat_call(call_id, name, arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _chat_whole(answer):
    message = {"role": "assistant", "content": answer.text or None}
    if answer.reasoning:
        message["reasoning_content"] = answer.reasoning
    if answer.calls:
        message["tool_calls"] = [chat_call(*call) for call in answer.calls]
    choice = {"index": 0, "message": message, "finish_reason": answer.finish}
    return _chat_head(answer, "chat.completion") | {"choices": [choice], "usage": _chat_usage(answer.usage)}


def _chat_stream(answer):
    head = _chat_head(answer, "chat.completion.chunk")

    def chunk(finish=None, **delta):
        return data_event(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    output = [chunk(reasoning_content=piece) for piece in answer.pieces(answer.reasoning)]
    output += [chunk(content=piece) for piece in answer.pieces(answer.text)]
    for index, (call_id, name, arguments) in enumerate(answer.calls):
        output.append(chunk(tool_calls=[{"index": index, **chat_call(call_id, name, "")}]))
        output += [chunk(tool_calls=[{"index": index, "function": {"arguments": p}}]) for p in answer.pieces(arguments)]
    usage = data_event(head | {"choices": [], "usage": _chat_usage(answer.usage)})
    ending = [chunk(answer.finish), usage, b"data: [DONE]\n\n"]
    return Stream([chunk(role="assistant", content="")], output, ending, data_event(error_body("chat")))


def _responses_whole(answer):
    items = []
    if answer.reasoning:
        summary = [{"type": "summary_text", "text": answer.reasoning}]
        sealed = {"summary": summary, "encrypted_content": seal(answer.reasoning)}
        items.append({"id": f"rs_{answer.serial}", "type": "reasoning", **sealed})
    if answer.text:
        content = [{"type": "output_text", "text": answer.text, "annotations": []}]
        message = {"status": "completed", "role": "assistant", "content": content}
        items.append({"id": f"msg_{answer.serial}", "type": "message", **message})
    for index, (call_id, name, arguments) in enumerate(answer.calls):
        call = {"status": "completed", "call_id": call_id, "name": name, "arguments": arguments}
        items.append({"id": f"fc_{answer.serial}_{index}", "type": "function_call", **call})
    cut_short = {"stop": None, "tool_calls": None, "length": "max_output_tokens"}.get(answer.finish, answer.finish)
    return {
        "id": f"resp_{answer.serial}",
        "object": "response",
        "created_at": CREATED,
        "model": answer.model,
        "status": "incomplete" if cut_short else "completed",
        "error": None,
        "incomplete_details": cut_short and {"reason": cut_short},
        "output": items,
        "usage": {
            "input_tokens": answer.usage.input,
            "input_tokens_details": {"cached_tokens": answer.usage.cached},
            "output_tokens": answer.usage.output,
            "output_tokens_details": {"reasoning_tokens": answer.usage.reasoning},
            "total_tokens": answer.usage.input + answer.usage.output,
        },
    }


def _item_events(answer, index, item):
    at = {"item_id": item["id"], "output_index": index}
    if item["type"] == "function_call":
        yield "output_item.added", {"output_index": index, "item": item | {"arguments": "", "status": "in_progress"}}
        for piece in answer.pieces(item["arguments"]):
            yield "function_call_arguments.delta", at | {"delta": piece}
        yield "function_call_arguments.done", at | {"name": item["name"], "arguments": item["arguments"]}
    else:
        if item["type"] == "reasoning":
            key, part_event, text_event = "summary", "reasoning_summary_part", "reasoning_summary_text"
            empty = {"id": item["id"], "type": "reasoning", "summary": []}
        else:
            key, part_event, text_event = "content", "content_part", "output_text"
            empty = item | {"content": [], "status": "in_progress"}
        at[f"{key}_index"], part = 0, item[key][0]
        yield "output_item.added", {"output_index": index, "item": empty}
        yield f"{part_event}.added", at | {"part": part | {"text": ""}}
        for piece in answer.pieces(part["text"]):
            yield f"{text_event}.delta", at | {"delta": piece}
        yield f"{text_event}.done", at | {"text": part["text"]}
        yield f"{part_event}.done", at | {"part": part}
    yield "output_item.done", {"output_index": index, "item": item}


def _responses_stream(answer):
    whole = _responses_whole(answer)
    begun = whole | {"status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
    events = [("created", {"response": begun}), ("in_progress", {"response": begun})]
    for index, item in enumerate(whole["output"]):
        events += _item_events(answer, index, item)
    events.append((whole["status"], {"response": whole}))
    framed = [named_event(f"response.{kind}", sequence_number=n, **fields) for n, (kind, fields) in enumerate(events)]
    failed = begun | {"status": "failed", "error": {"code": "server_error", "message": ERROR_MESSAGE}}
    error = named_event("response.failed", sequence_number=len(events) - 1, response=failed)
    return Stream(framed[:2], framed[2:-1], framed[-1:], error)


def _messages_blocks(answer):
    """Each block as it opens, with the deltas that fill it."""
    if answer.reasoning:
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in answer.pieces(answer.reasoning)]
        signature = {"type": "signature_delta", "signature": seal(answer.reasoning)}
        yield {"type": "thinking", "thinking": "", "signature": ""}, [*deltas, signature]
    if answer.text:
        yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": p} for p in answer.pieces(answer.text)]
    for call_id, name, arguments in answer.calls:
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in answer.pieces(arguments)]
        yield {"type": "tool_use", "id": call_id, "name": name, "input": {}}, deltas


def _messages_envelope(answer):
    reasons = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
    return {
        "id": f"msg_{answer.serial}",
        "type": "message",
        "role": "assistant",
        "model": answer.model,
        "content": [],
        "stop_reason": reasons.get(answer.finish, answer.finish),
        "stop_sequence": None,
        "usage": {
            "input_tokens": answer.usage.input - answer.usage.cached - answer.usage.written,
            "cache_creation_input_tokens": answer.usage.written,
            "cache_read_input_tokens": answer.usage.cached,
            "output_tokens": answer.usage.output,
        },
    }


def _messages_whole(answer):
    content = []
    if answer.reasoning:
        content.append({"type": "thinking", "thinking": answer.reasoning, "signature": seal(answer.reasoning)})
    if answer.text:
        content.append({"type": "text", "text": answer.text})
    for call_id, name, arguments in answer.calls:
        content.append({"type": "tool_use", "id": call_id, "name": name, "input": json.loads(arguments)})
    return _messages_envelope(answer) | {"content": content}


def _messages_stream(answer):
    envelope = _messages_envelope(answer)
    begun = envelope | {"stop_reason": None, "usage": envelope["usage"] | {"output_tokens": 1}}
    output = []
    for index, (block, deltas) in enumerate(_messages_blocks(answer)):
        output.append(named_event("content_block_start", index=index, content_block=block))
        output += [named_event("content_block_delta", index=index, delta=delta) for delta in deltas]
        output.append(named_event("content_block_stop", index=index))
    stop = {"stop_reason": envelope["stop_reason"], "stop_sequence": None}
    return Stream(
        [named_event("message_start", message=begun), named_event("ping")],
        output,
        [
            named_event("message_delta", delta=stop, usage={"output_tokens": answer.usage.output}),
            named_event("message_stop"),
        ],
        named_event("error", error=error_body("messages")["error"]),
    )


def _gemini_calls(answer):
    """Only the first is signed."""
    parts = [
        {"functionCall": {"id": key, "name": name, "args": json.loads(given)}} for key, name, given in answer.calls
    ]
    if parts:
        parts[0]["thoughtSignature"] = seal(answer.reasoning)
    return parts


def _gemini_closing(answer, text):
    """With no call to carry it, the signature comes on the last text."""
    if answer.reasoning and not answer.calls:
        return {"text": text, "thoughtSignature": seal(answer.reasoning)}
    return {"text": text}


def _gemini_chunk(answer, parts, last=False):
    candidate = {"content": {"parts": parts, "role": "model"}, "index": 0}
    usage = answer.usage
    counts = {"promptTokenCount": usage.input, "totalTokenCount": usage.input}
    if last:
        reasons = {"stop": "STOP", "tool_calls": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}
        candidate["finishReason"] = reasons.get(answer.finish, answer.finish)
        counts["totalTokenCount"] += usage.output
        counts["candidatesTokenCount"] = usage.output - usage.reasoning
        counts["thoughtsTokenCount"] = usage.reasoning
        counts["cachedContentTokenCount"] = usage.cached
    return {
        "candidates": [candidate],
        "usageMetadata": {key: count for key, count in counts.items() if count},
        "modelVersion": answer.model,
        "responseId": f"gen-{answer.serial}",
    }


def _gemini_whole(answer):
    parts = [{"text": answer.reasoning, "thought": True}] if answer.reasoning else []
    if answer.text or not answer.calls:
        parts.append(_gemini_closing(answer, answer.text))
    return _gemini_chunk(answer, parts + _gemini_calls(answer), last=True)


def _gemini_stream(answer):
    """Nothing comes before the first output, a call arrives whole, and lines end in CRLF."""

    def event(value):
        return b"data: " + encode(value) + b"\r\n\r\n"

    parts = [{"text": piece, "thought": True} for piece in answer.pieces(answer.reasoning)]
    parts += [{"text": piece} for piece in answer.pieces(answer.text)]
    output = [event(_gemini_chunk(answer, [part])) for part in parts + _gemini_calls(answer)]
    ending = event(_gemini_chunk(answer, [_gemini_closing(answer, "")], last=True))
    return Stream([], output, [ending], event(error_body("gemini")))


WHOLE = {"chat": _chat_whole, "responses": _responses_whole, "messages": _messages_whole, "gemini": _gemini_whole}
STREAMED = {
    "chat": _chat_stream,
    "responses": _responses_stream,
    "messages": _messages_stream,
    "gemini": _gemini_stream,
}
