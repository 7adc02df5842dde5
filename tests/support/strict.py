"""Scripts that refuse what real providers refuse. Written from their docs and users' reports, not from our quirks."""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from . import strict_gemini
from .provider import Fail, Say
from .received import Received
from .wire import seal

GEMINI_PLACEHOLDER = strict_gemini.PLACEHOLDER
GEMINI_SIGNATURE = "issued-by-gemini"
_CHAT_FIELDS = {"model", "messages", "tools", "tool_choice", "parallel_tool_calls", "stream", "stop", "n", "max_tokens"}
_CHAT_FIELDS |= {"temperature", "top_p", "response_format", "reasoning_effort"}
_OPENAI_FIELDS = _CHAT_FIELDS | {"stream_options", "max_completion_tokens", "user", "seed"}
_MESSAGE_KEYS = {"role", "content", "name", "tool_calls", "tool_call_id"}
_RESPONSES_FIELDS = {"model", "input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "stream", "store"}
_RESPONSES_FIELDS |= {"include", "reasoning", "text", "temperature", "top_p", "max_output_tokens", "prompt_cache_key"}
_MESSAGES_FIELDS = {"model", "messages", "system", "tools", "tool_choice", "stream", "stop_sequences", "metadata"}
_MESSAGES_FIELDS |= {"thinking", "output_config", "temperature", "top_p", "top_k", "max_tokens"}


def blocks_of(message):
    content = message.get("content")
    return content if isinstance(content, list) else [{"type": "text", "text": content}] if content else []


def _entries(received):
    return [entry for item in received.items for entry in (item, *blocks_of(item), *item.get("tool_calls", ()))]


def call_ids(received):
    if received.dialect == "gemini":
        return [part["functionCall"].get("id", "") for part in received.parts("functionCall")]
    kinds = ("function", "function_call", "tool_use")
    return [entry.get("call_id") or entry["id"] for entry in _entries(received) if entry.get("type") in kinds]


def result_ids(received):
    if received.dialect == "gemini":
        return [part["functionResponse"].get("id", "") for part in received.parts("functionResponse")]
    outputs = (entry for entry in _entries(received) if entry.get("type") != "function_call")
    return [entry[key] for entry in outputs for key in ("tool_call_id", "tool_use_id", "call_id") if key in entry]


def seals(received):
    if received.dialect == "gemini":
        signatures = (part["thoughtSignature"] for part in received.parts("thoughtSignature"))
        return [signature for signature in signatures if signature != GEMINI_PLACEHOLDER]
    return [entry[key] for entry in _entries(received) for key in ("signature", "encrypted_content") if key in entry]


def thought_signature(call):
    return call.get("extra_content", {}).get("google", {}).get("thought_signature")


def _assistants(received):
    return [item for item in received.items if item.get("role") == "assistant"]


def _only(keys, allowed):
    yield from (f"Extra inputs are not permitted: {key}" for key in keys if key not in allowed)


def _ids_match(received, pattern):
    yield from (f"Call id must match {pattern}" for each in call_ids(received) if not re.fullmatch(pattern, each))


def _roles_alternate(received):
    if ("assistant", "assistant") in itertools.pairwise(message["role"] for message in received.items):
        yield "Roles must alternate: an assistant message follows another."


def _thinking_comes_first(message):
    kinds = [block["type"] for block in blocks_of(message)]
    return "thinking" not in kinds or kinds[0] in ("thinking", "redacted_thinking")


def _closed_schema(received, fields, message_keys):
    yield from _only(received.body, fields)
    for message in received.items:
        yield from _only(message, message_keys)
        yield from _only([message["role"]], ("system", "user", "assistant", "tool"))
        for call in message.get("tool_calls", ()):
            yield from _only(call, ("id", "type", "function"))
        for block in blocks_of(message):
            yield from _only(block, ("type", "text", "image_url"))


def _deepseek(received, issued):
    if received.body.get("tools") and not all(message.get("reasoning_content") for message in _assistants(received)):
        yield "The `reasoning_content` in the thinking mode must be passed back to the API."


def _kimi(received, issued):
    if any(message.get("tool_calls") and not message.get("reasoning_content") for message in _assistants(received)):
        yield "thinking is enabled but reasoning_content is missing in assistant tool call message"


def _groq(received, issued):
    yield from _closed_schema(received, _OPENAI_FIELDS, _MESSAGE_KEYS | {"reasoning"})


def _cerebras(received, issued):
    yield from _closed_schema(received, _OPENAI_FIELDS | {"prompt_cache_key"}, _MESSAGE_KEYS | {"reasoning"})


def _mistral(received, issued):
    yield from _closed_schema(received, _CHAT_FIELDS | {"random_seed", "prompt_cache_key"}, _MESSAGE_KEYS)
    yield from _ids_match(received, "[a-zA-Z0-9]{9}")
    yield from _roles_alternate(received)
    if ("tool", "user") in itertools.pairwise(message["role"] for message in received.items):
        yield "Unexpected role 'user' after role 'tool'"
    if not all(message.get("content") or message.get("tool_calls") for message in _assistants(received)):
        yield "Assistant message must have either content or tool_calls, but not none."


def _gemini(received, issued):
    yield from _only(received.body, _OPENAI_FIELDS | {"extra_body"})
    last_user = max(at for at, message in enumerate(received.items) if message["role"] == "user")
    for calls in filter(None, (message.get("tool_calls") for message in received.items[last_user:])):
        if thought_signature(calls[0]) not in (GEMINI_SIGNATURE, GEMINI_PLACEHOLDER):
            yield "Function call is missing a thought_signature in functionCall parts."


def _openai_chat(received, issued):
    yield from _only(received.body, _OPENAI_FIELDS - {"max_tokens"} | {"store", "prompt_cache_key"})
    yield from _ids_match(received, ".{1,40}")
    if received.body.get("temperature", 1) != 1 and received.effort not in (None, "none"):
        yield "Unsupported value: 'temperature' does not support that value with this model."


def _responses(received, issued):
    yield from _only(received.body, _RESPONSES_FIELDS)
    yield from _ids_match(received, ".{1,64}")
    reasoned = False
    for item in received.items:
        if item.get("type") == "reasoning":
            reasoned = True
            if not item.get("encrypted_content"):
                yield "Item not found. Items are not persisted when `store` is set to false."
            elif item["encrypted_content"] not in issued:
                yield "The encrypted content could not be verified. invalid_encrypted_content"
        elif item.get("type") == "function_call_output" or item.get("role") == "user":
            reasoned = False
        elif item.get("id", "").startswith(("fc_", "msg_")) and not reasoned:
            yield f"Item '{item['id']}' was provided without its required 'reasoning' item."


def _anthropic(received, issued):
    body, ids = received.body, call_ids(received)
    yield from _only(body, _MESSAGES_FIELDS)
    yield from _only((message["role"] for message in received.items), ("user", "assistant"))
    yield from _ids_match(received, "[a-zA-Z0-9_-]+")
    yield from _roles_alternate(received)
    budget = body.get("thinking", {}).get("budget_tokens", 0)
    blocks = [block for message in received.items for block in blocks_of(message)]
    rules = {
        "`tool_use` ids must be unique": len(set(ids)) == len(ids),
        "max_tokens: required, and greater than thinking.budget_tokens": body.get("max_tokens", 0) > budget,
        "temperature: range 0..1": body.get("temperature", 1) is not None and body.get("temperature", 1) <= 1,
        "Invalid `signature` in `thinking` block": issued.issuperset(seals(received)),
        "The first block must be `thinking`, if any is": all(map(_thinking_comes_first, received.items)),
        "all messages must have non-empty content": all(map(blocks_of, received.items)),
        "text content blocks must be non-empty": all(block.get("text", "x").strip() for block in blocks),
        "A maximum of 4 blocks with cache_control may be provided": received.raw.count(b'"cache_control"') <= 4,
        "Expected `thinking` or `redacted_thinking`, but found `tool_use`": not budget or _turn_has_thinking(received),
    }
    yield from (complaint for complaint, kept in rules.items() if not kept)


def _turn_has_thinking(received):
    opening = None
    for message in received.items:
        kinds = [block["type"] for block in blocks_of(message)]
        if message["role"] == "assistant":
            opening = opening or next(iter(kinds), None)
        elif "tool_result" not in kinds:
            opening = None
    return opening in (None, "thinking", "redacted_thinking")


@dataclass(frozen=True)
class Target:
    like: str | None  # the built-in provider
    model: str
    dialect: str
    complaints: Callable[[Received, set], Iterator[str]]
    status: int = 400

    def host(self, provider):
        return {"base_url": provider.url, "dialect": self.dialect} | ({"like": self.like} if self.like else {})


GOOGLE = Target("google", "gemini-3.1-pro-preview", "gemini", strict_gemini.complaints)
TARGETS = {
    "deepseek": Target("deepseek", "deepseek-v4-pro", "chat", _deepseek),
    "kimi": Target(None, "kimi-k2.6", "chat", _kimi),
    "groq": Target("groq", "openai/gpt-oss-120b", "chat", _groq),
    "cerebras": Target("cerebras", "gpt-oss-120b", "chat", _cerebras),
    "mistral": Target("mistral", "devstral-latest", "chat", _mistral, 422),
    "gemini": Target("google", "gemini-3.1-pro-preview", "chat", _gemini),
    "openai-chat": Target("openai", "gpt-5.4", "chat", _openai_chat),
    "openai-responses": Target("openai", "gpt-5.2", "responses", _responses),
    "anthropic": Target("anthropic", "claude-sonnet-4-5", "messages", _anthropic),
    "google": GOOGLE,
}


class Strict:
    """A script that lets `script` answer only what the named target accepts. It honours only seals that it issued."""

    def __init__(self, name, script=lambda received: Say("ok"), key=None):
        self.target, self.script = TARGETS[name], script
        self.key = key  # if given, the only one that Google accepts
        self.issued, self.refusals = set(), []

    def __call__(self, received):
        if complaint := next(self._complaints(received), None):
            self.refusals.append(complaint)
            if self.target.dialect == "gemini":
                return strict_gemini.refusal(complaint)
            return Fail(self.target.status, {"error": {"type": "invalid_request_error", "message": complaint}})
        say = self.script(received)
        self.issued.add(seal(say.reasoning))
        return say

    def _complaints(self, received):
        if received.dialect != self.target.dialect:
            yield f"No such path: {received.path}"
        if self.key and received.headers.get("x-goog-api-key") != self.key:
            yield strict_gemini.BAD_KEY
        if sorted(call_ids(received)) != sorted(result_ids(received)):
            yield "Each tool call must have one result, and each result one call."
        yield from self.target.complaints(received, self.issued)
