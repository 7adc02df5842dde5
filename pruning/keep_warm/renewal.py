"""Which requests may have their cache renewed, and the ping that each provider documents for it."""

from collections.abc import Iterable

from ...config.settings import Prune
from ...core.jsonio import Json, dig, dumps, loads, with_path, without
from ...dialects.events import FinishReason, Usage
from ...dialects.parts import Kind, Part
from ...profiles.pricing import PER_MILLION
from ...profiles.route import Route
from ...request.facts import RequestFacts
from ..policy import is_watched, tariff_of, why_unpruned
from ..warmth import asked_lifetime
from .rule import Awaited, Terms

WHOLE_HIT = 0.9  # of the prefix; a cache may count in blocks
_STEP_KINDS = (Kind.CALL, Kind.RESULT, Kind.REASONING)
_DIALECT_OF = {"max_tokens": "messages", "prewarm": "responses"}
# Messages wants its longest lifetime on the earliest marks, so the history need not be searched.
_LIFETIME_FIELDS = ("system", "cache_control", "prompt_cache_options")


def terms_of(route: Route, settings: Prune) -> Terms | None:
    """None for a route whose cache is never renewed."""
    if _is_rationed(route) or route.passthrough:
        return None
    quirks = route.quirks
    lifetime = quirks.cache_least_lifetime or quirks.cache_lifetime
    if not (quirks.cache_renewal and lifetime and route.cost):
        return None
    return Terms(lifetime, tariff_of(route, settings), route.cost.input * PER_MILLION, _cut_after(route, settings))


def _cut_after(route: Route, settings: Prune) -> tuple[Awaited, ...]:
    if why_unpruned(route, settings) or is_watched(route, settings):
        return ()
    if route.quirks.binds_history:
        return (Awaited.USER,)
    return tuple(Awaited)


def _is_rationed(route: Route) -> bool:
    """Whether a ping would use up an allowance, and save no money. Any plan or login belongs here."""
    return route.provider.subscription or not route.paid


def thinks_on_a_budget(route: Route, effort: str) -> bool:
    """Whether a request that is known only by its effort had a thinking budget, which rules out a ping."""
    return route.quirks.thinking_type == "enabled" and effort not in ("", "none", "default")


def awaited_after(is_subagent: bool, called_tools: bool) -> Awaited | None:
    """None if the session is over, as a subagent's is once it has answered."""
    if called_tools:
        return Awaited.TOOL
    if is_subagent:
        return None
    return Awaited.USER


def awaited_by(facts: RequestFacts, route: Route, reason: FinishReason | None, settings: Prune) -> Awaited | None:
    """What the session waits for after a whole reply. None if its cache is not one to renew."""
    terms = terms_of(route, settings)
    identity = facts.identity
    if terms is None or identity.is_side_call:
        return None
    is_one_shot = not (identity.from_opencode and facts.conversation.tool_names)
    if is_one_shot or not _can_be_renewed(facts.conversation.fields, route, terms):
        return None
    return awaited_after(identity.parent is not None, reason == "calls")


def steps_share(parts: Iterable[Part], fixed_tokens: int, sent_tokens: int) -> float:
    """How much of what was sent is neither the system prompt, the tools, nor anyone's own words."""
    words = sum(part.tokens for part in parts if part.kind not in _STEP_KINDS)
    return round(max(0, 1 - (fixed_tokens + words) / max(1, sent_tokens)), 2)


def cached_prefix(usage: Usage, terms: Terms) -> int:
    """The tokens that a request left in the cache."""
    if terms.tariff.kind == "marks":
        return usage.cached + usage.written
    return usage.input


def ping_body(sent: bytes, dialect: str, route: Route, terms: Terms) -> bytes | None:
    """The request that was sent, changed only so that it asks for no output. None if the provider would refuse that."""
    method = route.quirks.cache_renewal or ""
    fields: Json = loads(sent)
    if dialect != _DIALECT_OF.get(method) or not _can_be_renewed(fields, route, terms):
        return None
    fields = without(fields, "stream", "stream_options")
    if method == "prewarm":
        return dumps(with_path(fields, "prompt_cache_options.prewarm", True))
    return dumps(fields | {"max_tokens": 0})


def was_renewed(usage: Usage, prefix: int) -> bool:
    """Whether a ping found the prefix in the cache, at a host that understood it and so wrote no reply."""
    return usage.cached >= WHOLE_HIT * prefix and not usage.output


def _can_be_renewed(fields: Json, route: Route, terms: Terms) -> bool:
    """A field that stands in the way cannot be dropped, since that would change the prefix."""
    if asked_lifetime(dumps([fields.get(name) for name in _LIFETIME_FIELDS])) > terms.lifetime:
        return False
    if route.quirks.cache_renewal == "prewarm":
        return not (fields.get("conversation") or fields.get("background"))  # a ping must leave nothing behind
    has_budget = dig(fields, "thinking.type") == "enabled"
    has_format = bool(dig(fields, "output_config.format") or fields.get("output_format"))
    forces_a_tool = dig(fields, "tool_choice.type") in ("any", "tool")
    return not (has_budget or has_format or forces_a_tool)
