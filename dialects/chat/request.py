"""Requests to /chat/completions."""

from itertools import groupby

from ...config.quirks import Quirks
from ...core.jsonio import Json, as_object, as_text, dig, dumps, objects, present, with_path, without
from ..parts import Kind, Options, Part, UntranslatableError
from ..request_format import ROLE_KINDS, Change, RequestFormat, expect, is_file, is_same_call

REASONING_FIELDS = ("reasoning_content", "reasoning")
SIGNATURE_PATH = "extra_content.google.thought_signature"
ABSENT_REASONING = " "  # some models refuse an empty string
THINKING_CHUNK = "thinking"
BRIDGE: Json = {"role": "assistant", "content": "Done."}  # the words that OpenCode itself puts there


class ChatRequest(RequestFormat):
    """A history of messages, in which one assistant message holds a whole step: reasoning, text and calls."""

    history_field = "messages"
    effort_fields = ("reasoning_effort", "reasoning.effort")
    max_tokens_fields = ("max_tokens", "max_completion_tokens")
    standard_fields = frozenset(
        {"model", "messages", "tools", "tool_choice", "parallel_tool_calls", "stream", "stream_options", "stop"}
        | {"temperature", "top_p", "response_format", "reasoning_effort", "n", *max_tokens_fields}
    )

    def read_item(self, item: Json) -> list[Part]:
        role: str = expect(item.get("role"), str, "role")
        if role == "tool":
            return [self.read_result(item.get("content"), item.get("tool_call_id"))]
        if role not in ROLE_KINDS:
            return [Part(Kind.OPAQUE, name=f"{role} message")]
        parts = list(self.read_content(item.get("content"), ROLE_KINDS[role]))
        if role != "assistant":
            return parts
        reasoning = reasoning_text(item)
        details = item.get("reasoning_details")
        if reasoning or details:
            seal = dumps(details).decode() if details else ""
            parts.insert(0, Part(Kind.REASONING, reasoning, seal=seal))
        for slot, call in enumerate(expect(item.get("tool_calls") or [], list, "tool_calls")):
            function = as_object(expect(call, dict, f"tool_calls[{slot}]").get("function"))
            name = as_text(function.get("name"))
            arguments = as_text(function.get("arguments"))
            parts.append(Part(Kind.CALL, arguments, name, as_text(call.get("id")), _signature_of(call), slot=slot))
        return parts

    def edit_item(self, item: Json, changes: list[Change]) -> Json | None:
        edited = dict(item)
        in_content: list[Change] = []
        of_calls: dict[int, Change] = {}
        for old, new in changes:
            if old.kind is Kind.REASONING:
                edited = _with_reasoning(edited, new)
            elif old.kind is Kind.CALL:
                of_calls[old.slot] = (old, new)
            elif old.kind is not Kind.RESULT:
                in_content.append((old, new))
            elif new is None:
                return None
            else:
                edited["tool_call_id"] = new.call_id
                edited["content"] = self.edit_result(item.get("content"), old, new)
        if in_content:
            edited["content"] = self._edited_content(item["content"], in_content)
        return _with_calls(edited, of_calls) if of_calls else edited

    def _edited_content(self, content: object, changes: list[Change]) -> str | list[Json]:
        """Content with the changes made. A string stays a string where it can."""
        blocks = self.edit_content(content, changes)
        if isinstance(content, str) and len(blocks) == 1:
            return blocks[0]["text"]
        return blocks

    def adapt_item(self, item: Json, quirks: Quirks, hop: bool, after_drop: bool) -> Json:
        if hop and quirks.refuses_blank_text:
            item = self.without_blank_text(item)
        if item["role"] == "assistant":
            if hop and not quirks.thinking_chunks:
                item = _without_chunks(item)
            if hop and _says_nothing(item, quirks):
                return {}
            item = _adapt_reasoning(item, quirks)
            item = _adapt_signatures(item, quirks, hop)
        if not hop:
            return item
        if item["role"] == "developer":
            item = {**item, "role": "system"}
        if quirks.message_keys:
            item = _with_only(item, quirks.message_keys)
        return item

    def bridge(self, before: Json, after: Json) -> Json | None:
        if before.get("role") == "tool" and after.get("role") == "user":
            return BRIDGE
        return None

    def media_url(self, block: Json) -> str:
        return as_text(dig(block, "image_url.url") or block.get("image_url") or dig(block, "file.file_data"))

    def media_block(self, url: str) -> Json:
        if is_file(url):
            return {"type": "file", "file": {"filename": "attachment.pdf", "file_data": url}}
        return {"type": "image_url", "image_url": {"url": url}}

    def effort_field_for(self, quirks: Quirks) -> str:
        return quirks.effort_field or self.effort_fields[0]

    def tool_spec(self, tool: Json) -> Json:
        return as_object(tool.get("function"))

    def with_tool_schema(self, tool: Json, schema: Json) -> Json:
        return with_path(tool, f"function.{self.schema_field}", schema)

    def read_options(self, fields: Json) -> Options:
        if fields.get("n") not in (None, 1):
            raise UntranslatableError("several choices (`n`)")
        if dig(fields, "response_format.type") == "json_object":
            raise UntranslatableError("JSON mode without a schema")
        choice = fields.get("tool_choice")
        stop = fields.get("stop")
        if isinstance(stop, str):
            stop = [stop]
        return Options(
            self.read_tools(fields),
            tool_choice=as_text(choice) or None,
            forced_tool=dig(choice, "function.name"),
            parallel_calls=fields.get("parallel_tool_calls"),
            stop=stop,
            output_schema=dig(fields, "response_format.json_schema.schema"),
        )

    def write(self, system: str, parts: list[Part], options: Options, stream: bool) -> Json:
        forced = options.forced_tool and {"type": "function", "function": {"name": options.forced_tool}}
        schema = options.output_schema and {"name": "output", "schema": options.output_schema}
        return present(
            messages=self._messages(system, parts),
            tools=[{"type": "function", "function": self.write_tool(tool)} for tool in options.tools] or None,
            tool_choice=forced or options.tool_choice,
            parallel_tool_calls=options.parallel_calls,
            stop=options.stop,
            response_format=schema and {"type": "json_schema", "json_schema": schema},
            stream_options={"include_usage": True} if stream else None,
        )

    def _messages(self, system: str, parts: list[Part]) -> list[Json]:
        messages: list[Json] = []
        if system:
            messages.append({"role": "system", "content": system})
        for by_model, run in groupby(parts, lambda part: part.by_model):
            if by_model:
                messages.append(self._assistant(list(run)))
            else:
                messages += self._inputs(list(run))
        return messages

    def _assistant(self, parts: list[Part]) -> Json:
        calls = [write_signed_call(p.call_id, p.name, p.text, p.seal) for p in parts if p.kind is Kind.CALL]
        return present(
            role="assistant",
            content="\n\n".join(part.text for part in parts if part.kind is Kind.TEXT),
            reasoning_content="\n\n".join(part.text for part in parts if part.kind is Kind.REASONING) or None,
            tool_calls=calls or None,
        )

    def _inputs(self, parts: list[Part]) -> list[Json]:
        """Results first, as the dialect demands. It has no images in results, so those join the user's words."""
        messages: list[Json] = []
        blocks: list[Json] = []
        for part in parts:
            if part.kind is Kind.RESULT:
                messages.append({"role": "tool", "tool_call_id": part.call_id, "content": part.noted_text})
                blocks += map(self.media_block, part.media)
            else:
                blocks += self.user_blocks(part)
        if len(blocks) == 1 and "text" in blocks[0]:
            messages.append({"role": "user", "content": blocks[0]["text"]})
        elif blocks:
            messages.append({"role": "user", "content": blocks})
        return messages


def reasoning_text(message: Json) -> str:
    return as_text(message.get("reasoning_content") or message.get("reasoning"))


def write_call(call_id: str, name: str, arguments: str) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _signature_of(call: Json) -> str:
    if "extra_content" not in call:
        return ""
    return as_text(dig(call, SIGNATURE_PATH))


def write_signed_call(call_id: str, name: str, arguments: str, seal: str) -> Json:
    """In a request, `adapt_item` takes the signature off again for any target but Google's models."""
    return with_path(write_call(call_id, name, arguments), SIGNATURE_PATH, seal or None)


def chunk_thinking(chunk: Json) -> str:
    return "".join(as_text(inner.get("text")) for inner in objects(chunk.get(THINKING_CHUNK)))


def _with_calls(message: Json, changes: dict[int, Change]) -> Json | None:
    """A copy with the changes made, which are given by slot. None if it is left with nothing to say."""
    calls: list[Json] = []
    for slot, call in enumerate(message["tool_calls"]):
        old, new = changes.get(slot, (None, None))
        if old is None:
            calls.append(call)
        elif new and is_same_call(old, new):
            calls.append(with_path({**call, "id": new.call_id}, SIGNATURE_PATH, new.seal or None))
        elif new:
            calls.append(call | write_call(new.call_id, new.name, new.text))
    if calls:
        return {**message, "tool_calls": calls}
    return without(message, "tool_calls") if message.get("content") else None


def _with_reasoning(message: Json, reasoning: Part | None) -> Json:
    """A copy with its reasoning replaced, in whichever fields held it. None removes it."""
    if reasoning is None:
        return without(message, *REASONING_FIELDS, "reasoning_details")
    edited = message | {field: reasoning.text for field in REASONING_FIELDS if message.get(field)}
    if reasoning.seal:
        return edited
    return without(edited, "reasoning_details")


def _with_only(message: Json, keys: tuple[str, ...]) -> Json:
    """A copy with only these keys, and with no cache marks: a target so strict refuses those too."""
    kept = {key: value for key, value in message.items() if key in keys}
    for key in ("content", "tool_calls"):
        if not isinstance(kept.get(key), list):
            continue
        blocks = objects(kept[key])
        if any("cache_control" in block for block in blocks):
            kept[key] = [without(block, "cache_control") for block in blocks]
    return kept


def _without_chunks(message: Json) -> Json:
    """The message with any thinking moved from its content to the usual field."""
    chunks = objects(message.get("content"))
    if not any(THINKING_CHUNK in chunk for chunk in chunks):
        return message
    text = "".join(as_text(chunk.get("text")) for chunk in chunks)
    return {**message, "content": text, "reasoning_content": "".join(map(chunk_thinking, chunks))}


def _says_nothing(message: Json, quirks: Quirks) -> bool:
    """Whether the target would find the message empty. A cut stream leaves one, and several providers refuse it."""
    if message.get("content") or message.get("tool_calls"):
        return False
    said = without(message, "role")
    if quirks.strict_turns or quirks.refuses_blank_text:
        said = without(said, *REASONING_FIELDS, "reasoning_details")
    return not any(said.values())


def _adapt_reasoning(message: Json, quirks: Quirks) -> Json:
    """The message with its reasoning in the one field that the target reads."""
    if quirks.reasoning_field is None:
        return message
    text = reasoning_text(message)
    if not text and quirks.reasoning_required:
        text = ABSENT_REASONING
    unread = [field for field in REASONING_FIELDS if field != quirks.reasoning_field]
    adapted = without(message, *unread)
    if text and quirks.reasoning_field != "none":
        adapted[quirks.reasoning_field] = text
    return adapted


def _adapt_signatures(message: Json, quirks: Quirks, hop: bool) -> Json:
    """The message with its first call signed for a target that demands it, and with no signatures for any other."""
    if quirks.call_signature:
        calls = objects(message.get("tool_calls"))
        if calls and not dig(calls[0], SIGNATURE_PATH):
            signed = with_path(calls[0], SIGNATURE_PATH, quirks.call_signature)
            return {**message, "tool_calls": [signed, *calls[1:]]}
    elif hop or quirks.message_keys:
        calls = objects(message.get("tool_calls"))
        if calls:
            return {**message, "tool_calls": [without(call, "extra_content") for call in calls]}
    return message
