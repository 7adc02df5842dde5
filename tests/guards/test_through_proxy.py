"""The guards as a client meets them. Commands here are only ever text: nothing runs them."""

import threading
from itertools import pairwise

import anthropic
import openai
import pytest

from tests.support import wire
from tests.support.fleets import GLM, route_in
from tests.support.guarded import ASK, lab_with, looping, ran, working
from tests.support.provider import Raw, Say
from tests.support.requests import DIALECTS, IMAGE, Step, Use, User, parse_reply, request

WARNING, HALT = "times with the same result", "Give your final answer"
DISCARD, LIST = ("bash", {"command": "git checkout ."}), ("bash", {"command": "ls"})
READ, WRITE = ("read", {"filePath": "a.py"}), ("write", {"filePath": "a.py", "content": "pass"})
BABBLE = "Let me check that once more. " * 1000
COMPACT = User("You MUST summarize the conversation above into a checkpoint.")
ALL_TOOLS = ["read", "bash", "edit", "write", "grep"]
BY_ROLE = {"step_caps": {"brief": 5}, "hide_tools": {"writer": ["bash", "grep"], "talker": ALL_TOOLS}}

each_dialect = pytest.mark.parametrize("dialect", DIALECTS)
each_mode = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    each = [{"fallback": []}, {"dialect": "messages"}, {"passthrough": True}]
    with lab_with(tmp_path_factory.mktemp("guards"), each, guards=BY_ROLE) as lab:
        yield lab


def answer(lab, say, steps=(ASK,), dialect="chat", role=None, model="a", **fields):
    """What the client gets when the model says this."""
    lab.provider.queue(say)
    return parse_reply(dialect, lab.post(request(dialect, steps, model=model, **fields), dialect, role=role))


def names(reply):
    return [name for name, _ in reply.calls]


def noted(received, words="[tokenweir]"):
    """The numbers, from 1, of the results that carry a note."""
    return [number for number, text in enumerate(received.results, 1) if words in text]


def offered(received):
    return list(received.declared)


@each_dialect
@pytest.mark.parametrize("times", range(1, 10))
def test_a_loop_is_warned_at_3_and_vetoed_at_6(lab, dialect, times):
    reply = answer(lab, Say(calls=[("bash", {"command": "cat notes.txt"}), READ]), looping(times), dialect)
    sent = lab.provider.requests[-1]
    assert (noted(sent, WARNING), noted(sent, HALT)) == ([3] * (times >= 3), [6] * (times >= 6))
    assert names(reply) == ["bash" if times < 6 else "invalid", "read"]


@each_dialect
def test_a_loop_is_stopped_at_10(lab, dialect):
    asked = len(lab.provider.requests)
    response = lab.post(request(dialect, looping(10), model="a"), dialect)
    assert (response.status_code, response.headers["x-should-retry"]) == (400, "false")
    assert "the model kept repeating the same calls" in parse_reply(dialect, response).error
    assert len(lab.provider.requests) == asked


@each_dialect
def test_notes_leave_the_tools_and_the_prefix_alone(lab, dialect):
    sent, original = lab.play(looping(9), "a", dialect), request(dialect, [ASK], model="a")
    for earlier, later in pairwise(sent):
        assert (later.body["tools"], later.tool_choice) == (original["tools"], "auto")
        assert later.results[:-1] == earlier.results
        assert later.usage.cached > earlier.usage.input - 100  # all but the last block
    assert noted(sent[-1]) == [3, 6]


def test_the_final_answer_passes(lab):
    reply = answer(lab, Say("I am stuck."), looping(9))
    assert (reply.text, reply.finished) == ("I am stuck.", True)


@pytest.mark.parametrize("length", [2, 3, 4])
def test_a_short_cycle_counts_by_its_rounds(lab, length):
    sent = lab.send([ASK, *working(length)[1:] * 6], "a")
    assert (noted(sent, WARNING), noted(sent, HALT)) == ([3 * length], [6 * length])


def test_parallel_calls_and_reworded_descriptions_still_loop(lab):
    def step(number):
        return Step(calls=[Use("bash", {"command": "ls", "description": f"Try {number}"}, "a.py"), Use(*READ, "pass")])

    assert noted(lab.send([ASK, *map(step, range(3))], "a")) == [6]


HEALTHY = {
    "changing results": [ran("pytest", f"{number} passed") for number in range(12)],
    "tests between edits": [step for edit in working(12)[1:] for step in (edit, ran("pytest"))],
    "polling": [ran("sleep 5 && cat build.log")] * 12,
    "polling in two steps": [ran("sleep 5"), ran("cat build.log")] * 12,
    "polling CI": [ran("gh run view 12")] * 12,
    "polling with options": [ran("kubectl -n shop get pods")] * 12,
    "polling a log": [ran("tail -n 5 build.log")] * 12,
    "polling in PowerShell": [ran("Start-Sleep 5; Get-Job")] * 12,
    "a polling tool": [Step(calls=[Use("job_status", {"id": 1}, "running")])] * 12,
    "new screenshots": [Step(calls=[Use("next_page", {}, "Done", images=(f"{IMAGE}{n}",))]) for n in range(12)],
}


@each_dialect
@pytest.mark.parametrize("kind", HEALTHY)
def test_healthy_work_is_no_loop(lab, dialect, kind):
    assert answer(lab, Say(calls=[LIST]), [ASK, *HEALTHY[kind]], dialect).calls == [LIST]
    assert noted(lab.provider.requests[-1]) == []


@each_dialect
def test_the_same_screenshot_again_is_a_loop(lab, dialect):
    steps = [ASK, *[Step(calls=[Use("next_page", {}, "Done", images=(IMAGE,))])] * 3]
    assert noted(lab.send(steps, "a", dialect)) == [3]


@each_dialect
def test_a_new_user_message_starts_afresh_and_old_notes_stay(lab, dialect):
    steps = [*looping(10), *looping(2)]
    assert answer(lab, Say(calls=[LIST]), steps, dialect).calls == [LIST]
    assert noted(lab.provider.requests[-1]) == [3, 6]


def test_opencodes_own_messages_do_not_start_afresh(lab):
    steps = [*looping(2), User("<system-reminder>\nA file changed."), ran("cat notes.txt")]
    assert noted(lab.send(steps, "a")) == [3]


@each_dialect
def test_the_step_cap_ends_in_an_answer(lab, dialect):
    def choice():
        return lab.provider.requests[-1].tool_choice

    assert answer(lab, Say(calls=[READ]), working(4), dialect, "brief").calls == [READ]
    assert names(answer(lab, Say(calls=[READ]), working(5), dialect, "brief")) == ["invalid"]
    assert (noted(lab.provider.requests[-1], HALT), choice()) == ([5], "auto")

    assert answer(lab, Say("Half done."), working(6), dialect, "brief").text == "Half done."
    assert (choice(), offered(lab.provider.requests[-1])) == ("none", ALL_TOOLS)

    assert answer(lab, Say(calls=[READ]), [*working(6), Step("Half done."), ASK], dialect, "brief").calls == [READ]
    assert choice() == "auto"


@each_dialect
@each_mode
@pytest.mark.parametrize("model", ["a", "b"], ids=["relayed", "from messages"])
def test_a_model_that_ignores_the_step_cap_ends_on_its_own_words(lab, dialect, stream, model):
    lab.provider.queue(Say("Half done.", "Hmm.", [READ, LIST], chunk=3))
    response = lab.post(request(dialect, working(7), model=model, stream=stream), dialect, role="brief")
    reply = parse_reply(dialect, response)
    assert (reply.text, reply.reasoning, reply.calls, reply.finished) == ("Half done.", "Hmm.", [], True)
    assert not any(claim in response.text for claim in (':"tool_calls"', "tool_use", "function_call"))


def speaking_around_a_call(dialect):
    """Text, a call, and text again, numbered as the provider does."""

    def stream(text, calls=()):
        return wire.STREAMED[dialect](wire.Answer(1, "a", text, "", calls, "tool_calls", wire.Usage(1, 1), None))

    first, key = stream("Half done.", [("c1", "read", "{}")]), b"output_index" if dialect == "responses" else b"index"
    more = [event.replace(b'"%s":0' % key, b'"%s":2' % key) for event in stream(" More to do.").output]
    return Raw([*first.opening, *first.output, *more, *first.ending])


@pytest.mark.parametrize("dialect", ["responses", "messages"])
def test_the_official_sdks_read_the_text_that_follows_a_withheld_call(lab, dialect):
    lab.provider.queue(speaking_around_a_call(dialect))
    body = request(dialect, working(7), model="a", stream=False, tools=True)
    sdk, make, path = (openai, openai.OpenAI, "/v1") if dialect == "responses" else (anthropic, anthropic.Anthropic, "")
    headers = {"x-tokenweir-role": "brief", "x-session-id": lab.new_session()}
    with (
        make(api_key="k", base_url=lab.proxy.url + path, http_client=sdk.DefaultHttpxClient(trust_env=False)) as client,
        getattr(client, dialect).stream(**body, extra_headers=headers) as events,
    ):
        pieces = events.text_stream if dialect == "messages" else (getattr(event, "delta", "") for event in events)
        assert "".join(pieces) == "Half done. More to do."


def test_one_that_also_says_nothing_is_stopped(lab):
    assert names(answer(lab, Say("\n", calls=[READ]), working(8), role="brief")) == ["invalid"]
    assert (
        "guards.step_cap" in parse_reply("chat", lab.post(request("chat", working(9), model="a"), role="brief")).error
    )


def test_a_compaction_does_not_start_the_count_of_steps_again(start_proxy, provider):
    proxy = start_proxy({"guards": {"step_cap": 5}}, args=["--upstream", provider.url])
    checkpoint = User("<conversation-checkpoint>so far</conversation-checkpoint>")
    for steps, notes in (
        (working(3), []),
        ([checkpoint], []),
        ([checkpoint, *working(2)[1:]], [2]),
        ([checkpoint, *working(2)[1:], Step("Half done."), ASK], []),
    ):
        proxy.post(request("chat", steps))
        assert noted(provider.requests[-1], HALT) == notes


def test_the_default_step_cap_is_1000(lab):
    assert noted(lab.send(working(1000), "a"), HALT) == [1000]


@each_dialect
@each_mode
@pytest.mark.parametrize("model", ["a", "b"], ids=["relayed", "from messages"])
def test_a_veto_replaces_only_the_forbidden_call(lab, dialect, stream, model):
    say = Say("Tidying.", "Hmm.", [READ, DISCARD, LIST], call_ids=["c1", "c2", "c3"], chunk=3)
    reply = answer(lab, say, dialect=dialect, model=model, stream=stream)

    before, (name, refusal), after = reply.calls
    assert (before, name, refusal["tool"], after) == (READ, "invalid", "bash", LIST)
    assert "discards all uncommitted work" in refusal["error"]
    assert refusal["error"].endswith("allow: git checkout .")
    assert (reply.text, reply.call_ids, reply.finished) == ("Tidying.", ["c1", "c2", "c3"], True)


@pytest.mark.parametrize("dialect", ["chat", "responses", "messages"])  # in Gemini a call arrives whole
def test_the_stream_stays_alive_while_a_call_is_held(lab, dialect):
    seen_alive, content = threading.Event(), b""
    call = ("c1", "bash", wire.encode(DISCARD[1]).decode())
    stream = wire.STREAMED[dialect](wire.Answer(1, "a", "", "", [call], "tool_calls", wire.Usage(1, 1), 2))

    def pausing_in_the_call():
        first, *rest = stream.output
        yield from (*stream.opening, first)
        for _ in range(600):
            if not seen_alive.wait(0.1):
                yield b": busy\n\n"
        yield from (*rest, *stream.ending)

    lab.provider.queue(Raw(pausing_in_the_call()))
    body = request(dialect, [ASK], model="a")
    with lab.proxy.client.stream("POST", f"/v1{wire.path_of(dialect, body)}", json=body) as reply:
        for chunk in reply.iter_bytes():
            if b": keep-alive" in (content := content + chunk):
                seen_alive.set()
    assert 0 <= content.find(b": keep-alive") < content.find(b"invalid")
    assert b'"name":"bash"' not in content


@pytest.mark.parametrize(("tool", "seen"), [("write", ["write"]), ("bash", [])])
def test_only_a_judged_call_is_held(lab, tool, seen):
    """The stream breaks off before any verdict, so the client sees only what was not held."""
    assert names(answer(lab, Say(calls=[(tool, '{"unfinished": "so far')], then="end"))) == seen


def test_equal_vetoed_calls_get_distinct_refusals(lab):
    """OpenCode 1 gives up at three equal calls in one reply."""
    assert len({refusal["error"] for _, refusal in answer(lab, Say(calls=[DISCARD] * 3)).calls}) == 3


def test_only_the_users_latest_message_allows_a_command(lab):
    typed = User("Go ahead.\nallow: git checkout .")
    assert answer(lab, Say(calls=[DISCARD]), [typed]).calls == [DISCARD]
    assert names(answer(lab, Say(calls=[DISCARD]), [typed, Step("Done."), ASK])) == ["invalid"]

    lab.provider.queue(Say(calls=[DISCARD]))
    from_an_agent = {"x-opencode-parent-session-id": "ses_parent"}
    response = lab.proxy.post(request("chat", [typed], model="a"), session=lab.new_session(), headers=from_an_agent)
    assert names(parse_reply("chat", response)) == ["invalid"]


def test_a_typed_command_counts_in_any_part_of_the_message(lab):
    body = request("chat", [ASK], model="a")
    body["messages"][-1]["content"] = [{"type": "text", "text": text} for text in ("allow: git checkout .", "see a.py")]
    lab.provider.queue(Say(calls=[DISCARD]))
    assert parse_reply("chat", lab.post(body)).calls == [DISCARD]


@pytest.mark.full
def test_a_message_of_very_many_parts_is_served(lab):
    body = request("chat", [ASK], model="a")
    body["messages"][-1]["content"] = [{"type": "text", "text": "word " * 40}] * 90_000
    assert lab.post(body).status_code == 200


def test_a_read_only_role_only_reads(lab):
    plan_file = ("write", {"filePath": ".opencode/plans/totals.md", "content": "# Plan"})
    say = Say(calls=[LIST, ("bash", {"command": "touch a.py"}), WRITE, plan_file])
    assert names(answer(lab, say, role="build")) == ["bash", "bash", "write", "write"]
    assert names(answer(lab, say, role="plan")) == ["bash", "invalid", "invalid", "write"]
    assert names(answer(lab, say, role="reviewer")) == ["bash", "invalid", "invalid", "invalid"]


@each_dialect
@pytest.mark.parametrize("model", ["a", "b"], ids=["relayed", "to messages"])
def test_a_hidden_tool_is_neither_offered_nor_run(lab, dialect, model):
    assert names(answer(lab, Say(calls=[LIST, READ]), dialect=dialect, role="writer", model=model)) == [
        "invalid",
        "read",
    ]
    assert offered(lab.provider.requests[-1]) == ["read", "edit", "write"]


@each_dialect
def test_hiding_every_tool_leaves_a_valid_request(lab, dialect):
    body = lab.send([ASK], "a", dialect, role="talker").body
    assert not {"tools", "tool_choice"} & body.keys()
    assert not body.get("toolConfig")


def test_zens_free_models_keep_every_tool(lab):
    headers = {"x-tokenweir-role": "writer"}
    lab.proxy.post(request("chat", [ASK], model=GLM), provider="opencode", headers=headers).raise_for_status()
    assert (lab.provider.requests[-1].model, offered(lab.provider.requests[-1])) == (GLM, ALL_TOOLS)


def test_a_compaction_shares_the_sessions_tools_and_notes(lab):
    session = lab.new_session()
    last = lab.send(looping(9), "a", session=session, role="writer")
    compaction = lab.send([*looping(10), COMPACT], "a", session=session)
    assert (offered(compaction), compaction.results[:9]) == (offered(last), last.results)


@each_dialect
@pytest.mark.parametrize("field", ["text", "reasoning"])
def test_a_degenerate_stream_is_cut_short(lab, dialect, field):
    reply = answer(lab, Say(**{field: BABBLE}, chunk=200, then="stall"), dialect=dialect)
    assert "kept repeating itself" in reply.error
    assert 0 < len(getattr(reply, field)) < len(BABBLE) / 2
    assert lab.provider.requests[-1].disconnected.wait(30)
    assert route_in(lab.proxy.status(), "a")["healthy"]


def test_a_table_and_a_generated_file_are_not_cut(lab):
    table, write = "| none | none |\n" * 3000, ("write", {"filePath": "a.txt", "content": BABBLE})
    reply = answer(lab, Say(table, calls=[write], chunk=200))
    assert (reply.text, reply.calls, reply.error) == (table, [write], None)


def guards_that_fire(lab, model="a"):
    fired = {
        "loops": noted(lab.send(looping(6), model)),
        "step_cap": noted(lab.send(working(1000), model)),
        "repetition": answer(lab, Say(BABBLE, chunk=200), model=model).error,
        "commands": answer(lab, Say(calls=[DISCARD]), model=model).calls != [DISCARD],
        "read_only": answer(lab, Say(calls=[WRITE]), role="plan", model=model).calls != [WRITE],
    }
    return {name for name, sign in fired.items() if sign}


OFF = {"loops": "off", "step_cap": "off", "repetition": False, "commands": {"preset": "off"}, "read_only": False}


def test_a_passthrough_profile_has_no_guards(lab):
    assert (guards_that_fire(lab), guards_that_fire(lab, "c")) == (set(OFF), set())


@pytest.mark.parametrize(
    "off", [list(OFF), *(pytest.param([name], marks=pytest.mark.full) for name in OFF)], ids="+".join
)
def test_each_guard_can_be_turned_off(tmp_path, off):
    with lab_with(tmp_path, guards={name: OFF[name] for name in off}) as lab:
        assert guards_that_fire(lab) == OFF.keys() - off


def test_the_guards_can_be_tuned(tmp_path):
    rules = {"deny": ["ls"], "roles": {"janitor": {"allow": ["git checkout"]}}}
    guards = {"loops": {"warn": 2, "veto": 4, "stop": 5}, "commands": rules, "read_only_roles": ["Auditor"]}
    with lab_with(tmp_path, guards=guards) as lab:
        assert noted(lab.send(looping(4), "a")) == [2, 4]
        assert lab.post(request("chat", looping(5), model="a")).status_code == 400
        assert names(answer(lab, Say(calls=[LIST, DISCARD]), role="janitor")) == ["invalid", "bash"]
        assert names(answer(lab, Say(calls=[WRITE]), role="auditor")) == ["invalid"]
