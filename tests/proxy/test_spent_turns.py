"""What the proxy remembers and says when a request finds every route spent."""

import httpx
import pytest

from tests.proxy.in_process import HOST_A, HOST_B, NOON, ManualClock, answer
from tests.proxy.test_caps import PAID, message, reload
from tests.proxy.test_logins import SPENT, Rig, failing_stream
from tests.support.fleets import chain_of
from tests.support.provider import quota
from tests.support.streams import URL, asking
from tokenweir.core.durations import DAY, HOUR
from tokenweir.routing.waiting import NOTE


def spent_for(seconds):
    refusal = quota(seconds)
    return httpx.Response(429, json=refusal.body, headers=refusal.headers)


@pytest.fixture(autouse=True)
def hosts(network):
    network.post(url__startswith=HOST_A.url, name="a").mock(return_value=spent_for(2 * HOUR))
    network.post(url__startswith=HOST_B.url, name="b").mock(return_value=spent_for(HOUR))


def send(proxy, wish="offer", role="build", parent="", then=()):
    headers = {"x-opencode-session-id": "ses_1", "x-opencode-parent-session-id": parent}
    headers |= {"x-tokenweir-role": role, "x-tokenweir-wait": wish}
    body = asking(max_tokens=1)
    body["messages"] += [{"role": "user", "content": text} for text in then]
    return proxy.request("POST", URL, json=body, headers=headers)


def status(proxy):
    return proxy.request("GET", "/status/spent/ses_1").json()


def test_the_first_return_outlives_the_proxy_and_comes_with_no_probe(open_proxy, network):
    clock = ManualClock()
    send(open_proxy(chain_of(HOST_A, HOST_B), clock))
    proxy = open_proxy(chain_of(HOST_A, HOST_B), clock)
    assert (status(proxy)["usable"], status(proxy)["back_at"]) == (False, NOON + HOUR)
    clock.sleep(HOUR)
    assert status(proxy)["usable"]
    assert len(network.calls) == 2


def test_a_new_fallback_ends_the_wait_and_another_change_does_not(open_proxy):
    proxy = open_proxy(chain_of(HOST_A))
    send(proxy)
    reload(proxy, chain_of(HOST_A, spend={"day": 5}))
    assert not status(proxy)["usable"]
    reload(proxy, chain_of(HOST_A, HOST_B))
    assert status(proxy)["usable"]


def test_a_fallback_that_failed_for_another_cause_does_not_end_the_wait(open_proxy, network):
    network["b"].mock(return_value=httpx.Response(401, json={"error": {"message": "Invalid API key"}}))
    proxy = open_proxy(chain_of(HOST_A, HOST_B), ManualClock())
    send(proxy)
    assert status(proxy)["back_at"] == NOON + 2 * HOUR


def test_a_daily_cap_is_waited_for_until_it_is_raised(open_proxy, network):
    network["a"].mock(side_effect=lambda _: answer())
    proxy = open_proxy(chain_of(HOST_A, each=[PAID], spend={"day": 1}), ManualClock())
    send(proxy)
    assert "`/weir wait`" in message(send(proxy))
    assert NOON < status(proxy)["back_at"] <= NOON + DAY
    reload(proxy, chain_of(HOST_A, each=[PAID], spend={"day": 2}))
    assert status(proxy)["usable"]


def test_a_cap_that_never_resets_offers_no_wait(open_proxy, network):
    network["a"].mock(side_effect=lambda _: answer())
    proxy = open_proxy(chain_of(HOST_A, each=[PAID], spend={"session": 1}))
    send(proxy)
    assert "/weir" not in message(send(proxy))
    assert not status(proxy)["spent"]


@pytest.mark.parametrize(
    ("wish", "resume", "code", "last_line"),
    [
        ("", True, 400, "If a limit has been lifted"),
        ("offer retry", False, 400, "To have this turn go on by itself in 2h 0m"),
        ("offer", True, 400, "This turn will go on by itself in 2h 0m"),
        ("offer on retry", False, 429, "This turn will go on by itself in 2h 0m"),
    ],
)
def test_the_message_says_what_waiting_will_do(open_proxy, wish, resume, code, last_line):
    response = send(open_proxy(chain_of(HOST_A, jobs={"resume": resume}), ManualClock()), wish)
    assert response.status_code == code
    assert message(response).splitlines()[-1].startswith(last_line)


def test_a_title_neither_starts_nor_ends_a_wait(open_proxy):
    proxy = open_proxy(chain_of(HOST_A))
    send(proxy, role="title")
    assert not status(proxy)["spent"]
    send(proxy)
    send(proxy, role="title")
    assert status(proxy)["spent"]


def test_a_subagent_leaves_the_waiting_to_its_parent(open_proxy):
    proxy = open_proxy(chain_of(HOST_A))
    response = send(proxy, "offer on retry", parent="ses_0")
    assert (response.status_code, status(proxy)["parent"]) == (400, "ses_0")
    assert "by itself" not in message(response)


def test_a_reset_ends_the_wait_and_an_answer_is_the_end_of_the_record(open_proxy, network):
    proxy = open_proxy(chain_of(HOST_A))
    send(proxy)
    proxy.request("POST", "/status/reset")
    assert status(proxy)["usable"]
    network["a"].mock(side_effect=lambda _: answer())
    send(proxy)
    assert status(proxy) == {"spent": False}


@pytest.mark.parametrize(
    ("then", "last_line"),
    [
        ([NOTE], "This turn will go on by itself"),
        ([NOTE] * 5, "This turn has waited 5 times"),
        ([*[NOTE] * 5, "Now the tests"], "To have this turn go on by itself"),
    ],
)
def test_waits_are_counted_from_the_last_prompt(open_proxy, then, last_line):
    response = send(open_proxy(chain_of(HOST_A)), then=then)
    assert message(response).splitlines()[-1].startswith(last_line)


@pytest.mark.parametrize(("wish", "is_the_vendors"), [("offer", True), ("offer on", False)])
def test_a_plan_limit_is_waited_for_and_keeps_the_vendors_words_unless_waiting_is_on(
    open_proxy, network, wish, is_the_vendors
):
    rig = Rig(open_proxy, network, {})
    rig.answers(httpx.Response(429, json=SPENT))
    response = rig.post(headers={"x-tokenweir-wait": wish})
    assert (response.json() == SPENT) is is_the_vendors
    assert status(rig.proxy)["back_at"] == NOON + 2 * HOUR


def test_a_plan_limit_in_the_middle_of_a_reply_is_remembered(open_proxy, network):
    rig = Rig(open_proxy, network, {})
    rig.answers(failing_stream(begun=True))
    rig.post()
    assert status(rig.proxy)["back_at"] > NOON
