"""Rewrites a request's options, such as its effort and its limit on the reply, for the route that gets it."""

import hashlib

from ..config.quirks import Quirks
from ..core.jsonio import Json, as_text, dig, with_path, without
from ..dialects.conversation import Conversation
from ..dialects.dialect import Dialect
from ..dialects.tool_schemas import with_plain_root
from ..profiles.route import Route

DEFAULT_MAX_TOKENS = 8192  # for a dialect that demands the field
SMALLEST_REPLY = 1024
ESTIMATE_ERROR = 0.3  # how much longer than its estimate a prompt may be
CACHE_KEY = "prompt_cache_key"
LONGEST_CACHE_KEY = 64
_THINKING_OFF = ("disabled", "between_tools")
_INSTEAD_OF_EFFORT = ("reasoning.max_tokens", "extra_body.google.thinking_config")


def _is_thinking_off(fields: Json) -> bool:
    return dig(fields, "thinking.type") in _THINKING_OFF or dig(fields, "reasoning.enabled") is False


def excludes_effort(fields: Json) -> bool:
    """Whether the request sets its thinking in a field beside which providers refuse an effort."""
    return _is_thinking_off(fields) or any(dig(fields, path) for path in _INSTEAD_OF_EFFORT)


def with_effort(fields: Json, level: str | None, dialect: Dialect, quirks: Quirks) -> Json:
    """The fields with `level` in the one place where the target reads it."""
    if excludes_effort(fields) and not dialect.request.effort(fields):
        return fields
    return dialect.request.with_effort(fields, level, quirks)


def with_output_limit(
    fields: Json, conversation: Conversation, route: Route, dialect: Dialect, prompt_tokens: int
) -> Json:
    """The fields with a limit on the reply that the route accepts.

    Many providers refuse a limit above their own, or one that leaves the prompt no room in the window.
    """
    limit = conversation.max_tokens
    if limit is None and dialect.requires_max_tokens:
        limit = min(route.output_limit or DEFAULT_MAX_TOKENS, 4 * DEFAULT_MAX_TOKENS)
    if limit is None:
        return fields
    if route.output_limit:
        limit = min(limit, route.output_limit)
    if route.context:
        room = route.context - prompt_tokens
        if route.model != conversation.model:  # one token too many is refused as an overflow
            room -= min(int(prompt_tokens * ESTIMATE_ERROR), room // 2)
        limit = min(limit, max(SMALLEST_REPLY, room))
    name = _output_limit_field(fields, route.quirks, dialect)
    others = [field for field in dialect.request.max_tokens_fields if field != name]
    return dialect.request.with_option(without(fields, *others), name, limit)


def _output_limit_field(fields: Json, quirks: Quirks, dialect: Dialect) -> str:
    if dialect.field_names_vary and quirks.max_tokens_field:
        return quirks.max_tokens_field
    names = dialect.request.max_tokens_fields
    return next((name for name in names if name in fields), names[0])


def for_another_model(fields: Json, route: Route, dialect: Dialect, reasons: bool) -> Json:
    """The fields less what the client chose for the model it named, and this one would refuse."""
    if route.quirks.standard_fields_only:
        accepted = dialect.request.standard_fields.union(route.quirks.accepted_fields)
        fields = {key: value for key, value in fields.items() if key in accepted}
    fields = _with_accepted_thinking(fields, route, dialect)
    fields = _with_accepted_sampling(fields, route, dialect, reasons)
    tools = dialect.request.tools(fields)
    if route.quirks.plain_schema_root:
        tools = [_with_plain_schema(tool, dialect) for tool in tools]
    fields = dialect.request.with_tools(fields, tools)
    return without(fields, *route.quirks.rejected_fields)


def with_cache_key(fields: Json, clients: Json, session: str, quirks: Quirks, dialect: Dialect) -> Json:
    """The fields with the client's cache key, or else the session's, for a target that finds its cache by one."""
    is_accepted = dialect.field_names_vary and CACHE_KEY in quirks.accepted_fields
    if not (is_accepted or CACHE_KEY in dialect.request.standard_fields):
        return fields
    key = as_text(clients.get(CACHE_KEY) or clients.get("promptCacheKey")) or session  # OpenCode spells it both ways
    if len(key) > LONGEST_CACHE_KEY:
        key = hashlib.sha256(key.encode(errors="replace")).hexdigest()
    return {**fields, CACHE_KEY: key}


def _with_plain_schema(tool: Json, dialect: Dialect) -> Json:
    request = dialect.request
    schema = request.tool_schema(tool)
    if not schema:
        return tool
    return request.with_tool_schema(tool, with_plain_root(schema))


def _refuses_sampling(fields: Json, route: Route, dialect: Dialect, reasons: bool) -> bool:
    if route.temperature is False or (reasons and route.quirks.max_tokens_field == "max_completion_tokens"):
        return True
    if not route.quirks.thinking_fixes_sampling or _is_thinking_off(fields):
        return False
    if fields.get("thinking") or fields.get("reasoning"):
        return True
    return reasons and not dialect.has_thinking_type  # where there is a type, an effort alone starts no thinking


def _with_accepted_sampling(fields: Json, route: Route, dialect: Dialect, reasons: bool) -> Json:
    request = dialect.request
    if _refuses_sampling(fields, route, dialect, reasons):
        return request.without_options(fields, *request.sampling_fields)
    temperature_field, top_p_field, _ = request.sampling_fields
    ceiling = route.quirks.max_temperature or dialect.max_temperature
    temperature = request.option(fields, temperature_field)
    if ceiling and isinstance(temperature, int | float):
        fields = request.without_options(fields, top_p_field)
        return request.with_option(fields, temperature_field, min(temperature, ceiling))
    return fields


def _with_accepted_thinking(fields: Json, route: Route, dialect: Dialect) -> Json:
    listed = route.catalog_entry
    if listed and not listed.reasoning:
        return dialect.request.without_options(fields, *dialect.request.thinking_fields)
    if _is_thinking_off(fields):
        return _with_thinking_off(fields, route, dialect)
    if not dialect.has_thinking_type:
        return fields
    change = (dig(fields, "thinking.type"), route.quirks.thinking_type)
    if change == ("enabled", "adaptive"):
        return with_path(fields, "thinking", {"type": "adaptive"})
    if change == ("adaptive", "enabled"):
        return with_path(fields, "thinking", None)
    return fields


def _with_thinking_off(fields: Json, route: Route, dialect: Dialect) -> Json:
    """Thinking turned off in the model's own way, or left to a model that always thinks."""
    if dialect.has_thinking_type and route.quirks.thinking_off_type:
        return {**fields, "thinking": {"type": route.quirks.thinking_off_type}}
    if route.catalog_entry and not route.catalog_entry.optional_reasoning:
        return without(fields, "thinking", "reasoning")
    if dig(fields, "thinking.type") in _THINKING_OFF:
        return with_path(fields, "thinking.type", "disabled")
    return fields
