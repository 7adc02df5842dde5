"""Reads what a provider says that a request used and cost. A figure that cannot be true counts as not given.

Zen states `cost`, which a stream sends after its end marker. OpenRouter states `usage.cost`; with the user's own
key (`is_byok`) that is only its fee, so the upstream cost is added. xAI states `usage.cost_in_usd_ticks`.
"""

from ..core.jsonio import Json, as_count, as_object, dig
from .events import Usage

MOST_TOKENS = 20_000_000  # of one kind in one request; twice the largest window
MOST_DOLLARS = 1000  # for one request
TICKS_PER_DOLLAR = 1e10  # xAI's unit


def _tokens(fields: object, *paths: str) -> int:
    """The first believable count at any of the paths."""
    for path in paths:
        count = as_count(dig(fields, path))
        if 0 < count <= MOST_TOKENS:
            return count
    return 0


def read_openai_usage(fields: object, input_name: str, output_name: str) -> Usage:
    """Both OpenAI dialects count cached tokens within the input, under different names."""
    details = dig(fields, f"{input_name}_details")
    prompt = _tokens(fields, input_name)
    usage = Usage(
        cached=_tokens(details, "cached_tokens") or _tokens(fields, "prompt_cache_hit_tokens", "cached_tokens"),
        written=_tokens(details, "cache_write_tokens") or _tokens(fields, "cache_creation_input_tokens"),
        output=_tokens(fields, output_name),
        reasoning=_tokens(fields, f"{output_name}_details.reasoning_tokens"),
        written_1h=_tokens(details, "cache_write_tokens_details.ttl_1h_tokens"),
        written_12h=_tokens(details, "cache_write_tokens_details.ttl_12h_tokens"),
    )
    in_cache = usage.cached + usage.written
    usage.fresh = max(0, prompt - in_cache)
    unlisted = _tokens(fields, "total_tokens") - prompt - usage.output
    if not prompt or unlisted <= 0:
        return usage
    if unlisted == in_cache:  # a gateway that counts the cache beside the prompt
        usage.fresh = prompt
    else:  # Gemini and xAI leave thinking out of the output, and bill it all the same
        usage.output += unlisted
        usage.reasoning = max(usage.reasoning, unlisted)
    return usage


def read_messages_usage(fields: Json) -> Usage:
    return Usage(
        fresh=_tokens(fields, "input_tokens"),
        cached=_tokens(fields, "cache_read_input_tokens"),
        written=_tokens(fields, "cache_creation_input_tokens"),
        output=_tokens(fields, "output_tokens"),
        reasoning=_tokens(fields, "output_tokens_details.thinking_tokens", "thinking_tokens"),
        written_1h=_tokens(fields, "cache_creation.ephemeral_1h_input_tokens"),
    )


def read_any_usage(fields: Json) -> Usage:
    """The usage of a call that was only relayed, whose format is known only by its names."""
    if "promptTokenCount" in fields:
        return read_gemini_usage(fields)
    if "input_tokens" in fields:
        return read_openai_usage(fields, "input_tokens", "output_tokens")
    if "prompt_tokens" in fields:
        return read_openai_usage(fields, "prompt_tokens", "completion_tokens")
    return Usage(fresh=_tokens(fields, "total_tokens"))  # some embeddings


def read_gemini_usage(fields: Json) -> Usage:
    prompt = _tokens(fields, "promptTokenCount") + _tokens(fields, "toolUsePromptTokenCount")
    cached = _tokens(fields, "cachedContentTokenCount")
    thoughts = _tokens(fields, "thoughtsTokenCount")
    output = _tokens(fields, "candidatesTokenCount") + thoughts
    return Usage(fresh=max(0, prompt - cached), cached=cached, output=output, reasoning=thoughts)


def stated_cost(payload: Json) -> float | None:
    """The dollars that an event or a whole reply says were charged."""
    usage = as_object(payload.get("usage") or dig(payload, "response.usage"))
    if "cost" in payload:  # Zen's own, beside the usage of whoever served the request
        return _dollars(payload["cost"])
    if "cost_in_usd_ticks" in usage:
        return _dollars(usage["cost_in_usd_ticks"], TICKS_PER_DOLLAR)
    cost = _dollars(usage.get("cost"))
    if cost is None or usage.get("is_byok") is not True:
        return cost
    # With the user's own key OpenRouter charges only a fee, and the key's provider bills the rest.
    upstream = _dollars(dig(usage, "cost_details.upstream_inference_cost"))
    if upstream is None:
        return None
    return cost + upstream


def _dollars(value: object, units_per_dollar: float = 1) -> float | None:
    if not isinstance(value, int | float | str) or isinstance(value, bool):
        return None
    try:
        dollars = float(value) / units_per_dollar
    except (ValueError, OverflowError):
        return None
    if 0 <= dollars <= MOST_DOLLARS:
        return dollars
    return None
