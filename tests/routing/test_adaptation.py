"""A history that one model wrote is made acceptable to the next."""

import contextlib
import json
import re
import uuid
from dataclasses import replace

import pytest

from tests.support.fleets import answered_by
from tests.support.provider import Fail, Raw, Say, ScriptedProvider, quota
from tests.support.proxy import Proxy
from tests.support.received import Received
from tests.support.requests import DIALECTS, Step, Use, User, parse_reply, request
from tests.support.strict import (
    GEMINI_PLACEHOLDER,
    GEMINI_SIGNATURE,
    TARGETS,
    Strict,
    call_ids,
    result_ids,
    seals,
    thought_signature,
)
from tests.support.waiting import eventually
from tests.support.wire import PATHS, encode, named_event, seal

KIMI_ID, ID_OF_41, ID_WITH_SIGNATURE = "functions.read:0", "call_" + "a" * 36, "call_1__thought__" + "Q" * 932
HOSTS = {
    "openrouter": ({"like": "openrouter"}, "google/gemini-3.1-pro-preview"),
    "gateway": ({"dialect": "chat"}, "unlisted"),
    "kimi-messages": ({"dialect": "messages"}, "kimi-k2.6"),
    "roomy-replies": ({"like": "openrouter"}, "recursive/flint-v1.0:free"),  # it may write nine tenths of its window
    "new-claude": ({"like": "anthropic"}, "claude-opus-4-7"),
    "always-thinks": ({"like": "zai"}, "glm-5.3"),
}
CLIENT_FIELDS = {
    "chat": {"temperature": 1.4, "reasoning_effort": "high", "enable_thinking": True},
    "responses": {"temperature": 1.4, "reasoning": {"effort": "high", "summary": "auto"}, "prompt_cache_key": "k"},
    "messages": {"thinking": {"type": "enabled", "budget_tokens": 16000}},
    "gemini": {"generationConfig": {"temperature": 1.4, "topK": 64, "thinkingConfig": {"thinkingLevel": "high"}}},
}


def use(call_id, path="a.py"):
    return Use("read", {"filePath": path}, f"the text of {path}", call_id)


HISTORY = [
    User("Look around."),
    Step("Looking.", "Foreign thought one.", [use(KIMI_ID), use(ID_OF_41, "b.py")]),
    Step("Nothing odd so far."),
    User("Now fix it."),
    Step(calls=[use(ID_WITH_SIGNATURE, "c.py")]),
    Step(reasoning="Foreign thought two.", calls=[use(KIMI_ID, "d.py")]),
]


class Fleet:
    """For each target there is a profile `to-<target>`, which is spent and falls back to it."""

    def __init__(self, proxy, provider):
        self.proxy, self.provider, self.session = proxy, provider, f"ses_{uuid.uuid4().hex}"

    def send(self, target, body, dialect="chat", named=False):
        """What the target got."""
        self.response = self.proxy.post(
            body | {"model": target if named else f"to-{target}"}, dialect, session=self.session
        )
        assert answered_by(self.response) == target
        return self.provider.requests[-1]

    def land(self, target, body, dialect="chat", **options):
        strict = self.provider.script = Strict(target)
        received = self.send(target, body, dialect, **options)
        assert strict.refusals == []
        return received


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with contextlib.closing(ScriptedProvider()) as spent, contextlib.closing(ScriptedProvider()) as provider:
        spent.script = lambda received: quota(3600)
        hosts = {name: (target.host(provider), target.model) for name, target in TARGETS.items()}
        hosts |= {name: (host | {"base_url": provider.url}, model) for name, (host, model) in HOSTS.items()}
        config = {"providers": {"spent": {"base_url": spent.url}}, "profiles": {}, "default_provider": "spent"}
        config["prune"] = {"mode": "off"}  # a cut changes the prefix on purpose
        for name, (host, model) in hosts.items():
            config["providers"][f"at-{name}"] = host
            config["profiles"][name] = {"provider": f"at-{name}", "model": model, "retention": "zero-retention"}
            config["profiles"][f"to-{name}"] = {"provider": "spent", "model": f"before-{name}", "fallback": [name]}
        with Proxy(tmp_path_factory.mktemp("proxy"), config) as proxy:
            yield proxy, provider


@pytest.fixture
def fleet(running):
    proxy, provider = running
    provider.script = lambda received: Say("ok")
    yield Fleet(proxy, provider)
    assert "Traceback" not in proxy.log()


def assistants(body):
    return [message for message in body["messages"] if message["role"] == "assistant"]


def cached_prefix(received):
    prompt = encode([received.body.get("tools"), received.system, *received.items])
    return json.loads(re.sub(rb',"cache_control":\{[^{}]*\}', b"", prompt))


@pytest.mark.parametrize("target", TARGETS)
def test_each_strict_provider_refuses_the_history_as_the_client_wrote_it(target):
    dialect = TARGETS[target].dialect
    body = request(dialect, HISTORY, **CLIENT_FIELDS[dialect])
    assert Strict(target)(Received("POST", PATHS[dialect], {}, encode(body))).status in (400, 422)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("target", TARGETS)
def test_a_failover_lands_and_keeps_landing_on_a_stable_prefix(fleet, target, dialect):
    def work(received):
        step = len(received.results)
        return Say(reasoning=f"Own thought {step}.", calls=[("read", {"filePath": f"{step}.py"})])

    strict = fleet.provider.script = Strict(target, work)
    steps, own, prefix = list(HISTORY), [], []
    if dialect == "gemini" and target in ("gemini", "google"):  # a signed call could only be Google's own
        steps = [
            replace(step, foreign=bool(step.reasoning), sealed=bool(step.reasoning)) if isinstance(step, Step) else step
            for step in steps
        ]
    # Chat has no place for a seal, and a chat provider issues none.
    sealed = "chat" not in (dialect, strict.target.dialect)
    for _ in range(3):
        received = fleet.send(target, request(dialect, steps, **CLIENT_FIELDS[dialect]), dialect)
        uses = [each for step in steps if isinstance(step, Step) for each in step.calls]
        assert strict.refusals == []
        assert received.calls == [(each.name, each.args) for each in uses]
        assert received.results == [each.result for each in uses]
        assert call_ids(received) == result_ids(received)
        assert seals(received) == (own if sealed else [])
        assert cached_prefix(received)[: len(prefix)] == prefix
        prefix, reply = cached_prefix(received), parse_reply(dialect, fleet.response)
        own.append(seal(reply.reasoning))
        assert not sealed or own[-1] in fleet.response.text
        made = use(reply.call_ids[0], reply.calls[0][1]["filePath"])
        steps.append(Step(reasoning=reply.reasoning, calls=[made], sealed=sealed, foreign=target != "google"))


@pytest.mark.parametrize("target", ["deepseek", "kimi"])
def test_missing_or_empty_reasoning_is_padded_and_no_message_is_invented(fleet, target):
    body = request("chat", HISTORY)
    assistants(body)[1]["reasoning_content"] = ""
    received = fleet.land(target, body)
    assert received.reasonings == ["Foreign thought one.", " ", " ", "Foreign thought two."]
    assert [item["role"] for item in received.items] == [message["role"] for message in body["messages"]]


@pytest.mark.parametrize(("target", "kept"), [("groq", 2), ("cerebras", 2), ("mistral", 0)])
def test_reasoning_is_renamed_or_dropped_and_keys_of_other_providers_go(fleet, target, kept):
    body = request("chat", HISTORY)
    first = assistants(body)[0]
    first |= {"reasoning_details": [{"type": "reasoning.encrypted", "data": "x"}], "cache_control": {"type": "x"}}
    first["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": GEMINI_SIGNATURE}}
    body["messages"][0] = {"role": "developer", "content": [{"type": "text", "text": "Hi", "cache_control": {}}]}
    assert fleet.land(target, body).reasonings == ["Foreign thought one.", "Foreign thought two."][:kept]


def test_a_session_that_returns_to_the_model_it_named_leaves_geminis_signatures_behind(fleet):
    body = request("chat", HISTORY, model=TARGETS["mistral"].model, stream=False)
    assistants(body)[0]["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": GEMINI_SIGNATURE}}
    fleet.provider.script = Strict("mistral")
    assert fleet.proxy.post(body, provider="at-mistral", session=fleet.session).status_code == 200


@pytest.mark.parametrize("target", ["openrouter", "gateway"])
def test_reasoning_details_go_back_only_to_the_route_that_issued_them(fleet, target):
    def with_details(steps):
        body = request("chat", steps)
        for message in assistants(body):
            if text := message.get("reasoning_content"):
                message["reasoning_details"] = [{"type": "reasoning.encrypted", "data": seal(text)}]
        return body

    assert b"reasoning_details" not in fleet.send(target, with_details(HISTORY)).raw
    later = with_details([*HISTORY, Step(reasoning="Own thought.", calls=[use("call_9")])])
    details = [message.get("reasoning_details") for message in assistants(fleet.send(target, later).body)]
    assert details == [None] * 4 + [assistants(later)[-1]["reasoning_details"]]


def test_gemini_gets_its_own_signatures_back_and_a_placeholder_on_foreign_calls(fleet):
    fleet.land("gemini", request("chat", HISTORY))
    body = request("chat", [*HISTORY, Step(calls=[use("own_1"), use("own_2")])])
    assistants(body)[-1]["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": GEMINI_SIGNATURE}}
    calls = [call for item in fleet.land("gemini", body).items for call in item.get("tool_calls", ())]
    foreign = [GEMINI_PLACEHOLDER, None, GEMINI_PLACEHOLDER, GEMINI_PLACEHOLDER]
    assert list(map(thought_signature, calls)) == [*foreign, GEMINI_SIGNATURE, None]


def test_claudes_latest_thinking_goes_back_unchanged_and_its_budget_returns_with_the_next_turn(fleet):
    thinking = CLIENT_FIELDS["messages"]
    strict = fleet.provider.script = Strict("anthropic", lambda received: Say("ok", "Own thought."))
    assert "thinking" not in fleet.send("anthropic", request("messages", HISTORY, **thinking), "messages").body
    steps = [*HISTORY, Step("Done."), User("More."), Step(reasoning="Own thought.", calls=[use("toolu_1")])]
    body = request("messages", steps, **thinking)
    received = fleet.send("anthropic", body, "messages")
    assert (received.items[-2], received.body["thinking"]) == (body["messages"][-2], body["thinking"])
    assert strict.refusals == []


@pytest.mark.parametrize("sealed", [True, False])
def test_a_foreign_reasoning_item_goes_whole_and_takes_the_ids_of_its_step_with_it(fleet, sealed):
    body = request("responses", [User("Go."), Step("Looking.", "Foreign.", [use("call_1")], sealed)])
    for item, item_id in zip(body["input"][2:], ("rs_1", "msg_1", "fc_1"), strict=False):
        item["id"] = item_id
    received = fleet.land("openai-responses", body, "responses")
    assert [item.get("id") for item in received.items] == [None] * 5
    assert call_ids(received) == ["call_1"]


@pytest.mark.parametrize(("target", "dialect"), [("openai-responses", "responses"), ("anthropic", "messages")])
def test_a_route_that_refuses_its_sessions_seals_gets_one_retry_and_never_sees_them_again(fleet, target, dialect):
    strict = fleet.provider.script = Strict(target)
    steps = [User("Go."), Step(reasoning="Sealed by another upstream.", calls=[use("call_1")])]
    for later in ([], [Step(calls=[use("call_2")])]):
        assert seals(fleet.send(target, request(dialect, steps + later), dialect, named=True)) == []
    assert len(strict.refusals) == 1


def test_a_responses_route_is_asked_for_the_encrypted_reasoning_that_it_will_want_back(fleet):
    body = fleet.land("openai-responses", request("messages", HISTORY), "messages").body
    assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])


@pytest.mark.parametrize(
    ("target", "untouched"),
    [
        ("kimi", [KIMI_ID, ID_OF_41, ID_WITH_SIGNATURE, KIMI_ID]),
        ("openai-responses", [KIMI_ID, ID_OF_41, None, KIMI_ID]),
        ("openai-chat", [KIMI_ID, None, None, KIMI_ID]),
        ("anthropic", [None, ID_OF_41, None, None]),
        ("mistral", [None] * 4),
    ],
)
def test_call_ids_are_rewritten_only_where_the_target_demands_it(fleet, target, untouched):
    ids = call_ids(fleet.land(target, request("chat", HISTORY)))
    assert [each if each in (KIMI_ID, ID_OF_41, ID_WITH_SIGNATURE) else None for each in ids] == untouched
    fleet.session += "_another"
    assert call_ids(fleet.land(target, request("messages", HISTORY), "messages")) == ids


def test_kimi_keeps_its_native_ids_behind_a_messages_endpoint(fleet):
    assert call_ids(fleet.send("kimi-messages", request("chat", HISTORY[:2]))) == [KIMI_ID, ID_OF_41]


def test_a_named_responses_model_gets_ids_that_fit_too(fleet):
    steps = [User("Go."), Step(calls=[use(ID_WITH_SIGNATURE)])]
    fleet.provider.script = Strict("openai-responses")
    body = request("responses", steps, model=TARGETS["openai-responses"].model)
    assert fleet.proxy.post(body, "responses", "at-openai-responses", fleet.session).status_code == 200


def test_a_null_option_is_not_carried_into_another_dialect(fleet):
    assert "temperature" not in fleet.land("anthropic", request("chat", HISTORY, temperature=None)).body


THINKING_OFF = {"thinking": {"type": "disabled"}}


@pytest.mark.parametrize("switch", [THINKING_OFF, {"reasoning": {"enabled": False}}, {"reasoning": {"max_tokens": 99}}])
def test_no_effort_is_set_beside_a_field_that_contradicts_it(fleet, switch):
    def title_call(**fields):
        body = encode(request("chat", HISTORY[:1], model=TARGETS["deepseek"].model, **fields))
        fleet.proxy.post(body, provider="at-deepseek", session=fleet.session, headers={"x-tokenweir-role": "title"})
        return body, fleet.provider.requests[-1]

    assert title_call()[1].effort == "low"
    body, received = title_call(**switch)
    assert received.raw == body
    eventually(lambda: "title -> deepseek effort=- " in fleet.proxy.log())


def test_thinking_stays_off_on_a_hop_only_where_it_can_be_turned_off(fleet):
    body = request("chat", HISTORY[:1], **THINKING_OFF)
    assert fleet.send("deepseek", body).body["thinking"] == THINKING_OFF["thinking"]
    assert "thinking" not in fleet.send("always-thinks", body).body


def test_the_reply_limit_on_a_hop_allows_for_a_prompt_longer_than_its_estimate(fleet):
    body = request("chat", [User("x=1;" * 30_000)], max_tokens=256_000)
    received = fleet.send("roomy-replies", body)
    assert 200_000 < received.body["max_tokens"] < 262_144 - len(received.raw) / 3.3


@pytest.mark.parametrize(("dialect", "expected"), [("messages", "some-feature"), ("chat", None)])
def test_beta_flags_travel_with_the_fields_that_need_them(fleet, dialect, expected):
    body = request(dialect, HISTORY[:1], model="to-anthropic")
    fleet.proxy.post(body, dialect, session=fleet.session, headers={"anthropic-beta": "some-feature"})
    assert fleet.provider.requests[-1].headers.get("anthropic-beta") == expected


def test_a_translated_error_keeps_its_wait(fleet):
    fleet.provider.queue(Fail(429, {"error": {"message": "Slow down"}}, {"retry-after": "7"}))
    response = fleet.proxy.post(request("chat", HISTORY[:1], model="throttled"), provider="at-anthropic")
    assert (response.status_code, response.headers.get("retry-after")) == (429, "7")


def test_a_quota_with_no_known_end_locks_out_no_route_that_has_no_alternative(fleet):
    spent = Fail(429, {"error": {"code": "1308", "message": "Usage limit reached for 5 hour. It resets at 14:02."}})
    fleet.provider.queue(spent)
    body = request("chat", HISTORY[:1], model="always-thinks")
    assert fleet.proxy.post(body, session=fleet.session).json() == spent.body
    assert answered_by(fleet.proxy.post(body, session=fleet.session)) == "always-thinks"


def test_text_that_a_responses_stream_gives_only_whole_is_translated(fleet):
    item = {"type": "message", "content": [{"type": "output_text", "text": "All at once."}]}
    done = named_event("response.output_item.done", output_index=0, item=item)
    fleet.provider.queue(Raw([done, named_event("response.completed", response={"output": [item]})]))
    fleet.send("openai-responses", request("chat", HISTORY[:1]))
    assert parse_reply("chat", fleet.response).text == "All at once."


def test_an_empty_message_in_a_responses_stream_is_no_output_to_commit_to(fleet):
    item = {"type": "message", "content": [{"type": "output_text", "text": ""}]}
    failed = named_event("response.failed", response={"error": {"message": "Unknown parameter."}})
    fleet.provider.queue(Raw([named_event("response.output_item.done", output_index=0, item=item), failed]))
    body = request("responses", HISTORY[:1], model="unlisted")
    assert fleet.proxy.post(body, "responses", "at-openai-responses").status_code >= 400


@pytest.mark.parametrize("dialect", DIALECTS)
def test_mistral_gets_a_reply_between_a_result_and_the_users_words_and_no_empty_one(fleet, dialect):
    steps = [*HISTORY[:2], User("Stop."), Step(calls=[use("call_1")]), Step(reasoning="Cut off."), User("Go on.")]
    before = fleet.land("mistral", request(dialect, steps[:2]), dialect).items
    items = fleet.land("mistral", request(dialect, steps), dialect).items
    assert items[: len(before)] == before
    after_results = [item["role"] for item in items[len(before) :]]
    assert after_results == ["assistant", "user", "assistant", "tool", "assistant", "user"]


@pytest.mark.parametrize(
    ("target", "asked", "sent"),
    [
        ("anthropic", {"type": "adaptive"}, None),
        ("new-claude", {"type": "enabled", "budget_tokens": 9000}, {"type": "adaptive"}),
        ("new-claude", {"type": "adaptive", "display": "summarized"}, {"type": "adaptive", "display": "summarized"}),
    ],
)
def test_a_hop_between_claudes_asks_for_thinking_as_the_target_takes_it(fleet, target, asked, sent):
    body = request("messages", HISTORY[:1], thinking=asked)
    assert fleet.send(target, body, "messages").body.get("thinking") == sent


def test_mistrals_thinking_chunks_reach_only_a_client_that_named_its_model(fleet):
    chunks = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]}, {"type": "text", "text": "Yes."}]
    stream = b"data: %s\n\n" % encode({"choices": [{"delta": {"content": chunks}, "finish_reason": "stop"}]})
    fleet.provider.script = lambda received: Raw([stream])
    fleet.send("mistral", request("chat", HISTORY[:1]))
    reply = parse_reply("chat", fleet.response)
    assert (reply.reasoning, reply.text) == ("Hmm.", "Yes.")
    named = request("chat", HISTORY[:1], model=TARGETS["mistral"].model)
    assert fleet.proxy.post(named, provider="at-mistral").content == stream
