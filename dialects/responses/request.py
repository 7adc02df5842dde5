"""Requests to /responses."""

from typing import Any

from ...config.quirks import Quirks
from ...core.jsonio import Json, as_text, dig, objects, present, with_path, without
from ..parts import Kind, Options, Part, UntranslatableError
from ..request_format import ROLE_KINDS, Change, RequestFormat, expect, is_file


class ResponsesRequest(RequestFormat):
    """A flat history, in which each message, run of reasoning, call and result is an item of its own."""

    history_field = "input"
    system_field = "instructions"
    effort_fields = ("reasoning.effort",)
    max_tokens_fields = ("max_output_tokens",)
    standard_fields = frozenset(
        {"model", "input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "stream", "store", "text"}
        | {"temperature", "top_p", "include", "reasoning", "prompt_cache_key", *max_tokens_fields}
    )
    stateful_fields = ("previous_response_id", "conversation")
    text_type = "input_text"
    marks_blocks = False

    def history(self, fields: Json) -> list[Any]:
        given = fields.get("input", [])
        if isinstance(given, str):
            return [{"role": "user", "content": given}]
        return expect(given, list, "input")

    def read_item(self, item: Json) -> list[Part]:
        implied_type = "message" if "role" in item else "item_reference"
        match item.get("type", implied_type):
            case "message":
                kind = ROLE_KINDS.get(expect(item.get("role"), str, "role"), Kind.OPAQUE)
                return list(self.read_content(item.get("content"), kind))
            case "reasoning":
                return [Part(Kind.REASONING, reasoning_text(item), seal=seal_of(item) or _reference_to(item))]
            case "function_call":
                arguments, name, call_id = (as_text(item.get(key)) for key in ("arguments", "name", "call_id"))
                return [Part(Kind.CALL, arguments, name, call_id)]
            case "function_call_output":
                return [self.read_result(item.get("output"), item.get("call_id"))]
            case other:
                return [Part(Kind.OPAQUE, name=as_text(other))]

    def edit_item(self, item: Json, changes: list[Change]) -> Json | None:
        old, new = changes[0]
        if old.kind is Kind.REASONING:
            return None  # an item is valid only whole
        if old.kind in (Kind.CALL, Kind.RESULT) and new is None:
            return None
        if old.kind is Kind.CALL and new:
            return item | write_call(new.call_id, new.name, new.text)
        if old.kind is Kind.RESULT and new:
            return {**item, "call_id": new.call_id, "output": self.edit_result(item.get("output"), old, new)}
        blocks = self.edit_content(item["content"], changes)
        if not blocks:
            return None
        return {**item, "content": blocks}

    def adapt_item(self, item: Json, quirks: Quirks, hop: bool, after_drop: bool) -> Json:
        # An item's id refers to the reasoning item of its step, and is refused without it.
        if after_drop and item.get("type", "message") in ("message", "function_call"):
            return without(item, "id")
        return item

    def reconcile_options(self, fields: Json, parts: list[Part]) -> Json:
        if dig(fields, "reasoning.effort") is None:
            return with_path(fields, "reasoning.summary", None)
        return fields

    def media_url(self, block: Json) -> str:
        return as_text(block.get("image_url") or block.get("file_data"))

    def media_block(self, url: str) -> Json:
        if is_file(url):
            return {"type": "input_file", "filename": "attachment.pdf", "file_data": url}
        return {"type": "input_image", "image_url": url}

    def read_options(self, fields: Json) -> Options:
        if dig(fields, "text.format.type") == "json_object":
            raise UntranslatableError("JSON mode without a schema")
        choice = fields.get("tool_choice")
        return Options(
            self.read_tools(fields),
            tool_choice=as_text(choice) or None,
            forced_tool=dig(choice, "name"),
            parallel_calls=fields.get("parallel_tool_calls"),
            output_schema=dig(fields, "text.format.schema"),
        )

    def write(self, system: str, parts: list[Part], options: Options, stream: bool) -> Json:
        if options.stop:
            raise UntranslatableError("stop sequences")
        forced = options.forced_tool and {"type": "function", "name": options.forced_tool}
        schema = options.output_schema and {"type": "json_schema", "name": "output", "schema": options.output_schema}
        return present(
            instructions=system or None,
            input=list(filter(None, map(self._item, parts))),
            # The dialect's default is strict, which refuses most tools' schemas.
            tools=[{"type": "function", **self.write_tool(tool), "strict": False} for tool in options.tools] or None,
            tool_choice=forced or options.tool_choice,
            parallel_tool_calls=options.parallel_calls,
            text=schema and {"format": {**schema, "strict": False}},
            store=False,
            include=["reasoning.encrypted_content"],  # unstored reasoning can go back in no other form
        )

    def _item(self, part: Part) -> Json | None:
        match part.kind:
            case Kind.REASONING:
                if not part.seal:
                    return None
                return write_reasoning(part.text, part.seal)
            case Kind.TEXT:
                # OpenAI does without the type, but llama-server refuses an assistant's message that lacks it.
                return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": part.text}]}
            case Kind.CALL:
                return write_call(part.call_id, part.name, part.text)
            case Kind.RESULT:
                return {"type": "function_call_output", "call_id": part.call_id, "output": self.result_content(part)}
            case _:
                return {"role": "user", "content": self.user_blocks(part)}


def reasoning_text(item: Json) -> str:
    return "\n\n".join(as_text(block.get("text")) for block in objects(item.get("summary") or item.get("content")))


def seal_of(item: Json) -> str:
    return as_text(item.get("encrypted_content"))


def _reference_to(item: Json) -> str:
    """An id binds reasoning to its provider as a seal does. The colon keeps it from passing for Gemini's signature."""
    item_id = as_text(item.get("id"))
    return item_id and f"item:{item_id}"


def write_reasoning(text: str, seal: str) -> Json:
    summary = [{"type": "summary_text", "text": text}] if text else []
    return present(type="reasoning", summary=summary, encrypted_content=seal or None)


def write_call(call_id: str, name: str, arguments: str) -> Json:
    return {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}
