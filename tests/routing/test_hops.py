"""What a hop's request becomes, so that its target takes it and caches it. Built in process."""

import json

import pytest

from tests.support.facts import facts_of, routes
from tests.support.filtering import answer, frames_of
from tests.support.received import Received
from tests.support.requests import DIALECTS, Step, Use, User, request
from tests.support.strict import blocks_of
from tests.support.wire import PATHS
from tokenweir.dialects.dialect import DIALECTS as FORMATS
from tokenweir.dialects.stream.reply_filter import ReplyFilter
from tokenweir.dialects.tool_schemas import with_plain_root
from tokenweir.routing.adapt import Draft, Target, adapted_body

STEPS = [User("Fix it."), Step("Looking.", calls=[Use("read", {"filePath": "a.py"}, "the text")])]
MARK = {"type": "ephemeral"}
NOTICE = "CRITICAL - MAXIMUM STEPS REACHED\n\nRespond with text only."
HOSTS = {
    "router-claude": ({"like": "openrouter"}, "anthropic/claude-sonnet-4.6"),
    "router-qwen": ({"like": "openrouter"}, "qwen/qwen3.6-plus"),
    "gateway-claude": ({"dialect": "chat"}, "us.anthropic.claude-sonnet-4-6"),
    "claude": ({"like": "anthropic", "dialect": "messages"}, "claude-sonnet-4-6"),
    "opus": ({"like": "anthropic", "dialect": "messages"}, "claude-opus-5-5"),
    "sonnet": ({"like": "anthropic", "dialect": "messages"}, "claude-sonnet-5-5"),
    "gpt": ({"like": "openai"}, "gpt-5.5"),
    "old-gpt": ({"like": "openai"}, "gpt-5.2"),
    "codex": ({"like": "openai"}, "gpt-5.3-codex"),
    "mistral": ({"like": "mistral"}, "devstral-latest"),
    "cerebras": ({"like": "cerebras"}, "gpt-oss-120b"),
    "groq": ({"like": "groq"}, "openai/gpt-oss-120b"),
    "qwen": ({"dialect": "chat"}, "Qwen/Qwen3.5-27B"),
    "kimi": ({"dialect": "chat"}, "kimi-k2.6"),
}
_ROUTES = {}


def route_to(name):
    if name not in _ROUTES:
        host, model = HOSTS[name]
        _ROUTES[name] = routes({"host": host, "model": model})[0]
    return _ROUTES[name]


def sent_to(name, dialect="chat", steps=STEPS, hop=True, named=False, usage_field=None, **fields):
    route = route_to(name)
    facts = facts_of(route if named else None, steps, dialect=dialect, **fields)
    target = Target(facts, route, hop, usage_field)
    body = adapted_body(Draft(facts.conversation.fields, {}, facts.conversation.effort, 100), target)
    return Received("POST", PATHS[target.dialect.name], {}, body)


def marks(received):
    """The mark, or None, on the system prompt and on each message after it."""
    system = [{"content": received.body["system"]}] if "system" in received.body else []
    return [blocks_of(item)[-1].get("cache_control") for item in system + received.body["messages"]]


@pytest.mark.parametrize(
    ("name", "fields", "dialect"),
    [
        ("gpt", {}, "responses"),
        ("gpt", {"hop": False}, "responses"),
        ("gpt", {"reasoning_effort": "none"}, "chat"),
        ("gpt", {"tools": False}, "chat"),
        ("old-gpt", {}, "chat"),
        ("codex", {"tools": False}, "responses"),
    ],
)
def test_openai_is_asked_in_the_dialect_that_the_model_needs(name, fields, dialect):
    assert sent_to(name, **fields).dialect == dialect


@pytest.mark.parametrize("name", ["router-claude", "gpt", "qwen", "cerebras"])
def test_a_request_for_the_model_itself_keeps_its_bytes(name):
    steps = [*STEPS, Step(NOTICE)]
    written = json.dumps(request("chat", steps, model=HOSTS[name][1])).encode()
    assert sent_to(name, steps=steps, hop=False, named=True).raw == written


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("name", ["router-claude", "router-qwen", "gateway-claude", "claude"])
def test_a_hop_is_marked_wherever_the_cache_needs_marks(name, dialect):
    written = json.loads(json.dumps(request(dialect, STEPS)), object_hook=unmarked)
    history = {key: written[key] for key in ("messages", "input", "contents") if key in written}
    assert marks(sent_to(name, dialect, **history)) == [MARK, MARK, None, MARK]


@pytest.mark.parametrize("name", ["router-claude", "router-qwen", "gateway-claude"])
def test_a_profiles_name_does_not_cost_a_model_its_marks(name):
    assert marks(sent_to(name, hop=False)) == [MARK, MARK, None, MARK]


def unmarked(value):
    return {key: each for key, each in value.items() if key != "cache_control"}


def test_translation_keeps_the_lifetime_of_the_clients_marks():
    hour = MARK | {"ttl": "1h"}
    messages = [{"role": "user", "content": [{"type": "text", "text": "Hi", "cache_control": hour}]}]
    assert marks(sent_to("router-claude", "messages", messages=messages)) == [hour, hour]


def test_a_hop_that_the_client_marked_gets_no_more_marks():
    assert sent_to("router-claude", cache_control=MARK).raw.count(b"cache_control") == 1


def test_a_model_that_caches_by_itself_gets_no_marks():
    assert b"cache_control" not in sent_to("qwen", "messages").raw


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("name", ["mistral", "cerebras", "gpt", "old-gpt"])
def test_the_session_is_the_cache_key(name, dialect):
    assert sent_to(name, dialect).body["prompt_cache_key"] == "ses_1"


@pytest.mark.parametrize("dialect", ["chat", "responses"])
@pytest.mark.parametrize("name", ["mistral", "cerebras", "gpt", "old-gpt"])
def test_the_clients_cache_key_is_kept_under_a_profile_name(name, dialect):
    assert sent_to(name, dialect, hop=False, prompt_cache_key="own").body["prompt_cache_key"] == "own"


@pytest.mark.parametrize("name", ["groq", "claude"])
def test_a_target_that_takes_no_cache_key_gets_none(name):
    assert "prompt_cache_key" not in sent_to(name, prompt_cache_key="own").body


def branch(kind, *more):
    properties = {"kind": {"const": kind}} | {name: {"type": "string"} for name in more}
    return {"type": "object", "properties": properties, "required": ["kind", *more]}


@pytest.mark.parametrize("name", ["claude", "router-claude", "gpt"])
def test_alternatives_at_a_schemas_root_become_one_object(name):
    schema = {"anyOf": [branch("a", "path"), {"$ref": "#/$defs/b"}], "$defs": {"b": branch("b", "url")}}
    body = request("chat", STEPS) | {"tools": [{"type": "function", "function": {"name": "t", "parameters": schema}}]}
    route = route_to(name)
    facts = facts_of(None, STEPS)
    tool = json.loads(adapted_body(Draft(body, {}, None, 100), Target(facts, route, True)))["tools"][0]
    spec = tool.get("function", tool)
    text = {"type": "string"}
    assert spec.get("parameters", spec.get("input_schema")) == {
        "$defs": schema["$defs"],
        "type": "object",
        "properties": {"kind": {"anyOf": [{"const": "a"}, {"const": "b"}]}, "path": text, "url": text},
        "required": ["kind"],
    }


def test_all_of_requires_every_branch_and_a_cycle_ends():
    schema = {"allOf": [branch("a", "path"), branch("a", "url"), {"$ref": "#/$defs/x"}]}
    schema["$defs"] = {"x": {"$ref": "#/$defs/x"}}
    assert with_plain_root(schema)["required"] == ["kind", "path", "url"]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("name", ["claude", "router-claude", "mistral", "gpt"])
def test_the_step_cap_notice_follows_the_last_result(name, dialect):
    received = sent_to(name, dialect, [*STEPS, Step(NOTICE)])
    assert received.results == [f"the text\n\n{NOTICE}"]
    assert received.items[-1].get("role") != "assistant"


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(("name", "last"), [("claude", "user"), ("router-claude", "user"), ("qwen", "assistant")])
def test_a_user_speaks_last_where_the_assistant_may_not(name, last, dialect):
    assert sent_to(name, dialect, [*STEPS, Step("The answer is")]).items[-1]["role"] == last


@pytest.mark.parametrize("dialect", ["chat", "messages"])
@pytest.mark.parametrize("name", ["claude", "router-claude"])
def test_claude_gets_no_blank_text(name, dialect):
    blank, words = {"type": "text", "text": " \n"}, {"type": "text", "text": "Hi"}
    turns = [("user", [blank, words]), ("assistant", [words, blank]), ("user", [words]), ("assistant", [blank])]
    messages = [{"role": role, "content": content} for role, content in [*turns, ("user", [words])]]
    received = sent_to(name, dialect, messages=messages, system=None)
    assert [block["text"].strip() for item in received.items for block in blocks_of(item)] == ["Hi"] * 4
    assert all(map(blocks_of, received.items))


@pytest.mark.parametrize(
    ("name", "dialect", "fields", "left"),
    [
        ("claude", "messages", {"thinking": {"type": "adaptive"}}, set()),
        ("claude", "messages", {"thinking": {"type": "disabled"}}, {"temperature", "top_k"}),
        ("router-claude", "chat", {"reasoning_effort": "high"}, set()),
        ("router-claude", "chat", {}, {"temperature", "top_k"}),
        ("opus", "messages", {}, set()),
    ],
)
def test_sampling_goes_where_claude_refuses_it(name, dialect, fields, left):
    body = sent_to(name, dialect, temperature=0.5, top_k=5, **fields).body
    assert body.keys() & {"temperature", "top_k"} == left


@pytest.mark.parametrize(
    ("dialect", "choice"),
    [
        ("chat", {"type": "function", "function": {"name": "read"}}),
        ("responses", {"type": "function", "name": "read"}),
        ("messages", {"type": "tool", "name": "read"}),
    ],
)
def test_a_model_that_cannot_be_forced_is_asked_for_the_call(dialect, choice):
    received = sent_to("opus", dialect, tool_choice=choice)
    assert received.body.get("tool_choice", {"type": "auto"}) == {"type": "auto"}
    assert received.results[-1].endswith("a call to the `read` tool.")
    assert sent_to("claude", dialect, tool_choice=choice).body["tool_choice"] == {"type": "tool", "name": "read"}


def test_a_forced_call_outranks_a_thinking_budget():
    thinking = {"type": "enabled", "budget_tokens": 2000}
    body = sent_to("claude", "messages", STEPS[:1], thinking=thinking, tool_choice={"type": "any"}).body
    assert ("thinking" in body, body["tool_choice"]) == (False, {"type": "any"})


@pytest.mark.parametrize("asked", ["between_tools", "disabled"])
@pytest.mark.parametrize(
    ("name", "taken"), [("sonnet", {"between_tools"}), ("opus", {None}), ("claude", {"disabled", None})]
)
def test_thinking_is_turned_off_in_the_models_own_way(name, taken, asked):
    body = sent_to(name, "messages", thinking={"type": asked}).body
    assert body.get("thinking", {}).get("type") in taken


def test_qwen_gets_one_system_message():
    turns = [("system", "One."), ("developer", "Two."), ("user", "Hi"), ("assistant", "Yes?"), ("system", "Late.")]
    sent = sent_to("qwen", messages=[{"role": role, "content": text} for role, text in turns]).body["messages"]
    assert [(message["role"], message["content"]) for message in sent] == [
        ("system", "One.\n\nTwo."),
        ("user", "Hi"),
        ("assistant", "Yes?"),
        ("user", "Late."),
    ]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_kimi_gets_no_reply_that_is_only_reasoning(dialect):
    received = sent_to("kimi", dialect, [User("Hi"), Step(reasoning="Cut short."), User("Go on.")])
    assert "assistant" not in [item["role"] for item in received.items]


@pytest.mark.parametrize(("usage_field", "asked"), [("x_groq.usage", True), ("usage", True), (None, False)])
def test_usage_is_asked_for_on_behalf_of_a_client_that_counts_on_it(usage_field, asked):
    body = sent_to("qwen", usage_field=usage_field, stream_options=None).body
    assert body["stream_options"] == ({"include_usage": True} if asked else None)


@pytest.mark.parametrize("source", DIALECTS)
def test_usage_is_repeated_where_groqs_client_reads_it(source):
    reply = ReplyFilter(FORMATS[source], None, None)
    reply.usage_field = "x_groq.usage"
    if source != "chat":
        reply.writer = FORMATS["chat"].writer("id", "m", 0)
    events = b"".join(map(reply.feed, frames_of(source, answer("Hi")))) + reply.end()
    last = json.loads(events.split(b"data: ")[-2])
    assert last["x_groq"]["usage"] == last["usage"]
    assert last["usage"]["prompt_tokens"] == 100
