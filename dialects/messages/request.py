"""Requests to /messages."""

from typing import ClassVar

from ...config.quirks import Quirks
from ...core.jsonio import Json, as_count, as_object, as_text, dig, dumps, objects, present, with_path, without
from ..parts import Kind, Options, Part
from ..request_format import ROLE_KINDS, Change, RequestFormat, expect, is_blank, is_file, is_same_call, split_data_url

REDACTED = "redacted:"  # tells a redacted block's data from a signature, in a seal
SMALLEST_THINKING_BUDGET = 1024


class MessagesRequest(RequestFormat):
    """A history of user and assistant messages, whose blocks hold the thinking, the calls and the results."""

    history_field = "messages"
    system_field = "system"
    effort_fields = ("output_config.effort",)
    max_tokens_fields = ("max_tokens",)
    standard_fields = frozenset(
        {"model", "messages", "system", "tools", "tool_choice", "stream", "stop_sequences", "metadata", "thinking"}
        | {"temperature", "top_p", "top_k", "output_config", "cache_control", *max_tokens_fields}
    )
    schema_field = "input_schema"
    no_tool_choice: ClassVar[object] = {"type": "none"}

    def read_item(self, item: Json) -> list[Part]:
        kind = ROLE_KINDS.get(expect(item.get("role"), str, "role"), Kind.OPAQUE)
        return list(self.read_content(item.get("content"), kind))

    def read_block(self, block: Json, kind: Kind, slot: int) -> Part:
        match block.get("type"):
            case "thinking" | "redacted_thinking":
                return Part(Kind.REASONING, as_text(block.get("thinking")), seal=seal_of(block), slot=slot)
            case "tool_use":
                name = as_text(block.get("name"))
                call_id = as_text(block.get("id"))
                return Part(Kind.CALL, dumps(block.get("input", {})).decode(), name, call_id, slot=slot)
            case "tool_result":
                return self.read_result(
                    block.get("content"), block.get("tool_use_id"), slot, bool(block.get("is_error"))
                )
            case _:
                return super().read_block(block, kind, slot)

    def edit_item(self, item: Json, changes: list[Change]) -> Json | None:
        blocks = self.edit_content(item["content"], changes)
        if not blocks:
            return None
        return {**item, "content": blocks}

    def edit_block(self, block: Json, old: Part, new: Part) -> list[Json]:
        match old.kind:
            case Kind.REASONING:
                return []  # a block is valid only whole
            case Kind.CALL if is_same_call(old, new):
                return [{**block, "id": new.call_id}]
            case Kind.CALL:
                return [{**block, "id": new.call_id, "name": new.name, "input": new.arguments}]
            case Kind.RESULT:
                content = self.edit_result(block.get("content"), old, new)
                edited = {**block, "tool_use_id": new.call_id, **present(content=content)}
                if not new.failed:
                    edited = without(edited, "is_error")
                return [edited]
            case _:
                return super().edit_block(block, old, new)

    def adapt_item(self, item: Json, quirks: Quirks, hop: bool, after_drop: bool) -> Json:
        if not (hop and quirks.refuses_blank_text):
            return item
        item = self.without_blank_text(item)
        return item if item.get("content") else {}

    def reconcile_options(self, fields: Json, parts: list[Part]) -> Json:
        system = objects(fields.get("system"))
        if any(map(is_blank, system)):
            fields = with_path(fields, "system", [block for block in system if not is_blank(block)] or None)
        budget = as_count(dig(fields, "thinking.budget_tokens"))
        if not budget:
            return fields
        room = as_count(fields.get("max_tokens"))
        forces_a_call = dig(fields, "tool_choice.type") in ("any", "tool")
        if room <= SMALLEST_THINKING_BUDGET or forces_a_call or _loop_lacks_thinking(parts):
            return without(fields, "thinking")
        if budget >= room:
            return with_path(fields, "thinking.budget_tokens", max(SMALLEST_THINKING_BUDGET, room // 2))
        return fields

    def media_url(self, block: Json) -> str:
        source = as_object(block.get("source"))
        if source.get("type") == "base64":
            return f"data:{source.get('media_type')};base64,{source.get('data')}"
        if block.get("type") == "image":
            return as_text(source.get("url"))
        return ""

    def media_block(self, url: str) -> Json:
        source = {"type": "url", "url": url}
        inline = split_data_url(url)
        if inline:
            media_type, data = inline
            source = {"type": "base64", "media_type": media_type, "data": data}
        if is_file(url):
            return {"type": "document", "source": source}
        return {"type": "image", "source": source}

    def read_options(self, fields: Json) -> Options:
        choice = as_object(fields.get("tool_choice"))
        return Options(
            self.read_tools(fields),
            tool_choice={"auto": "auto", "none": "none", "any": "required"}.get(as_text(choice.get("type"))),
            forced_tool=choice.get("name"),
            parallel_calls=False if choice.get("disable_parallel_tool_use") else None,
            stop=fields.get("stop_sequences"),
            output_schema=dig(fields, "output_config.format.schema"),
        )

    def write(self, system: str, parts: list[Part], options: Options, stream: bool) -> Json:
        request: Json = {}
        if system.strip():
            request["system"] = [self.text_block(system)]
        request["messages"] = self._messages(parts)
        if options.tools:
            request["tools"] = [self.write_tool(tool) for tool in options.tools]
            request["tool_choice"] = _tool_choice(options)
        output_config = options.output_schema and {"format": {"type": "json_schema", "schema": options.output_schema}}
        return request | present(stop_sequences=options.stop, output_config=output_config)

    def _messages(self, parts: list[Part]) -> list[Json]:
        """One message for each run of parts by one side, with results first, as the dialect demands."""
        messages: list[Json] = []
        for part in parts:
            blocks = self._blocks(part)
            if not blocks:
                continue
            role = "assistant" if part.by_model else "user"
            if not messages or messages[-1]["role"] != role:
                messages.append({"role": role, "content": []})
            messages[-1]["content"] += blocks
        for message in messages:
            content: list[Json] = message["content"]
            content.sort(key=lambda block: block["type"] != "tool_result")
        return messages

    def _blocks(self, part: Part) -> list[Json]:
        match part.kind:
            case Kind.REASONING:
                if not part.seal:
                    return []
                return [write_thinking(part.text, part.seal)]
            case Kind.CALL:
                return [{"type": "tool_use", "id": part.call_id, "name": part.name, "input": part.arguments}]
            case Kind.RESULT:
                content = self.result_content(part)
                failed = part.failed or None
                return [present(type="tool_result", tool_use_id=part.call_id, content=content, is_error=failed)]
            case _:
                if part.media or part.text.strip():
                    return self.user_blocks(part)
                return []


def seal_of(block: Json) -> str:
    """The signature of a thinking block, or the data of a redacted one."""
    if "data" in block:
        return REDACTED + as_text(block["data"])
    return as_text(block.get("signature"))


def write_thinking(text: str, seal: str) -> Json:
    if seal.startswith(REDACTED):
        return {"type": "redacted_thinking", "data": seal.removeprefix(REDACTED)}
    return {"type": "thinking", "thinking": text, "signature": seal}


def _tool_choice(options: Options) -> Json:
    mode = {"required": "any", "none": "none"}.get(options.tool_choice or "", "auto")
    if options.forced_tool:
        mode = "tool"
    one_at_a_time = options.parallel_calls is False and mode != "none"
    return present(type=mode, name=options.forced_tool, disable_parallel_tool_use=one_at_a_time or None)


def _loop_lacks_thinking(parts: list[Part]) -> bool:
    """Whether a tool loop is under way that did not open with signed thinking, as a thinking budget demands."""
    opening: Part | None = None
    for earlier, part in zip(reversed(parts[:-1]), reversed(parts), strict=False):
        if part.by_model:
            opening = part
        elif part.kind is not Kind.RESULT and earlier.kind in (Kind.TEXT, Kind.REASONING):
            break
    if opening is None:
        return False
    return not (opening.kind is Kind.REASONING and opening.seal)
