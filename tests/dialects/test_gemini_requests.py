"""What Google gets of a request in its own format, and what becomes of one on its way to another dialect."""

import contextlib
import json
import os
import uuid
from dataclasses import replace
from unittest import mock

import pytest
import respx

from tests.proxy.in_process import InProcessProxy
from tests.support.facts import facts_of, routes
from tests.support.lab import recall_path
from tests.support.received import Received
from tests.support.requests import IMAGE, Step, Use, User, long_session, request
from tests.support.scratch import home_variables
from tests.support.strict_gemini import PLACEHOLDER, complaints
from tests.support.wire import WHOLE, Answer, Usage, encode, path_of, seal
from tests.support.work import varied_work
from tokenweir.config.quirks import Quirks
from tokenweir.dialects.address import InUrl
from tokenweir.dialects.conversation import Conversation
from tokenweir.dialects.dialect import DIALECTS
from tokenweir.dialects.parts import Kind
from tokenweir.dialects.render import translate
from tokenweir.routing.adapt import Draft, Target, adapted_body
from tokenweir.routing.reasoning import last_foreign_reasoning
from tokenweir.store.records import Pin

OTHERS = ("chat", "responses", "messages")
PRO = "gemini-3.1-pro-preview"
LEAN = {"prune": {"mode": "lean"}, "quirks": {"cache": "none"}}
CONFIG = {
    "providers": {
        "at-google": {"like": "google", "base_url": "https://gemini.test/v1beta", "api_key_env": "BENCH_KEY"},
        "at-spent": {"base_url": "https://spent.test/v1", "api_key_env": "BENCH_KEY"},
        **{
            f"at-{name}": {"dialect": name, "base_url": f"https://{name}.test/v1", "api_key_env": "BENCH_KEY"}
            for name in OTHERS
        },
    },
    "default_provider": "at-google",
    "profiles": {
        "lean": {"provider": "at-google", "model": PRO, **LEAN},
        "budgeted": {"provider": "at-google", "model": "gemini-2.5-pro"},
        "spent": {"provider": "at-spent", "model": "spent", "fallback": ["lean"]},
        **{f"to-{name}": {"provider": f"at-{name}", "model": "other", **LEAN} for name in OTHERS},
    },
    "guards": {"step_caps": {"general": 2}, "hide_tools": {"plan": ["write"]}},
}
for profile in CONFIG["profiles"].values():
    profile["retention"] = "zero-retention"
TWO_CALLS = Step("Both.", "Hm.", [Use("read", {"filePath": "a"}, "A"), Use("grep", {"pattern": "b"}, "B")])
HISTORY = [User("Go."), TWO_CALLS, Step(reasoning="So.", calls=[Use("read", {"filePath": "c"}, "C")])]


class Bench:
    """A proxy before providers that answer "ok", or with the next of `errors`."""

    def __init__(self):
        self.session = None
        self.requests = []
        self.errors = []
        network = respx.Router()
        network.post().mock(side_effect=self._answer)
        self.proxy = InProcessProxy(json.dumps(CONFIG), network)

    def _answer(self, sent):
        dialect = sent.url.host.removesuffix(".test")
        path = sent.url.raw_path.decode().removeprefix("/v1beta").removeprefix("/v1")
        self.requests.append(Received("POST", path, {}, sent.content))
        if dialect == "spent":
            return respx.MockResponse(402, json={"error": {"message": "Insufficient credits"}})
        if self.errors:
            code, message = self.errors.pop(0)
            return respx.MockResponse(code, json={"error": {"code": code, "message": message}})
        usage = Usage(len(sent.content) // 3, 1)
        return respx.MockResponse(200, json=WHOLE[dialect](Answer(1, "m", "ok", "", [], "stop", usage, None)))

    def post(self, body, dialect="gemini", role="build"):
        headers = {"x-opencode-session-id": self.session, "x-tokenweir-role": role, "content-type": "application/json"}
        base = "/v1" if dialect == "gemini" else "/at-spent/v1"  # Google's own chat clients stay in chat
        return self.proxy.request("POST", base + path_of(dialect, body), content=bytes(encode(body)), headers=headers)

    def relay(self, *arguments, **options):
        response = self.post(*arguments, **options)
        assert response.status_code == 200, response.text
        return self.requests[-1]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    scratch = home_variables(tmp_path_factory.mktemp("home")) | {"TOKENWEIR_OFFLINE": "1", "BENCH_KEY": "k"}
    with mock.patch.dict(os.environ, scratch, clear=True):
        opened = Bench()
    with contextlib.closing(opened.proxy):
        yield opened


@pytest.fixture
def bench(running, monkeypatch):
    monkeypatch.setenv("BENCH_KEY", "k")
    running.session = f"ses_{uuid.uuid4().hex}"
    running.requests = []
    running.errors = []
    return running


def asking(steps=HISTORY, model=PRO, dialect="gemini", **fields):
    return request(dialect, steps, model=model, stream=False, **fields)


def refusals(received, steps):
    return list(complaints(received, {seal(step.reasoning) for step in steps if isinstance(step, Step)}))


def without_ids(step):
    if isinstance(step, User):
        return step
    return replace(step, calls=[replace(use, call_id=None) for use in step.calls])


def signatures(received):
    return [part["thoughtSignature"] for turn in received.items for part in turn["parts"] if "thoughtSignature" in part]


@pytest.mark.parametrize("seed", range(3))
def test_google_accepts_a_folded_history_and_gets_no_id_of_ours(bench, seed):
    steps = [*map(without_ids, varied_work(seed, 24)), Step("Done."), User("And now?")]
    received = bench.relay(asking(steps, "lean"))
    assert b"[Pruned steps" in received.raw
    assert refusals(received, steps) == []
    assert PLACEHOLDER in signatures(received)
    assert b'"id"' not in received.raw


@pytest.mark.parametrize("dialect", OTHERS)
@pytest.mark.parametrize("seed", range(2))
def test_google_accepts_a_folded_history_from_another_model(bench, dialect, seed):
    received = bench.relay(asking(varied_work(seed, 24), "spent", dialect), dialect)
    assert b"[Pruned steps" in received.raw
    assert refusals(received, []) == []


@pytest.mark.parametrize("dialect", OTHERS)
def test_another_vendor_gets_calls_with_lasting_ids_and_no_signature(bench, dialect):
    earlier = bench.relay(asking(HISTORY[:2], f"to-{dialect}"))
    later = bench.relay(asking(HISTORY, f"to-{dialect}"))
    assert later.results == ["A", "B", "C"]
    assert unmarked(later.items)[: len(earlier.items)] == unmarked(earlier.items)
    assert seal("Hm.").encode() not in later.raw
    assert b"\\u0000" not in later.raw


@pytest.mark.parametrize("dialect", OTHERS)
@pytest.mark.parametrize("seed", range(4))
def test_a_history_says_the_same_after_a_trip_through_gemini(dialect, seed):
    def carried(conversation, target):
        fields = translate(conversation, conversation.fields, {}, DIALECTS[target], Quirks())
        return Conversation(DIALECTS[target], json.dumps(fields).encode(), in_url=InUrl("m", False))

    def said(conversation):
        kinds = (Kind.USER, Kind.TEXT, Kind.CALL, Kind.RESULT)
        return [(it.kind, it.text, it.name, it.call_id, it.failed) for it in conversation.parts if it.kind in kinds]

    original = Conversation(DIALECTS[dialect], encode(asking(varied_work(seed, 24), dialect=dialect)))
    returned = carried(carried(original, "gemini"), dialect)
    assert said(returned) == said(original)
    assert (returned.system, returned.tool_names) == (original.system, original.tool_names)


def unmarked(items):
    return json.loads(json.dumps(items), object_hook=lambda it: {k: v for k, v in it.items() if k != "cache_control"})


@pytest.mark.parametrize("dialect", ["responses", "messages"])
def test_a_signature_that_a_client_replays_as_reasoning_returns_to_its_call(bench, dialect):
    received = bench.relay(asking(model="lean", dialect=dialect), dialect)
    assert signatures(received) == [seal("Hm."), seal("So.")]
    assert refusals(received, HISTORY) == []


def test_the_id_of_unsigned_reasoning_is_not_taken_for_a_signature(bench):
    body = asking([User("Go."), Step("Done."), User("More.")], "lean", "responses")
    body["input"].insert(-2, {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm."}]})
    assert signatures(bench.relay(body, "responses")) == []


def test_a_signature_that_a_chat_client_replays_on_a_call_stays_on_it(bench):
    body = asking(model="spent", dialect="chat")
    body["messages"][2]["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": seal("Hm.")}}
    assert signatures(bench.relay(body, "chat")) == [seal("Hm."), PLACEHOLDER]


def test_an_unsigned_call_gets_the_placeholder_only_in_the_turn_that_google_checks(bench):
    steps = [User("Go."), replace(TWO_CALLS, sealed=False)]
    assert signatures(bench.relay(asking(steps))) == [PLACEHOLDER]
    later = asking([*steps, Step("Done."), User("Thanks.")])
    assert bench.relay(later).raw == encode(later)


def test_signatures_that_google_refuses_give_way_to_the_placeholder(bench):
    bench.errors = [(400, "Corrupted thought signature.")]
    assert signatures(bench.relay(asking())) == [PLACEHOLDER, PLACEHOLDER]


@pytest.mark.parametrize(
    ("response", "key"),
    [({"output": "x"}, "output"), ({"result": "x"}, "result"), ({"lines": "x", "count": 1}, "output")],
)
def test_a_stub_takes_the_place_of_the_output_wherever_that_is(bench, response, key):
    body = asking(long_session(30), "lean")
    for turn in body["contents"][2::2]:
        answer = turn["parts"][0].pop("functionResponse")
        text = answer["response"]["content"]
        filled = {name: text if value == "x" else value for name, value in response.items()}
        turn["parts"][0]["function_response"] = answer | {"response": filled}
    first = bench.relay(body).items[2]["parts"][0]["function_response"]["response"]
    assert list(first) == [key]
    assert first[key].startswith("[Pruned")


def test_a_recall_is_answered_in_the_response_to_its_call(bench):
    steps = long_session(30)
    path = recall_path(bench.relay(asking(steps, "lean")).results[0])
    steps.append(Step(calls=[Use("read", {"filePath": path}, f"File not found: {path}")]))
    assert "value_0_69" in bench.relay(asking(steps, "lean")).results[-1]


def test_results_with_no_id_find_their_calls_by_name(bench):
    calls = [Use("read", {"filePath": "a"}, "A", "one"), Use("grep", {"pattern": "b"}, "B", "two")]
    body = asking([User("Go."), Step(calls=calls)], "to-chat")
    answers = body["contents"][-1]["parts"]
    answers.reverse()
    for answer in answers:
        del answer["functionResponse"]["id"]
    results = {item["tool_call_id"]: item["content"] for item in bench.relay(body).items if item["role"] == "tool"}
    assert results == {"one": "A", "two": "B"}


def test_an_image_in_a_response_reaches_another_dialect(bench):
    steps = [User("Go."), Step(calls=[Use("read", {"filePath": "a.png"}, "An image", images=(IMAGE,))])]
    assert IMAGE.encode() in bench.relay(asking(steps, "to-responses")).raw


def test_options_in_either_spelling_reach_another_dialect(bench):
    schema = {"type": "OBJECT", "properties": {"type": {"type": "ARRAY", "nullable": True, "min_items": "1"}}}
    fields = {
        "tools": [{"function_declarations": [{"name": "find", "parameters": schema}]}],
        "tool_config": {"function_calling_config": {"mode": "ANY", "allowed_function_names": ["find"]}},
        "generationConfig": {"max_output_tokens": 77, "topP": 0.5, "stopSequences": ["END"]},
    }
    sent = bench.relay(asking([User("Go.")], "to-chat", tools=False) | fields).body
    plain = {"type": "object", "properties": {"type": {"type": ["array", "null"], "minItems": 1}}}
    assert sent["tools"][0]["function"]["parameters"] == plain
    assert sent["tool_choice"]["function"] == {"name": "find"}
    assert (sent["max_tokens"], sent["top_p"], sent["stop"]) == (77, 0.5, ["END"])


@pytest.mark.parametrize(
    "fields", [{"cachedContent": "cachedContents/1"}, {"continuationToken": "t"}, {"tools": [{"googleSearch": {}}]}]
)
def test_what_only_google_can_serve_goes_to_no_other_vendor(bench, fields):
    assert bench.post(asking(model="to-chat") | fields).status_code == 400
    assert bench.requests == []


@pytest.mark.parametrize("model", ["lean", "spent"])
def test_a_continuation_repeats_the_pruned_request(bench, model):
    body = asking(long_session(30), model)
    first = bench.relay(body)
    second = bench.relay(body | {"continuationToken": "t"})
    assert b"[Pruned" in first.raw
    assert second.body == first.body | {"continuationToken": "t"}


@pytest.mark.parametrize(
    ("model", "sent"), [("lean", {"thinkingLevel": "low"}), ("budgeted", {"thinkingBudget": 1024})]
)
def test_a_mechanical_role_thinks_less_in_the_models_own_terms(bench, model, sent):
    body = asking(model=model, generationConfig={"thinkingConfig": {"thinking_budget": 16000}})
    assert bench.relay(body, role="explore").body["generationConfig"]["thinkingConfig"] == sent


@pytest.mark.parametrize(("asked", "sent"), [(16000, 16000), (-1, -1), (32768, 24576)])
def test_a_budget_stays_the_clients_own_as_far_as_every_such_model_takes_it(bench, asked, sent):
    body = asking(model="budgeted", generationConfig={"thinkingConfig": {"thinkingBudget": asked}})
    assert bench.relay(body).body["generationConfig"]["thinkingConfig"] == {"thinkingBudget": sent}


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"contents": "Go."}, "contents"),
        ({"contents": [{"parts": [{"functionCall": 1}]}]}, "functionCall"),
        ({"tools": [{"functionDeclarations": 1}]}, "functionDeclarations"),
    ],
)
def test_a_malformed_request_is_refused_with_the_fields_name(bench, fields, named):
    response = bench.post(asking() | fields)
    assert response.status_code == 400
    assert f"`{named}`" in response.json()["error"]["message"]


def test_a_hidden_tool_goes_and_a_built_in_one_stays(bench):
    body = asking()
    body["tools"].append({"googleSearch": {}})
    declared, built_in = bench.relay(body, role="plan").body["tools"]
    assert [tool["name"] for tool in declared["functionDeclarations"]] == ["read", "bash", "edit", "grep"]
    assert built_in == {"googleSearch": {}}


def test_the_step_cap_forbids_calls_and_says_so_in_the_last_response(bench):
    steps = long_session(4)
    received = bench.relay(asking(steps), role="general")
    assert received.body["toolConfig"] == {"functionCallingConfig": {"mode": "NONE"}}
    assert "[tokenweir]" in "".join(received.results)
    assert refusals(received, steps) == []


def test_an_option_that_google_refuses_goes_alone(bench):
    bench.errors = [(400, "Invalid value at 'generation_config.top_k'")]
    body = asking(model="spent", generationConfig={"topK": 64, "maxOutputTokens": 900})
    assert bench.relay(body).body["generationConfig"] == {"maxOutputTokens": 900}


def test_a_signature_from_a_fallback_never_reaches_the_named_vendor_once_it_is_back():
    named, fallback = routes({}, {"model": PRO})
    messages = asking(dialect="chat")["messages"]
    messages[2]["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": seal("Hm.")}}
    facts = facts_of(named, session={"lanes": {named.id: Pin(fallback.id, "", named.id)}}, messages=messages)
    foreign = last_foreign_reasoning(facts, named, refused=False)
    draft = Draft(facts.conversation.fields, {}, None, 100, foreign_reasoning=foreign)
    assert b"extra_content" in facts.conversation.body
    assert b"extra_content" not in adapted_body(draft, Target(facts, named, is_hop=False))
