"""What the status, the metrics and the command line say of money."""

import time

import pytest

from tokenweir.cli.spending import show_spending, spending_lines
from tokenweir.store.records import AttemptRow

DAY = 86400
FREE = {"provider": "opencode", "model": "gift", "cost": {"input": 0, "output": 0}}


@pytest.fixture
def proxy(open_proxy):
    proxy = open_proxy({"profiles": {"gift": FREE}})
    now = time.time()
    for when, route, fields in [
        (now, "dear", {"provider": "lab", "project": "work/api#1", "cost": 2, "cost_estimated": 0.5, "cost_saved": 1}),
        (now, "odd", {"provider": "lab", "project": "play/api#2", "unpriced_requests": 1}),
        (now - 35 * DAY, "dear", {"provider": "lab", "cost": 4}),
        (now - 35 * DAY, "gift", {"unpriced_requests": 1}),  # as migrated
    ]:
        proxy.services.store.add_attempt(AttemptRow(when, route, None, "build", route, route, **fields))
    return proxy


def test_each_period_has_its_own_sums(proxy):
    costs = {name: period["cost"] for name, period in proxy.status()["spending"].items()}
    assert costs == {"today": 2, "month": 2, "all": 6}


def test_old_requests_on_a_free_route_are_not_called_unpriced(proxy):
    shares = proxy.status()["spending"]["all"]["by_model"]
    unpriced = {share["name"]: share["unpriced_requests"] for share in shares}
    assert unpriced == {"lab/dear": 0, "lab/odd": 1, "opencode/gift": 0}


def test_the_command_marks_estimates_and_unknown_prices(proxy, capsys):
    show_spending(proxy.status()["spending"], "today")
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"work/api 1 ~$2.00 ~$1.00 0", "lab/odd 1 price unknown price unknown 0"} <= set(lines)
    assert not any("gift" in line for line in lines)


def test_the_summary_of_a_run_names_models_and_projects(proxy):
    assert spending_lines(proxy.status()["spending"]["today"]) == [
        "this run: ~$2.00 spent ($0.50 of it estimated), plus 1 request at an unknown price; ~$1.00 saved by pruning",
        "by model: lab/dear ~$2.00, lab/odd price unknown",
        "by project: work/api ~$2.00, play/api price unknown",
    ]


def test_the_metrics_claim_no_zero_for_an_unknown_price(proxy):
    text = proxy.request("GET", "/metrics").text
    assert 'tokenweir_project_spent_dollars{period="today",project="work/api"} 2.0' in text
    assert 'tokenweir_project_unpriced_requests{period="today",project="play/api"} 1.0' in text
    assert 'tokenweir_project_spent_dollars{period="today",project="play/api"}' not in text
