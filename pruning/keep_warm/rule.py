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

# As `python -m benchmarks.keep_warm` fits them.
PRIORS: Priors = {Awaited.USER: Prior(0.2, 1000, 1.5), Awaited.TOOL: Prior(0.2, 1000, 1.5)}


@dataclass(frozen=True, slots=True)
class Terms:
    """What a route charges for its cache, and how long it keeps an entry."""

    lifetime: int
    tariff: Tariff
    usd_per_token: float

    @property
    def interval(self) -> float:
        """The seconds from the start of one request or ping to the next ping."""
        return self.lifetime - min(LONGEST_MARGIN, self.lifetime / 4)

    def ping_usd(self, tokens: int) -> float:
        return self.tariff.cost(tokens, tokens) * self.usd_per_token

    def miss_usd(self, tokens: int) -> float:
        """How much more it costs to write these tokens again than to read them."""
        return self.tariff.cost(0, tokens) * self.usd_per_token - self.ping_usd(tokens)


def is_worth_a_ping(terms: Terms, prior: Prior, pings_so_far: int) -> bool:
    """A ping saves a miss only if the pause ends in the time that it adds to the cache's life.

    That gets less likely as a pause goes on, so no later ping can make up for one that is not worth its price.
    Both sides grow with the size of the prefix, which therefore drops out.
    """
    if pings_so_far >= MOST_PINGS:
        return False
    last_renewed = pings_so_far * terms.interval
    paused = last_renewed + terms.interval
    ends_in_added_time = prior.outlasts(last_renewed + terms.lifetime) - prior.outlasts(paused + terms.lifetime)
    chance = ends_in_added_time / prior.outlasts(paused)
    return chance * terms.miss_usd(1) > terms.ping_usd(1)


def pings_during(pause: float, terms: Terms, prior: Prior) -> int:
    """How many pings the rule sends in a pause of so many seconds, which may be infinite."""
    pings = 0
    while (pings + 1) * terms.interval < pause and is_worth_a_ping(terms, prior, pings):
        pings += 1
    return pings
