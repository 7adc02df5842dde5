"""Which candidates to cut now: those that pay for the cache they lose, or those that must go to fit the window.

With `r` as the price of reading a cached token, and `w` as the price of writing one:

1. On each request, text that could go wastes `r` times its size.
2. A cut costs `w - r` times the cached tokens that stay after it. So a result that goes right after it was seen costs
   nothing to cut. A cache with breakpoints or marks is lost from the last of those before the cut.
3. The cut is made where the waste so far, plus a few more requests' worth, most exceeds that cost. Text whose hold is
   nearly over goes too, since it is not worth writing again. If no place is worth it, nothing changes.
4. No cut may leave the conversation more than `RISK` dearer than no pruning if it ends soon: after one more request for
   every `STEPS_PER_SURE_REQUEST` so far, up to `MOST_SURE_REQUESTS`.
"""

from dataclasses import dataclass

from .bill import Bill
from .cache import PrefixCache, Tariff
from .claims import Claim, Judged
from .draft import Draft
from .levers.lever import Candidate

# These were set by replaying real conversations; docs/benchmarks.md has the results.
FORESIGHT = 0.45  # requests that a cut counts on, for each that a rewrite takes to pay for itself
LEAST_FORESIGHT = 2
FORESIGHT_BETWEEN_TURNS = 20
PAST_WASTE = 0.8  # how much of the waste so far counts as a sign of waste to come
MARGINAL_WORTH = 0.15  # of a candidate that is nearly done with, as a share of rewriting it
STEPS_PER_SURE_REQUEST = 12  # the longer a conversation has run, the less likely it is to end at once
MOST_SURE_REQUESTS = 6
MOST_SURE_IN_A_NEW_TURN = 30
RISK = 0.015  # how much dearer than no pruning a conversation may be left, were it to end after its sure requests
RISK_WITH_CHEAP_CACHE = 0.02  # or a first cut, which is slow to pay back there, would never come
CHEAP_CACHE = 0.05
REFILL = 0.75  # a cut to fit goes down to this share of the budget, so that the next is far off


@dataclass(frozen=True, slots=True)
class Outlook:
    """What a cut may count on."""

    now: int
    tariff: Tariff
    foresight: float  # requests until the next good chance to cut
    sure_requests: float  # that are all but certain to come
    affordable_loss: float  # were the conversation to end after those


def outlook_at(now: int, tariff: Tariff, bill: Bill, only_between_turns: bool) -> Outlook:
    risk = RISK if tariff.read > CHEAP_CACHE else RISK_WITH_CHEAP_CACHE
    affordable = bill.saved + risk * bill.unpruned
    sure = now / STEPS_PER_SURE_REQUEST
    if only_between_turns:
        return Outlook(now, tariff, FORESIGHT_BETWEEN_TURNS, min(MOST_SURE_IN_A_NEW_TURN, sure), affordable)
    foresight = max(LEAST_FORESIGHT, FORESIGHT * tariff.rewrite_in_requests)
    return Outlook(now, tariff, foresight, min(MOST_SURE_REQUESTS, max(1, sure)), affordable)


def what_pays(spare: Judged, draft: Draft, cache: PrefixCache, bill: Bill, outlook: Outlook) -> list[Candidate]:
    """The newest spare candidates, back to where the waste of keeping them most exceeds the cache lost by cutting."""
    tariff = outlook.tariff
    premium = tariff.write - tariff.read
    # Keeping what may still be needed is no waste, and losing it is worth something.
    marginal_price = outlook.foresight * tariff.read + MARGINAL_WORTH * premium
    fixed = bill.fixed_tokens
    left = fixed + draft.tokens
    cost_later = tariff.cost(left, left)
    cost_now = tariff.cost(fixed + draft.tokens_before(cache.end), left)
    best_gain = 0.0
    first_taken = len(spare)
    waste = 0.0
    for index in reversed(range(len(spare))):
        claim, candidate = spare[index]
        if claim is Claim.MARGINAL:
            waste -= marginal_price * candidate.saving
        else:
            waste += PAST_WASTE * tariff.read * candidate.saving * (outlook.now - candidate.idle_since)
        left -= candidate.saving
        cached = fixed + draft.tokens_before(cache.hit_before(candidate.position))
        factor = tariff.factor(left)
        loss = factor * (tariff.write * left - premium * min(cached, left)) - cost_now
        saved_each_time = cost_later - factor * tariff.read * left
        gain = waste + outlook.foresight * saved_each_time - loss
        if gain > best_gain and loss - outlook.sure_requests * saved_each_time <= outlook.affordable_loss:
            best_gain = gain
            first_taken = index
    return [candidate for _, candidate in spare[first_taken:]]


def what_must_go(judged: Judged, tokens: int, room: float) -> list[Candidate]:
    """All that is spare, then what is wanted, oldest first. What is essential goes only if the rest is not enough."""
    chosen: list[Candidate] = []
    for claim, candidate in sorted(judged, key=lambda pair: pair[0]):
        target = room if claim is Claim.ESSENTIAL else REFILL * room
        if claim >= Claim.KEPT or (claim > Claim.MARGINAL and tokens <= target):
            break
        chosen.append(candidate)
        tokens -= candidate.saving
    return chosen
