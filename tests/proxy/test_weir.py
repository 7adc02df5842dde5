"""The proxy's answers to `/weir`, and what its choices do to later requests."""

import httpx
import pytest

from tests.proxy.in_process import HOST_A, HOST_B, answer
from tests.proxy.test_caps import PAID, reload
from tests.proxy.test_logins import ROUTE, SPARE, TOKEN, Rig
from tests.support.fleets import DEEPSEEK, GLM, answered_by, chain_of
from tests.support.provider import quota
from tests.support.streams import URL, asking
from tokenweir.proxy.app import create_app

FREE = {"cost": {"input": 0, "output": 0}}


@pytest.fixture(autouse=True)
def hosts(network):
    network.post(url__startswith=HOST_A.url, name="a").mock(side_effect=lambda _: answer())
    network.post(url__startswith=HOST_B.url, name="b").mock(side_effect=lambda _: answer())


def config(a=None, b=None, **settings):
    return chain_of(HOST_A, HOST_B, each=[a or {}, b or {}], **settings)


def weir(proxy, typed, key="plugin", session="ses_1"):
    subcommand, _, argument = typed.partition(" ")
    body = {"subcommand": subcommand, "session": session, "argument": argument}
    said = proxy.request("POST", "/status/weir", json=body, headers={"x-tokenweir-chooser": key}).json()
    return said.get("text") or f"Refused: {said['error']}"


def send(proxy, session="ses_1", parent="", role="build", **fields):
    headers = {"x-opencode-session-id": session, "x-opencode-parent-session-id": parent}
    headers |= {"x-tokenweir-chooser": "plugin", "x-tokenweir-role": role}
    return proxy.request("POST", URL, json=asking(max_tokens=1) | fields, headers=headers)


def long_history():
    messages = [{"role": "user", "content": "Look around."}]
    for step in range(30):
        call = {"name": "bash", "arguments": f'{{"command": "ls -R folder{step}"}}'}
        messages.append({"role": "assistant", "tool_calls": [{"id": f"c{step}", "type": "function", "function": call}]})
        messages.append({"role": "tool", "tool_call_id": f"c{step}", "content": f"entry number {step}\n" * 900})
    tools = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in ("read", "bash")]
    return {"messages": messages, "tools": tools}


def test_use_outlives_the_proxy_and_default_goes_back(open_proxy, network):
    proxy = open_proxy(config())
    send(proxy)
    assert "uses b in place of a" in weir(proxy, "use B")
    proxy = open_proxy(config())
    assert answered_by(send(proxy)) == "b"
    assert "x-tokenweir-chooser" not in network["b"].calls.last.request.headers
    assert answered_by(send(proxy, "ses_child", parent="ses_1")) == "b"
    assert answered_by(send(proxy, "ses_other")) == "a"
    weir(proxy, "use default")
    assert answered_by(send(proxy)) == "a"


def test_picking_another_model_ends_a_use_and_a_title_does_not(open_proxy):
    proxy = open_proxy(config())
    weir(proxy, "use b")
    assert answered_by(send(proxy)) == "b"
    assert answered_by(send(proxy, role="title", model="small")) == "b"
    assert answered_by(send(proxy)) == "b"
    assert answered_by(send(proxy, model="other")) == "pa/other"
    assert answered_by(send(proxy)) == "a"


@pytest.mark.parametrize("key", ["the agent's", ""])
def test_a_caller_without_the_plugins_key_neither_makes_nor_undoes_a_choice(open_proxy, key):
    proxy = open_proxy(config())
    weir(proxy, "use b", key)
    assert answered_by(send(proxy)) == "a"
    weir(proxy, "use b")
    weir(proxy, "use default", key)
    assert answered_by(send(proxy)) == "b"


def test_use_warns_of_money_and_training_and_a_later_floor_holds(open_proxy, network):
    risky = PAID | {"retention": "may-train"}
    proxy = open_proxy(config(b=risky))
    said = weir(proxy, "use b")
    assert "It costs money: $" in said
    assert "may train" in said
    assert answered_by(send(proxy)) == "b"
    reload(proxy, config(b=risky, privacy={"minimum": "zero-retention"}))
    assert "below your privacy.minimum" in send(proxy).text
    assert "below your privacy.minimum" in weir(proxy, "use b")
    assert len(network.calls) == 1


def test_a_login_is_no_target_and_its_token_stays_behind(open_proxy, network):
    rig = Rig(open_proxy, network, SPARE)
    assert "is a login" in weir(rig.proxy, f"use {ROUTE}")
    weir(rig.proxy, "use a")
    assert answered_by(rig.post(headers={"x-tokenweir-chooser": "plugin"})) == "a"
    assert TOKEN not in str(network.calls.last.request.headers.raw)


def test_a_cap_holds_for_a_used_route(open_proxy, network):
    proxy = open_proxy(config(b=PAID, spend={"day": 1}))
    weir(proxy, "use b")
    assert [send(proxy).status_code for _ in range(2)] == [200, 402]
    assert len(network.calls) == 1


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("use nothing", "auto or default"),
        ("use openai/gpt-5", "no key: set OPENAI_API_KEY"),
        ("mode fast", "off, watch, balanced, lean or default"),
        ("race 99", "N (2 to 8), off or default"),
        ("models odd", "coding"),
        ("reset nothing", "is not a profile"),
        ("cuts all", "nothing after it"),
    ],
)
def test_a_wrong_argument_says_what_is_right(open_proxy, typed, said):
    refusal = weir(open_proxy(config()), typed)
    assert refusal.startswith("Refused")
    assert said in refusal


def test_mode_outranks_the_profile_for_the_session_and_its_subagents(open_proxy, network):
    proxy = open_proxy(config(a={"prune": {"mode": "off"}}))

    def size_sent(session, parent=""):
        send(proxy, session, parent, **long_history())
        return len(network.calls.last.request.content)

    whole = size_sent("ses_1")
    assert "cache once" in weir(proxy, "mode lean")
    assert size_sent("ses_1") < whole / 2
    assert size_sent("ses_child", "ses_1") < whole / 2
    assert size_sent("ses_grandchild", "ses_child") < whole / 2
    assert size_sent("ses_other") == whole
    cuts = weir(proxy, "cuts")
    assert "it paid for the lost cache" in cuts
    assert "Tokens left out: " in cuts
    assert cuts.endswith("tokenweir inspect ses_1")
    assert "Pruning: off, from the config." in weir(proxy, "mode default")
    assert size_sent("ses_1") == whole


def test_a_change_of_mode_withholds_thinking_that_was_bound_to_the_old_history(open_proxy, network):
    proxy = open_proxy(config(a={"quirks": {"binds_history": True}}))
    details = [{"type": "reasoning.encrypted", "data": "SEALED"}]
    reply = {"role": "assistant", "content": "Yes.", "reasoning_details": details}
    messages = [{"role": "user", "content": "One?"}, reply, {"role": "user", "content": "Two?"}]

    def sends_seal():
        send(proxy, messages=messages)
        return b"SEALED" in network.calls.last.request.content

    weir(proxy, "mode off")
    send(proxy)
    assert sends_seal()
    weir(proxy, "mode watch")  # which sends the same
    assert sends_seal()
    assert "thinking so far is left out" in weir(proxy, "mode lean")
    assert [sends_seal(), sends_seal()] == [False, False]


@pytest.mark.parametrize(("configured", "typed", "routes"), [(1, "race 2", 2), (2, "race off", 1)])
def test_race_is_set_for_the_session(open_proxy, network, configured, typed, routes):
    proxy = open_proxy(config(failover={"race": configured}))
    weir(proxy, typed)
    send(proxy)
    assert len(proxy.request("GET", "/status/sessions/ses_1").json()["attempts"]) == routes


def test_status_names_a_spent_route_and_reset_brings_it_back(open_proxy, network):
    refusal = quota(7200)
    network["a"].mock(side_effect=[httpx.Response(429, json=refusal.body, headers=refusal.headers), answer()])
    proxy = open_proxy(config())
    send(proxy)
    status = weir(proxy, "status")
    assert "Last answered by b." in status
    assert "a is back in 2h" in status
    assert "Cooldowns cleared: 1." in weir(proxy, "reset")
    assert answered_by(send(proxy)) == "a"


@pytest.mark.parametrize(("token", "status"), [("secret", 200), ("wrong", 401)])
def test_a_proxy_with_a_token_wants_it(open_proxy, token, status):
    proxy = open_proxy(config())
    app = httpx.ASGITransport(create_app(proxy.services, "secret"))
    client = httpx.AsyncClient(transport=app, base_url="http://container", headers={"x-tokenweir-token": token})
    sent = client.post("/status/weir", json={"subcommand": "status", "session": "ses_1"})
    assert proxy.run(sent).status_code == status


def test_ask_passes_over_a_paid_default(open_proxy):
    proxy = open_proxy(config(a=PAID, b=FREE, default_profile="a"))
    weir(proxy, "before-ask")
    assert answered_by(send(proxy, model="auto")) == "b"
    assert weir(proxy, "after-ask") == "Answered by b."


def test_ask_turns_to_the_free_fleet_where_auto_is_only_paid(open_proxy, network):
    network.post(host="opencode.ai").mock(side_effect=lambda _: answer())
    proxy = open_proxy(config(a=PAID, b=PAID, default_profile="a"))
    weir(proxy, "before-ask")
    assert answered_by(send(proxy, model="auto")) in (GLM, DEEPSEEK)


def test_ask_is_refused_where_the_floor_leaves_no_free_model(open_proxy):
    proxy = open_proxy(config(privacy={"minimum": "local"}))
    assert weir(proxy, "before-ask").startswith("Refused: No free model")
