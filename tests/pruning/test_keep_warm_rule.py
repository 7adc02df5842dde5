"""The rule for pings, and the estimate that applies it to recorded requests."""

import math

import pytest

from tokenweir.dialects.events import Usage
from tokenweir.pruning.cache import Tariff
from tokenweir.pruning.keep_warm.estimate import Balance, Step
from tokenweir.pruning.keep_warm.rule import MOST_PINGS, Awaited, Pause, Prior, Terms, pings_during

# Half of all pauses outlast 300 s, a third 600 s, and so on.
PRIOR = Prior(never=0, scale=300, shape=1)


def terms(read, cut_after=()):
    return Terms(300, Tariff(read, 1.25, "marks"), 1, cut_after, made_up_by_a_cut=1)


# The first ping has a chance of 0.29 to avoid a miss, and the second of 0.22.
@pytest.mark.parametrize(
    ("read", "cut_after", "pings"),
    [(0.3, (), 0), (0.25, (), 1), (0.25, ("user",), 0), (0.25, ("tool",), 1), (0.001, (), MOST_PINGS)],
)
def test_pings_go_on_while_the_expected_saving_exceeds_their_price(read, cut_after, pings):
    assert (
        pings_during(math.inf, terms(read, cut_after), Pause(Awaited.USER, 1000, 0.5), {Awaited.USER: PRIOR}) == pings
    )


@pytest.mark.parametrize(
    ("following", "avoided"),
    [
        ({}, 1),
        ({"time": 290}, 0),
        ({"time": 90_000}, 0),
        ({"route": "other"}, 0),
        ({"starts_afresh": True}, 0),
        ({"usage": Usage(cached=1000)}, 0),
    ],
    ids=str,
)
def test_a_saving_needs_a_real_miss_that_pings_would_have_reached(following, avoided):
    usual = {"time": 0, "route": "coder", "usage": Usage(written=1000), "terms": terms(0.05), "awaited": None}
    balance = Balance()
    balance.simulate([Step(**usual | {"awaited": Awaited.USER}), Step(**usual | {"time": 600} | following)])
    assert balance.pings
    assert balance.net_usd == pytest.approx(avoided * 1200 - balance.pings * 50)


def test_the_pings_after_the_last_request_are_a_loss():
    balance = Balance()
    balance.simulate([Step(0, "coder", Usage(written=1000), terms(0.05), Awaited.USER)])
    assert balance.net_usd == -50 * pings_during(math.inf, terms(0.05), Pause(Awaited.USER, 1000, 0)) < 0
