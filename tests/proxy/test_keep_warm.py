"""`cache.keep_warm`, against providers whose caches expire by the test's clock."""

import asyncio
import json
from dataclasses import replace

import httpx
import pytest

from tests.proxy.in_process import ManualClock
from tests.support import wire
from tests.support.expiring import ExpiringCache
from tests.support.requests import Step, User, read, request, source
from tokenweir.cli.keep_warm import keep_warm_lines
from tokenweir.config.settings import Cache
from tokenweir.proxy.background.keep_warm import Warmer
from tokenweir.proxy.state import held_requests

ON = {"cache": {"keep_warm": True}}
PRICES = {"input": 4, "output": 20, "cache_read": 0.2, "cache_write": 5}
ASKED = [User("Fix the total.")]
ASKED_AGAIN = [*ASKED, Step("ok"), User("Go on.")]
SUBAGENT = {"x-opencode-parent-session-id": "ses_0"}
TOKENS = 100_000
READ_USD = 0.02
MISS_USD = 0.48
CLAUDE = ("anthropic", "claude-sonnet-5-5", "messages", "https://api.anthropic.com/v1", 300)
GPT = ("openai", "gpt-6.1-sol", "responses", "https://api.openai.com/v1", 1800)


class Session:
    """One OpenCode session through a proxy in this process."""

    def __init__(self, open_proxy, network, config, host):
        self.provider, self.model, self.dialect, url, lifetime = host
        self.clock = ManualClock()
        self.cache = ExpiringCache(lifetime, self.clock.steady)
        self.sent = []
        self.calls = []
        self.refusal = None
        self.reply_headers = {"content-type": "text/event-stream"}
        network.post(url + wire.PATHS[self.dialect]).mock(side_effect=self._answer)
        profile = {"provider": self.provider, "model": self.model, "cost": PRICES, "retention": "zero-retention"}
        self.proxy = open_proxy({"profiles": {"coder": profile}} | config, self.clock)
        self.services = self.proxy.services

    @property
    def pings(self):
        return [sent for sent in self.sent if not json.loads(sent.content).get("stream")]

    def ask(self, steps=ASKED, headers=None, **fields):
        usual = {"x-opencode-session-id": "ses_1", "x-api-key": "k", "authorization": "Bearer k"}
        body = request(self.dialect, steps, model=self.model, **fields)
        path = f"/{self.provider}/v1{wire.PATHS[self.dialect]}"
        return self.proxy.request("POST", path, json=body, headers=usual | (headers or {}))

    def pause(self, seconds, tick=10):
        async def wait():
            for _ in range(seconds // tick):
                self.clock.sleep(tick)
                await Warmer(self.services).check()
                while any(held.is_pinging for held in self.services.held.all()):  # noqa: ASYNC110
                    await asyncio.sleep(0.001)

        self.proxy.run(wait())

    def _answer(self, sent):
        self.sent.append(sent)
        body = json.loads(sent.content)
        if self.refusal:
            return self.refusal
        usage = self.cache.bill(body, TOKENS)
        finish = "tool_calls" if self.calls else "stop"
        answer = wire.Answer(1, self.model, "ok", "", self.calls, finish, usage, None)
        if not body.get("stream"):
            return httpx.Response(200, json=wire.WHOLE[self.dialect](replace(answer, text="", calls=[])))
        stream = wire.STREAMED[self.dialect](answer)
        content = b"".join([*stream.opening, *stream.output, *stream.ending])
        return httpx.Response(200, content=content, headers=self.reply_headers)


@pytest.fixture
def start(open_proxy, network):
    return lambda config=ON, host=CLAUDE: Session(open_proxy, network, config, host)


@pytest.mark.parametrize(
    ("host", "due", "change"),
    [(CLAUDE, 270, {"max_tokens": 0}), (GPT, 1770, {"prompt_cache_options": {"prewarm": True}})],
)
def test_a_ping_repeats_the_request_just_before_its_cache_expires(start, host, due, change):
    session = start(host=host)
    session.ask()
    session.pause(due - 10)
    assert not session.pings
    session.pause(10)
    asked, ping = session.sent
    assert json.loads(ping.content) | {"stream": True} == json.loads(asked.content) | change
    assert ping.headers["x-api-key"] == "k"


def test_pings_are_spending_but_not_requests_and_status_nets_them(start):
    session = start()
    session.ask()
    session.pause(700)
    session.ask(ASKED_AGAIN)
    status = session.proxy.status()
    net = pytest.approx(MISS_USD - 2 * READ_USD)
    assert status["keep_warm"]["saved"] == {"pings": 2, "pings_usd": 2 * READ_USD, "misses_avoided": 1, "net_usd": net}
    assert status["savings"]["requests"] == status["latency"][0]["requests"] == 2
    assert {period["requests"] for period in status["spending"].values()} == {2}
    assert status["savings"]["reported"]["cached"] == 3 * TOKENS
    assert "has saved about $0.44 net: 2 pings" in keep_warm_lines(status["keep_warm"])[0]


@pytest.mark.parametrize(("config", "is_taken_for_cold"), [(ON, False), ({}, True)])
def test_the_planner_knows_whether_the_cache_lasted(start, config, is_taken_for_cold):
    session = start(config)
    session.ask()
    session.pause(500)
    session.ask(ASKED_AGAIN)
    route = session.services.snapshot.registry.find("coder")
    assert bool(session.services.sessions.view("ses_1").cached_replies(route)) == is_taken_for_cold


def test_by_default_nothing_is_held_and_status_tells_what_the_same_rule_would_have_saved(start):
    def figures(config):
        session = start(config)
        session.ask(headers={"x-opencode-session-id": str(bool(config))})
        assert bool(session.services.held.all()) == bool(config)
        session.pause(700)
        session.ask(ASKED_AGAIN, {"x-opencode-session-id": str(bool(config))})
        session.pause(9000, tick=30)
        assert not session.services.held.all()
        return session.proxy.status()["keep_warm"]

    would_save = figures({})["would_save"]
    assert would_save["pings"] > 2
    assert would_save == figures(ON)["saved"]


@pytest.mark.parametrize(
    "asked",
    [
        {"thinking": {"type": "enabled", "budget_tokens": 2000}},
        {"output_config": {"format": {"type": "json_schema", "schema": {}}}},
        {"tool_choice": {"type": "any"}},
        {"cache_control": {"type": "ephemeral", "ttl": "1h"}},
        {"tools": False},
        {"headers": SUBAGENT},
        {"headers": {"x-tokenweir-role": "title"}},
    ],
    ids=lambda asked: str(asked)[:40],
)
def test_a_request_that_cannot_or_need_not_be_renewed_is_not_held(start, asked):
    session = start()
    assert session.ask(**asked).status_code == 200
    assert not session.services.held.all()


@pytest.mark.parametrize(("mode", "pings"), [("balanced", 0), ("off", 1)])
def test_no_ping_is_sent_where_a_free_cut_would_make_up_for_the_miss(start, mode, pings):
    session = start(ON | {"prune": {"mode": mode}})
    session.ask([*ASKED, *(Step(calls=[read(f"{n}.py", source(n, 200))]) for n in range(10))])
    session.pause(270)
    assert len(session.pings) == pings


def test_a_host_that_documents_no_renewal_gets_no_ping(start):
    url = "https://gateway.test/v1"
    session = start(ON | {"providers": {"anthropic": {"base_url": url}}}, (*CLAUDE[:3], url, 300))
    assert session.ask().status_code == 200
    assert not session.services.held.all()


def test_a_session_that_waits_for_a_tool_is_warmed_whatever_other_calls_come(start):
    session = start()
    session.calls = [("toolu_1", "bash", '{"command": "make"}')]
    session.ask(headers=SUBAGENT)
    session.ask(headers={"x-tokenweir-role": "title"})
    session.ask(headers={"x-opencode-session-id": "ses_2", "x-opencode-parent-session-id": "ses_1"}, tools=False)
    session.pause(270)
    assert len(session.pings) == 1


def turn_off(session):
    snapshot = session.services.snapshot
    session.services.snapshot = replace(snapshot, settings=snapshot.settings.model_copy(update={"cache": Cache()}))


def compact(session):
    session.ask(ASKED_AGAIN, {"x-tokenweir-role": "compaction"})


def sleep_past_the_lifetime(session):
    session.clock.sleep(300)


def cool_down(session):
    session.refusal = httpx.Response(429, json={"error": {"message": "Rate limit"}}, headers={"retry-after": "3600"})
    session.ask(headers={"x-opencode-session-id": "ses_2"})
    session.refusal = None


def use_up_the_quota(session):
    left = {"limit": "1", "remaining": "0", "reset": "2024-10-04T13:00:00Z"}  # an hour from now
    session.reply_headers |= {f"anthropic-ratelimit-requests-{name}": value for name, value in left.items()}
    session.ask()


@pytest.mark.parametrize("event", [turn_off, compact, sleep_past_the_lifetime, cool_down, use_up_the_quota])
def test_the_request_is_let_go(start, event):
    session = start()
    session.ask()
    assert session.services.held.all()
    event(session)
    session.pause(600)
    assert (session.pings, session.services.held.all()) == ([], [])


@pytest.mark.parametrize(
    ("refusal", "cost"),
    [(httpx.Response(400, json={}), 0), (None, READ_USD + MISS_USD), (httpx.Response(200, json={"cost": "0.7"}), 0.7)],
)
def test_a_ping_that_fails_or_misses_is_the_last(start, refusal, cost):
    session = start()
    session.ask()
    session.refusal = refusal
    session.cache.forget()
    session.pause(900)
    saved = session.proxy.status()["keep_warm"]["saved"]
    assert (len(session.pings), saved["net_usd"]) == (1, pytest.approx(-cost))


def test_pings_stop_at_a_cap(start):
    session = start(ON | {"spend": {"session": 0.53}})  # the request costs $0.50
    session.ask()
    session.pause(1500)
    assert len(session.pings) == 2


def test_a_ping_that_is_called_off_gives_back_its_reservation(start):
    session = start(ON | {"spend": {"session": 0.9}})
    with session.services.held.lease():
        session.ask()
        session.clock.sleep(270)
        session.proxy.run(Warmer(session.services).check())
        [held] = session.services.held.all()
    session.proxy.run_until(lambda: not held.is_pinging)
    assert not session.pings
    assert session.ask(ASKED_AGAIN).status_code == 200


def test_no_ping_follows_the_end_of_a_run_on_a_proxy_that_lives_on(start):
    session = start()
    with session.services.held.lease():
        session.ask()
        with session.services.held.lease():  # as `doctor` takes one
            pass
        session.pause(270)
    session.pause(900)
    assert len(session.pings) == 1


def test_the_oldest_request_goes_when_too_much_is_held(start, monkeypatch):
    session = start()
    session.ask()
    monkeypatch.setattr(held_requests, "MOST_BYTES", len(session.sent[0].content) * 3 // 2)
    session.ask(headers={"x-opencode-session-id": "ses_2"})
    assert [held.identity.session for held in session.services.held.all()] == ["ses_2"]
