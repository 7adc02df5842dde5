"""What a reading means some time later: how much is left by then, and how long a request would have to wait."""

import math
from dataclasses import dataclass

from ...core.durations import DAY, HOUR, MINUTE
from ...store.quota import Reading

SURELY_COUNTED = 0.9  # the share of an estimate of tokens that the provider is sure to count
TRUSTED_FOR = DAY  # a plan can be raised, and only a request would show it
LIMIT_TRUSTED_FOR = HOUR  # once the allowance is full again
_SMALLEST_PERCENT = 0.01


@dataclass(frozen=True, slots=True)
class Demand:
    """The size of one request, in tokens."""

    prompt: int
    uncached_prompt: int
    longest_reply: int

    def on(self, reading: Reading) -> float:
        """The least that the request takes of an allowance."""
        match reading.takes:
            case "prompt":
                return self.prompt * SURELY_COUNTED
            case "uncached_prompt":
                return self.uncached_prompt * SURELY_COUNTED
            case "prompt_and_reply":
                return self.prompt * SURELY_COUNTED + self.longest_reply
            case "one" if reading.unit == "percent":
                return _SMALLEST_PERCENT
            case "one":
                return 1
            case _:
                return 0


def left_at(reading: Reading, now: float) -> float | None:
    """What is left by `now` if nothing more was used, or None if that cannot be known."""
    if now >= reading.full_at:
        return reading.limit
    if not reading.is_steady or reading.limit is None:
        return reading.remaining
    return reading.remaining + _refill_rate(reading, reading.limit) * max(0, now - reading.time)


def wait_for(reading: Reading, needed: float, promised: float, now: float) -> float:
    """The seconds until an allowance has `needed` to spare, beside what is `promised` to requests under way.

    It is 0 if there is enough now or the reading is too old to say, and infinite if no wait would help.
    """
    left = left_at(reading, now)
    if not needed or left is None or _is_stale(reading, now):
        return 0
    if reading.limit and needed > reading.limit:
        return math.inf
    lacking = needed + promised - left - reading.rounded_to / 2
    if lacking <= 0:
        return 0
    if reading.is_steady and reading.limit:
        return lacking / _refill_rate(reading, reading.limit)
    return max(0, reading.full_at - now)


def _refill_rate(reading: Reading, limit: float) -> float:
    """Units a second. An allowance that was full shows no rate, and most refill in a minute."""
    used = limit - reading.remaining
    if used <= 0 or reading.full_at <= reading.time:
        return limit / MINUTE
    return used / (reading.full_at - reading.time)


def _is_stale(reading: Reading, now: float) -> bool:
    """A reading from the future is stale too: the clock was set back."""
    trusted_until = min(reading.time + TRUSTED_FOR, reading.full_at + LIMIT_TRUSTED_FOR)
    return not reading.time - MINUTE <= now <= trusted_until
