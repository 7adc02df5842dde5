"""What a dialect must say about its requests, and the logic that they all share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

from ..config.quirks import Quirks
from ..core import limits
from ..core.errors import RequestError
from ..core.jsonio import Json, as_count, as_list, as_object, as_text, dig, objects, with_path, without
from .parts import Kind, Options, Part, Tool, UntranslatableError

ROLE_KINDS = {"system": Kind.SYSTEM, "developer": Kind.SYSTEM, "user": Kind.USER, "assistant": Kind.TEXT}
WHOLE = -1  # the slot of content that is a plain string
NO_WORDS = "(empty)"  # stands for a blank message or error, which cannot just be left out
NO_PARAMETERS: Json = {"type": "object", "properties": {}}
OPTION_GROUPS = ("reasoning", "text", "output_config")  # each holds options that are independent of one another

Change = tuple[Part, Part | None]
"""A part, and what takes its place. None drops it."""


class RequestFormat(ABC):
    """Reads a dialect's requests into parts, edits them in place, and writes them from parts.

    An item is one entry of the history on the wire. A block is one entry of an item's content.
    An option is named by its dotted path. Reach it by `option` and `with_option`, and the tools by `tools` and
    `with_tools`, since dialects nest and spell them differently.
    """

    history_field: ClassVar[str]
    system_field: ClassVar[str] = ""  # empty where the system prompt is part of the history
    content_field: ClassVar[str] = "content"
    model_role: ClassVar[str] = "assistant"
    effort_fields: ClassVar[tuple[str, ...]]  # the first is the dialect's own
    thinking_fields: ClassVar[tuple[str, ...]] = ("thinking", "reasoning", "include")  # only for a model that reasons
    max_tokens_fields: ClassVar[tuple[str, ...]]
    sampling_fields: ClassVar[tuple[str, str, str]] = ("temperature", "top_p", "top_k")
    choices_field: ClassVar[str] = "n"
    standard_fields: ClassVar[frozenset[str]]
    essential_fields: ClassVar[tuple[str, ...]] = ()  # never left out on a refusal, beside those that dialects share
    stateful_fields: ClassVar[tuple[str, ...]] = ()  # they refer to history that one provider holds
    continuation_field: ClassVar[str] = ""  # it asks the provider that began a reply for the rest of it
    text_type: ClassVar[str] = "text"
    marks_blocks: ClassVar[bool] = True  # whether a cache mark can sit on a block, and not only on the request
    schema_field: ClassVar[str] = "parameters"
    tool_choice_field: ClassVar[str] = "tool_choice"
    no_tool_choice: ClassVar[object] = "none"

    @abstractmethod
    def read_item(self, item: Json) -> list[Part]:
        """The parts of one item. Raises `RequestError` if it is malformed."""

    @abstractmethod
    def edit_item(self, item: Json, changes: list[Change]) -> Json | None:
        """A copy with the changes made, or None if nothing of it is left."""

    @abstractmethod
    def media_url(self, block: Json) -> str:
        """The URL of the image or file in a block, or an empty string."""

    @abstractmethod
    def media_block(self, url: str) -> Json:
        """The block that carries an image or file."""

    @abstractmethod
    def read_options(self, fields: Json) -> Options:
        """A request's options. Raises `UntranslatableError` for one that only this dialect has."""

    @abstractmethod
    def write(self, system: str, parts: list[Part], options: Options, stream: bool) -> Json:
        """A whole request from the neutral form, less the fields that every dialect names alike."""

    def adapt_item(self, item: Json, quirks: Quirks, hop: bool, after_drop: bool) -> Json:
        """The item as a target with these quirks takes it; empty to drop it. `after_drop`: its step lost reasoning."""
        return item

    def with_call_signed(self, item: Json) -> Json:
        """An item of the current turn, for a target that refuses another model's call there without a placeholder."""
        return item

    def join_replies(self, replies: list[Json]) -> Json:
        """The last of these replies, with the content of them all. Only it has calls."""
        contents = [reply["content"] for reply in replies if reply.get("content")]
        if all(isinstance(content, str) for content in contents):
            return {**replies[-1], "content": "\n\n".join(contents)}
        return {**replies[-1], "content": [block for content in contents for block in self.edit_content(content, [])]}

    def bridge(self, before: Json, after: Json) -> Json | None:
        """What a target with strict turns needs between two items."""
        return None

    def reconcile_options(self, fields: Json, parts: list[Part]) -> Json:
        """Resolve options that a rebuilt request would hold against each other or against its history."""
        return fields

    def history(self, fields: Json) -> list[Any]:
        """A request's items."""
        return expect(fields.get(self.history_field), list, self.history_field)

    def system_text(self, fields: Json) -> str:
        return self.flatten(fields.get(self.system_field))[0]

    def user_item(self, text: str) -> Json:
        return {"role": "user", "content": text}

    def spelled(self, fields: Json, path: str) -> str:
        """The path of an option as this request spells it."""
        return path

    def option(self, fields: Json, path: str) -> Any:
        return dig(fields, self.spelled(fields, path))

    def option_named(self, fields: Json, name: str) -> str:
        """The path of the option that a provider's error names, or names a piece of."""
        steps = name.split(".")
        if steps[0] in OPTION_GROUPS:
            return ".".join(steps[:2])
        return steps[0]

    def with_option(self, fields: Json, path: str, value: object) -> Json:
        """A copy with an option set. None removes it."""
        return with_path(fields, self.spelled(fields, path), value)

    def without_options(self, fields: Json, *paths: str) -> Json:
        for path in paths:
            fields = self.with_option(fields, path, None)
        return fields

    def max_tokens(self, fields: Json) -> int | None:
        """A request's limit on the reply, if it has one."""
        given = [self.option(fields, path) for path in self.max_tokens_fields]
        return max((as_count(limit) for limit in given if as_count(limit) or limit == 0), default=None)

    def effort(self, fields: Json) -> str | None:
        """The reasoning effort that a request asks for, if any."""
        for path in self.effort_fields:
            level = self.option(fields, path)
            if level:
                return as_text(level)
        return None

    def with_effort(self, fields: Json, level: str | None, quirks: Quirks) -> Json:
        """A copy with `level` in the one place where the target reads it."""
        target = self.effort_field_for(quirks)
        others = [path for path in self.effort_fields if path != target]
        return self.with_option(self.without_options(fields, *others), target, level)

    def effort_field_for(self, quirks: Quirks) -> str:
        return self.effort_fields[0]

    def tools(self, fields: Json) -> list[Json]:
        """A request's tools, as one flat list."""
        return objects(expect(fields.get("tools") or [], list, "tools"))

    def with_tools(self, fields: Json, tools: list[Json]) -> Json:
        """A copy with these tools. Providers refuse an empty list, and a choice among no tools."""
        if not tools:
            return without(fields, "tools", self.tool_choice_field, "parallel_tool_calls")
        return {**fields, "tools": tools}

    def read_tool_choice(self, fields: Json) -> Options:
        """A request's choice among its tools, with no other option read."""
        choice = self.option(fields, self.tool_choice_field)
        return self.read_options(self.with_option({}, self.tool_choice_field, choice))

    def tool_name(self, tool: Json) -> str:
        return as_text(self.tool_spec(tool).get("name"))

    def schema_key(self, spec: Json) -> str:
        """The key under which a tool's spec holds its schema, or would."""
        return self.schema_field

    def tool_schema(self, tool: Json) -> Json:
        spec = self.tool_spec(tool)
        return as_object(spec.get(self.schema_key(spec)))

    def tool_spec(self, tool: Json) -> Json:
        """The object that holds a tool's name, description and schema."""
        return tool

    def with_tool_schema(self, tool: Json, schema: Json) -> Json:
        """A copy of a tool, with another schema."""
        return {**tool, self.schema_key(tool): schema}

    def without_blank_text(self, holder: Json) -> Json:
        """A message or result with no blank text in its content, which may leave that empty."""
        content = holder.get("content")
        if isinstance(content, str):
            kept = content if content.strip() else ""
        else:
            kept = [self.without_blank_text(block) for block in objects(content) if not is_blank(block)]
        if not kept and (holder.get("role") in ("user", "system") or holder.get("is_error")):
            kept = NO_WORDS
        if kept == content or not isinstance(content, str | list):
            return holder
        return {**holder, "content": kept or ""}

    def read_tools(self, fields: Json) -> list[Tool]:
        tools: list[Tool] = []
        for tool in self.tools(fields):
            spec = self.tool_spec(tool)
            if self.schema_field not in spec and tool.get("type", "function") != "function":
                raise UntranslatableError("a provider's built-in tool")
            schema = self.tool_schema(tool) or NO_PARAMETERS
            tools.append(Tool(as_text(spec.get("name")), as_text(spec.get("description")), schema))
        return tools

    def write_tool(self, tool: Tool) -> Json:
        return {"name": tool.name, "description": tool.description, self.schema_field: tool.schema}

    def read_content(self, content: object, kind: Kind) -> Iterator[Part]:
        """The parts of content, which is a string or a list of blocks."""
        if isinstance(content, str):
            if content:
                yield Part(kind, content, slot=WHOLE)
        elif content is not None:
            for slot, block in enumerate(expect(content, list, "content")):
                yield self.read_block(expect(block, dict, f"content[{slot}]"), kind, slot)

    def read_block(self, block: Json, kind: Kind, slot: int) -> Part:
        text = block.get("text", block.get("refusal"))
        if isinstance(text, str):
            return Part(kind, text, slot=slot)
        url = self.media_url(block)
        if url:
            return Part(Kind.MEDIA, media=(url,), slot=slot)
        return Part(Kind.OPAQUE, name=as_text(block.get("type")), slot=slot)

    def flatten(self, content: object) -> tuple[str, tuple[str, ...], bool]:
        """The text and media of a result or a system prompt, and whether those are all of it."""
        if isinstance(content, str):
            return content, (), True
        parts = list(self.read_content(content, Kind.USER))
        text = "\n".join(part.text for part in parts if part.kind is Kind.USER)
        whole = all(part.kind in (Kind.USER, Kind.MEDIA) for part in parts)
        return text, tuple(url for part in parts for url in part.media), whole

    def read_result(self, content: object, call_id: object, slot: int = WHOLE, failed: bool = False) -> Part:
        text, media, whole = self.flatten(content)
        if not whole:
            return Part(Kind.OPAQUE, text, "tool result", as_text(call_id), media=media, failed=failed, slot=slot)
        return Part(Kind.RESULT, text, "", as_text(call_id), media=media, failed=failed, slot=slot)

    def text_block(self, text: str) -> Json:
        return {"type": self.text_type, "text": text}

    def user_blocks(self, part: Part) -> list[Json]:
        texts = [self.text_block(text) for text in (part.text, part.note) if text]
        return texts + [self.media_block(url) for url in part.media]

    def result_content(self, result: Part) -> str | list[Json]:
        if result.media:
            return self.user_blocks(result)
        return result.noted_text

    def edit_result(self, content: object, old: Part, new: Part) -> object:
        """A result's new content. Where only its id changes, the client's own form stays."""
        if replace(new, call_id=old.call_id) == old:
            return content
        return self.result_content(new)

    def edit_content(self, content: object, changes: list[Change]) -> list[Json]:
        """The blocks of content with the changes made. It works from the end, so that slots stay true."""
        if isinstance(content, str):
            content = [self.text_block(content)]
        blocks = list(as_list(content))
        for old, new in sorted(changes, key=lambda change: -change[0].slot):
            slot = max(old.slot, 0)
            if new:
                blocks[slot : slot + 1] = self.edit_block(blocks[slot], old, new)
            else:
                del blocks[slot : slot + 1]
        return blocks

    def edit_block(self, block: Json, old: Part, new: Part) -> list[Json]:
        """The blocks that take the place of one. The first keeps its cache mark."""
        kept = block
        if old.kind is Kind.MEDIA:
            kept = {key: value for key, value in block.items() if key == "cache_control"}
        first, *rest = self.user_blocks(new) or [block]
        return [{**kept, **first}, *rest]


_TYPE_NAMES: dict[type, str] = {list: "an array", dict: "an object", str: "a string", bool: "true or false"}


def expect(value: object, wanted: type, name: str) -> Any:
    """`value`, if it has the wanted type and a sane length. Otherwise raises an error that names the field."""
    if not isinstance(value, wanted):
        raise RequestError(f"`{name}` must be {_TYPE_NAMES[wanted]}")
    if wanted is list and len(as_list(value)) > limits.PARTS:
        raise RequestError(f"`{name}` has more than {limits.PARTS:,} entries")
    return value


def split_data_url(url: str) -> tuple[str, str] | None:
    """The media type and base64 data of a `data:` URL."""
    head, _, data = url.partition(",")
    if not head.startswith("data:"):
        return None
    media_type = head.removeprefix("data:").split(";")[0]
    return media_type, data


def is_blank(block: Json) -> bool:
    """Whether it is a text block with nothing to read."""
    return block.get("type") == "text" and not as_text(block.get("text")).strip()


def is_same_call(old: Part, new: Part) -> bool:
    """Whether at most its id differs, so that the client's own form of it can stay."""
    return (old.name, old.text) == (new.name, new.text)


def is_file(url: str) -> bool:
    """Whether a URL holds a document, and not an image."""
    return url.startswith("data:") and not url.startswith("data:image/")
