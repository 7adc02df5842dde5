"""Requests shaped as OpenCode 1 sends them, built from steps that belong to no dialect."""

import itertools
from dataclasses import dataclass, replace

from .replies import parse_reply
from .wire import DIALECTS, GeminiBody, chat_call, encode, seal

__all__ = [
    "DIALECTS",
    "IMAGE",
    "SYSTEM",
    "Step",
    "Use",
    "User",
    "long_session",
    "parse_reply",
    "read",
    "request",
    "source",
]

SYSTEM = "You are opencode, an interactive CLI tool that helps users with software engineering tasks."
IMAGE = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
_TOOLS = {
    "read": ("Read a file or directory.", {"filePath": "string"}, {"offset": "integer", "limit": "integer"}),
    "bash": ("Run a shell command.", {"command": "string"}, {"timeout": "integer", "workdir": "string"}),
    "edit": (
        "Replace text in a file.",
        {"filePath": "string", "oldString": "string", "newString": "string"},
        {"replaceAll": "boolean"},
    ),
    "write": ("Write a file.", {"filePath": "string", "content": "string"}, {}),
    "grep": ("Search the contents of files.", {"pattern": "string"}, {"path": "string", "include": "string"}),
}
_CACHED = {"cache_control": {"type": "ephemeral"}}


@dataclass
class User:
    text: str
    images: tuple = ()  # data URLs


@dataclass
class Use:
    name: str
    args: dict
    result: str
    call_id: str | None = None
    images: tuple = ()
    failed: bool = False


@dataclass
class Step:
    text: str = ""
    reasoning: str = ""
    calls: list = ()
    sealed: bool = True  # except in chat, the step carries its provider's seal
    foreign: bool = False  # in Gemini: another dialect's model sealed it, so the seal is on the thought


def source(number, lines=70):
    """About 4 kB of code that shares no line with that of another number."""
    return "\n".join(
        f"value_{number}_{n} = combine(left_{number}_{n}, weight={number * 97 + n:05})" for n in range(lines)
    )


def read(path, text, **fields):
    lines = text.split("\n")
    numbered = "\n".join(f"{number}: {line}" for number, line in enumerate(lines, 1))
    content = f"<content>\n{numbered}\n\n(End of file - total {len(lines)} lines)\n</content>"
    return Use("read", {"filePath": path}, f"<path>{path}</path>\n<type>file</type>\n{content}", **fields)


def long_session(steps=40):
    """One question and `steps` reads. A longer session begins with the whole of a shorter one."""
    reads = [
        Step(
            reasoning=f"Step {n}: nothing so far explains the totals, so the next module is worth a look. " * 4,
            calls=[read(f"/project/src/module_{n}.py", source(n))],
        )
        for n in range(steps)
    ]
    return [User("Find out why the totals are wrong, and fix it."), *reads]


def request(dialect, steps, model="m", stream=True, system=SYSTEM, tools=True, **fields):
    if dialect == "gemini":
        return GeminiBody(_gemini(steps, system, list(_tools()) if tools else []), model, stream) | fields
    build = {"chat": _chat, "responses": _responses, "messages": _messages}[dialect]
    body = {"model": model} | build(_with_ids(steps), system, list(_tools()) if tools else [])
    if stream:
        body |= {"stream": True} | ({"stream_options": {"include_usage": True}} if dialect == "chat" else {})
    return body | fields


def _with_ids(steps):
    numbers = itertools.count(1)

    def named(use):
        return replace(use, call_id=f"call_{next(numbers)}") if use.call_id is None else use

    return [replace(step, calls=list(map(named, step.calls))) if isinstance(step, Step) else step for step in steps]


def _tools():
    for name, (description, required, optional) in _TOOLS.items():
        properties = {key: {"type": kind} for key, kind in (required | optional).items()}
        schema = {"type": "object", "properties": properties, "required": list(required)}
        yield {"name": name, "description": description}, schema


def _chat_user(text, images):
    parts = [{"type": "text", "text": text}, *({"type": "image_url", "image_url": {"url": url}} for url in images)]
    return {"role": "user", "content": parts if images else text}


def _chat(steps, system, tools):
    messages = [{"role": "system", "content": system}] if system else []
    for step in steps:
        if isinstance(step, User):
            messages.append(_chat_user(step.text, step.images))
            continue
        calls = [chat_call(use.call_id, use.name, encode(use.args).decode()) for use in step.calls]
        optional = {"reasoning_content": step.reasoning, "tool_calls": calls}
        messages.append({"role": "assistant", "content": step.text} | {k: v for k, v in optional.items() if v})
        messages += [{"role": "tool", "tool_call_id": use.call_id, "content": use.result} for use in step.calls]
        if images := [url for use in step.calls for url in use.images]:
            messages.append(_chat_user("Attached media from tool result:", images))
    offered = [{"type": "function", "function": tool | {"parameters": schema}} for tool, schema in tools]
    return {"max_tokens": 32000, "messages": messages} | ({"tools": offered, "tool_choice": "auto"} if tools else {})


def _responses_parts(text, images):
    return [{"type": "input_text", "text": text}, *({"type": "input_image", "image_url": url} for url in images)]


def _responses(steps, system, tools):
    items = [{"role": "developer", "content": system}] if system else []
    for step in steps:
        if isinstance(step, User):
            items.append({"role": "user", "content": _responses_parts(step.text, step.images)})
            continue
        if step.reasoning:
            sealed = {"encrypted_content": seal(step.reasoning)} if step.sealed else {}
            items.append({"type": "reasoning", **sealed, "summary": [{"type": "summary_text", "text": step.reasoning}]})
        if step.text:
            items.append({"role": "assistant", "content": [{"type": "output_text", "text": step.text}]})
        for use in step.calls:
            arguments = encode(use.args).decode()
            items.append({"type": "function_call", "call_id": use.call_id, "name": use.name, "arguments": arguments})
        for use in step.calls:
            output = _responses_parts(use.result, use.images) if use.images else use.result
            items.append({"type": "function_call_output", "call_id": use.call_id, "output": output})
    offered = [{"type": "function", **tool, "parameters": schema, "strict": False} for tool, schema in tools]
    body = {"input": items, "max_output_tokens": 32000, "store": False, "include": ["reasoning.encrypted_content"]}
    return body | ({"tools": offered, "tool_choice": "auto"} if tools else {})


def _messages_blocks(text, images):
    blocks = [{"type": "text", "text": text}]
    for url in images:
        media_type, _, data = url.removeprefix("data:").partition(";base64,")
        blocks.append({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}})
    return blocks


def _tool_result(use):
    content = _messages_blocks(use.result, use.images) if use.images else use.result
    block = {"type": "tool_result", "tool_use_id": use.call_id, "content": content}
    return block | ({"is_error": True} if use.failed else {})


def _messages(steps, system, tools):
    blocks = []
    for step in steps:
        if isinstance(step, User):
            blocks += [("user", block) for block in _messages_blocks(step.text, step.images)]
            continue
        if step.reasoning:
            signature = seal(step.reasoning) if step.sealed else ""
            blocks.append(("assistant", {"type": "thinking", "thinking": step.reasoning, "signature": signature}))
        if step.text:
            blocks.append(("assistant", {"type": "text", "text": step.text}))
        for use in step.calls:
            blocks.append(("assistant", {"type": "tool_use", "id": use.call_id, "name": use.name, "input": use.args}))
        blocks += [("user", _tool_result(use)) for use in step.calls]
    turns = itertools.groupby(blocks, key=lambda pair: pair[0])
    messages = [{"role": role, "content": [block for _, block in pairs]} for role, pairs in turns]
    for message in messages[-2:]:
        if message["content"][-1]["type"] != "thinking":
            message["content"][-1] |= _CACHED
    body = {"max_tokens": 32000} | ({"system": [{"type": "text", "text": system, **_CACHED}]} if system else {})
    offered = [tool | {"input_schema": schema} for tool, schema in tools]
    return body | {"messages": messages} | ({"tools": offered, "tool_choice": {"type": "auto"}} if tools else {})


def _gemini_media(images):
    pairs = (url.removeprefix("data:").split(";base64,") for url in images)
    return [{"inlineData": {"mimeType": media_type, "data": data}} for media_type, data in pairs]


def _gemini_step(step):
    """The model's turn, then that of the results. A call has an id only if the test gave it one, as in OpenCode 2."""
    parts = [{"text": step.reasoning, "thought": True}] if step.reasoning else []
    parts += [{"text": step.text}] if step.text else []
    calls = []
    results = []
    for use in step.calls:
        named = ({} if use.call_id is None else {"id": use.call_id}) | {"name": use.name}
        media = {"parts": _gemini_media(use.images)} if use.images else {}
        calls.append({"functionCall": named | {"args": use.args}})
        results.append({"functionResponse": named | {"response": {"name": use.name, "content": use.result}} | media})
    holders = parts if step.foreign else calls
    if holders and step.sealed:
        holders[0]["thoughtSignature"] = seal(step.reasoning)
    turns = [{"role": "model", "parts": parts + calls}, {"role": "user", "parts": results}]
    return [turn for turn in turns if turn["parts"]]


def _gemini(steps, system, tools):
    contents = []
    for step in steps:
        if isinstance(step, User):
            contents.append({"role": "user", "parts": [{"text": step.text}, *_gemini_media(step.images)]})
        else:
            contents += _gemini_step(step)
    body = {"generationConfig": {"maxOutputTokens": 32000}, "contents": contents}
    if system:
        body["systemInstruction"] = {"parts": [{"text": system}]}
    if tools:
        body["tools"] = [{"functionDeclarations": [tool | {"parameters": schema} for tool, schema in tools]}]
        body["toolConfig"] = {"functionCallingConfig": {"mode": "AUTO"}}
    return body
