"""What pings would have saved over a session's recorded requests, and what those that were sent did save."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from ...core.jsonio import Json
from ...dialects.events import Usage
from .renewal import cached_prefix
from .rule import Awaited, Pause, Terms, pings_during


@dataclass(frozen=True, slots=True)
class Step:
    """One answered request of a session."""

    time: float  # of its start, in seconds
    route: str
    usage: Usage
    terms: Terms | None
    awaited: Awaited | None  # None: its cache is not one to renew
    starts_afresh: bool = False  # it does not extend the request before it
    steps_share: float = 0

    @property
    def pause(self) -> Pause | None:
        """The pause that follows it, if its cache could be kept through that."""
        if self.terms is None or self.awaited is None:
            return None
        return Pause(self.awaited, cached_prefix(self.usage, self.terms), self.steps_share)


@dataclass(slots=True)
class Balance:
    """Pings, and the misses that they spare."""

    pings: int = 0
    pings_usd: float = 0
    misses_avoided: int = 0
    misses_usd: float = 0

    @property
    def net_usd(self) -> float:
        return self.misses_usd - self.pings_usd

    def figures(self) -> Json:
        return {
            "pings": self.pings,
            "pings_usd": round(self.pings_usd, 6),
            "misses_avoided": self.misses_avoided,
            "net_usd": round(self.net_usd, 6),
        }

    def add_pings(self, count: int, usd: float) -> None:
        self.pings += count
        self.pings_usd += usd

    def add_avoided_miss(self, tokens: int, after: Step) -> None:
        if tokens > 0 and after.terms and after.pause:
            self.misses_avoided += 1
            self.misses_usd += after.terms.miss_usd(tokens, after.pause)

    def simulate(self, steps: Sequence[Step], now: float = math.inf) -> None:
        """Applies the rule to each pause of one session, and to the time from its last request until `now`."""
        for step, following in zip_longest(steps, steps[1:]):
            pause = step.pause
            if step.terms is None or pause is None:
                continue
            prefix = pause.prefix
            seconds = now - step.time
            if following:
                seconds = following.time - step.time
            pings = pings_during(seconds, step.terms, pause)
            self.add_pings(pings, pings * step.terms.ping_usd(prefix))
            if following and is_rescued(step, step.time + pings * step.terms.interval, following):
                self.add_avoided_miss(min(prefix, following.usage.input) - following.usage.cached, step)


def is_rescued(step: Step, renewed_at: float, following: Step) -> bool:
    """Whether `following` came too late for the cache that `step` left, but in time for its last renewal."""
    if step.terms is None or following.route != step.route or following.starts_afresh:
        return False
    return step.time + step.terms.lifetime < following.time <= renewed_at + step.terms.lifetime
