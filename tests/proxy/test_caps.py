"""Spending caps, through a proxy in this process. Each paid reply costs $1."""

import asyncio
import sqlite3
import time
from contextlib import closing

import httpx
import pytest

from tests.proxy.in_process import HOST_A, HOST_B, ManualClock, answer
from tests.support.fleets import answered_by, chain_of, route_in
from tests.support.scratch import write_files
from tests.support.streams import URL, asking
from tests.support.wire import data_event
from tokenweir.config.loading import Sources
from tokenweir.config.spend import read_amount
from tokenweir.core.durations import DAY, HOUR
from tokenweir.core.errors import ConfigError
from tokenweir.routing.caps import Limit
from tokenweir.snapshot.snapshot import load_snapshot
from tokenweir.store import database

PAID = {"cost": {"input": 0, "output": 1_000_000}}  # a reply has one token
FREE = {"cost": {"input": 0, "output": 0}}


def paid(profile=(), **settings):
    return chain_of(HOST_A, each=[PAID | dict(profile)], **settings)


@pytest.fixture(autouse=True)
def host_a(network):
    network.post(url__startswith=HOST_B.url).mock(side_effect=lambda _: answer())
    return network.post(url__startswith=HOST_A.url).mock(side_effect=lambda _: answer())


def send(proxy, session="ses_1", parent="", role="", max_tokens=1):
    headers = {"x-opencode-session-id": session, "x-opencode-parent-session-id": parent, "x-tokenweir-role": role}
    return proxy.client.post(URL, json=asking(max_tokens=max_tokens), headers=headers)


def statuses(proxy, count):
    return [proxy.post().status_code for _ in range(count)]


def together(proxy, count, **options):
    async def all_at_once():
        return await asyncio.gather(*(send(proxy, f"ses_{n}", **options) for n in range(count)))

    return sorted(response.status_code for response in proxy.run(all_at_once()))


def reload(proxy, config):
    write_files(Sources().file.parent, {"tokenweir.yml": config})
    proxy.services.snapshot = load_snapshot(Sources())


def message(response):
    return response.json()["error"]["message"].replace("\N{WORD JOINER}", "")


async def slow_answer(_):
    await asyncio.sleep(0.02)
    return answer()


@pytest.mark.parametrize(
    ("typed", "amount"),
    [
        (5, 5),
        ("$5", 5),
        ("5.00", 5),
        (" 5 USD", 5),
        ("$1,000.50", 1000.5),
        (".5", 0.5),
        (1e-5, 1e-5),
        (0, 0),
        ("Off", None),
    ],
)
def test_an_amount_is_read_as_people_type_it(typed, amount):
    assert read_amount(typed) == amount


@pytest.mark.parametrize("typed", [-1, "-$5", float("nan"), float("inf"), "5,50", "0,500", "€5", True, "", "$", "."])
def test_anything_else_is_refused(typed):
    with pytest.raises(ValueError, match="US dollars"):
        read_amount(typed)


@pytest.mark.parametrize(
    ("config", "setting"),
    [
        (paid(spend={"day": "$2"}), "spend.day"),
        (paid(spend={"month": 1.5}), "spend.month"),
        (paid({"host": {"spend": {"session": 2}}}), "providers.pa.spend.session"),
        (paid({"spend": {"day": 2}, "passthrough": True}), "profiles.a.spend.day"),
    ],
)
def test_a_cap_ends_paid_requests_and_says_how_to_raise_it(open_proxy, host_a, config, setting):
    proxy = open_proxy(config)
    assert statuses(proxy, 2) == [200, 200]
    refusal = proxy.post()
    assert (refusal.status_code, refusal.headers["x-should-retry"]) == (402, "false")
    assert "$2.00 of $" in message(refusal)
    assert f"`{setting}` in ~/.config/tokenweir/tokenweir.yml" in message(refusal)
    assert host_a.call_count == 2
    route = route_in(proxy.status(), "a")
    assert (route["healthy"], route["success_rate"]) == (True, 1)


def test_a_session_cap_covers_subagents_at_any_depth_and_side_calls(open_proxy):
    proxy = open_proxy(paid(spend={"session": 4}))
    for caller in [("top",), ("top", "", "title"), ("child", "top"), ("grandchild", "child")]:
        assert proxy.run(send(proxy, *caller)).status_code == 200
    callers = [("top",), ("new", "grandchild"), ("other",)]
    assert [proxy.run(send(proxy, *caller)).status_code for caller in callers] == [402, 402, 200]


def test_another_source_can_cap_one_tree(open_proxy):
    proxy = open_proxy(paid())
    proxy.services.meter.sources.append(lambda: [Limit(1, "session", "cap", "the job", root="job")])
    callers = [("top",), ("job", "top"), ("child", "job"), ("top",)]
    assert [proxy.run(send(proxy, *caller)).status_code for caller in callers] == [200, 200, 402, 200]


def test_a_day_ends_at_the_users_own_midnight(open_proxy, monkeypatch):
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "IST-5:30")
            time.tzset()
            clock = ManualClock(20_000 * DAY + 18 * HOUR)
            proxy = open_proxy(paid(spend={"day": 1}), clock)
            proxy.post()
            assert "(Sat 05 Oct 00:00 IST)" in message(proxy.post())
            clock.sleep(HOUR / 2)
            assert statuses(proxy, 2) == [200, 402]
    finally:
        time.tzset()


def test_a_new_cap_counts_earlier_spending_and_a_free_route_serves_until_it_is_raised(open_proxy):
    config = chain_of(HOST_A, HOST_B, each=[PAID, FREE])
    proxy = open_proxy(config)
    proxy.post()
    reload(proxy, config | {"spend": {"day": 1}})
    assert [answered_by(proxy.post()) for _ in range(2)] == ["b", "b"]
    reload(proxy, config | {"spend": {"day": 2}})
    assert answered_by(proxy.post()) == "a"


def test_the_cap_is_shown_at_once_if_the_local_route_is_down(open_proxy, network):
    network.post(url__startswith=HOST_B.url).mock(side_effect=httpx.ConnectError)
    refusal = open_proxy(chain_of(HOST_A, HOST_B, each=[PAID, {"retention": "local"}], spend={"day": 0})).post()
    assert refusal.status_code == 402
    assert "allows no paid request" in message(refusal)
    assert "- b: unreachable" in message(refusal)


def test_a_cap_leads_to_no_route_below_the_floor(open_proxy):
    config = chain_of(HOST_A, HOST_B, each=[PAID, FREE | {"retention": "may-train"}], spend={"day": 0})
    assert open_proxy(config).post().status_code == 402


def test_parallel_requests_pass_a_cap_by_one_at_most(open_proxy, host_a):
    host_a.mock(side_effect=slow_answer)
    assert together(open_proxy(paid(spend={"day": 2.5})), 8) == [200] * 3 + [402] * 5


def test_a_reply_limit_of_zero_still_reserves_for_a_reply(open_proxy, host_a):
    async def long_answer(_):
        await asyncio.sleep(0.02)
        usual = answer()
        return httpx.Response(
            200, content=usual.content + data_event({"cost": 9}), headers={"content-type": "text/event-stream"}
        )

    host_a.mock(side_effect=long_answer)
    proxy = open_proxy(paid(spend={"day": 5}))
    assert together(proxy, 3, max_tokens=0) == [200, 402, 402]


def test_a_request_waits_for_reservations_and_is_not_refused_for_them(open_proxy, host_a):
    host_a.mock(side_effect=slow_answer)
    assert together(open_proxy(paid(spend={"day": 10})), 4, max_tokens=1000) == [200] * 4


def test_a_racer_does_not_start_where_it_could_pass_the_cap(open_proxy, host_a, network):
    host_a.mock(side_effect=slow_answer)
    proxy = open_proxy(chain_of(HOST_A, HOST_B, each=[PAID, PAID], spend={"day": 0.5}, failover={"race": 2}))
    assert answered_by(proxy.run(send(proxy))) == "a"
    assert network.calls.call_count == 1
    (cap,) = proxy.status()["caps"]
    assert (cap["spent"], cap["reserved"]) == (1, 0)


def test_a_waiting_racer_takes_over_from_a_failure(open_proxy, host_a):
    host_a.mock(side_effect=lambda _: httpx.Response(503))
    proxy = open_proxy(chain_of(HOST_A, HOST_B, each=[PAID, PAID], spend={"day": 0.5}, failover={"race": 2}))
    assert answered_by(proxy.post()) == "b"


def test_the_warning_comes_once_even_with_a_second_proxy(open_proxy):
    proxies = [open_proxy(paid(spend={"day": 3.7})), open_proxy(paid(spend={"day": 3.7}))]
    statuses(proxies[0], 3)
    notices = proxies[0].request("GET", "/status/sessions/ses_1").json()["cap_notices"]
    assert [notice["text"].partition(". ")[0] for notice in notices] == [
        "The daily spending cap is 81% used: $3.00 of $3.70 spent today"
    ]
    assert proxies[1].post(asking(max_tokens=0)).status_code == 200
    notices = proxies[1].request("GET", "/status/sessions/ses_1").json()["cap_notices"]
    assert ["is reached" in notice["text"] for notice in notices] == [True]


def test_no_second_warning_comes_between_the_first_and_the_cap(open_proxy):
    proxy = open_proxy(paid(spend={"day": 6.1}))
    statuses(proxy, 6)
    assert len(proxy.request("GET", "/status/sessions/ses_1").json()["cap_notices"]) == 1


@pytest.mark.parametrize(("profile", "status"), [(PAID, 402), (FREE, 200)])
def test_an_unusable_database_stops_only_paid_requests(open_proxy, monkeypatch, profile, status):
    monkeypatch.setattr(database, "LOCK_WAIT", 0)
    proxy = open_proxy(chain_of(HOST_A, each=[profile], spend={"day": 5}))
    with closing(sqlite3.connect(proxy.services.store.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert proxy.post().status_code == status
    assert proxy.post().status_code == 200


def test_an_unpriced_cloud_model_does_not_spend_unseen(open_proxy, host_a):
    refusal = open_proxy(chain_of(HOST_A, spend={"day": 5})).post()
    assert "a has no known price" in message(refusal)
    assert not host_a.called


@pytest.mark.parametrize("profile", [{"spend": {"day": 5}}, {"host": {"spend": {"day": 5}}}])
def test_a_cap_on_an_unpriced_route_is_a_config_error(open_proxy, profile):
    with pytest.raises(ConfigError, match=r"no price is known.*cost: \{input"):
        open_proxy(chain_of(HOST_A, each=[profile]))


@pytest.mark.parametrize(
    ("path", "expected"),
    [("embeddings", [200, 402]), ("images/generations", [402, 402]), ("messages/count_tokens", [200, 200])],
)
def test_a_relayed_call_is_no_way_around_a_cap(open_proxy, host_a, path, expected):
    host_a.mock(side_effect=lambda _: httpx.Response(200, json={"usage": {"prompt_tokens": 1}}))
    proxy = open_proxy(paid({"cost": {"input": 1_000_000, "output": 0}}, spend={"day": 1}))
    calls = [proxy.request("POST", f"/pa/v1/{path}", json={"model": "a", "input": "x"}) for _ in expected]
    assert [call.status_code for call in calls] == expected


def embed(proxy, headers=None):
    return proxy.request("POST", "/pa/v1/embeddings", json={"model": "a", "input": "x"}, headers=headers).status_code


@pytest.fixture
def dear_embeddings(host_a):
    """A config with a session's cap that one call reaches."""
    host_a.mock(side_effect=lambda _: httpx.Response(200, json={"usage": {"prompt_tokens": 1}}))
    return paid({"cost": {"input": 1_000_000, "output": 0}}, spend={"session": 1})


def test_a_subagents_relayed_call_counts_against_its_parents_cap(open_proxy, dear_embeddings):
    proxy = open_proxy(dear_embeddings)
    assert embed(proxy, {"x-opencode-session-id": "child", "x-opencode-parent-session-id": "top"}) == 200
    assert embed(proxy, {"x-opencode-session-id": "top"}) == 402


def test_relayed_calls_with_no_session_are_not_stopped_for_good(open_proxy, dear_embeddings):
    clock = ManualClock()
    proxy = open_proxy(dear_embeddings, clock)
    assert [embed(proxy), embed(proxy)] == [200, 402]
    clock.sleep(DAY)
    assert embed(proxy) == 200


def test_the_metrics_show_each_cap(open_proxy):
    proxy = open_proxy(paid(spend={"day": 1, "session": 4}))
    proxy.post()
    assert {
        'tokenweir_cap_dollars{setting="spend.session"} 4.0',
        'tokenweir_cap_spent_dollars{setting="spend.session"} 1.0',
        'tokenweir_cap_reached{setting="spend.session"} 0.0',
        'tokenweir_cap_reached{setting="spend.day"} 1.0',
    } <= set(proxy.request("GET", "/metrics").text.splitlines())
