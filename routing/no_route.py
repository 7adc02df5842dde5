"""What the user is told when no route answered."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from operator import itemgetter

from ..core.durations import duration
from ..core.errors import RequestError
from ..opencode.requests.retry_text import final_text
from ..profiles.route import Route
from ..store.outcomes import FailureKind
from ..store.records import Cooldown
from .cap_text import CapFailure
from .chain import Chain
from .failures import CLASSES, Failure
from .way_out import Means, advice

WORTH_WAITING = 60  # seconds; OpenCode 1 sleeps through any Retry-After, and `opencode run` says nothing meanwhile
_NAMED_AT_MOST = 8
_CALLERS_MISTAKES = (FailureKind.BAD_REQUEST, FailureKind.FOREIGN_REASONING)
_TOO_LARGE = (FailureKind.TOO_LARGE_FOR_RATE, FailureKind.OVERFLOW)


@dataclass(frozen=True, slots=True)
class FailedRoute:
    """A route that did not answer: it failed just now, or it was in a cooldown."""

    route: Route
    failure: Failure | None = None
    cooldown: Cooldown | None = None

    @property
    def kind(self) -> FailureKind:
        cause = self.failure or self.cooldown
        return FailureKind(cause.kind) if cause else FailureKind.UNFIT

    @property
    def was_tried(self) -> bool:
        return self.failure is not None and self.kind != FailureKind.UNFIT

    @property
    def reason(self) -> str:
        cause = self.failure or self.cooldown
        return cause.reason if cause else ""

    @property
    def cap_lines(self) -> tuple[str, ...]:
        """What the user is told, if a spending cap kept the request from the route."""
        if isinstance(self.failure, CapFailure):
            return self.failure.explanation
        return ()

    @property
    def back_at(self) -> float | None:
        """When its provider said it would answer again."""
        if self.cooldown is None:
            return None
        if self.failure and self.failure.wait:
            return self.cooldown.since + self.failure.wait
        return self.cooldown.spent_until or None


def decisive(failed_routes: list[FailedRoute]) -> list[FailedRoute]:
    """The failures as they should be weighed, with refusals set aside while the first route may answer in a moment.

    Until then, a fallback's refusal is no reason to compact or give up.
    """
    if not failed_routes:
        return failed_routes
    first = failed_routes[0].failure
    if first and first.traits.transient and _is_short(first.wait):
        return [_refusal_set_aside(failed) for failed in failed_routes]
    return failed_routes


def _is_short(wait: float | None) -> bool:
    return wait is None or wait <= WORTH_WAITING


def _refusal_set_aside(failed: FailedRoute) -> FailedRoute:
    if failed.kind not in (FailureKind.OVERFLOW, *_CALLERS_MISTAKES):
        return failed
    return FailedRoute(failed.route, Failure(FailureKind.UNFIT, detail=CLASSES[failed.kind].words))


def relayable(failed_routes: list[FailedRoute]) -> FailedRoute | None:
    """The failure to pass on as it came: the caller's own mistake, or the only route's error."""
    for failed in failed_routes:
        if failed.kind in _CALLERS_MISTAKES:
            return failed
    eligible = [failed for failed in failed_routes if failed.kind != FailureKind.UNFIT]
    if len(eligible) != 1:
        return None
    (only,) = eligible
    if only.failure and _serves_the_client(only.failure):
        return only
    return None


def _serves_the_client(failure: Failure) -> bool:
    """Whether the provider sent an error that the client would act on better than on one of ours."""
    is_providers_error = failure.status >= 400 or failure.status == 200
    if not is_providers_error or failure.kind in _TOO_LARGE:
        return False
    if failure.kind == FailureKind.QUOTA and failure.wait:
        return False
    return _is_short(failure.wait)


def overflow_error(failed_routes: list[FailedRoute], can_compact: bool) -> RequestError:
    """The error for a conversation that is too long: it asks the client to compact, if that can still help."""
    overflows = [failed for failed in failed_routes if failed.kind == FailureKind.OVERFLOW]
    routes = ", ".join(failed.route.id for failed in overflows)
    if can_compact:
        # In the words by which both versions of OpenCode know to compact.
        message = (
            f"tokenweir: prompt is too long: the maximum context length is too small on {routes}, even after pruning."
        )
        said = " ".join(failed.failure.message for failed in overflows if failed.failure and failed.failure.body)
        return RequestError(f"{message} {said}".strip(), 400, "context_length_exceeded")
    advice = "Start a new session, or pick a model with a larger window."
    return RequestError(
        f"tokenweir: compacting cannot make this conversation fit {final_text(routes)}. {advice}", 400, "does_not_fit"
    )


def is_stopped_by_cap(failed_routes: list[FailedRoute], own_route: str, can_compact: bool) -> bool:
    """Whether a cap is what the user must hear of. Not so if a retry or a compaction may mend the session's route."""
    if not any(failed.cap_lines for failed in failed_routes):
        return False
    own = next((failed for failed in failed_routes if failed.route.id == own_route), None)
    if own is None or own.failure is None:
        return True
    if own.kind == FailureKind.OVERFLOW:
        return not can_compact
    may_pass = own.failure.traits.transient and _is_short(own.failure.wait)
    return not (may_pass or own.kind in _CALLERS_MISTAKES)


def cap_error(failed_routes: list[FailedRoute], from_opencode: bool, now: float) -> RequestError:
    """The error that says which cap stands in the way, and why no other route took over. No client retries it."""
    lines = _cap_lines(failed_routes)
    others = [failed for failed in failed_routes if not failed.cap_lines]
    if others:
        lines += ["No other route can answer:", *_route_lines(others, from_opencode, now)]
    message = "tokenweir: " + "\n".join(lines)
    if from_opencode:
        message = final_text(message)
    return RequestError(message, 402, "spending_cap", {"x-should-retry": "false"})


def _cap_lines(failed_routes: list[FailedRoute]) -> list[str]:
    lines = [line for failed in failed_routes for line in failed.cap_lines]
    return list(dict.fromkeys(lines))[:_NAMED_AT_MOST]


def no_route_error(
    failed_routes: list[FailedRoute], chain: Chain, means: Means, from_opencode: bool, now: float
) -> RequestError:
    """The error that says what became of each route, which will be back first, and what to do meanwhile."""
    lines = ["tokenweir: no route can answer now.", *_route_lines(failed_routes, from_opencode, now)]
    if not failed_routes:
        lines.append(_why_chain_is_empty(chain, from_opencode))
    wait = None
    returning = [(failed.back_at, failed.route.id) for failed in failed_routes if failed.back_at]
    if returning:
        back_at, route_id = min(returning, key=itemgetter(0))
        wait = back_at - now
        lines.append(f"First to return: {route_id}, in {duration(wait)}.")
    lines += _cap_lines(failed_routes)
    lines += advice([(failed.route, failed.kind) for failed in failed_routes], chain, means, from_opencode)
    message = "\n".join(lines)
    if from_opencode:
        message = final_text(message)
    if any(CLASSES[failed.kind].transient and not failed.back_at for failed in failed_routes):
        return RequestError(message, 503, "no_route")
    return _error_for_wait(message, wait, from_opencode)


def _error_for_wait(message: str, wait: float | None, from_opencode: bool) -> RequestError:
    """An error that the client retries only if the wait is short."""
    final = {"x-should-retry": "false"}
    if wait is None:
        return RequestError(message, 400, "no_route", final)
    retry_after = {"retry-after": str(max(1, math.ceil(wait)))}
    if _is_short(wait):
        return RequestError(message, 429, "no_route", retry_after)
    # OpenCode retries a 429 for over a minute before it shows anything, and ends the turn on a 400 at once.
    if from_opencode:
        return RequestError(message, 400, "no_route", final)
    return RequestError(message, 429, "no_route", final | retry_after)


def _route_lines(failed_routes: list[FailedRoute], from_opencode: bool, now: float) -> list[str]:
    lines = [
        f"- {failed.route.id}: {_reason_shown(failed, from_opencode)}{_when_back(failed, now)}"
        for failed in failed_routes[:_NAMED_AT_MOST]
    ]
    if len(failed_routes) > _NAMED_AT_MOST:
        lines.append("- and more; see `tokenweir status`")
    return lines


def _why_chain_is_empty(chain: Chain, from_opencode: bool) -> str:
    reason = "No model that you can use is able to take this request."
    if chain.held_by_privacy:
        reason = "Every model that could take this request is below your privacy.minimum."
    if from_opencode or not chain.takes_spares:
        return reason
    return f"{reason} Zen's free models admit only OpenCode; OpenRouter's join once OPENROUTER_API_KEY is set."


def _reason_shown(failed: FailedRoute, from_opencode: bool) -> str:
    """Why a route failed, without the provider's error code if OpenCode will read it.

    OpenCode acts on such codes wherever they appear: it retries, compacts, or shows its own text.
    """
    if not from_opencode or (failed.failure and not failed.failure.status):
        return failed.reason
    return CLASSES[failed.kind].words


def _when_back(failed: FailedRoute, now: float) -> str:
    if not failed.back_at:
        return ""
    moment = datetime.fromtimestamp(round(failed.back_at), UTC).strftime("%a %H:%M UTC")
    return f", back in {duration(failed.back_at - now)} ({moment})"
