"""Requests to models/MODEL:generateContent."""

from typing import Any, ClassVar

from ...config.quirks import Quirks
from ...core.jsonio import Json, as_list, as_object, as_text, objects, present, without
from ..parts import Kind, Options, Part, Tool, UntranslatableError
from ..request_format import NO_PARAMETERS, Change, RequestFormat, expect
from . import blocks
from .history import write_contents
from .schemas import json_schema
from .spelling import camel_case, key_in, path_in, snake_case, value_in

_DECLARATIONS = "functionDeclarations"
_THINKING = "generationConfig.thinkingConfig"
_LEVEL = f"{_THINKING}.thinkingLevel"
_BUDGET = f"{_THINKING}.thinkingBudget"
_LEVELS_OF_BUDGETS = ((0, "none"), (1024, "low"), (8192, "medium"))  # the most tokens that each level stands for
_CHOICES = {"AUTO": "auto", "VALIDATED": "auto", "NONE": "none", "ANY": "required"}
_MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY"}
_FIELDS = (
    *("contents", "systemInstruction", "tools", "toolConfig", "generationConfig", "safetySettings", "model"),
    *("cachedContent", "continuationToken", "cacheControl", "serviceTier", "store", "labels"),
)
_ESSENTIAL_OF_REPLY = (
    *("maxOutputTokens", "stopSequences", "candidateCount", "responseModalities"),
    *("responseMimeType", "responseSchema", "responseJsonSchema"),
)
_ESSENTIAL = (
    *("contents", "systemInstruction", "toolConfig", "safetySettings", "cachedContent", "continuationToken"),
    *(f"generationConfig.{name}" for name in _ESSENTIAL_OF_REPLY),
)


class GeminiRequest(RequestFormat):
    """A history of user and model turns, whose `parts` hold the thoughts, the calls and the responses."""

    history_field = "contents"
    system_field = "systemInstruction"
    content_field = "parts"
    model_role = "model"
    effort_fields = (_LEVEL, _BUDGET)
    thinking_fields = (_THINKING,)
    max_tokens_fields = ("generationConfig.maxOutputTokens",)
    sampling_fields = ("generationConfig.temperature", "generationConfig.topP", "generationConfig.topK")
    choices_field = "generationConfig.candidateCount"
    standard_fields = frozenset({*_FIELDS, *map(snake_case, _FIELDS)})
    essential_fields = _ESSENTIAL
    stateful_fields = ("cachedContent",)
    continuation_field = "continuationToken"
    schema_field = "parametersJsonSchema"
    tool_choice_field = "toolConfig.functionCallingConfig"
    no_tool_choice: ClassVar[object] = {"mode": "NONE"}

    def spelled(self, fields: Json, path: str) -> str:
        return path_in(fields, path)

    def option_named(self, fields: Json, name: str) -> str:
        """Google's errors use snake_case whatever the request did, and may name an option without its group."""
        path = camel_case(name)
        for group in ("", "generationConfig.", f"{_THINKING}."):
            if self.option(fields, group + path) is not None:
                return self.spelled(fields, group + path)
        return name.partition(".")[0]

    def history(self, fields: Json) -> list[Any]:
        return _listed(fields.get("contents"), "contents")

    def system_text(self, fields: Json) -> str:
        said = _listed(value_in(self.option(fields, self.system_field), "parts") or [], "systemInstruction.parts")
        return "\n".join(as_text(block.get("text")) for block in objects(said))

    def read_item(self, item: Json) -> list[Part]:
        role = "user"
        if item.get("role") is not None:
            role = expect(item["role"], str, "role")
        kind = Kind.TEXT if role.lower() == self.model_role else Kind.USER
        return list(self.read_content(_blocks_of(item), kind))

    def read_block(self, block: Json, kind: Kind, slot: int) -> Part:
        return blocks.read_block(block, kind, slot)

    def edit_item(self, item: Json, changes: list[Change]) -> Json | None:
        edited = self.edit_content(_blocks_of(item), changes)
        if not edited:
            return None
        if any(old.kind is Kind.CALL for old, _ in changes):
            edited = blocks.with_first_call_signed(edited)
        return {**item, "parts": edited}

    def edit_block(self, block: Json, old: Part, new: Part) -> list[Json]:
        return blocks.edit_block(block, old, new)

    def adapt_item(self, item: Json, quirks: Quirks, hop: bool, after_drop: bool) -> Json:
        if not hop:
            return item
        if not _blocks_of(item):  # a cut stream leaves such a turn
            return {}
        return self.with_call_signed(item)

    def with_call_signed(self, item: Json) -> Json:
        unsigned = _blocks_of(item)
        signed = blocks.with_first_call_signed(unsigned)
        if signed is unsigned:
            return item
        return {**item, "parts": signed}

    def join_replies(self, replies: list[Json]) -> Json:
        return {**replies[-1], "parts": [block for reply in replies for block in _blocks_of(reply)]}

    def user_item(self, text: str) -> Json:
        return {"role": "user", "parts": [{"text": text}]}

    def media_url(self, block: Json) -> str:
        return blocks.media_url(block)

    def media_block(self, url: str) -> Json:
        return blocks.media_block(url)

    def effort(self, fields: Json) -> str | None:
        level = as_text(self.option(fields, _LEVEL)).lower()
        if level and level != "thinking_level_unspecified":
            return level
        budget = self.option(fields, _BUDGET)
        if not isinstance(budget, int) or budget < 0:  # -1 leaves it to the model
            return None
        return next((name for most, name in _LEVELS_OF_BUDGETS if budget <= most), "high")

    def with_effort(self, fields: Json, level: str | None, quirks: Quirks) -> Json:
        """Google refuses a level beside a budget, and each model takes only one of the two."""
        if level not in (None, "none") and self.option(fields, _THINKING) is None:
            fields = self.with_option(fields, f"{_THINKING}.includeThoughts", True)  # or it is silent as it thinks
        budget = self.option(fields, _BUDGET)
        if quirks.effort_budgets and isinstance(budget, int) and level == self.effort(fields):
            return self.with_option(fields, _BUDGET, min(budget, max(quirks.effort_budgets.values())))
        fields = self.without_options(fields, _LEVEL, _BUDGET)
        if level == "none":
            return self.with_option(fields, _BUDGET, 0)
        if quirks.effort_budgets:
            return self.with_option(fields, _BUDGET, quirks.effort_budgets.get(level or ""))
        return self.with_option(fields, _LEVEL, level)

    def tools(self, fields: Json) -> list[Json]:
        """The declared functions. Google's built-in tools are not among them."""
        groups = objects(_listed(fields.get("tools") or [], "tools"))
        declared = [_listed(value_in(group, _DECLARATIONS) or [], _DECLARATIONS) for group in groups]
        return [tool for group in declared for tool in objects(group)]

    def with_tools(self, fields: Json, tools: list[Json]) -> Json:
        if tools and tools == self.tools(fields):
            return fields
        built_in = _built_in_tools(fields)
        if tools:
            return {**fields, "tools": [{_DECLARATIONS: tools}, *built_in]}
        return self.with_option(self.without_options(fields, self.tool_choice_field), "tools", built_in or None)

    def schema_key(self, spec: Json) -> str:
        if spec.get("parameters"):
            return "parameters"
        return key_in(spec, self.schema_field)

    def read_tools(self, fields: Json) -> list[Tool]:
        if _built_in_tools(fields):
            raise UntranslatableError("a provider's built-in tool")
        tools: list[Tool] = []
        for spec in self.tools(fields):
            schema = json_schema(as_object(spec.get("parameters"))) or as_object(value_in(spec, self.schema_field))
            tools.append(Tool(as_text(spec.get("name")), as_text(spec.get("description")), schema or NO_PARAMETERS))
        return tools

    def read_options(self, fields: Json) -> Options:
        generation = self.option(fields, "generationConfig")
        if self.option(fields, self.choices_field) not in (None, 1):
            raise UntranslatableError("several candidates")
        if any(as_text(kind).upper() != "TEXT" for kind in as_list(value_in(generation, "responseModalities"))):
            raise UntranslatableError("a reply that is not text")
        calling = self.option(fields, self.tool_choice_field)
        choice = _CHOICES.get(as_text(value_in(calling, "mode")).upper())
        allowed = as_list(value_in(calling, "allowedFunctionNames"))
        tools = [tool for tool in self.read_tools(fields) if not allowed or tool.name in allowed]
        is_forced = choice == "required" and len(allowed) == 1
        return Options(
            tools,
            tool_choice=choice,
            forced_tool=as_text(allowed[0]) if is_forced else None,
            stop=value_in(generation, "stopSequences") or None,
            output_schema=_output_schema(generation),
        )

    def write(self, system: str, parts: list[Part], options: Options, stream: bool) -> Json:
        request: Json = {}
        if system.strip():
            request[self.system_field] = {"parts": [{"text": system}]}
        request["contents"] = write_contents(parts)
        if options.tools:
            request["tools"] = [{_DECLARATIONS: [self.write_tool(tool) for tool in options.tools]}]
            request = self.with_option(request, self.tool_choice_field, _calling_config(options))
        generation = present(stopSequences=options.stop or None)
        if options.output_schema:
            generation |= {"responseMimeType": "application/json", "responseJsonSchema": options.output_schema}
        return request | present(generationConfig=generation or None)


def _listed(value: object, name: str) -> list[Any]:
    """Google takes one object in place of a list of one."""
    if as_object(value):
        return [value]
    return expect(value, list, name)


def _blocks_of(item: Json) -> list[Json]:
    return _listed(item.get("parts") or [], "parts")


def _built_in_tools(fields: Json) -> list[Json]:
    groups = objects(_listed(fields.get("tools") or [], "tools"))
    others = [without(group, key_in(group, _DECLARATIONS)) for group in groups]
    return [group for group in others if group]


def _output_schema(generation: object) -> Json | None:
    media_type = value_in(generation, "responseMimeType")
    if media_type in (None, "text/plain"):
        return None
    if media_type != "application/json":
        raise UntranslatableError("a reply that is neither text nor JSON")
    in_subset = as_object(value_in(generation, "responseSchema"))
    schema = as_object(value_in(generation, "responseJsonSchema")) or json_schema(in_subset)
    if not schema:
        raise UntranslatableError("JSON mode without a schema")
    return schema


def _calling_config(options: Options) -> Json | None:
    if options.forced_tool:
        return {"mode": "ANY", "allowedFunctionNames": [options.forced_tool]}
    return present(mode=_MODES.get(options.tool_choice or "")) or None
