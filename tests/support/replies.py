"""A reply as a client understands it, whatever its dialect, streamed or whole."""

import json
import re
from dataclasses import dataclass, field

from .received import parsed, text_of


@dataclass
class Reply:
    text: str = ""
    reasoning: str = ""
    calls: list = field(default_factory=list)  # of (name, arguments)
    call_ids: list = field(default_factory=list)
    finished: bool = False
    error: str | None = None  # its message


def events_of(content):
    """The JSON payload of each event in a stream. In Gemini, an error is repeated after it in plain words."""
    for frame in re.split(rb"\r?\n\r?\n", content):
        data = b"\n".join(line[5:].strip() for line in frame.splitlines() if line.startswith(b"data:"))
        if data and data != b"[DONE]" and not data.startswith(b"tokenweir: "):
            yield json.loads(data)


def parse_reply(dialect, response):
    reply, calls = Reply(), {}
    streamed = response.headers.get("content-type", "").startswith("text/event-stream")
    for event in events_of(response.content) if streamed else [parsed(response.text)]:
        if not isinstance(event, dict):
            reply.error = response.text
        elif error := event.get("error") or event.get("response", {}).get("error"):
            reply.error = error["message"] if isinstance(error, dict) else error
        elif event.get("type") == "error" or response.is_error:
            reply.error = event.get("message", response.text)
        else:
            read = {"chat": _chat, "responses": _responses, "messages": _messages, "gemini": _gemini}[dialect]
            read(event, reply, calls)
    reply.calls = [(name, parsed(arguments or "{}")) for _, name, arguments in calls.values()]
    reply.call_ids = [call_id for call_id, *_ in calls.values()]
    return reply


def _chat(event, reply, calls):
    for choice in event.get("choices", ()):
        message = choice.get("delta") or choice.get("message") or {}
        reply.text += message.get("content") or ""
        reply.reasoning += message.get("reasoning_content") or message.get("reasoning") or ""
        reply.finished |= bool(choice.get("finish_reason"))
        for position, call in enumerate(message.get("tool_calls") or ()):
            function = call.get("function", {})
            entry = calls.setdefault(call.get("index", position), [call.get("id"), function.get("name"), ""])
            entry[2] += function.get("arguments") or ""


def _responses(event, reply, calls):
    match event.get("type"):
        case "response.output_text.delta":
            reply.text += event["delta"]
        case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
            reply.reasoning += event["delta"]
        case "response.output_item.done" if event["item"]["type"] == "function_call":
            _responses_item(event["item"], reply, calls)
        case "response.completed" | "response.incomplete":
            reply.finished = True
        case None:
            reply.finished = event["status"] in ("completed", "incomplete")
            for item in event["output"]:
                _responses_item(item, reply, calls)


def _responses_item(item, reply, calls):
    match item["type"]:
        case "message":
            reply.text += text_of(item["content"])
        case "reasoning":
            reply.reasoning += text_of(item.get("summary") or item.get("content"))
        case "function_call":
            calls[len(calls)] = [item["call_id"], item["name"], item["arguments"]]


def _messages(event, reply, calls):
    match event["type"]:
        case "content_block_start" | "content_block_delta":
            _messages_block(event["index"], event.get("content_block") or event["delta"], reply, calls)
        case "message_stop":
            reply.finished = True
        case "message":
            reply.finished = bool(event["stop_reason"])
            for index, block in enumerate(event["content"]):
                _messages_block(index, block, reply, calls)


def _messages_block(index, block, reply, calls):
    reply.text += block.get("text", "")
    reply.reasoning += block.get("thinking", "")
    if block["type"] == "tool_use":
        calls[index] = [block["id"], block["name"], json.dumps(block["input"]) if block["input"] else ""]
    elif block["type"] == "input_json_delta":
        calls[index][2] += block["partial_json"]


def _gemini(event, reply, calls):
    for candidate in event.get("candidates", ()):
        reply.finished |= bool(candidate.get("finishReason"))
        for part in candidate.get("content", {}).get("parts", ()):
            if call := part.get("functionCall"):
                calls[len(calls)] = [call.get("id"), call["name"], json.dumps(call.get("args", {}))]
            elif part.get("thought"):
                reply.reasoning += part["text"]
            else:
                reply.text += part.get("text", "")
