"""The ways in which a model or provider departs from its dialect. The values live in data files."""

from typing import Annotated, Any, Literal

from .schema import Folded, Level, Section


class Quirks(Section):
    old_reasoning: Annotated[Literal["stub", "drop", "keep"], Folded] = "stub"
    keeps_turn_reasoning: bool = False  # reasoning since the user last spoke must go back whole
    binds_history: bool = False  # any edit to earlier messages invalidates later thinking
    reasoning_field: Literal["reasoning_content", "reasoning", "none"] | None = None
    reasoning_required: bool = False
    call_signature: str | None = None  # placeholder for calls that another model made
    call_id_pattern: str | None = None
    call_id_length: int = 24  # of a replacement
    unique_call_ids: bool = False
    message_keys: tuple[str, ...] | None = None
    strict_turns: bool = False  # the assistant must speak between a result and the user, and may not be silent
    thinking_chunks: bool = False  # in chat, reasoning is part of `content`, which other clients cannot read
    thinking_type: Literal["enabled", "adaptive"] | None = None  # the only one it takes, in Messages
    standard_fields_only: bool = False
    rejected_fields: tuple[str, ...] = ()
    max_tokens_field: str | None = None
    max_temperature: float | None = None
    effort_field: str | None = None  # dotted path, where it is not the dialect's own
    default_effort: Level | None = None
    thinks_by_default: bool = False
    effort_breaks_cache: bool = False
    cache: Annotated[Literal["prefix", "breakpoints", "none"], Folded] = "prefix"
    truncates_silently: bool = False  # drops the start of a long prompt; its real window is asked of the server
    retention_fields: dict[str, dict[str, Any]] | None = None  # by privacy floor, the fields that enforce it
