"""What the user is told of spending caps."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from ..core.durations import duration
from ..core.money import dollars
from ..profiles.route import Route
from ..store.outcomes import FailureKind
from .caps import JOB_CAP, Limit, Standing
from .failures import AttemptError, Failure

_ADJECTIVES = {"session": "session", "day": "daily", "month": "monthly"}
_WHEN = {"session": "in this session and its subagents", "day": "today", "month": "this month"}


@dataclass(frozen=True, slots=True)
class CapFailure(Failure):
    """A cap kept a request from being sent. It is of the kind `unfit`, and so no fault of the route."""

    explanation: tuple[str, ...] = ()  # lines for the user


def _refusal(reason: str, explanation: Sequence[str]) -> AttemptError:
    return AttemptError(CapFailure(FailureKind.UNFIT, detail=reason, explanation=tuple(explanation)))


def cap_name(limit: Limit) -> str:
    if limit.setting == JOB_CAP:
        return "job's spending cap"
    name = f"{_ADJECTIVES[limit.period]} spending cap"
    if limit.routes:
        return f"{name} on {limit.routes[0]}"
    if limit.provider:
        return f"{name} on {limit.provider}"
    return name


def standing_text(standing: Standing, now: float) -> str:
    """What was spent, when the cap resets and how to raise it."""
    limit = standing.limit
    state = "reached"
    if not standing.is_reached:
        state = f"{int(round(standing.spent / limit.dollars * 100, 6))}% used"
    used = f"{dollars(standing.spent)} of {dollars(limit.dollars)} spent {_WHEN[limit.period]}"
    if limit.setting == JOB_CAP:
        return f"The {cap_name(limit)} is {state}: {used}. To allow more, add the job again with a larger `{JOB_CAP}`."
    raising = f"To raise it, set `{limit.setting}` in {limit.place}; that applies at once."
    return f"The {cap_name(limit)} is {state}: {used}. {_reset_text(standing, now)} {raising}"


def _reset_text(standing: Standing, now: float) -> str:
    if standing.limit.dollars == 0:
        return "A cap of 0 allows no paid request."
    if standing.resets_at is None:
        return "A new session starts from zero."
    moment = datetime.fromtimestamp(standing.resets_at).astimezone().strftime("%a %d %b %H:%M %Z")
    return f"It resets in {duration(standing.resets_at - now)} ({moment})."


def reached_error(standings: Sequence[Standing], now: float) -> AttemptError:
    reason = f"the {cap_name(standings[0].limit)} is reached"
    return _refusal(reason, [standing_text(standing, now) for standing in standings])


def unpriced_error(route: Route, limit: Limit) -> AttemptError:
    problem = f"{route.id} has no known price, so the {cap_name(limit)} (`{limit.setting}`) could not count it."
    profile = f'{{provider: {route.provider.id}, model: "{route.model}", cost: {{input: 3, output: 15}}}}'
    fix = f"Give it a profile in {limit.place}, with its dollars per million tokens (0 if it is free): {profile}"
    return _refusal("it has no known price, and a spending cap applies", [f"{problem} {fix}"])


def uncountable_call_error(limit: Limit) -> AttemptError:
    problem = f"This call is not billed by the token, so the {cap_name(limit)} could not count it."
    fix = f"Send it straight to the provider, or remove `{limit.setting}` from {limit.place}."
    return _refusal("its cost cannot be counted, and a spending cap applies", [f"{problem} {fix}"])


def uncounted_error(limit: Limit, problem: str) -> AttemptError:
    cause = f"The {cap_name(limit)} cannot be kept, so no paid request is sent: {problem}."
    fix = f"Mend that, or remove `{limit.setting}` from {limit.place}."
    return _refusal("spending cannot be counted, and a cap applies", [f"{cause} {fix}"])


def crowded_error() -> AttemptError:
    reason = "requests under way may use up a spending cap"
    return _refusal(reason, [f"{reason.capitalize()}."])
