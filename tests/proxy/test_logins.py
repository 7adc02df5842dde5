"""OpenCode's logins on their way through the proxy, with dummy tokens."""

import hashlib
import json
import logging

import httpx
import pytest

from tests.proxy.in_process import HOST_A, NOON, ManualClock, answer
from tests.support import wire
from tests.support.faults import stream_of
from tests.support.fleets import answered_by, route_in
from tests.support.replies import events_of, parse_reply
from tests.support.requests import Step, Use, User, long_session, request
from tokenweir.cli.quota import quota_lines
from tokenweir.config.loading import Sources
from tokenweir.config.schema import validated
from tokenweir.config.settings import Settings
from tokenweir.core.errors import ConfigError
from tokenweir.proxy.http.compression import zstd
from tokenweir.pruning.keep_warm.renewal import terms_of

TOKEN = "dummy-login-token-4f9a"
MODEL = "gpt-5.5"
CODEX = "/login/chatgpt-codex/responses"
ROUTE = f"login:chatgpt-codex/{MODEL}"
HEADERS = {
    "authorization": f"Bearer {TOKEN}",
    "chatgpt-account-id": "account-77",
    "originator": "opencode",
    "x-initiator": "user",
    "user-agent": "opencode/1.19.5",
    "x-opencode-session-id": "ses_1",
}
SPARE = {
    "providers": {"a": {"base_url": HOST_A.url, "retention": "zero-retention"}},
    "profiles": {"a": {"provider": "a", "model": "m", "dialect": "chat"}},
    "fallback": ["a"],
}
SPENT = {"error": {"type": "usage_limit_reached", "plan_type": "plus", "resets_in_seconds": 7200}}
SHARING = {"code": "subscription_sharing_usage_limit_exceeded", "message": "Limit for this app."}
FAILED = {"type": "response.failed", "response": {"id": "r", "status": "failed", "error": SHARING}}
HELLO = [User("Hello")]


def streamed(dialect, headers=None):
    """With no Content-Type, as Sign in with ChatGPT may answer."""
    stream = stream_of(dialect, "ok")
    return httpx.Response(200, content=b"".join([*stream.opening, *stream.output, *stream.ending]), headers=headers)


def failing_stream(*, begun):
    stream = stream_of("responses", "ok")
    events = [*stream.opening, *(stream.output if begun else ()), b"data: %s\n\n" % wire.encode(FAILED)]
    return httpx.Response(200, content=b"".join(events))


def by_path(sent):
    return streamed({"completions": "chat", "messages": "messages"}.get(sent.url.path.split("/")[-1], "responses"))


class Rig:
    def __init__(self, open_proxy, network, config):
        self.vendor = network.route(host__regex=r"chatgpt\.com|api\.openai\.com|.*copilot.*").mock(side_effect=by_path)
        self.spare = network.post(host="a.test").mock(side_effect=lambda _: answer())
        self.network = network
        self.clock = ManualClock()
        self.proxy = open_proxy({"logins": ["chatgpt", "copilot"]} | config, self.clock)

    def post(self, steps=HELLO, path=CODEX, body=None, headers=None):
        body = body or request("responses", steps, model=MODEL)
        return self.proxy.request("POST", path, content=wire.encode(body), headers=HEADERS | (headers or {}))

    def answers(self, response):
        self.vendor.mock(side_effect=None, return_value=response)

    @property
    def sent(self):
        return self.vendor.calls.last.request


@pytest.fixture
def rig(open_proxy, network):
    return lambda **config: Rig(open_proxy, network, config)


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"logins": "Claude"}, "Anthropic's terms"),
        ({"logins": ["GOOGLE"]}, "Google's terms"),
        ({"logins": ["grok"]}, "use one of: chatgpt, copilot"),
        ({"login_urls": {"copilot": "https://elsewhere.test"}}, "only to 127.0.0.1"),
        ({"login_urls": {"copilot-ghe": "http://copilot-api.corp.test"}}, "https://"),
    ],
)
def test_a_bad_setting_is_refused_with_the_reason(given, reason):
    with pytest.raises(ConfigError, match=reason):
        validated(Settings, given, "file")


def test_the_plugin_is_told_of_listed_logins_only(rig):
    rig = rig(logins="Copilot", login_urls={"copilot-ghe": "https://copilot-api.corp.test/"})
    served = rig.proxy.request("GET", "/status/logins").json()
    upstreams = {host["name"]: host["upstream"] for host in served["hosts"]}
    assert served["logins"] == ["copilot"]
    assert upstreams["copilot-ghe"] == "https://copilot-api.corp.test"
    assert "chatgpt" not in upstreams


def test_an_unlisted_login_is_refused(rig):
    rig = rig(logins=["copilot"])
    assert "add `chatgpt` to `logins`" in rig.post().text
    assert not rig.network.calls


@pytest.mark.parametrize(
    ("path", "dialect", "url"),
    [
        ("chatgpt-codex/responses", "responses", "https://chatgpt.com/backend-api/codex/responses"),
        ("chatgpt/responses", "responses", "https://api.openai.com/v1/responses"),
        ("copilot/chat/completions", "chat", "https://api.githubcopilot.com/chat/completions"),
        ("copilot-business/v1/messages?beta=true", "messages", "https://api.business.githubcopilot.com/v1/messages?beta=true"),
    ],
)  # fmt: skip
def test_the_vendor_gets_the_request_as_it_came(rig, path, dialect, url):
    rig = rig()
    body = request(dialect, HELLO, model=MODEL)
    body.pop("stream_options", None)
    response = rig.post(path=f"/login/{path}", body=body, headers={"x-tokenweir-role": "build"})
    assert parse_reply(dialect, response).text == "ok"
    assert (str(rig.sent.url), rig.sent.content) == (url, wire.encode(body))
    assert HEADERS.items() <= dict(rig.sent.headers).items()
    assert "x-tokenweir-role" not in rig.sent.headers


@pytest.mark.parametrize("path", ["%2e%2e/me", "a/%2E%2E%2F..%2Fme", "%252e%252e/me", "..;/me", "/me", "a%5C..%5Cme"])
@pytest.mark.full
def test_no_path_leaves_the_upstream(rig, path):
    rig = rig()
    assert rig.post(path=f"/login/chatgpt-codex/{path}").status_code == 400
    assert not rig.network.calls


def test_another_path_is_relayed_untouched(rig):
    rig = rig()
    rig.answers(httpx.Response(200, json={"data": []}))
    assert rig.proxy.request("GET", "/login/copilot/models?x=1", headers=HEADERS).json() == {"data": []}
    assert str(rig.sent.url) == "https://api.githubcopilot.com/models?x=1"
    assert HEADERS.items() <= dict(rig.sent.headers).items()


@pytest.mark.full
def test_a_zstd_body_is_read(rig):
    rig = rig()
    body = wire.encode(request("responses", HELLO, model=MODEL))
    rig.proxy.request("POST", CODEX, content=zstd.compress(body), headers=HEADERS | {"content-encoding": "zstd"})
    assert rig.sent.content == body
    assert "content-encoding" not in rig.sent.headers


@pytest.mark.parametrize(
    ("path", "dialect", "fields"),
    [(CODEX, "responses", {}), ("/login/copilot/chat/completions", "chat", {"max_tokens": 32000})],
)
@pytest.mark.full
def test_pruning_adds_no_field_and_no_turn_of_the_user(rig, path, dialect, fields):
    rig = rig(prune={"mode": "lean", "tools": False})
    body = request(dialect, long_session(40), model=MODEL, **fields)
    body.pop("stream_options", None)
    rig.post(path=path, body=body, headers={"x-initiator": "agent"})
    sent = json.loads(rig.sent.content)
    field = "input" if dialect == "responses" else "messages"
    assert len(rig.sent.content) < len(wire.encode(body)) / 2
    assert sent | {field: None} == body | {field: None}
    assert sent[field][-1] == body[field][-1]
    assert spoken(sent[field]) == spoken(body[field])
    assert rig.sent.headers["x-initiator"] == "agent"


def spoken(history):
    return [item["role"] for item in history if item.get("role") in ("user", "system", "developer")]


def test_a_guards_note_is_no_turn_of_the_user(rig):
    rig = rig()
    steps = [*HELLO, *[Step(calls=[Use("bash", {"command": "ls"}, "same")])] * 4]
    body = request("responses", steps, model=MODEL)
    rig.post(body=body)
    sent = json.loads(rig.sent.content)["input"]
    assert sent != body["input"]
    assert spoken(sent) == spoken(body["input"])


@pytest.mark.parametrize(("status", "error"), [(401, {"detail": "expired"}), (403, SPENT), (500, {}), (307, {})])
def test_what_is_no_plan_limit_passes_back_with_no_failover_or_cooldown(rig, status, error):
    rig = rig(**SPARE)
    rig.answers(httpx.Response(status, json=error, headers={"location": HOST_A.url}))
    response = rig.post()
    assert (response.status_code, response.json()) == (status, error)
    assert len(rig.network.calls) == 1
    assert not rig.proxy.services.health.cooldowns


LIMITS = {
    "spent": lambda: httpx.Response(429, json=SPENT),
    "not included": lambda: httpx.Response(429, json={"error": {"type": "usage_not_included"}}),
    "sharing": lambda: httpx.Response(429, json={"error": SHARING}),
    "sharing in a stream": lambda: failing_stream(begun=False),
    "copilot 402": lambda: httpx.Response(402, json={"error": {"code": "quota_exceeded"}}),
    "copilot 429": lambda: httpx.Response(
        429, json={"error": {"code": "user_weekly_rate_limited"}}, headers={"retry-after": "9000"}
    ),
}


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.full
def test_a_plan_limit_fails_over_without_the_logins_headers(rig, limit):
    rig = rig(**SPARE)
    rig.answers(LIMITS[limit]())
    assert answered_by(rig.post()) == "a"
    assert rig.spare.calls.last.request.headers.keys().isdisjoint(HEADERS.keys() - {"user-agent"})


@pytest.mark.parametrize("limit", ["spent", "copilot 402"])
def test_with_no_fallback_the_vendors_error_comes_each_time(rig, limit):
    rig = rig()
    error = LIMITS[limit]()
    rig.answers(error)
    responses = [rig.post(), rig.post()]
    assert [(each.status_code, each.content) for each in responses] == [(error.status_code, error.content)] * 2
    assert len(rig.network.calls) == 2


@pytest.mark.parametrize("begun", [False, True])
@pytest.mark.full
def test_with_no_fallback_a_failed_stream_keeps_the_vendors_event(rig, begun):
    rig = rig()
    rig.answers(failing_stream(begun=begun))
    last = list(events_of(rig.post().content))[-1]
    assert (last["type"], last["response"]["error"]) == ("response.failed", SHARING)


def test_after_a_limit_in_a_begun_stream_the_retry_goes_to_the_fallback(rig):
    rig = rig(**SPARE)
    rig.answers(failing_stream(begun=True))
    assert "Service unavailable" in rig.post().text
    assert answered_by(rig.post()) == "a"
    assert rig.vendor.call_count == 1


def test_a_spent_plan_that_answers_after_all_is_no_failover(rig):
    rig = rig()
    rig.post()
    rig.answers(httpx.Response(429, json=SPENT))
    rig.post()
    rig.vendor.mock(side_effect=by_path)
    assert answered_by(rig.post()) == ROUTE
    (session,) = rig.proxy.status()["sessions"]
    assert session["failovers"] == 0


def test_the_session_returns_at_the_first_turn_after_the_reset(rig):
    rig = rig(**SPARE)
    rig.answers(httpx.Response(429, json={"error": {"type": "usage_limit_reached", "resets_in_seconds": 7200}}))
    rig.post()
    rig.vendor.mock(side_effect=by_path)
    next_turn = [*HELLO, Step("ok", sealed=False), User("Go on")]
    rig.clock.sleep(7000)
    assert answered_by(rig.post(next_turn, headers={"authorization": "Bearer refreshed"})) == "a"
    rig.clock.sleep(300)
    assert answered_by(rig.post(next_turn)) == ROUTE


@pytest.mark.parametrize(("fallback", "status"), [(["a"], 200), ([], 429)])
@pytest.mark.full
def test_a_profile_of_the_model_gives_its_fallback(rig, fallback, status):
    profiles = SPARE["profiles"] | {"mine": {"provider": "openai", "model": MODEL, "fallback": fallback}}
    rig = rig(**SPARE | {"profiles": profiles, "fallback": [] if fallback else ["a"]})
    rig.answers(LIMITS["spent"]())
    assert rig.post().status_code == status


def test_nothing_unasked_follows_a_free_fallback(rig):
    snapshot = rig(fallback=["glm-5.3-flash-free"]).proxy.services.snapshot
    chain = snapshot.chain(snapshot.registry.in_ledger(ROUTE))
    assert [route.id for route in chain.routes] == [ROUTE, "glm-5.3-flash-free"]


def test_the_floor_holds_back_a_fallback(rig):
    rig = rig(**SPARE | {"providers": {"a": {"base_url": HOST_A.url, "retention": "may-train"}}})
    rig.answers(LIMITS["spent"]())
    assert rig.post().json() == SPENT


def test_a_written_floor_binds_the_login(rig):
    rig = rig(privacy={"minimum": "retained"})
    assert rig.post().json()["error"]["code"] == "below_privacy_floor"
    assert rig.post(path="/login/copilot-business/responses").status_code == 200


def test_the_same_vendors_key_gets_nothing_of_the_login(rig, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "own-key")
    rig = rig(fallback=[f"openai/{MODEL}"], privacy={"allow": ["openai/*"]})
    rig.vendor.mock(side_effect=[LIMITS["spent"](), streamed("responses")])
    assert answered_by(rig.post(long_session(2))) == f"openai/{MODEL}"
    first, hop = (call.request for call in rig.vendor.calls)
    seals = [item["encrypted_content"] for item in json.loads(first.content)["input"] if "encrypted_content" in item]
    assert seals
    assert not any(seal.encode() in hop.content for seal in seals)
    assert hop.headers["authorization"] == "Bearer own-key"
    assert "chatgpt-account-id" not in hop.headers


def test_a_passthrough_fallback_gets_no_encrypted_reasoning(rig):
    rig = rig(**SPARE | {"profiles": {"a": {"provider": "a", "model": "m", "passthrough": True}}})
    rig.answers(LIMITS["spent"]())
    assert rig.post(long_session(2)).json() == SPENT
    assert not rig.spare.called


@pytest.mark.full
def test_the_vendors_own_compaction_passes_whole(rig):
    rig = rig(**SPARE)
    body = request("responses", long_session(2), model=MODEL)
    body["input"].append({"type": "compaction_trigger"})
    item = {"type": "compaction", "encrypted_content": "sealed"}
    events = [
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"status": "completed", "output": [item]}},
    ]
    rig.answers(httpx.Response(200, content=b"".join(b"data: %s\n\n" % wire.encode(each) for each in events)))
    assert list(events_of(rig.post(body=body).content)) == events
    assert json.loads(rig.sent.content) == body


@pytest.mark.full
def test_the_vendors_own_compaction_goes_to_no_fallback(rig):
    rig = rig(**SPARE | {"profiles": {"a": {"provider": "a", "model": "m", "dialect": "responses"}}})
    body = request("responses", HELLO, model=MODEL)
    body["input"].append({"type": "compaction_trigger"})
    rig.answers(LIMITS["spent"]())
    assert rig.post(body=body).json() == SPENT


def test_a_login_is_not_raced_against(rig):
    rig = rig(**SPARE, failover={"race": 2, "hedge": True})
    assert answered_by(rig.post()) == ROUTE
    assert not rig.spare.called


@pytest.mark.parametrize("config", [{"default_profile": ROUTE}, {"roles": {"plan": ROUTE}}])
@pytest.mark.full
def test_no_config_can_send_a_request_to_a_login(rig, config):
    with pytest.raises(ConfigError, match="is not a profile or provider/model"):
        rig(**config)


def test_a_login_is_no_fallback(rig):
    snapshot = rig(fallback=[ROUTE]).proxy.services.snapshot
    assert not any(route.provider.is_login for route in snapshot.chain(None).routes)
    assert snapshot.registry.find(ROUTE) is None


def test_quota_is_shown_and_kept_by_account(rig):
    rig = rig()
    quota = {"x-codex-primary-used-percent": "40", "x-codex-primary-reset-at": str(int(NOON + 3600))}
    rig.answers(streamed("responses", quota))
    rig.post()
    rig.post(headers={"authorization": "Bearer refreshed"})
    status = rig.proxy.status()
    assert [(each["name"], each["remaining"]) for each in route_in(status, ROUTE)["quota"]] == [("primary window", 60)]
    assert "60%" in "\n".join(quota_lines(status))


def test_a_login_costs_no_dollars_and_meets_no_cap(rig):
    rig = rig(spend={"day": 0.000001}, cache={"keep_warm": True})
    assert [rig.post(long_session(3)).status_code for _ in range(2)] == [200, 200]
    status = rig.proxy.status()
    assert [session["cost"] for session in status["sessions"]] == [0]
    assert not route_in(status, ROUTE)["priced"]


def test_the_token_is_neither_stored_nor_logged(rig, home, caplog):
    caplog.set_level(logging.DEBUG, "tokenweir")
    rig = rig(**SPARE, cache={"keep_warm": True})
    rig.post(long_session(3))
    rig.answers(LIMITS["spent"]())
    rig.post(long_session(4))
    shown = json.dumps(rig.proxy.status())
    rig.proxy.run(rig.proxy.services.saved())
    files = [file for file in home.rglob("*") if file.is_file() and file != Sources().file]
    kept = b"".join(file.read_bytes() for file in files) + (caplog.text + shown).encode()
    assert ROUTE.encode() in b"".join(file.read_bytes() for file in files)
    assert ROUTE in caplog.text
    for secret in (TOKEN, hashlib.sha256(TOKEN.encode()).hexdigest()[:8], "account-77"):
        assert secret.encode() not in kept


def test_the_window_and_abilities_are_the_catalogues_but_not_the_price(rig):
    registry = rig().proxy.services.snapshot.registry
    login = registry.in_ledger(ROUTE)
    keyed = registry.find(f"openai/{MODEL}")
    assert all([keyed.context, keyed.levels, keyed.paid])
    assert (login.context, login.levels, login.images) == (keyed.context, keyed.levels, keyed.images)
    assert not login.paid


def test_a_mechanical_role_gets_less_effort(rig):
    rig = rig()
    body = request("responses", HELLO, model=MODEL, reasoning={"effort": "high"})
    rig.post(body=body, headers={"x-tokenweir-role": "explore"})
    assert json.loads(rig.sent.content) == body | {"reasoning": {"effort": "low"}}


def test_a_cost_that_the_reply_states_is_not_spending(rig):
    rig = rig()
    usage = {"prompt_tokens": 9, "completion_tokens": 1, "cost": 3}
    choice = {"message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}
    rig.answers(httpx.Response(200, json={"choices": [choice], "usage": usage}))
    rig.post(path="/login/copilot/chat/completions", body=request("chat", HELLO, model=MODEL, stream=False))
    (session,) = rig.proxy.status()["sessions"]
    assert (session["cost"], session["unpriced_requests"]) == (0, 0)


def test_a_login_is_never_kept_warm(rig):
    snapshot = rig().proxy.services.snapshot
    model = "gpt-5.6"  # its API documents a renewal
    assert terms_of(snapshot.registry.find(f"openai/{model}"), snapshot.settings.prune)
    assert terms_of(snapshot.registry.in_ledger(f"login:chatgpt/{model}"), snapshot.settings.prune) is None


@pytest.mark.full
def test_a_logins_cooldown_can_be_reset_by_name(rig):
    rig = rig()
    rig.answers(LIMITS["spent"]())
    rig.post()
    assert rig.proxy.request("POST", "/status/reset", params={"profile": ROUTE}).json() == {"cleared": 1}


@pytest.mark.full
def test_a_growing_session_is_pruned_by_default(rig):
    rig = rig()
    for steps in range(1, 81):
        body = request("responses", long_session(steps), model=MODEL)
        rig.post(body=body)
    assert len(rig.sent.content) < len(wire.encode(body)) * 0.7


def test_an_overflow_of_a_plans_smaller_window_tells_opencode_to_compact(rig):
    rig = rig(**SPARE)
    too_long = {"code": "context_length_exceeded", "message": "Your input exceeds the context window of this model."}
    rig.answers(httpx.Response(400, json={"error": too_long}))
    response = rig.post(long_session(3))
    assert (response.status_code, response.json()["error"]["code"]) == (400, "context_length_exceeded")
    assert not rig.spare.called
