"""When a request that came with a login may leave it for a fallback, and whose error the client hears."""

from ..dialects.parts import Kind
from ..profiles.route import Route
from ..request.facts import RequestFacts
from ..store.outcomes import FailureKind
from .failures import Failure
from .no_route import FailedRoute

_LIMITS = (FailureKind.QUOTA, FailureKind.RATE_LIMIT, FailureKind.NO_CREDIT)
_VENDORS_COMPACTION = ("compaction", "compaction_trigger")


def is_token_refused(failure: Failure) -> bool:
    """OpenCode must see these as they came, whatever they say, so that it can refresh its token."""
    return failure.status in (401, 403)


def is_plan_limit(failure: Failure) -> bool:
    """The one kind of failure that moves a request off its login, or starts a cooldown there."""
    return failure.kind in _LIMITS and not is_token_refused(failure)


def why_bound_to_login(facts: RequestFacts, hop: Route) -> str | None:
    """Why a hop would carry what is the login's alone."""
    if not facts.has_login:
        return None
    parts = facts.conversation.parts
    if any(part.kind is Kind.OPAQUE and part.name in _VENDORS_COMPACTION for part in parts):
        return "only the login's vendor can read or make its encrypted summary"
    if hop.passthrough and any(part.seal for part in parts):
        return "with `passthrough` it would get the login's encrypted reasoning"
    return None


def vendors_answer(failed: list[FailedRoute]) -> FailedRoute | None:
    """A login's error, if it is what the client should hear. OpenCode knows its vendors' errors best."""
    has_fallback = any(not each.route.provider.is_login and each.kind != FailureKind.UNFIT for each in failed)
    for each in failed:
        if each.route.provider.is_login and each.failure and _goes_as_it_came(each.failure, has_fallback):
            return each
    return None


def _goes_as_it_came(failure: Failure, has_fallback: bool) -> bool:
    if is_token_refused(failure):
        return True
    is_told_alike_for_all = failure.kind in (FailureKind.OVERFLOW, FailureKind.SAFETY_STOP)
    if is_told_alike_for_all or not failure.status:
        return False
    return not (has_fallback and is_plan_limit(failure))
