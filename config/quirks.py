"""The ways in which a model or provider departs from its dialect. The values live in data files."""

from typing import Annotated, Any, Literal

from pydantic import PositiveInt

from .schema import Folded, Level, Section


class Quirks(Section):
    """What one model or provider demands beyond its dialect. The defaults describe one that demands nothing.

    A hop is a request sent to another route than the one for which the client wrote it.
    """

    old_reasoning: Annotated[Literal["stub", "drop", "keep"], Folded] = "stub"
    """What pruning may do with old reasoning: put a stub in its place, drop it, or nothing."""

    keeps_turn_reasoning: bool = False
    """Reasoning since the user last spoke must go back whole."""

    binds_history: bool = False
    """Any edit to earlier messages invalidates later thinking, so cuts come only between turns."""

    reasoning_field: Literal["reasoning_content", "reasoning", "none"] | None = None
    """The one field of a chat message from which it reads reasoning. `none` if it refuses both."""

    reasoning_required: bool = False
    """Every assistant message must have that field, so a missing one is padded."""

    call_signature: str | None = None
    """The placeholder signature that it wants on calls that another model made."""

    call_id_pattern: str | None = None
    """A regular expression that a whole call id must match. Other ids are replaced."""

    call_id_length: int = 24
    """How many characters a replacement id has."""

    unique_call_ids: bool = False
    """It refuses a history in which a call id repeats."""

    message_keys: tuple[str, ...] | None = None
    """The only keys that a chat message may have. On a hop, others are removed."""

    strict_turns: bool = False
    """The assistant must speak between a result and the user, and may not be silent."""

    one_system_message: bool = False
    """It takes one system message, at the start."""

    refuses_prefill: bool = False
    """It refuses a history that ends with the assistant's words."""

    refuses_blank_text: bool = False
    """It refuses a blank message or text block, and a reply that is only reasoning."""

    plain_schema_root: bool = False
    """It refuses a tool whose schema has `anyOf`, `oneOf` or `allOf` at its root."""

    refuses_forced_tool: bool = False
    """It refuses a `tool_choice` that forces a call. On a hop, the call is asked for in words."""

    thinking_fixes_sampling: bool = False
    """While it thinks, it refuses `temperature`, `top_p` and `top_k`."""

    needs_own_dialect: Literal["always", "with_tools"] | None = None
    """When a hop must use the model's own dialect, although its provider also takes the client's."""

    unasked_usage: str | None = None
    """The dotted path at which its chat streams state usage unasked. Its clients look for it only there."""

    thinking_chunks: bool = False
    """In chat, its reasoning is part of `content`, which other clients cannot read."""

    thinking_type: Literal["enabled", "adaptive"] | None = None
    """The only `thinking.type` that it takes in Messages."""

    thinking_off_type: str | None = None
    """The `thinking.type` that turns its thinking off in Messages, where that is not `disabled`."""

    standard_fields_only: bool = False
    """It refuses fields that its dialect does not define. On a hop, they are removed."""

    accepted_fields: tuple[str, ...] = ()
    """Fields that it takes beyond its dialect's. If `prompt_cache_key` is one, a hop gets a key."""

    rejected_fields: tuple[str, ...] = ()
    """Further top-level fields to remove on a hop."""

    max_tokens_field: str | None = None
    """Its name, in chat, for the limit on the reply."""

    max_temperature: float | None = None
    """The highest temperature that it takes. On a hop, a higher one is lowered to this."""

    effort_field: str | None = None
    """The dotted path of the effort in chat, where it is not the dialect's own."""

    effort_budgets: dict[str, int] | None = None
    """The tokens of thinking that stand for each effort, where Gemini's format must give a budget and not a level."""

    default_effort: Level | None = None
    """The effort that it uses when none is sent."""

    thinks_by_default: bool = False
    """It reasons when no effort is sent, so asking for `low` saves tokens."""

    effort_breaks_cache: bool = False
    """A change of effort loses its cache, so effort is decided once for each session and role."""

    cache: Annotated[Literal["prefix", "breakpoints", "marks", "none"], Folded] = "prefix"
    """How it caches prompts: by any shared prefix, up to an earlier request's end, up to a mark, or not at all."""

    cache_lifetime: PositiveInt | None = None
    """The seconds after which an unused cache entry is gone. Where that is unknown, no pause is taken to lose it."""

    cache_least_lifetime: PositiveInt | None = None
    """The seconds for which an unused entry is promised to last, where it may last longer."""

    cache_renewal: Literal["max_tokens", "prewarm"] | None = None
    """How its host documents renewing a cache with no output: in Messages by `max_tokens: 0`, or in Responses."""

    truncates_silently: bool = False
    """It drops the start of a long prompt without an error, so its real window is asked of the server."""

    retention_fields: dict[str, dict[str, Any]] | None = None
    """By privacy floor, the request fields with which it enforces that floor."""
