"""Finished steps fold into a list, and nothing is lost by it."""

import re
from dataclasses import replace
from itertools import pairwise

import pytest

from tests.pruning.test_properties import as_received, conversation_of, growing, parts_of, pruned, rendered
from tests.support.conversations import read_request
from tests.support.lab import recall_path
from tests.support.matrices import GEMINI_IN_FULL
from tests.support.planning import planner_for, policy_of
from tests.support.requests import Step, Use, User, read, source
from tests.support.wire import encode
from tests.support.work import REMINDER, RULES, busy_work, run, varied_work, write
from tokenweir.config.quirks import Quirks
from tokenweir.dialects import dialect as formats
from tokenweir.dialects.parts import Kind
from tokenweir.dialects.render import translate
from tokenweir.pruning.recall import RecallTool
from tokenweir.pruning.stubs import copied_stub, recall_id

EAGER = policy_of("lean", read_price=1.0)  # with no cache, whatever may go does
POLICIES = [
    EAGER,
    policy_of("balanced", read_price=0.5, reasoning="drop", keeps_turn_reasoning=True),
    policy_of("balanced", read_price=0.02, write_price=1.25, cache="marks", room=8000),
    policy_of("lean", read_price=1.0, recall_tool=RecallTool("bash", "command", "cat")),
]
DOCUMENT = "\n".join(f"Stage {number}: round the totals once, at the very end." for number in range(60))

each_dialect = pytest.mark.parametrize("dialect", GEMINI_IN_FULL)
each_seed = pytest.mark.parametrize("seed", range(8))


def policy_with(seed):
    return POLICIES[seed % len(POLICIES)]


def sent(steps, policy=EAGER, dialect="chat"):
    return pruned(conversation_of(dialect, steps), policy)


def lists_in(conversation):
    return [part for part in parts_of(conversation, Kind.RESULT) if part.text.startswith("[Pruned steps")]


def recalling(*paths):
    return Step(calls=[Use("read", {"filePath": path}, f"File not found: {path}", failed=True) for path in paths])


def spoken(conversation, kind):
    paragraphs = [text for part in parts_of(conversation, kind) for text in part.text.split("\n\n")]
    return [text for text in paragraphs if not text.startswith(("[Pruned image", "Attached media"))]


@each_seed
@each_dialect
@pytest.mark.parametrize("target", GEMINI_IN_FULL)
def test_calls_stay_paired_and_whole_and_all_that_was_said_stays(seed, dialect, target):
    original = conversation_of(dialect, varied_work(seed))
    plan = planner_for(policy_with(seed)).follow(original.parts)
    body = rendered(original, plan)
    if target != dialect:
        fields = translate(original, original.fields, plan.draft.edits, formats.DIALECTS[target], Quirks())
        body = encode({"model": "m"} | fields)
    after = read_request(target, body)

    lists = lists_in(after)
    assert lists
    calls = parts_of(after, Kind.CALL)
    assert [result.call for result in parts_of(after, Kind.RESULT)] == calls
    made = {(call.name, call.text) for call in parts_of(original, Kind.CALL)}
    made_up = [call for call in calls if (call.name, call.text) not in made]
    if "gemini" not in (dialect, target):  # where calls gain ids or signatures
        assert [call for call in calls if call not in original.parts] == made_up
    assert made_up == [listing.call for listing in lists]
    assert spoken(after, Kind.TEXT) == spoken(original, Kind.TEXT)
    assert spoken(after, Kind.USER) == spoken(original, Kind.USER)


@each_seed
@each_dialect
@pytest.mark.parametrize("mode", ["lean", "off"])
def test_every_call_and_result_is_in_sight_or_can_be_recalled(seed, dialect, mode):
    steps = varied_work(seed)
    after = sent(steps, dialect=dialect)
    results = as_received(after).results
    paths = re.findall(r"\.tokenweir/recall/\w+", "\n".join(results))
    recalled = as_received(sent([*steps, recalling(*paths)], replace(EAGER, mode=mode), dialect)).results[-len(paths) :]
    known = "\n".join([*results, *recalled])
    calls = [call.text for call in parts_of(after, Kind.CALL)]
    for result in parts_of(conversation_of(dialect, steps), Kind.RESULT):
        call = result.call
        on_its_line = len(call.arguments) == 1 and str(*call.arguments.values()).rpartition("/")[2] in known
        assert call.text in calls or call.text in known or on_its_line
        assert result.text in known


@each_dialect
def test_a_list_is_recalled_from_its_own_path(dialect):
    steps = varied_work(0)
    lists = lists_in(sent(steps, dialect=dialect))
    again = sent([*steps, recalling(*(recall_path(listing.call.text) for listing in lists))], dialect=dialect)
    assert as_received(again).results[-len(lists) :] == [listing.text for listing in lists]


@each_seed
@each_dialect
def test_skills_and_project_instructions_are_not_folded(seed, dialect):
    original = conversation_of(dialect, varied_work(seed))
    after = pruned(original, policy_with(seed))
    assert all(part in after.parts for part in parts_of(original, Kind.RESULT) if part.call.name == "skill")
    assert after.body.count(encode(RULES)[1:-1]) == original.body.count(encode(RULES)[1:-1])


@each_seed
@each_dialect
def test_grown_equals_read_whole_and_the_prefix_is_stable_between_cuts(seed, dialect):
    policy = policy_with(seed)
    plan = planner_for(policy)
    conversation = None
    before = []
    for history in growing(varied_work(seed)):
        conversation = conversation_of(dialect, history, conversation)
        if not plan.leads_to(conversation.parts):
            plan = planner_for(policy)
            before = []
        body = rendered(conversation, plan.follow(conversation.parts))
        parts = read_request(conversation.dialect.name, body).parts
        assert plan.cut or parts[: len(before)] == before
        before = parts
    assert body == sent(history, policy, dialect).body


@each_seed
@each_dialect
def test_pruning_a_folded_history_changes_no_result(seed, dialect):
    policy = policy_with(seed)
    once = sent(varied_work(seed), policy, dialect)
    assert lists_in(pruned(once, policy)) == lists_in(once)


@each_dialect
def test_folding_meets_a_budget_that_stubs_cannot(dialect):
    policy = policy_of(read_price=0.00001, room=6000)
    steps = [User("Go."), *busy_work(40)]
    assert sum(part.tokens for part in sent(steps, policy, dialect).parts) <= 6000
    assert sum(part.tokens for part in sent(steps, replace(policy, folds=False), dialect).parts) > 6000


@each_dialect
def test_the_brief_the_failing_check_and_the_turns_kept_reasoning_stay(dialect):
    spec = read("/project/SPEC.md", DOCUMENT)
    check = run("npx tsc --noEmit", "\n".join(f"src/a.ts({line},7): error TS2339: no such sum." for line in range(50)))
    work = [replace(step, reasoning=f"Thought {number}.") for number, step in enumerate(busy_work(20))]
    steps = [User("Implement SPEC.md"), Step(calls=[spec]), Step(calls=[check]), *work]
    after = sent(steps, replace(EAGER, keeps_turn_reasoning=True), dialect)
    assert lists_in(after)
    assert as_received(after).results[:2] == [spec.result, check.result]
    assert as_received(after).reasonings == [step.reasoning for step in work]


@pytest.mark.parametrize("words", ["go ahead", "Good, but use Postgres for the totals. Build it."])
@pytest.mark.parametrize(
    "plan",
    [
        write("/project/PLAN.md", DOCUMENT),
        write("/project/.opencode/plans/1767-calm-otter.md", DOCUMENT),
        Use("apply_patch", {"patchText": f"*** Add File: docs/migration-plan.md\n{DOCUMENT}"}, "Success."),
    ],
)
def test_a_plan_that_the_agent_wrote_stays(plan, words):
    notes = write("/project/CHANGELOG.md", DOCUMENT.upper())
    steps = [User("How would you fix it?"), Step(calls=[plan]), Step(calls=[notes]), Step("Ready."), User(words)]
    calls = as_received(sent([*steps, *busy_work(60)])).calls
    assert (plan.name, plan.args) in calls
    assert (notes.name, notes.args) not in calls


def test_a_plan_goes_once_its_task_is_over():
    plan = write("/project/PLAN.md", DOCUMENT)
    turns = [Step("Ready."), User("Build it with Postgres."), *busy_work(5), Step("Built."), User("Fix the footer.")]
    steps = [User("How would you fix it?"), Step(calls=[plan]), *turns, *busy_work(60, 5)]
    assert (plan.name, plan.args) not in as_received(sent(steps)).calls


@pytest.mark.parametrize("mode", ["balanced", "lean"])
def test_what_a_command_printed_a_step_ago_is_in_sight(mode):
    output = "\n".join([source(1, 8), "Listening on port 49213, job 77120", source(2, 12)])
    steps = [User("Go."), *busy_work(10), Step(calls=[run("./start", output)]), *busy_work(1, 10)]
    assert b"port 49213, job 77120" in sent(steps, policy_of(mode, read_price=1.0)).body


@each_dialect
@pytest.mark.parametrize("at", [1, 2, 20])
def test_a_reminder_between_steps_takes_in_none_of_the_models_words(dialect, at):
    work = [replace(step, text=f"Saying {number}.") for number, step in enumerate(busy_work(60))]
    original = conversation_of(dialect, [User("Go."), *work[:at], User(REMINDER), *work[at:]])
    after = pruned(original, policy_of())
    assert lists_in(after)
    assert spoken(after, Kind.USER) == ["Go.", REMINDER]
    assert spoken(after, Kind.TEXT) == spoken(original, Kind.TEXT)


def test_a_line_names_its_file_however_long_the_path():
    path = "/home/someone/" + "deeply/nested/" * 9 + "totals.py"
    steps = [User("Go."), Step(calls=[read(path, source(1))]), *busy_work(60)]
    assert path in lists_in(sent(steps))[0].text


def test_files_that_share_a_name_are_listed_with_their_folders():
    paths = ["/project/a/index.ts", "/project/b/index.ts", "/project/b/index.ts"]
    writes = [Step(calls=[write(path, source(number))]) for number, path in enumerate(paths)]
    listed = "\n".join(part.text for part in lists_in(sent([User("Go."), *writes, *busy_work(60)])))
    assert sorted(re.findall(r"write (\S+):", listed)) == paths


@pytest.mark.parametrize("line", [0, 1], ids=["heading", "line"])
def test_a_copy_of_a_list_is_vetoed(line):
    conversation = conversation_of("chat", [User("Go."), *busy_work(20)])
    edits = planner_for(EAGER).follow(conversation.parts).draft.edits
    text = lists_in(pruned(conversation, EAGER))[0].text.split("\n")[line]
    arguments = encode({"filePath": "a.py", "content": f"import os\n{text}\n"}).decode()
    assert "list" in copied_stub(arguments, edits)
    assert copied_stub(arguments, {}) is None


def test_a_recall_through_the_shell_is_not_taken_for_a_copy():
    conversation = conversation_of("chat", [User("Go."), *busy_work(20)])
    edits = planner_for(EAGER).follow(conversation.parts).draft.edits
    path = recall_path(lists_in(pruned(conversation, EAGER))[0].text)
    assert copied_stub(encode({"command": f"cat {path} | head"}).decode(), edits) is None


def plan_after(steps, policy):
    return planner_for(policy).follow(conversation_of("chat", steps).parts)


@pytest.mark.parametrize("miss", ["recall", "reread", "failed edit"])
def test_repeated_misses_make_the_session_hold_more(miss):
    policy = replace(EAGER, folds=False)
    reads = [read(f"/project/old_{number}.py", source(100 + number)) for number in range(3)]
    start = [User("Go."), *(Step(calls=[use]) for use in reads), *busy_work(90)]
    results = parts_of(conversation_of("chat", start), Kind.RESULT)[:3]
    misses = {
        "recall": [recalling(f".tokenweir/recall/{recall_id(result)}") for result in results],
        "reread": [Step(calls=[use]) for use in reads],
        "failed edit": [Step(calls=[Use("edit", use.args, "Could not find oldString", failed=True)]) for use in reads],
    }[miss]
    later = [Step(calls=[run(f"./probe {number}", source(number))]) for number in range(8)]

    def whole_results(steps):
        results = as_received(sent([*steps, *later], policy)).results
        return sum(step.calls[0].result in results for step in later)

    levels = [plan_after([*start, *misses[:count]], policy).back_off.level for count in range(4)]
    assert [after - before for before, after in pairwise(levels)] == [0, 0, 1]
    assert whole_results([*start, *misses]) > whole_results(start)
