"""Shorter tool definitions, and large MCP servers loaded on demand."""

import json
from dataclasses import replace

import pytest

from tests.support.facts import facts_of, routes
from tests.support.lab import open_lab
from tests.support.requests import DIALECTS, Step, Use, User, long_session, request
from tokenweir.config.settings import Prune
from tokenweir.dialects.conversation import Conversation
from tokenweir.dialects.dialect import CHAT
from tokenweir.profiles.need_model import shipped_need_model
from tokenweir.profiles.tool_wordings import Wordings, fingerprint, shipped_wordings
from tokenweir.pruning.definitions.offer import offer_for
from tokenweir.pruning.definitions.shortening import shortened
from tokenweir.pruning.fit import Fitter
from tokenweir.request.analyses import Analyses

FREE = {"input": 0, "output": 0}
PROFILES = {
    "plain": {},
    "balanced": {"prune": {"mode": "balanced"}},
    "asked": {"prune": {"mode": "balanced", "tools": True}},
    "declined": {"prune": {"tools": False}},
    "off": {"prune": {"mode": "off", "tools": True}},
    "passthrough": {"passthrough": True, "prune": {"tools": True}},
    "gated": {"provider": "gate", "cost": FREE, "prune": {"tools": True}},
    "free": {"cost": FREE},
    "bound": {"quirks": {"binds_history": True}},
    "small": {"limits": {"context": 7000}},
    "in-messages": {"dialect": "messages"},
}
CORE = ["read", "bash", "edit", "write", "grep"]
SHOP = [f"shop_action{n}" for n in range(12)]
MAIL = [f"mail_action{n}" for n in range(12)]
SMALL = ["clock_now", "clock_zone"]
TASK = [User("Order a lamp")]
each_dialect = pytest.mark.parametrize("dialect", DIALECTS)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    settings = {"prune": {"mode": "lean"}, "guards": {"hide_tools": {"plan": [SHOP[1]], "explore": ["read"]}}}
    with open_lab(tmp_path_factory.mktemp("lab"), PROFILES, {"gate": {"like": "opencode"}}, **settings) as opened:
        yield opened


def definition(name, dialect):
    schema = {"$schema": "draft", "type": "object", "properties": {"item": {"type": "string"}}}
    spec = {"name": name, "description": f"Does {name}. " + "Mind the details. " * 40}
    if dialect == "messages":
        return spec | {"input_schema": schema}
    if dialect == "gemini":
        return {"functionDeclarations": [spec | {"parametersJsonSchema": schema}]}
    if dialect == "responses":
        return {"type": "function", **spec, "parameters": schema}
    return {"type": "function", "function": spec | {"parameters": schema}}


def tools_in(dialect):
    return request(dialect, TASK)["tools"] + [definition(name, dialect) for name in (*SMALL, *MAIL, *SHOP)]


def send(lab, steps, dialect="chat", model="plain", role=None, session=None, **fields):
    body = request(dialect, steps, model=model) | {"tools": tools_in(dialect)} | fields
    return lab.relay(body, dialect, session, role)


def declared(received):
    return received.declared


def look_up(name, folder="", result=None):
    path = f"{folder}.tokenweir/tools/{name}"
    return Step(calls=[Use("read", {"filePath": path}, result or f"File not found: {path}", failed=True)])


@each_dialect
def test_large_servers_are_listed_and_not_declared(lab, dialect):
    tools = declared(send(lab, TASK, dialect))
    assert list(tools) == CORE + SMALL
    assert tools["read"]["description"].endswith("\n".join(f"- {name}: Does {name}" for name in MAIL + SHOP))


@each_dialect
@pytest.mark.parametrize("folder", ["", "/project/"])
def test_a_look_up_is_answered_and_loads_that_server_alone(lab, dialect, folder):
    sent = send(lab, [*TASK, look_up(SHOP[3], folder)], dialect)
    assert list(declared(sent)) == CORE + SMALL + SHOP
    assert json.loads(sent.results[-1].split("\n")[1])["name"] == SHOP[3]
    assert b"is_error" not in sent.raw


def test_a_translated_request_gets_the_same_tools(lab):
    sent = send(lab, [*TASK, look_up(SHOP[3])], model="in-messages")
    assert sent.dialect == "messages"
    assert list(declared(sent)) == CORE + SMALL + SHOP


@pytest.mark.parametrize("name", ["shop_missing", ""])
def test_a_look_up_of_no_tool_says_so_and_loads_nothing(lab, name):
    sent = send(lab, [*TASK, look_up(name)])
    assert sent.results[-1].startswith("No tool has that name")
    assert list(declared(sent)) == CORE + SMALL


def test_a_look_up_that_the_user_rejected_keeps_their_words(lab):
    rejection = "The user rejected permission to use this specific tool call: not now"
    assert send(lab, [*TASK, look_up(SHOP[0], result=rejection)]).results == [rejection]


@each_dialect
def test_the_tools_keep_their_bytes_and_a_new_session_reaches_the_same_request(lab, dialect):
    steps = [*TASK, look_up(SHOP[3]), *long_session(24)[1:]]
    session = lab.new_session()
    sent = [send(lab, steps[:end], dialect, session=session) for end in range(2, len(steps) + 1)]
    assert len({json.dumps(each.body["tools"]) for each in sent}) == 1
    assert not any(b"File not found" in each.raw for each in sent)
    assert send(lab, steps, dialect).raw == sent[-1].raw


def test_a_server_stays_loaded_when_its_look_up_is_pruned(lab):
    sent = send(lab, [*TASK, look_up(SHOP[3]), *long_session(24)[1:]], model="small")
    assert not any("Mind the details. Mind the details." in result for result in sent.results)
    assert list(declared(sent)) == CORE + SMALL + SHOP


@pytest.mark.parametrize(
    ("steps", "fields"),
    [
        ([*TASK, Step(calls=[Use(SHOP[0], {}, "ordered")])], {}),
        (TASK, {"tool_choice": {"type": "function", "function": {"name": SHOP[0]}}}),
        ([User("Order a lamp from the Shop.")], {}),
    ],
    ids=["called", "chosen", "named at the start"],
)
def test_a_server_in_use_is_declared(lab, steps, fields):
    assert list(declared(send(lab, steps, **fields))) == CORE + SMALL + SHOP


def test_naming_a_server_later_does_not_lose_the_cache(lab):
    assert list(declared(send(lab, [*TASK, Step("Where?"), User("The shop.")]))) == CORE + SMALL


@pytest.mark.parametrize("model", ["balanced", "declined", "off", "passthrough", "gated"])
def test_tools_go_as_they_came(lab, model):
    assert send(lab, TASK, model=model).body["tools"] == tools_in("chat")


def test_a_profile_can_ask_for_it_outside_lean(lab):
    assert list(declared(send(lab, TASK, model="asked"))) == CORE + SMALL


@pytest.mark.parametrize("model", ["bound", "free"])
def test_where_loading_would_hurt_all_tools_are_declared_and_trimmed(lab, model):
    sent = send(lab, TASK, model=model)
    assert list(declared(sent)) == CORE + SMALL + MAIL + SHOP
    assert b"$schema" not in sent.raw


def test_a_tool_that_a_role_may_not_use_is_neither_listed_nor_loaded(lab):
    assert f"{SHOP[1]}:".encode() not in send(lab, TASK, role="plan").raw
    assert SHOP[1] not in declared(send(lab, [*TASK, look_up(SHOP[0])], role="plan"))


def test_a_role_without_read_gets_every_tool_declared(lab):
    assert list(declared(send(lab, TASK, role="explore"))) == CORE[1:] + SMALL + MAIL + SHOP


def test_the_cache_mark_of_a_listed_tool_moves_to_the_last_declared_one(lab):
    tools = tools_in("messages")
    tools[-1]["cache_control"] = {"type": "ephemeral"}
    assert send(lab, TASK, "messages", tools=tools).body["tools"][-1]["cache_control"] == {"type": "ephemeral"}


def shorten(description, schema, name="paint"):
    wordings = Wordings({"paint": {fingerprint("Paints a wall."): "Paints.", fingerprint("The colour"): ""}})
    tool = {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}
    return shortened(tool, CHAT.request, wordings)["function"]


@pytest.mark.parametrize(
    ("name", "description", "short"),
    [
        ("paint", "Paints a wall.\n\nToday is Monday.\n", "Paints.\n\nToday is Monday."),
        ("paint", "Paints a wall. Never a door.", "Paints a wall. Never a door."),
        ("other", "Paints a wall.", "Paints a wall."),
    ],
)
def test_only_a_known_paragraph_of_a_known_tool_is_reworded(name, description, short):
    assert shorten(description, {"type": "object"}, name)["description"] == short


def test_a_schema_loses_only_what_says_nothing():
    data = {"$schema": "x", "description": "The colour", "maximum": 2**53 - 1}
    kept = {"$schema": {"type": "string"}, "description": {"default": data}, "any": True}
    coats = {"minimum": 0, "maximum": 2**53 - 1, "description": "The colour"}
    short = shorten("", {"$schema": "draft", "properties": kept | {"coats": {"items": coats}}})
    assert short["parameters"] == {"properties": kept | {"coats": {"items": {"minimum": 0}}}}


def fit_of(steps, window=None, tools=True):
    (route,) = routes({})
    body = request("chat", steps, model=route.model) | {"tools": tools_in("chat")}
    facts = replace(facts_of(route), analyses=Analyses(Conversation(CHAT, json.dumps(body).encode())))
    settings = Prune(tools=tools)
    offer = offer_for(facts, route, settings, shipped_wordings(), ())
    return Fitter(facts, route, window, settings, shipped_need_model(), offer).fit()


def test_what_is_left_out_is_saved_at_the_full_price_once_and_then_at_the_cached_one():
    first = fit_of(TASK)
    removed = first.removed_by_lever["tools"]
    assert first.tokens_before - first.tokens_after == removed > 4000
    assert first.tokens_saved == removed
    assert fit_of([*TASK, Step("Which?"), User("Any.")]).tokens_saved == pytest.approx(removed / 10)


def test_a_look_up_is_charged_as_a_whole_uncached_request():
    fit = fit_of([*TASK, look_up(SHOP[0])])
    assert fit.cut == "tools loaded"
    assert fit.tokens_saved == -fit.tokens_after


def test_a_load_by_a_direct_call_is_charged_its_lost_cache():
    fit = fit_of([*long_session(2), Step(calls=[Use(SHOP[0], {}, "ordered")])])
    assert fit.tokens_saved == pytest.approx(0.1 * fit.removed_by_lever["tools"] - 0.9 * fit.rewritten, rel=0.01)


def test_the_room_that_tools_give_up_goes_to_the_history():
    assert fit_of(long_session(4), window=9000, tools=False).cut == "over budget"
    assert fit_of(long_session(4), window=9000).cut != "over budget"
