"""Quota known ahead of time: what is passed over, waited for or sent anyway, and what the status shows."""

import httpx
import pytest

from tests.proxy.in_process import HOST_A, HOST_B, NOON, ManualClock, answer
from tests.support.fleets import answered_by, chain_of, route_in
from tests.support.requests import Step, User, long_session, request
from tests.support.streams import URL, asking
from tokenweir.cli.quota import quota_lines

PAID = {"cost": {"input": 1, "output": 2}}


def left(remaining, limit, reset, of="requests"):
    values = {"remaining": remaining, "limit": limit, "reset": reset}
    return {f"x-ratelimit-{part}-{of}": str(value) for part, value in values.items()}


SPENT = left(0, 10, "20h")


def answer_with(headers):
    response = answer()
    response.headers.update(headers)
    return response


class Rig:
    """Route `a`, whose first reply has the given headers, falling back to `b`."""

    def __init__(self, open_proxy, network, headers, config=None):
        self.a = network.post(host="a.test").mock(side_effect=lambda _: answer_with(headers))
        self.b = network.post(host="b.test").mock(side_effect=lambda _: answer())
        self.clock = ManualClock()
        self.config = config or chain_of(HOST_A, HOST_B)
        self.proxy = open_proxy(self.config, self.clock)
        assert answered_by(self.proxy.post()) == "a"


@pytest.fixture
def rig(open_proxy, network):
    return lambda headers, config=None: Rig(open_proxy, network, headers, config)


def test_a_spent_route_is_passed_over_with_a_reason_and_no_blame(rig):
    rig = rig(SPENT)
    assert answered_by(rig.proxy.post(session="ses_2")) == "b"
    assert rig.a.call_count == 1
    attempts = rig.proxy.request("GET", "/status/sessions/ses_2").json()["attempts"]
    assert attempts[-1]["marks"][0]["text"] == "from a: too little quota left (requests), enough in 2h 0m"
    route = route_in(rig.proxy.status(), "a")
    assert (route["healthy"], route["success_rate"], route["requests_today"]) == (True, 1, 1)


@pytest.mark.parametrize(
    "config", [chain_of(HOST_A), chain_of(HOST_A, HOST_B, failover={"running_sessions": False})], ids=["alone", "kept"]
)
def test_with_nowhere_to_go_the_request_is_sent_at_once(rig, config):
    rig = rig(SPENT, config)
    assert answered_by(rig.proxy.post()) == "a"
    assert rig.clock.now() == NOON


def test_it_is_sent_after_all_when_the_others_fail(rig):
    rig = rig(SPENT)
    rig.b.mock(side_effect=lambda _: httpx.Response(500))
    assert answered_by(rig.proxy.post()) == "a"


def test_a_spent_route_does_not_race(rig):
    rig = rig(SPENT, chain_of(HOST_A, HOST_B, failover={"race": 2}))
    assert answered_by(rig.proxy.post(session="ses_2")) == "b"
    assert rig.a.call_count == 1


@pytest.mark.parametrize(
    ("refill", "is_running", "fallback", "route", "waited"),
    [(1, False, {}, "a", 1), (10, False, {}, "b", 0), (10, True, {}, "a", 10), (10, False, PAID, "a", 10)],
)
def test_a_short_wait_is_better_than_a_costly_move(rig, refill, is_running, fallback, route, waited):
    rig = rig(left(0, 6, f"{refill * 6}s"), chain_of(HOST_A, HOST_B, each=[{}, fallback]))
    body = request("chat", long_session(1), model="a") if is_running else asking()
    assert answered_by(rig.proxy.post(body, session="ses_2")) == route
    assert rig.clock.now() - NOON == pytest.approx(waited, abs=0.1)


def test_only_a_request_too_large_for_the_tokens_left_is_passed_over(rig):
    rig = rig(left(500, 9000, "1h", of="tokens"))
    assert answered_by(rig.proxy.post(asking("word " * 2000), session="ses_2")) == "b"
    assert answered_by(rig.proxy.post(session="ses_3")) == "a"


def test_another_key_has_its_own_quota(rig):
    rig = rig(SPENT)
    assert answered_by(rig.proxy.request("POST", URL, json=asking(), headers={"authorization": "Bearer other"})) == "a"


def test_a_spent_quota_outlasts_a_restart_until_it_has_refilled(rig, open_proxy):
    rig = rig(SPENT)
    rig.proxy.services.store.flush().result()
    restarted = open_proxy(rig.config, rig.clock)
    assert answered_by(restarted.post(session="ses_2")) == "b"
    rig.clock.sleep(2 * 3600)
    assert answered_by(restarted.post(session="ses_3")) == "a"


def test_a_reset_forgets_the_readings(rig):
    rig = rig(SPENT)
    rig.proxy.request("POST", "/status/reset?profile=a")
    assert answered_by(rig.proxy.post(session="ses_2")) == "a"


def test_what_is_left_is_shown(rig):
    rig = rig(left(40, 100, "60s"))
    rig.clock.sleep(20)
    status = rig.proxy.status()
    assert route_in(status, "a")["quota"] == [
        {"name": "requests", "unit": "requests", "limit": 100, "remaining": 60, "full_at": NOON + 60, "read_at": NOON}
    ]
    assert "  a: 60 of 100 requests left, full in 40s" in quota_lines(status)
    metrics = rig.proxy.request("GET", "/metrics").text
    assert 'tokenweir_route_quota_remaining{quota="requests",route="a",unit="requests"} 60.0' in metrics


def test_zens_free_models_are_counted_together(open_proxy, network):
    free = {"provider": "opencode", "cost": {"input": 0, "output": 0}, "fallback": []}
    profiles = {"a": free | {"model": "a"}, "b": free | {"model": "b"}, "c": free | PAID | {"model": "c"}}
    clock = ManualClock()
    proxy = open_proxy({"providers": {"opencode": {"base_url": HOST_A.url}}, "profiles": profiles}, clock)
    refusal = httpx.Response(429, json={"error": {"type": "FreeUsageLimitError"}})
    network.post(host="a.test").mock(side_effect=[*(answer() for _ in range(4)), refusal, answer()])
    for model in "aacbb":
        proxy.post(asking(model=model), session=f"ses_{model}")
    clock.sleep(86400)
    proxy.post()
    status = proxy.status()
    assert status["shared_quotas"] == [{"provider": "opencode", "requests_today": 1, "requests_at_last_limit": 3}]
    assert "  opencode, all free models: 1 request today; last ran out after 3 requests" in quota_lines(status)


@pytest.mark.parametrize("mode", ["off", "watch", "balanced"])
def test_a_cached_prompt_does_not_count_against_anthropics_input_tokens(rig, mode):
    prefix = "anthropic-ratelimit-input-tokens"
    headers = {f"{prefix}-limit": "90000", f"{prefix}-remaining": "2000", f"{prefix}-reset": "2024-10-04T22:00:00Z"}
    rig = rig({}, chain_of(HOST_A, HOST_B, prune={"mode": mode}))
    rig.a.mock(side_effect=lambda _: answer_with(headers))
    opening = [User("word " * 8000)]
    assert answered_by(rig.proxy.post(request("chat", opening, model="a"), session="ses_2")) == "a"
    longer = request("chat", [*opening, Step(text="ok"), User("Go on")], model="a")
    assert answered_by(rig.proxy.post(longer, session="ses_2")) == "a"
    assert answered_by(rig.proxy.post(asking("other " * 8000), session="ses_3")) == "b"


def test_the_quota_of_an_error_is_read(rig):
    rig = rig({})
    rig.a.mock(side_effect=lambda _: httpx.Response(500, headers=SPENT))
    rig.proxy.post()
    assert route_in(rig.proxy.status(), "a")["quota"][0]["remaining"] == 0
