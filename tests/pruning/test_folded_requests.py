"""Providers accept folded histories: their schemas, their cache marks, and thinking that is bound to the history."""

import contextlib
import json
import uuid
from dataclasses import replace

import pytest

from tests.support.binding import Binding
from tests.support.fleets import answered_by
from tests.support.lab import open_lab, recall_path
from tests.support.matrices import GEMINI_IN_FULL
from tests.support.provider import Say, ScriptedProvider, quota
from tests.support.proxy import Proxy
from tests.support.requests import Step, Use, User, long_session, request
from tests.support.strict import TARGETS, Strict, blocks_of
from tests.support.wire import seal
from tests.support.work import RAN_BY_USER, REMINDER, busy_work, run, varied_work

LIST = b"[Pruned steps"
STUCK = Step(reasoning="Once more.", calls=[Use("grep", {"pattern": "total"}, "No files found")])
THINKS = {"thinking": {"type": "enabled", "budget_tokens": 16000}}
BOUND = "claude-opus-5.5"
PROFILES = {
    "claude-x": {},
    "translated": {"model": "claude-y", "provider": "messages-only"},
    BOUND: {},
    "small": {"model": "claude-sonnet-5.5", "limits": {"context": 16_000}},
}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """For each target there is a profile `to-<target>`, which is spent and falls back to it."""
    with contextlib.closing(ScriptedProvider()) as spent, contextlib.closing(ScriptedProvider()) as provider:
        spent.script = lambda received: quota(3600)
        config = {"providers": {"spent": {"base_url": spent.url}}, "profiles": {}, "default_provider": "spent"}
        for name, target in TARGETS.items():
            config["providers"][f"at-{name}"] = target.host(provider)
            config["profiles"][name] = {
                "provider": f"at-{name}",
                "model": target.model,
                "retention": "zero-retention",
                "prune": {"mode": "lean"},
                "quirks": {"cache": "none"},
            }
            config["profiles"][f"to-{name}"] = {"provider": "spent", "model": f"before-{name}", "fallback": [name]}
        with Proxy(tmp_path_factory.mktemp("proxy"), config) as proxy:
            yield proxy, provider


def land(fleet, target, body, dialect, issued=()):
    proxy, provider = fleet
    strict = provider.script = Strict(target)
    strict.issued.update(issued)
    response = proxy.post(body, dialect, session=f"ses_{uuid.uuid4().hex}")
    assert strict.refusals == []
    assert answered_by(response) == target
    assert LIST in provider.requests[-1].raw


def history_with_a_loop(seed):
    return [*varied_work(seed, 12), *[STUCK] * 3, *varied_work(seed + 100, 12)[1:], Step("Done."), User("And now?")]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dialect", GEMINI_IN_FULL)
@pytest.mark.parametrize("seed", range(2))
def test_a_strict_provider_accepts_a_folded_history_on_a_hop(fleet, target, dialect, seed):
    steps = history_with_a_loop(seed)
    # The signatures on a Gemini client's calls are Google's, whichever of its models wrote them.
    issued = []
    if (dialect, target) == ("gemini", "google"):
        issued = [seal(step.reasoning) for step in steps if isinstance(step, Step)]
    land(fleet, target, request(dialect, steps, model=f"to-{target}"), dialect, issued)


def as_written_for(target, seed):
    """A history as a client that knows the target writes it: it begins each reply with thinking, and has short ids."""
    steps = [*varied_work(seed), *[STUCK] * 3, *varied_work(seed + 100, 8)[1:]]
    if target == "gemini":
        steps += [Step("Done."), User("And now?")]
    dialect = TARGETS[target].dialect
    body = request(dialect, steps, model=target, **(THINKS if dialect == "messages" else {}))
    reasoned = False
    for number, item in enumerate(body.get("input", ())):  # OpenCode 2 sends the ids of items back
        if item.get("type") == "function_call_output" or item.get("role") == "user":
            reasoned = False
        elif reasoned or item.get("type") == "reasoning":
            reasoned = True
            item["id"] = {"reasoning": "rs", "function_call": "fc", None: "msg"}[item.get("type")] + f"_{number}"
    return body, {seal(step.reasoning) for step in steps if isinstance(step, Step)}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", range(3))
def test_a_strict_provider_accepts_a_folded_history_as_the_named_model(fleet, target, seed):
    body, issued = as_written_for(target, seed)
    land(fleet, target, body, TARGETS[target].dialect, issued)


def test_a_tool_loop_that_the_user_steered_keeps_its_opening_thinking(fleet):
    work = [replace(step, reasoning=f"Thought {number}. " * 20) for number, step in enumerate(busy_work(20))]
    body = request("messages", [User("Go."), *work[:10], User("Mind the taxes."), *work[10:]], "anthropic", **THINKS)
    land(fleet, "anthropic", body, "messages", [seal(step.reasoning) for step in work])
    received = fleet[1].requests[-1]
    assert received.reasonings[0] == work[0].reasoning
    assert received.body["thinking"]["type"] == "enabled"


def test_results_that_come_in_another_order_than_their_calls_stay_paired(fleet):
    steps = [
        Step(calls=[*one.calls, *other.calls]) for one, other in zip(busy_work(15), busy_work(15, 15), strict=True)
    ]
    body = request("chat", [User("Go."), *steps], model="to-mistral")
    messages = body["messages"]
    messages[3::3], messages[4::3] = messages[4::3], messages[3::3]
    land(fleet, "mistral", body, "chat")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    guards = {"step_caps": {"general": 6}, "hide_tools": {"build": ["write"], "general": ["write"]}}
    hosts = {"messages-only": {"dialect": "messages"}}
    with open_lab(tmp_path_factory.mktemp("lab"), PROFILES, hosts, guards=guards) as opened:
        yield opened


@pytest.fixture(autouse=True)
def usual_script(lab):
    lab.provider.script = lambda received: Say("ok")


def marks_in(value):
    if isinstance(value, list):
        return [mark for each in value for mark in marks_in(each)]
    if not isinstance(value, dict):
        return []
    own = [value["cache_control"]] if "cache_control" in value else []
    return own + marks_in(list(value.values()))


def without_marks(body):
    return json.loads(
        json.dumps(body), object_hook=lambda item: {k: v for k, v in item.items() if k != "cache_control"}
    )


def marked_as(client, steps, mark):
    """A request with its marks where that client puts them."""
    dialect = "chat" if client == "chat" else "messages"
    body = without_marks(request(dialect, steps, model="claude-x"))
    messages = body["messages"]
    if client == "chat":
        messages.insert(1, {"role": "system", "content": "More rules."})
        messages[:2] = [message | {"content": blocks_of(message)} for message in messages[:2]]
        places = [messages[0]["content"][0], messages[1]["content"][0], *messages[2:][-2:]]
    else:
        body["system"].append({"type": "text", "text": "More rules."})
        ends = [message["content"][-1] for message in messages]
        places = {
            "v1": [*body["system"], *ends[-2:]],
            "v2": [body["tools"][-1], *body["system"], ends[-1]],
            "none": [],
        }[client]
    for place in places:
        place["cache_control"] = mark
    return body, dialect


def until_after_a_cut(lab, body_for):
    """Pairs of what the client sent and what the provider got."""
    session = lab.new_session()
    steps = [User("Go."), *busy_work(70)]
    bodies = [body_for(steps[:end]) for end in range(2, len(steps), 3)]
    pairs = [(body, lab.relay(body, dialect, session)) for body, dialect in bodies]
    assert LIST in pairs[-1][1].raw
    return pairs


def marked_mid_history(received):
    return [at for at, item in enumerate(received.items[:-3]) if marks_in(item) and item["role"] != "system"]


@pytest.mark.parametrize("client", ["v1", "v2", "chat"])
def test_our_marks_copy_the_clients_and_come_only_after_a_cut_and_within_the_limit(lab, client):
    mark = {"type": "ephemeral", "ttl": "1h"}
    pairs = until_after_a_cut(lab, lambda steps: marked_as(client, steps, mark))
    assert any(marked_mid_history(received) for _, received in pairs)
    for body, received in pairs:
        assert marks_in(received.body) in ([mark] * 3, [mark] * 4)
        assert marks_in(received.items[-1])
        assert LIST in received.raw or received.items == body["messages"]
        for at in marked_mid_history(received):
            assert received.items[at + 1]["role"] == "assistant"
            assert marks_in(received.items[at]["content"][-1])


def test_a_client_that_spends_its_marks_on_its_last_message_stays_within_the_limit(lab):
    def body_for(steps):
        body, dialect = marked_as("none", steps, None)
        body["messages"][-1]["content"] += [{"type": "text", "text": REMINDER, "cache_control": mark}] * 4
        return body, dialect

    mark = {"type": "ephemeral"}
    assert {len(marks_in(received.body)) for _, received in until_after_a_cut(lab, body_for)} == {4}


def test_no_mark_of_ours_lives_shorter_than_a_later_one(lab):
    def body_for(steps):
        body, dialect = marked_as("none", steps, None)
        body["messages"][-2]["content"][-1]["cache_control"] = {"type": "ephemeral", "ttl": "1h"}
        body["messages"][-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
        return body, dialect

    for _, received in until_after_a_cut(lab, body_for):
        long_lived = ["ttl" in mark for mark in marks_in(received.items)]
        assert long_lived == sorted(long_lived, reverse=True)


def test_a_client_that_sets_no_mark_gets_none(lab):
    pairs = until_after_a_cut(lab, lambda steps: marked_as("none", steps, None))
    assert not any(marks_in(received.body) for _, received in pairs)


def test_marks_are_placed_in_a_translated_request(lab):
    pairs = until_after_a_cut(lab, lambda steps: (request("chat", steps, model="translated"), "chat"))
    assert any(marked_mid_history(received) for _, received in pairs)
    for _, received in pairs:
        assert len(marks_in(received.body)) <= 4
        assert all(received.items[at]["role"] == "user" for at in marked_mid_history(received))


@pytest.mark.parametrize("dialect", GEMINI_IN_FULL)
def test_a_compaction_request_that_extends_a_folded_history_keeps_its_prefix(lab, dialect):
    session = lab.new_session()
    steps = [User("Go."), *busy_work(70), Step("Done.")]
    last = lab.send(steps[:-1], "claude-x", dialect, session)
    summarise = User("You MUST summarize the conversation above into a checkpoint.")
    compaction = lab.send([*steps, summarise], "claude-x", dialect, session)
    assert LIST in last.raw
    assert compaction.results[0] == last.results[0]
    assert summarise.text.encode() in compaction.raw


class BoundSession:
    """A client of a provider that binds thinking. It sends back each signature that it was given."""

    def __init__(self, lab, model=BOUND, role=None):
        self.provider = lab.provider.script = Binding()
        self.steps = []
        self.last = None
        self._lab = lab
        self._options = {"model": model, "dialect": "messages", "session": lab.new_session(), "role": role}

    def play(self, *steps):
        for step in steps:
            if isinstance(step, User):
                self.steps.append(step)
                continue
            self.last = self._lab.send(self.steps, **self._options, thinking={"type": "adaptive"})
            self.steps.append(Step(step.text, self.provider.latest_thought, step.calls))

    def thinking_of_the_turn(self):
        start = max(at for at, step in enumerate(self.steps) if isinstance(step, User))
        return [step.reasoning for step in self.steps[start + 1 : -1]]

    def assert_whole(self):
        assert self.provider.refusals == []
        thinking = self.thinking_of_the_turn()
        assert self.last.reasonings[-len(thinking) :] == thinking


def test_bound_thinking_survives_cuts_recalls_vetoes_and_notes(lab):
    session = BoundSession(lab)
    session.play(User("Go."), *busy_work(45), Step("Done."), User("Change the payment provider."), *busy_work(2, 50))
    session.assert_whole()
    assert b"hard to undo" in session.last.raw

    path = recall_path(next(text for text in session.last.results if text.startswith("[Pruned steps")))
    recall = Use("read", {"filePath": path}, f"File not found: {path}", failed=True)
    veto = Use("invalid", {"tool": "bash", "error": "tokenweir: not that."}, "No such tool.", failed=True)
    session.play(Step(calls=[recall]), Step(calls=[veto]), *[STUCK] * 4, *busy_work(20, 60))
    session.assert_whole()
    assert b"[tokenweir] You have done this" in session.last.raw

    session.play(Step("Done."), User("Fix the footer."), *busy_work(2, 90), User(REMINDER), *busy_work(2, 92))
    session.play(Step("Done."), User("Look closer."), *busy_work(3, 95), User("No, the header."), *busy_work(3, 98))
    session.assert_whole()


def test_bound_thinking_survives_the_step_cap(lab):
    session = BoundSession(lab, role="general")
    session.play(User("Go."), *busy_work(8))
    assert session.last.body["tool_choice"] == {"type": "none"}
    session.assert_whole()
    session.play(Step("Done."), User("Go on."), *busy_work(2, 10))
    session.assert_whole()


def test_a_command_that_the_user_ran_breaks_no_binding(lab):
    session = BoundSession(lab)
    session.play(User("Go."), *busy_work(45), Step("Done."))
    session.steps += [User(RAN_BY_USER), Step(calls=[run("make", "ok")])]
    session.play(User("Why?"), *busy_work(3, 50))
    session.assert_whole()


def test_a_cut_to_fit_drops_the_thinking_that_it_invalidates(lab):
    session = BoundSession(lab, "small")
    session.play(*long_session(30))
    assert b"[Pruned " in session.last.raw
    assert session.provider.refusals == []


def test_a_bound_session_that_began_without_the_proxy_recovers(lab):
    session = BoundSession(lab)
    session.steps = [*long_session(3)]
    session.play(*busy_work(4))
    assert len(session.provider.refusals) == 1
    assert session.last.reasonings == [step.reasoning for step in session.steps[4:-1]]
