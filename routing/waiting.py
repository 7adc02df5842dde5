"""When a turn that found every route spent can go on, and what the user is told of that."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from ..core.durations import duration
from ..core.errors import RequestError
from ..dialects.parts import Kind, Part
from ..opencode.requests.prompts import is_user_speech
from ..opencode.requests.retry_text import final_text
from ..profiles.route import Route
from ..store.outcomes import FailureKind
from ..store.records import Cooldown
from .caps import Standing, is_metered

WAIT_HEADER = "x-tokenweir-wait"
MOST_WAITS = 5  # for one prompt
NOTE = "Continue from where you left off. The last request failed because no model was available, and one is now."
_ALLOWANCES = (FailureKind.QUOTA, FailureKind.RATE_LIMIT)
_RETRY_AT_ONCE = {"retry-after": "1"}


@dataclass(frozen=True, slots=True)
class Wish:
    """What the plugin, or an unattended job's server, says about waiting."""

    has_plugin: bool
    is_on: bool
    by_retry: bool  # `opencode run` in version 1 exits on a final error, so the plugin holds a retry instead


def wish_of(headers: Mapping[str, str], resumes_unasked: bool) -> Wish:
    words = headers.get(WAIT_HEADER, "").split()
    is_on = bool(words) and (resumes_unasked or "on" in words)
    return Wish(bool(words), is_on, is_on and "retry" in words)


def usable_at(route: Route, cooldown: Cooldown | None, caps_reached: Iterable[Standing]) -> float:
    """When no spent allowance or cap stands in the route's way: 0 if none does, and infinity if time cannot help."""
    times = [_end_of_cap(cap) for cap in caps_reached if is_metered(route) and cap.limit.covers(route)]
    if cooldown and (cooldown.kind in _ALLOWANCES or route.provider.is_login):
        times.append(cooldown.spent_until or cooldown.until)
    return max(times, default=0)


def _end_of_cap(cap: Standing) -> float:
    if cap.resets_at is None or cap.limit.dollars == 0:
        return math.inf
    return cap.resets_at


def when_text(back_at: float, now: float) -> str:
    moment = datetime.fromtimestamp(back_at).astimezone().strftime("%a %d %b %H:%M %Z")
    return f"in {duration(back_at - now)} ({moment})"


def waits_so_far(parts: Sequence[Part]) -> int:
    """How often a job has started this turn again, by its notes since the user last spoke."""
    waits = 0
    for part in reversed(parts):
        if is_user_speech(part) and NOTE not in part.text:
            break
        if part.kind is Kind.USER and NOTE in part.text:
            waits += 1
    return waits


def offer_text(wish: Wish, when: str, waits: int) -> str:
    if waits >= MOST_WAITS:
        return f"This turn has waited {waits} times. To have it go on by itself {when}, type `/weir wait`."
    if wish.is_on or waits:
        return f"This turn will go on by itself {when}, or sooner if a route returns."
    return f"To have this turn go on by itself {when}, type `/weir wait`, or start with `tokenweir run --wait`."


def with_offer(error: RequestError, wish: Wish, offer: str) -> RequestError:
    """The refusal with a last line on waiting. One that the client will retry within a minute needs none."""
    message = f"{error}\n{final_text(offer)}"
    if wish.by_retry and error.status != 503:
        return RequestError(message, 429, error.code, _RETRY_AT_ONCE)
    if error.status == 429:
        return error
    return RequestError(message, error.status, error.code, error.headers)
