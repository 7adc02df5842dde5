"""Whether a route can take a request. `CHECKS` holds every test of a request that is ready to be sent."""

from collections.abc import Callable
from dataclasses import dataclass

from ..dialects.parts import Edits, Kind
from ..profiles.route import Route
from ..request.facts import RequestFacts
from ..store.outcomes import FailureKind
from .abilities import why_unable
from .failures import Failure
from .options import ESTIMATE_ERROR

MOSTLY = 0.8  # of a window


@dataclass(frozen=True, slots=True)
class Proposal:
    """A pruned request, and the route that it is about to be sent to."""

    facts: RequestFacts
    route: Route
    is_hop: bool  # the request did not name this route
    edits: Edits
    tokens: int  # as the provider is expected to count them
    window: int | None
    reserve: float  # the share of the window that is kept for the reply
    learnt_token_cap: int | None = None  # a minute, as one of the provider's refusals stated it


Check = Callable[[Proposal], Failure | None]


def why_refused(proposal: Proposal) -> Failure | None:
    """The failure of the first check that the proposal does not pass."""
    for check in CHECKS:
        failure = check(proposal)
        if failure:
            return failure
    return None


def _unfit(reason: str) -> Failure:
    return Failure(FailureKind.UNFIT, detail=reason)


def _continuation(proposal: Proposal) -> Failure | None:
    facts = proposal.facts
    if facts.conversation.is_continuation and facts.pinned_route not in (None, proposal.route.id):
        return _unfit("the request continues a reply that another route began")
    return None


def _abilities(proposal: Proposal) -> Failure | None:
    if not proposal.is_hop:
        return None
    conversation = proposal.facts.conversation
    reason = why_unable(
        proposal.route,
        tools=bool(conversation.tool_names),
        images=_sends_images(proposal),
        stateful=conversation.is_stateful,
    )
    return _unfit(reason) if reason else None


def _sends_images(proposal: Proposal) -> bool:
    for position, part in enumerate(proposal.facts.conversation.parts):
        sent = proposal.edits.get(position, part)
        if sent and sent.media and sent.kind is not Kind.OPAQUE:
            return True
    return False


def _token_rate(proposal: Proposal) -> Failure | None:
    cap = proposal.route.profile.limits.tokens_per_minute or proposal.learnt_token_cap
    if proposal.is_hop and cap and proposal.tokens > cap:
        return _unfit("the request is over its per-minute token cap")
    return None


def _window(proposal: Proposal) -> Failure | None:
    window = proposal.window
    if not window:
        return None
    if proposal.tokens > window:
        if not _is_refused_unseen(proposal, window):
            return None
    elif not _should_make_room(proposal, window):
        return None
    if proposal.route.quirks.truncates_silently and _is_mostly_preamble(proposal, window):
        fix = "raise OLLAMA_CONTEXT_LENGTH, or set limits.context if the server hides /api/ps"
        return _unfit(f"its server is known to have room for only {window // 1024}K tokens; {fix}")
    return Failure(FailureKind.OVERFLOW)


def _is_refused_unseen(proposal: Proposal, window: int) -> bool:
    """Whether a request that seems too long goes unsent. The estimate may be wrong, so mostly the provider decides."""
    if proposal.route.quirks.truncates_silently:
        return True
    is_new_to_session = proposal.is_hop and proposal.route.id != proposal.facts.pinned_route
    return is_new_to_session and proposal.tokens > window * (1 + ESTIMATE_ERROR)


def _compacting_would_help(proposal: Proposal) -> bool:
    facts = proposal.facts
    return facts.can_compact and not facts.identity.is_side_call and not proposal.route.passthrough


def _is_mostly_preamble(proposal: Proposal, window: int) -> bool:
    """Whether the system prompt and tools fill the window. No compaction shortens those."""
    return proposal.facts.conversation.fixed_tokens > MOSTLY * window


def _should_make_room(proposal: Proposal, window: int) -> bool:
    """Whether to ask for a compaction although the prompt fits.

    Where the reply shares the window, a full one would cut it short, and the client does not see that coming.
    """
    route = proposal.route
    if route.id != proposal.facts.pinned_route or not _compacting_would_help(proposal):
        return False
    if _is_mostly_preamble(proposal, window):
        return False
    whole = window
    if route.context and not route.quirks.truncates_silently:
        whole = route.context
    needed = proposal.reserve * window / 2
    return whole - proposal.tokens < min(needed, proposal.facts.conversation.max_tokens or needed)


# The window comes last, since a route that could never take the request is no reason to compact.
CHECKS: tuple[Check, ...] = (_continuation, _abilities, _token_rate, _window)
