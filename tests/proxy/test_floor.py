"""The privacy floor and named models, and which relayed calls get a stored key."""

import pytest

from tests.support.asking import ask
from tests.support.feed import listening
from tests.support.fleets import GLM, answered_by, models_asked
from tests.support.requests import User, request
from tests.support.scratch import write_files
from tests.support.waiting import eventually
from tokenweir.config.loading import Sources
from tokenweir.opencode.requests.retry_text import final_text
from tokenweir.routing.floor import refusal, rules_out
from tokenweir.snapshot.snapshot import load_snapshot

TRAINS = "big-pickle"


def world_with(home, settings):
    write_files(home, {"tokenweir.yml": settings})
    return load_snapshot(Sources(home / "tokenweir.yml"))


@pytest.mark.parametrize(
    ("privacy", "name", "served"),
    [
        ({}, TRAINS, True),
        ({"allow": ["other"]}, TRAINS, True),
        ({"minimum": "zero-retention"}, TRAINS, False),
        ({"minimum": "zero-retention"}, "beam-free", False),
        ({"minimum": "zero-retention"}, "openrouter/some-model", True),
        ({"minimum": "zero-retention"}, "openai/some-model", False),
        ({"minimum": "zero-retention", "allow": [TRAINS]}, TRAINS, True),
        ({"minimum": "retained"}, "beam-free", True),
        ({"minimum": "local"}, GLM, False),
        ({"minimum": "local"}, "openai/some-model", False),
        ({"minimum": "local"}, "ollama/big:cloud", False),
        ({"minimum": "local"}, "ollama/small", True),
    ],
)
def test_only_a_written_floor_binds_a_named_model(home, privacy, name, served):
    snapshot = world_with(home, {"privacy": privacy})
    route = snapshot.registry.find(name)
    assert snapshot.chain(route).routes[:1] == ([route] if served else [])


def test_the_refusals_line_allows_the_model_keeps_the_rest_and_sets_off_no_retry(home):
    snapshot = world_with(home, {"privacy": {"minimum": "local", "allow": [GLM]}})
    route = snapshot.registry.find("openai/model-0502")
    message = str(refusal(route, snapshot.settings.privacy, from_opencode=True))
    pasted = world_with(home, message.splitlines()[-1]).settings.privacy
    assert final_text(message) == message
    assert not rules_out(route, pasted)
    assert not rules_out(snapshot.registry.find(GLM), pasted)
    assert rules_out(snapshot.registry.find(TRAINS), pasted)


def test_under_a_local_floor_nothing_leaves_by_any_path(start_proxy, provider):
    providers = {"google": {"base_url": provider.url}}
    proxy = start_proxy({"privacy": {"minimum": "local"}, "providers": providers})
    responses = [
        *(ask(proxy, GLM, dialect) for dialect in ("chat", "responses", "messages", "gemini")),
        proxy.client.post("/opencode/v1/embeddings", json={"model": "e", "input": "secret"}),
        proxy.client.post("/v1/messages/count_tokens", json={"model": GLM}),
        proxy.client.post("/google/v1/models/gemini-x:streamGenerateContent", json={"contents": []}),
        proxy.client.post("/google/v1/files", files={"file": b"secret"}),
    ]
    assert {(r.status_code, r.headers.get("x-should-retry")) for r in responses} == {(400, "false")}
    assert all("privacy: {minimum: local, allow: [" in r.text for r in responses)
    assert "allow: ['google/gemini-x']" in proxy.cli("ask", "--model", "google/gemini-x", "hi").stderr
    assert provider.requests == []


def test_a_roles_local_model_serves_what_fits_and_the_rest_is_refused(start_proxy, provider, make_provider):
    local = make_provider()
    coder = {"provider": "nas", "model": "m", "retention": "local", "limits": {"context": 8000, "output": 500}}
    config = {"providers": {"nas": {"base_url": local.url}}, "profiles": {"coder": coder}, "roles": {"build": "coder"}}
    proxy = start_proxy(config | {"privacy": {"minimum": "local"}})
    assert answered_by(ask(proxy, GLM)) == "coder"
    too_long = proxy.post(request("chat", [User("word " * 40_000)], model=GLM), session="ses_2")
    assert too_long.json()["error"]["code"] == "below_privacy_floor"
    assert provider.requests == []


def test_a_named_model_that_may_train_is_served_with_one_notice_a_session(start_proxy, provider):
    proxy = start_proxy()
    replies = [ask(proxy, TRAINS), ask(proxy, TRAINS), ask(proxy, GLM, session="ses_safe")]
    ask(proxy, TRAINS, session="ses_child", headers={"x-opencode-parent-session-id": "ses_1"})
    proxy.restart()
    ask(proxy, TRAINS)
    assert models_asked(provider) == [TRAINS, TRAINS, GLM, TRAINS, TRAINS]
    assert not any("train" in reply.text for reply in replies)
    assert proxy.log().count("may train on your prompts") == 1
    assert proxy.client.get("/status/sessions/ses_1").text.count('"kind":"privacy"') == 1
    ask(proxy, TRAINS, session="ses_2")
    eventually(lambda: proxy.log().count("may train on your prompts") == 2)


def test_a_stored_key_goes_only_with_calls_that_use_a_model(start_proxy, provider):
    proxy = start_proxy({"providers": {"p": {"base_url": provider.url, "api_key_env": "P_KEY"}}}, env={"P_KEY": "kept"})
    with_key = ["POST embeddings", "POST messages/count_tokens", "POST completions", "GET models", "GET models/a/b"]
    with_key += ["POST models/m:streamGenerateContent"]
    without = ["POST fine_tuning/jobs", "GET files", "DELETE models/m", "GET responses/resp_1", "GET chat/completions"]
    without += ["POST messages/batches", "POST models/m:transferOwnership", "GET models/%252e%252e/files"]
    got_key = []
    for call in with_key + without:
        method, path = call.split()
        seen = len(provider.requests)
        proxy.client.request(method, f"/p/v1/{path}", json={"model": "m"} if method == "POST" else None)
        if "kept" in str(provider.requests[seen].headers):
            got_key.append(call)
    assert got_key == with_key
    proxy.client.get("/p/v1/files", headers={"authorization": "Bearer own"})
    assert provider.requests[-1].headers["authorization"] == "Bearer own"


def test_ask_and_relayed_calls_give_the_notice_too(start_proxy, provider):
    proxy = start_proxy({"providers": {"p": {"base_url": provider.url, "retention": "may-train"}}})
    for _ in range(2):
        proxy.client.post("/p/v1/embeddings", json={"model": "m", "input": "text"})
    assert proxy.log().count("p/m may train on your prompts") == 1
    asked = proxy.cli("ask", "--model", "p/m", "hi")
    assert asked.stdout.strip() == "ok"
    assert asked.stderr.count("p/m may train on your prompts") == 1


def test_the_notice_reaches_the_feed_once_a_session(start_proxy):
    proxy = start_proxy()
    with listening(proxy) as feed:
        ask(proxy, GLM, session="ses_safe")
        ask(proxy, TRAINS, session="ses_1")
        ask(proxy, TRAINS, session="ses_1")
        ask(proxy, TRAINS, session="ses_2")
        notices = (event for event in feed if event["type"] == "privacy_notice")
        first, second = next(notices), next(notices)
    assert (first["session"], second["session"]) == ("ses_1", "ses_2")
    assert first["route"] == TRAINS
    assert "may train on your prompts" in first["detail"]


def test_the_title_model_does_not_use_up_the_notice(start_proxy):
    proxy = start_proxy()
    ask(proxy, TRAINS, headers={"x-tokenweir-role": "title"})
    ask(proxy, TRAINS)
    eventually(lambda: "pick the model `auto`" in proxy.log())
    assert "`small_model`" in proxy.log()
