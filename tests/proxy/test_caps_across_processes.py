"""Spending caps hold across restarts, kills and several proxies. Each reply costs $1."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from types import SimpleNamespace

import httpx
import pytest

from tests.proxy.in_process import InProcessProxy
from tests.support.fleets import chain_of, route_in
from tests.support.provider import Say
from tests.support.proxy import Proxy
from tests.support.streams import URL, asking
from tests.support.waiting import eventually
from tests.support.wire import Usage
from tokenweir.ab.own_proxy import Orders, own_proxy
from tokenweir.client.running import free_port
from tokenweir.config.loading import Sources
from tokenweir.config.trial import Trial

pytestmark = pytest.mark.full

ONE_TOKEN = asking(max_tokens=1)


def capped(provider, dollars, **reply):
    provider.script = lambda _: Say("ok", usage=Usage(9, 1), **reply)
    return chain_of(provider, each=[{"cost": {"input": 0, "output": 1_000_000}}], spend={"day": dollars})


def test_a_restart_forgets_nothing(provider, start_proxy):
    proxy = start_proxy(capped(provider, 1))
    assert proxy.post(ONE_TOKEN).status_code == 200
    proxy.restart()
    assert proxy.post(ONE_TOKEN).status_code == 402
    assert "The daily spending cap is reached: $1.00 of $1.00 spent today" in proxy.cli("status").stdout


def test_a_request_whose_proxy_was_killed_counts_as_an_estimate(provider, start_proxy):
    proxy = start_proxy(capped(provider, 1, then="stall"))
    request = proxy.client.stream("POST", "/v1/chat/completions", json=ONE_TOKEN, headers={"x-session-id": "ses_1"})
    with suppress(httpx.HTTPError), request:
        proxy.process.kill()
        proxy.process.wait()
    proxy.start()
    assert proxy.post(ONE_TOKEN, session="ses_2").status_code == 402
    (row,) = proxy.client.get("/status/sessions/ses_1").json()["attempts"]
    assert (row["cost"], row["cost_source"]) == (1, "estimated")


def test_two_proxies_share_a_cap(provider, start_proxy):
    config = capped(provider, 4.5, delay=0.2)
    first = start_proxy(config)
    with Proxy(first.home, config) as second, ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda proxy: proxy.post(ONE_TOKEN), [first, second] * 6))
    assert sorted(reply.status_code for reply in replies) == [200] * 5 + [402] * 7
    assert len(provider.requests) == 5


def test_ask_keeps_to_the_cap(provider, start_proxy):
    proxy = start_proxy(capped(provider, 1))
    assert proxy.cli("ask", "--model", "a", "Hello").returncode == 0
    assert "spending cap is reached" in proxy.cli("ask", "--model", "a", "Hello").stderr
    assert proxy.post(ONE_TOKEN).status_code == 402


def test_a_comparisons_own_proxy_spends_from_the_users_cap(provider, tmp_path):
    port = free_port()
    config = capped(provider, 2) | {"port": port}
    with closing(InProcessProxy(config)) as users:
        assert users.post(ONE_TOKEN).status_code == 200
        users.status()
        orders = Orders(Sources(trial=Trial("a", "mark", tmp_path)), "no-such-run", tmp_path / "scratch")
        with own_proxy(orders, tmp_path / "log"):
            replies = [httpx.post(f"http://127.0.0.1:{port}{URL}", json=ONE_TOKEN) for _ in range(2)]
        assert [reply.status_code for reply in replies] == [200, 402]
        assert users.status()["caps"][0]["spent"] == 2
    assert (tmp_path / "limit.txt").read_text() == "the daily spending cap is reached"


def test_a_cap_counts_from_zero_after_damage_and_says_so(provider, start_proxy):
    proxy = start_proxy(capped(provider, 1))
    assert [proxy.post(ONE_TOKEN).status_code for _ in range(2)] == [200, 402]
    proxy.stop()
    (ledger,) = proxy.home.rglob("tokenweir.db")
    ledger.write_bytes(b"\xff" * 20_000)
    proxy.start()
    assert [proxy.post(ONE_TOKEN).status_code for _ in range(2)] == [200, 402]
    notices = proxy.client.get("/status/sessions/ses_1").json()["cap_notices"]
    assert sum("caps count from zero again" in notice["text"] for notice in notices) == 1


def test_a_client_that_leaves_in_mid_stream_is_charged_and_holds_nothing_reserved(provider, start_proxy):
    config = capped(provider, 1000)
    provider.script = lambda _: Say("word " * 40, then="stall")
    proxy = start_proxy(config)
    body = asking(max_tokens=5000)
    with proxy.client.stream("POST", "/v1/chat/completions", json=body, headers={"x-session-id": "ses_1"}) as reply:
        lines = reply.iter_lines()
        next(line for line in lines if "word" in line)
        assert proxy.status()["caps"][0]["reserved"] > 1000
    eventually(lambda: proxy.status()["caps"][0]["reserved"] == 0)
    (row,) = proxy.client.get("/status/sessions/ses_1").json()["attempts"]
    assert (row["outcome"], row["cost_source"]) == ("cancelled", "estimated")
    assert 0 < row["cost"] <= 60
    assert proxy.status()["caps"][0]["spent"] == row["cost"]


def test_a_refused_connection_uses_neither_quota_nor_cap(start_proxy):
    with socket.socket() as never_listens:
        never_listens.bind(("127.0.0.1", 0))
        host = SimpleNamespace(url=f"http://127.0.0.1:{never_listens.getsockname()[1]}/v1")
        proxy = start_proxy(capped(host, 1) | {"timeouts": {"connect": 1}})
        assert proxy.post(ONE_TOKEN).status_code == 503
    status = proxy.status()
    route = route_in(status, "a")
    assert (route["requests_today"], route["failure"], route["success_rate"]) == (0, "network", 0)
    assert (status["caps"][0]["spent"], status["caps"][0]["reserved"]) == (0, 0)
