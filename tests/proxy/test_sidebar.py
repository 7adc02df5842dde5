"""The lines that the proxy words for OpenCode's sidebar."""

import httpx
import pytest

from tests.proxy.in_process import HOST_A, HOST_B, NOON, ManualClock, answer
from tests.proxy.test_quota_headers import answer_with, left
from tests.support.fleets import chain_of
from tests.support.scratch import write_files
from tokenweir.store.jobs_folder import summary_file
from tokenweir.store.records import AttemptRow


@pytest.fixture
def proxy(open_proxy):
    return open_proxy(chain_of(HOST_A, HOST_B), ManualClock())


def lines(proxy):
    shown = proxy.request("GET", "/status/sidebar/ses_1").raise_for_status().json()["lines"]
    return {line["text"]: line["tone"] for line in shown}


def record(proxy, session="ses_1", parent=None, role="build", route="a", **fields):
    proxy.services.store.add_attempt(AttemptRow(NOON, session, parent, role, route, route, **fields))


def spent_for_an_hour(_):
    error = {"error": {"type": "FreeUsageLimitError", "message": "Free usage exceeded"}}
    return httpx.Response(429, json=error, headers={"retry-after": "3600"})


def test_the_picked_model_is_shown_with_its_quota(proxy, network):
    network.post(host="a.test").mock(side_effect=lambda _: answer_with(left(7, 10, "20h")))
    proxy.post()
    assert list(lines(proxy).items())[:2] == [("a", "plain"), ("7 of 10 requests left, full in 20h 0m", "muted")]


def test_another_model_is_marked_with_the_return_of_the_picked_one(proxy, network):
    network.post(host="a.test").mock(side_effect=spent_for_an_hour)
    network.post(host="b.test").mock(side_effect=lambda _: answer())
    proxy.post()
    expected = [("b", "warning"), ("instead of a", "warning"), ("a is back in 1h 0m", "muted")]
    assert list(lines(proxy).items())[:3] == expected


def test_an_answer_from_before_a_model_was_picked_is_not_said_to_replace_it(open_proxy, network):
    clock = ManualClock()
    proxy = open_proxy(chain_of(HOST_A, HOST_B), clock)
    record(proxy, route="b")
    clock.sleep(60)
    network.post().mock(side_effect=spent_for_an_hour)
    proxy.post()
    assert list(lines(proxy).items())[2:4] == [("b", "plain"), ("a has not answered yet", "muted")]


def test_with_every_model_spent_it_says_when_the_first_returns(proxy, network):
    network.post().mock(side_effect=spent_for_an_hour)
    proxy.post()
    assert list(lines(proxy))[:2] == ["No model can answer now", "The first is back in 1h 0m"]


def test_money_counts_subagents_at_any_depth_and_the_context_only_the_last_step(proxy):
    record(proxy, cost=1, cost_saved=0.5, tokens_before=9000, tokens_after=4000)
    record(proxy, role="title", route="b", tokens_before=50, tokens_after=50)
    record(proxy, "child", "ses_1", cost=2, cost_estimated=2)
    record(proxy, "grandchild", "child", cost=4, unpriced_requests=1)
    record(proxy, "stranger", cost=8)
    assert list(lines(proxy)) == ["a", "Sent ~4,000 of 9,000 tokens", "Spent: ~$7.00 + 1 unpriced", "Saved: ~$0.50"]


def test_an_unknown_price_is_not_shown_as_nothing(proxy):
    record(proxy, unpriced_requests=1)
    assert "Spent: price unknown" in lines(proxy)


def test_pending_jobs_are_counted_even_before_an_answer(proxy):
    job = dict.fromkeys(("parent", "started", "ended", "cost")) | dict.fromkeys(("id", "kind", "name"), "x")
    summary = {"open": 2, "jobs": [job | {"state": "pending", "due": NOON + 600}]}
    write_files(summary_file().parent, {summary_file().name: summary})
    assert list(lines(proxy)) == ["No answer through the proxy yet", "Jobs: 2 pending, next in 10m"]


def test_with_no_reported_quota_the_days_count_is_set_against_the_last_limit(proxy):
    record(proxy)
    record(proxy, outcome="quota")
    assert "last ran out after 1 request" in lines(proxy)
