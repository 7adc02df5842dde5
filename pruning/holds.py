"""How long each view of a file is worth keeping: while its chance of being quoted outweighs what it costs.

A small fitted model gives that chance, from the text's size and age and from how its file has come up since. It is
held while the chance, times the price of a miss, exceeds the cost of keeping it. `lean` puts a lower price on a miss.
When more than 12 readings have been left alone for 12 steps, they are given up together.
"""

import math
from typing import NamedTuple

from .cache import Tariff
from .policy import Policy
from .working_set import HORIZON, View, WorkingSet

LEFT_ALONE_AFTER = 12  # steps
RECALL_STAYS = 3  # requests
RECALL_WEIGHT = 2  # a model that finds something missing seldom gets it back in one step
CHEAPEST_CACHE = 0.04  # with a cheaper one, what is held costs more in rewrites than in reads
DEAREST_CACHE = 0.1  # a dearer one makes cuts come sooner, but is no reason to hide more


class Hold(NamedTuple):
    """Both are the first step at which the view is no longer worth the price."""

    until: float  # of staying in the cache
    firm_until: float  # of being written to it again as well


class Holds:
    """A view's hold is worked out afresh whenever one of its files comes up, and runs down in between."""

    def __init__(self, policy: Policy, working_set: WorkingSet) -> None:
        self._policy = policy
        self._working_set = working_set
        self.by_view: dict[View, Hold] = {}
        self._held_readings: dict[View, None] = {}
        self.extra_steps = 0  # for which everything is kept, once pruning has hurt

    def update(self, now: int, tariff: Tariff, context_tokens: int, backed_off: int) -> None:
        self.extra_steps = 2 * backed_off
        read = min(max(tariff.read, CHEAPEST_CACHE), DEAREST_CACHE)
        for view in self._working_set.take_changed():
            recall = read * (context_tokens + RECALL_STAYS * view.tokens) + view.tokens
            price_of_a_miss = (self._policy.patience.harm + RECALL_WEIGHT * recall) * 2**backed_off
            price_of_keeping = HORIZON * read * view.tokens
            features = self._working_set.features(view, now)
            steps = self._policy.need.steps_above(features, price_of_keeping / price_of_a_miss)
            self.by_view[view] = Hold(now + steps, now + steps - self._marginal_steps(steps, tariff))
            if not view.is_written:
                self._held_readings[view] = None
        self._release_a_survey(now, self._policy.patience.survey * 2**backed_off)

    def _release_a_survey(self, now: int, most: int) -> None:
        """Each of many files, read and left alone, may look promising. They cannot all be about to be edited."""
        held = [view for view in self._held_readings if view.in_sight and self.by_view[view].firm_until > now]
        self._held_readings = dict.fromkeys(held)
        left_alone = [view for view in held if now - view.last_touched > LEFT_ALONE_AFTER]
        if len(left_alone) > most:
            self.by_view.update(dict.fromkeys(left_alone, Hold(now, now)))

    def _marginal_steps(self, steps: float, tariff: Tariff) -> float:
        """For how long, at the end of a hold, less is left to gain from it than a rewrite would cost.

        The chance falls as a power of the time, so the gain that is left grows as the square of the steps that are.
        """
        if steps <= 0 or not tariff.read:
            return 0
        return math.sqrt(2 * tariff.rewrite_in_requests * (1 + steps) / self._policy.need.decay)
