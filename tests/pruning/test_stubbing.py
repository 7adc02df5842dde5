import json
from dataclasses import replace
from itertools import pairwise

import pytest

from tests.support.fleets import route_in
from tests.support.lab import is_stub, open_lab, stubbed
from tests.support.provider import Raw
from tests.support.requests import DIALECTS, IMAGE, Step, Use, User, long_session, read, request, source
from tests.support.wire import encode, indented, seal

LONG = long_session(60)
BOUND = "claude-opus-5.5"
PRICED = {"input": 1, "output": 4, "cache_read": 0.1}
PROFILES = {
    "plain": {},
    "lean": {"prune": {"mode": "lean"}},
    "off": {"prune": {"mode": "off"}},
    "priced": {"cost": PRICED},
    "free": {"cost": {"input": 0, "output": 0}},
    "cheap-cache": {"cost": PRICED | {"cache_read": 0.02}},
    "write-premium": {"cost": PRICED | {"cache_write": 2}},
    "breakpoints": {"cost": PRICED, "quirks": {"cache": "breakpoints"}},
    "no-cache": {"cost": PRICED, "quirks": {"cache": "none"}},
    "kit": {"prune": {"keepRecentToolCalls": 30, "keepRecentTurns": 25}, "quirks": {"cache": "none"}},
    "renamed": {"quirks": {"reasoning_field": "reasoning"}},
    "unpadded": {"quirks": {"reasoning_required": True, "reasoning_field": None}},
    "dropping": {"quirks": {"old_reasoning": "drop"}},
    **{model: {} for model in ("deepseek-x", "kimi-x", "minimax-x", "gemini-x", "glm-x", "claude-x", BOUND)},
}

each_dialect = pytest.mark.parametrize("dialect", DIALECTS)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with open_lab(tmp_path_factory.mktemp("lab"), PROFILES, prune={"fold": False}) as opened:
        yield opened


def opening_with(*uses):
    return [LONG[0], Step(calls=uses), *LONG[1:]]


def thoughts(steps):
    return [step.reasoning for step in steps if isinstance(step, Step) and step.reasoning]


def cuts(sent):
    """The requests that do not begin with the whole of the one before."""
    return [n for n, (old, new) in enumerate(pairwise(sent), 1) if new.items[: len(old.items)] != old.items]


@each_dialect
def test_old_results_become_stubs_that_say_what_they_replaced(lab, dialect):
    sent = lab.send(LONG, dialect=dialect)
    assert sent.results[0].startswith("[Pruned read output; read .tokenweir/recall/")
    signatures = sum(len(part["thoughtSignature"]) for part in sent.parts("thoughtSignature"))  # which must stay
    assert len(sent.raw) - signatures < (len(encode(request(dialect, LONG))) - signatures) * 0.6
    for result, step in zip(sent.results, LONG[1:], strict=True):
        assert result == step.calls[0].result or (is_stub(result) and "combine(" not in result)


@each_dialect
def test_results_the_model_has_not_seen_stay(lab, dialect):
    unseen = [read(f"/project/new_{n}.py", source(100 + n)) for n in range(30)]
    sent = lab.send([*LONG, Step(calls=unseen)], "no-cache", dialect)
    assert sent.results[-30:] == [use.result for use in unseen]


@each_dialect
def test_commands_that_the_user_ran_stay_until_the_model_has_seen_them(lab, dialect):
    ran = [Use("bash", {"command": f"make {n}"}, source(100 + n)) for n in range(3)]
    told = User("The following tool was executed by the user")
    steps = [*LONG[:4], *(entry for use in ran for entry in (told, Step(calls=[use]))), User("Why do these fail?")]
    results = lab.send(steps, "no-cache", dialect).results
    assert results[-4:] == [LONG[3].calls[0].result, *(use.result for use in ran)]
    assert {3, 4, 5} <= stubbed(lab.send([*steps, *LONG[4:]], "no-cache", dialect))


@pytest.mark.parametrize(
    "wording",
    [
        "The user rejected permission to use this specific tool call with the following feedback: %s",
        '{"error":{"type":"permission.rejected","message":"%s"},"content":[]}',
    ],
    ids=["v1", "v2"],
)
def test_what_the_user_said_on_rejecting_a_call_stays(lab, wording):
    said = wording % "Never touch the migrations that have shipped. Add a new one, and keep the old column for now."
    rejected = Use("edit", {"filePath": "/project/0001.sql"}, said, failed=True)
    assert lab.send(opening_with(rejected), "no-cache").results[0] == said


@each_dialect
def test_skills_answers_reports_and_the_current_todo_list_stay(lab, dialect):
    names = ("todowrite", "skill", "question", "task", "subagent", "todowrite")
    uses = [Use(name, {}, source(100 + n)) for n, name in enumerate(names)]
    results = lab.send(opening_with(*uses), "no-cache", dialect).results
    assert is_stub(results[0])
    assert results[1:6] == [use.result for use in uses[1:]]


@each_dialect
def test_project_instructions_outlive_the_result_they_came_in(lab, dialect):
    rules = "<system-reminder>\nInstructions from: /project/src/AGENTS.md\nUse tabs.\n</system-reminder>"
    use = read("/project/src/a.py", source(100))
    result = lab.send(opening_with(replace(use, result=f"{use.result}\n\n{rules}")), dialect=dialect).results[0]
    assert is_stub(result)
    assert result.endswith(rules)


@each_dialect
def test_old_images_are_stubbed_and_new_ones_stay(lab, dialect):
    shot = Use("read", {"filePath": "/project/shot.png"}, "Image read successfully", images=(IMAGE,))
    pixels = IMAGE.partition(",")[2].encode()
    old = lab.send(opening_with(shot), dialect=dialect).raw
    assert pixels not in old
    assert b"[Pruned image; read " in old
    assert pixels in lab.send([*LONG, Step(calls=[shot])], dialect=dialect).raw


@each_dialect
def test_the_users_image_stays_until_the_user_speaks_again(lab, dialect):
    def has_image(interruption):
        steps = [User("Match this.", (IMAGE,)), *LONG[1:5], User(interruption), *LONG[5:]]
        return IMAGE.partition(",")[2].encode() in lab.send(steps, dialect=dialect).raw

    assert has_image("Continue if you have next steps, or stop.")
    assert has_image("<system-reminder>\nYou are in Plan mode.")
    assert not has_image("Now do something else.")


@pytest.mark.parametrize("words", [[], [User("Match this.")]], ids=["alone", "before-the-words"])
def test_the_users_image_stays_wherever_it_is_in_the_message(lab, words):
    body = request("chat", [*LONG[:3], Step("Done."), User("", (IMAGE,)), *words, *LONG[3:]], model="plain")
    del body["messages"][7]["content"][0]  # its empty text
    assert IMAGE.encode() in lab.relay(body).raw


@each_dialect
def test_repeated_call_ids_change_no_decision(lab, dialect):
    steps = opening_with(Use("skill", {}, source(100)), read("/project/a.py", source(101)))
    one_id = [steps[0], *(replace(s, calls=[replace(use, call_id="read:0") for use in s.calls]) for s in steps[1:])]
    results = lab.send(one_id, dialect=dialect).results
    assert results == lab.send(steps, dialect=dialect).results
    assert (is_stub(results[0]), is_stub(results[1])) == (False, True)


@each_dialect
def test_call_arguments_and_what_was_said_are_never_edited(lab, dialect):
    write = Use("write", {"filePath": "/project/big.py", "content": source(100)}, "Wrote file successfully.")
    steps = [User(source(101)), Step(source(102), calls=[write]), *LONG[1:]]
    sent = lab.send(steps, "no-cache", dialect)
    assert sent.calls == [(use.name, use.args) for step in steps[1:] for use in step.calls]
    assert encode(source(101)) in sent.raw
    assert encode(source(102)) in sent.raw


@pytest.mark.parametrize("dialect", ["chat", "messages"])
def test_no_message_is_added_removed_or_given_another_role(lab, dialect):
    original = request(dialect, LONG, model="plain")
    sent = lab.relay(original, dialect)
    assert [item["role"] for item in sent.items] == [item["role"] for item in original["messages"]]
    assert sent.items[-1] == original["messages"][-1]
    assert list(sent.body) == list(original)


@each_dialect
def test_with_nothing_to_cut_the_provider_gets_the_clients_bytes(lab, dialect):
    title = request(dialect, [User(source(1, 900))], model="plain", system="You are a title generator.", tools=False)
    for body in (request(dialect, LONG[:3], model="plain"), request(dialect, LONG, model="off"), title):
        spaced = indented(body)
        assert lab.relay(spaced, dialect).raw == spaced


@each_dialect
def test_a_stub_is_not_stubbed_again(lab, dialect):
    once = lab.send(opening_with(read("/project/big.py", source(100, 900))), "no-cache", dialect)
    assert is_stub(once.results[0])
    assert lab.relay(once.raw, dialect).results[0] == once.results[0]


def test_a_model_that_imitates_a_stub_does_not_end_the_pruning(lab):
    steps = [*LONG[:20], replace(LONG[20], reasoning="[omitted]"), *LONG[21:]]
    assert stubbed(lab.send(steps, "no-cache")) == stubbed(lab.send(LONG, "no-cache"))


def test_old_reasoning_is_stubbed_dropped_renamed_or_kept_by_target(lab):
    steps = [*LONG[:5], Step("Nothing yet."), User("Look further."), *LONG[5:]]

    def old_message(model):
        return lab.send(steps, model).items[4]

    assert old_message("plain")["reasoning_content"] == "[omitted]"
    assert old_message("dropping").keys() == {"role", "content", "tool_calls"}
    assert old_message("renamed").keys() == {"role", "content", "tool_calls", "reasoning"}
    assert lab.send(steps, "minimax-x").reasonings == thoughts(steps)
    assert lab.send(steps, "glm-x").reasonings == ["[omitted]"] * 4 + thoughts(LONG[5:])


@pytest.mark.parametrize("model", ["deepseek-x", "kimi-x"])
def test_a_target_that_demands_reasoning_gets_some_in_every_assistant_message(lab, model):
    steps = opening_with(read("/project/by_another_model.py", source(100)))
    sent = lab.send(steps, model)
    assert stubbed(sent)
    assert len(sent.reasonings) == sum(item["role"] == "assistant" for item in sent.items) == len(steps) - 1


@pytest.mark.parametrize("dialect", ["responses", "messages"])
def test_a_target_that_demands_reasoning_keeps_it_where_it_could_only_be_dropped(lab, dialect):
    sent = lab.send(LONG, "kimi-x", dialect)
    assert stubbed(sent)
    assert sent.reasonings == thoughts(LONG)


def test_reasoning_details_stay_for_a_target_that_demands_reasoning_and_gets_no_padding(lab):
    body = request("chat", LONG, model="unpadded")
    for message in body["messages"][2::2]:
        message["reasoning_details"] = [{"type": "reasoning.text", "text": message["reasoning_content"]}]
    sent = lab.relay(body)
    assert stubbed(sent)
    assert sent.items[2::2] == body["messages"][2::2]


def test_reasoning_details_and_unknown_fields_survive_pruning(lab):
    body = request("chat", LONG, model="gemini-x", novel_option=1)
    details = [{"type": "reasoning.encrypted", "data": "c2VhbGVk"}]
    for message in body["messages"]:
        message |= {"novel_field": 1} | ({"reasoning_details": details} if message["role"] == "assistant" else {})
    sent = lab.relay(body)
    assert stubbed(sent)
    assert sent.body["novel_option"] == 1
    assert all(item["novel_field"] == 1 for item in sent.items)
    assert [item["reasoning_details"] for item in sent.items if item["role"] == "assistant"] == [details] * 60


def test_signed_thinking_goes_whole_or_not_at_all_and_stays_for_the_turn(lab):
    sent = lab.send([*LONG[:5], Step("Nothing yet."), User("Look further."), *LONG[5:]], "claude-x", "messages")
    blocks = [block for item in sent.items for block in item["content"] if block["type"] == "thinking"]
    assert blocks == [{"type": "thinking", "thinking": text, "signature": seal(text)} for text in thoughts(LONG[5:])]


def test_an_encrypted_item_goes_whole_and_takes_the_ids_that_refer_to_it(lab):
    body = request("responses", LONG, model="plain")
    for number, item in enumerate(body["input"]):
        if prefix := {"reasoning": "rs", "function_call": "fc"}.get(item.get("type")):
            item["id"] = f"{prefix}_{number}"
    sent = lab.relay(body, "responses")
    assert 0 < len(sent.reasonings) < 60
    for before, item in pairwise(sent.items):
        if item.get("type") == "reasoning":
            assert item in body["input"]
        elif item.get("type") == "function_call":
            assert ("id" in item) == (before.get("type") == "reasoning")


def test_a_model_that_binds_thinking_to_history_is_cut_only_when_a_turn_begins(lab):
    body = encode(request("messages", LONG, model=BOUND))
    assert lab.relay(body, "messages").raw == body
    assert stubbed(lab.send([*LONG, Step("Done."), User("Now the taxes.")], BOUND, "messages"))


def test_status_says_why_a_route_is_not_pruned(lab):
    status = lab.proxy.status()
    assert route_in(status, "off")["not_pruned"].startswith("pruning is turned off; set `prune.mode`")
    assert route_in(status, BOUND)["not_pruned"] is None


@pytest.mark.full
def test_cuts_are_rare_and_follow_the_price_of_the_cache(lab):
    models = ("no-cache", "priced", "write-premium", "cheap-cache", "breakpoints", "free", "plain")
    made = {model: cuts(lab.play(long_session(90), model)) for model in models}
    count = {model: len(steps) for model, steps in made.items()}
    assert count["no-cache"] > count["priced"] > count["cheap-cache"]
    assert 0 < count["priced"] <= 10
    assert made["write-premium"][0] > made["priced"][0]
    assert made["breakpoints"] != made["priced"]
    assert count["breakpoints"] <= count["priced"]
    assert made["plain"] == made["priced"]
    assert made["free"][0] > made["priced"][0]  # its quota counts requests, so a recall is dear


def test_the_cache_read_setting_prices_an_unpriced_route(start_proxy, provider, lab):
    proxy = start_proxy({"prune": {"cache_read": 0.02}}, args=("--upstream", provider.url))
    proxy.post(request("chat", LONG))
    assert provider.requests[-1].results == lab.send(LONG, "cheap-cache").results != lab.send(LONG).results


def test_pruning_lowers_the_bill_net_of_lost_cache(lab):
    def bill(model):
        uncached = [User("No other test begins like this."), *LONG[1:]]
        return sum(sent.usage.input - 0.9 * sent.usage.cached for sent in lab.play(uncached, model))

    assert bill("lean") < bill("plain") < bill("off")


def test_a_kits_numbers_are_floors_on_what_stays(lab):
    sent = lab.send(LONG, "kit")
    assert 0 in stubbed(sent)
    assert not stubbed(sent) & set(range(30, 60))
    assert sent.reasonings[-25:] == thoughts(LONG)[-25:]
    assert stubbed(lab.send(LONG, "no-cache")) & set(range(30, 60))


def test_every_dialect_makes_the_same_decisions(lab):
    chat, responses, messages, gemini = (
        [sent.results for sent in lab.play(LONG, dialect=dialect)] for dialect in DIALECTS
    )
    assert chat == responses == messages == gemini


def test_the_same_history_gives_the_same_bytes_grown_sent_whole_or_after_a_restart(lab):
    grown = {dialect: lab.play(LONG, dialect=dialect, session=f"ses_{dialect}")[-1].raw for dialect in DIALECTS}
    assert {dialect: lab.send(LONG, dialect=dialect).raw for dialect in DIALECTS} == grown
    lab.proxy.restart()
    assert {dialect: lab.send(LONG, dialect=dialect, session=f"ses_{dialect}").raw for dialect in DIALECTS} == grown


@each_dialect
def test_a_history_replaced_by_compaction_or_undo_is_pruned_afresh(lab, dialect):
    session = lab.new_session()
    compacted = [User("What did we do so far?"), Step("A summary."), User("Continue"), *LONG[20:]]
    for steps in (LONG, compacted, LONG, LONG[:4]):
        assert lab.send(steps, dialect=dialect, session=session).raw == lab.send(steps, dialect=dialect).raw


def test_effort_holds_still_for_a_whole_session(lab):
    assert {sent.effort for sent in lab.play(LONG[:30], "glm-x")} == {lab.send(LONG[:1], "glm-x").effort}


def test_the_reply_to_a_pruned_request_is_relayed_byte_for_byte(lab):
    events = [
        {"type": "message_start", "message": {"id": "msg_1", "usage": {"input_tokens": 5}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "novel_block", "novel": [1]}},
        {"type": "content_block_stop", "index": 0},
        {"type": "content_block_start", "index": 1, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": "Done."}},
        {"type": "content_block_stop", "index": 1},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
        {"type": "message_stop"},
    ]
    chunks = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events]
    lab.provider.queue(Raw(chunks))
    assert lab.post(request("messages", LONG, model="plain"), "messages").content == b"".join(chunks)
