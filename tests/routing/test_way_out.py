"""Which step the "no route" error advises."""

from dataclasses import replace

import pytest

from tests.support.facts import routes
from tokenweir.config.settings import Privacy
from tokenweir.routing.caps import Limit
from tokenweir.routing.chain import Chain
from tokenweir.routing.way_out import Means, advice
from tokenweir.store.outcomes import FailureKind


@pytest.mark.parametrize(
    ("kind", "takes_spares", "step"),
    [
        ("quota", True, "`tokenweir fallback add b`"),
        ("no_credit", True, "`tokenweir fallback add`"),
        ("quota", False, "`tokenweir reset`"),
        ("bad_key", True, "`opencode auth login`"),
        ("unfit", True, "`opencode auth login`"),
        ("network", True, "`tokenweir doctor`"),
        ("untried", True, "Send the request again"),
    ],
)
def test_the_step_fits_the_failure(kind, takes_spares, step):
    failed, offer = routes({"cost": {"input": 0, "output": 0}}, {"cost": {"input": 1, "output": 1}})
    offer = replace(offer, provider=failed.provider)
    means = Means(Privacy(), "tokenweir.yml", [offer], is_available=lambda route: route is offer)
    (line,) = advice([(failed, FailureKind(kind))], Chain(takes_spares=takes_spares), means, from_opencode=True)
    assert step in line


@pytest.mark.parametrize(("capped_provider", "is_offered"), [(None, False), ("another", True)])
def test_no_paid_route_is_advised_under_a_cap_that_is_reached(capped_provider, is_offered):
    failed, offer = routes({"cost": {"input": 0, "output": 0}}, {"cost": {"input": 1, "output": 1}})
    cap = Limit(5, "day", "spend.day", "tokenweir.yml", capped_provider)
    means = Means(Privacy(), "tokenweir.yml", [offer], lambda route: route is offer, [cap])
    text = " ".join(advice([(failed, FailureKind.QUOTA)], Chain(takes_spares=True), means, from_opencode=True))
    assert ("fallback add b" in text) is is_offered
    assert ("`spend.day`" in text) is not is_offered
