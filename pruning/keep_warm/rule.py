"""Whether the next ping is expected to save more than it costs."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from ..cache import Tariff

LONGEST_MARGIN = 30  # seconds before the cache expires, at which a ping goes out
MOST_PINGS = 24  # in one pause, however cheap they are


class Awaited(StrEnum):
    """What a session waits for after a reply. The values are stored in the ledger."""

    USER = "user"
    TOOL = "tool"  # a subagent is one too


@dataclass(frozen=True, slots=True)
class Prior:
    """How long pauses last: a share of them never ends, and the rest follow a Lomax distribution."""

    never: float
    scale: float  # seconds
    shape: float

    def outlasts(self, seconds: float) -> float:
        """The chance that a pause is longer than this."""
        return self.never + (1 - self.never) * (1 + seconds / self.scale) ** -self.shape


Priors = Mapping[Awaited, Prior]

# As `python -m benchmarks.keep_warm` fits them, and the share below.
PRIORS: Priors = {Awaited.USER: Prior(0.2, 200, 1), Awaited.TOOL: Prior(0.12, 100, 1.5)}
# Pruning cuts for free once a cache is lost. That makes up for writing this share of the steps again.
MADE_UP_BY_A_CUT = 1.0


@dataclass(frozen=True, slots=True)
class Pause:
    """What a session waits for, and what it has in the cache meanwhile."""

    awaited: Awaited
    prefix: int  # tokens
    steps_share: float  # of the prefix: calls, results and reasoning, which pruning may cut


@dataclass(frozen=True, slots=True)
class Terms:
    """What a route charges for its cache, and how long it keeps an entry."""

    lifetime: int
    tariff: Tariff
    usd_per_token: float
    cut_after: tuple[Awaited, ...] = ()  # the pauses after which pruning may cut
    made_up_by_a_cut: float = MADE_UP_BY_A_CUT

    @property
    def interval(self) -> float:
        """The seconds from the start of one request or ping to the next ping."""
        return self.lifetime - min(LONGEST_MARGIN, self.lifetime / 4)

    def is_too_late(self, idle: float) -> bool:
        """Whether a ping might find the cache gone, and so pay for writing it again."""
        return idle > self.lifetime - (self.lifetime - self.interval) / 6

    def ping_usd(self, tokens: int) -> float:
        return self.tariff.cost(tokens, tokens) * self.usd_per_token

    def miss_usd(self, tokens: int, pause: Pause) -> float:
        """What it adds to the bill if these tokens must be written again."""
        price = self.tariff.factor(tokens) * (self.tariff.write - self.tariff.read) * self.usd_per_token
        if pause.awaited in self.cut_after:
            price *= 1 - self.made_up_by_a_cut * pause.steps_share
        return price * tokens


def is_worth_a_ping(terms: Terms, pause: Pause, pings_so_far: int, priors: Priors = PRIORS) -> bool:
    """A ping saves a miss only if the pause ends in the time that it adds to the cache's life.

    That gets less likely as a pause goes on, so no later ping can make up for one that is not worth its price.
    """
    if pings_so_far >= MOST_PINGS:
        return False
    prior = priors[pause.awaited]
    last_renewed = pings_so_far * terms.interval
    paused = last_renewed + terms.interval
    ends_in_added_time = prior.outlasts(last_renewed + terms.lifetime) - prior.outlasts(paused + terms.lifetime)
    chance = ends_in_added_time / prior.outlasts(paused)
    return chance * terms.miss_usd(pause.prefix, pause) > terms.ping_usd(pause.prefix)


def pings_during(seconds: float, terms: Terms, pause: Pause, priors: Priors = PRIORS) -> int:
    """How many pings the rule sends in a pause of so many seconds, which may be infinite."""
    pings = 0
    while (pings + 1) * terms.interval < seconds and is_worth_a_ping(terms, pause, pings, priors):
        pings += 1
    return pings
