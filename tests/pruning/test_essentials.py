"""The agent keeps what it works from: its brief, its failing check, and how each command ended."""

import re
from dataclasses import replace

import pytest

from tests.support.conversations import read_request
from tests.support.lab import is_stub, recall_path
from tests.support.planning import planner_for, policy_of
from tests.support.received import Received
from tests.support.requests import DIALECTS, IMAGE, Step, Use, User, long_session, read, request, source
from tests.support.wire import PATHS, encode
from tokenweir.config.quirks import Quirks
from tokenweir.dialects.render import render

WORK = long_session(60)[1:]
DOCUMENT = "\n".join(f"Requirement {number}: the totals are rounded once, at the very end." for number in range(60))
TYPE_ERRORS = "\n".join(f"src/cart.ts({line},7): error TS2339: Property 'sum' does not exist." for line in range(50))
PASSING = "\n".join([*(f"(pass) rejects an error in row {row}" for row in range(90)), "90 pass", "0 fail"])


def sent(steps, dialect="chat", **policy):
    """The request as a provider with no cache gets it, so that whatever may go does."""
    conversation = read_request(dialect, encode(request(dialect, steps)))
    plan = planner_for(policy_of(**{"mode": "lean", "read_price": 1.0, "folds": False} | policy)).follow(
        conversation.parts
    )
    return Received(
        "POST", PATHS[dialect], {}, render(conversation, conversation.fields, plan.draft.edits, Quirks(), False)
    )


def run(command, output):
    return Use("bash", {"command": command}, output)


def calls(*uses):
    return [Step(calls=[use]) for use in uses]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("mode", ["balanced", "lean"])
def test_the_brief_and_the_failing_check_stay_while_the_rest_goes(dialect, mode):
    spec, check = read("/project/docs/SPEC.md", DOCUMENT), run("npx tsc --noEmit", TYPE_ERRORS)
    results = sent(
        [User("Implement everything in docs/SPEC.md"), *calls(spec, check), *WORK], dialect, mode=mode
    ).results
    assert results[:2] == [spec.result, check.result]
    assert is_stub(results[2])


@pytest.mark.parametrize(
    ("words", "use"),
    [
        ('"Do what notes.TXT says."', read("C:\\project\\notes.txt", DOCUMENT)),
        ("Follow `My Docs/phase-2.rst`", run('cat "My Docs/phase-2.rst"', DOCUMENT)),
        ("See @guide.adoc", run("cd docs && sed -n '1,200p' guide.adoc", DOCUMENT)),
        ("Implement the spec", read("/project/docs/api-spec.md", DOCUMENT)),
        ("Work through the README", read("/project/README", DOCUMENT)),
        ("Do the work listed in backlog/", read("/project/backlog/one.md", DOCUMENT)),
        ("Build the API in openapi.yaml", read("/project/openapi.yaml", DOCUMENT)),
        ("Do as https://example.org/a/b#top says.", Use("webfetch", {"url": "https://example.org/a/b"}, DOCUMENT)),
        ("Fix #412", run("gh issue view 412 --comments", DOCUMENT)),
        ("Address the review comments", run("gh api repos/a/b/pulls/7/comments", DOCUMENT)),
        ("Do SHOP-31", Use("tracker_get_issue", {"key": "SHOP-31"}, DOCUMENT)),
        ("Fix the totals", read("/project/src/AGENTS.md", DOCUMENT)),
    ],
)
def test_a_document_that_the_task_points_to_stays(words, use):
    assert sent([User(words), *calls(use), *WORK]).results[0] == use.result


@pytest.mark.parametrize("use", [read("/project/CHANGELOG.md", DOCUMENT), run("grep -n round SPEC.md", DOCUMENT)])
def test_other_prose_goes(use):
    assert is_stub(sent([User("Implement SPEC.md"), *calls(use), *WORK]).results[0])


@pytest.mark.parametrize(
    "pointer",
    [
        calls(read("/project/TASK.md", "Do the steps in rounding.md")),
        calls(Use("todowrite", {"todos": [{"content": "Apply\nrounding.md"}]}, "Noted.")),
        [Step("My plan is to follow rounding.md."), User("Go ahead and implement the plan")],
        [User("<conversation-checkpoint>\n## Objective\nApply rounding.md")],
    ],
    ids=["the-brief", "a-todo-list", "a-plan", "a-summary"],
)
def test_a_document_that_the_brief_or_a_plan_points_to_stays(pointer):
    pointed_to = read("/project/rounding.md", DOCUMENT)
    assert pointed_to.result in sent([User("Do TASK.md"), *pointer, *calls(pointed_to), *WORK]).results


@pytest.mark.parametrize(
    ("between", "stays"),
    [
        ([Step("Half done."), User("continue")], True),
        ([Step("Half done."), User('"Yes, keep going with step 3."')], True),
        ([User("Use tabs, by the way.")], True),
        ([Step("Half done."), User("Now the second half of SPEC.md")], True),
        ([Step("Done."), User("Rename the logger module.")], False),
    ],
    ids=["continue", "more-words", "steering", "named-again", "a-new-task"],
)
def test_the_brief_lasts_as_long_as_its_task(between, stays):
    spec = read("/project/SPEC.md", DOCUMENT)
    assert (spec.result in sent([User("Implement SPEC.md"), *calls(spec), *between, *WORK]).results) == stays


def test_every_page_of_the_brief_stays_and_a_second_reading_replaces_the_first():
    first = read("/project/SPEC.md", DOCUMENT)
    second = replace(read("/project/SPEC.md", DOCUMENT.upper()), args=first.args | {"offset": 61})
    results = sent([User("Implement SPEC.md"), *calls(first, second, first), *WORK]).results
    assert [is_stub(result) for result in results[:3]] == [True, False, False]


def test_a_brief_that_is_recalled_stays():
    earlier = [User("Look around"), *calls(read("/project/rounding.md", DOCUMENT)), *WORK[:30], Step("Seen.")]
    path = recall_path(sent(earlier).results[0])
    recall = Use("read", {"filePath": path}, f"File not found: {path}")
    assert sent([*earlier, User("Apply rounding.md"), *calls(recall), *WORK]).results[31] == earlier[1].calls[0].result


def test_an_attachment_stays_through_a_bare_continue():
    steps = [User("Match this.", (IMAGE,)), *WORK[:3], Step("Half done."), User("continue"), *WORK[3:]]
    assert IMAGE.encode() in sent(steps).raw


@pytest.mark.parametrize(
    ("command", "ending"),
    [
        ("cd web && npm run build 2>&1 | tail -80", "Exited with code 2"),
        ("pytest -q", "1 failed, 8 passed in 0.2s"),
        ("go vet ./...", "cart.go:12:3: unreachable code"),
        ("./run.sh", "Exited with code 1"),
        ("python reproduce.py", "KeyError: 'total'"),
    ],
)
def test_a_failing_run_stays_whole(command, ending):
    failing = run(command, f"{source(100)}\n{ending}")
    assert sent([User("Fix it"), *calls(failing), *WORK]).results[0] == failing.result


@pytest.mark.parametrize(
    ("later", "stays"),
    [
        (calls(run("npm test", PASSING)), False),
        (calls(run("npm test -- cart", TYPE_ERRORS)), False),
        (calls(run("npm test -- cart", PASSING)), True),
        (calls(run("npm run lint", "No problems.")), True),
        (calls(run("git status", "clean"), run("cat cart.test.ts", "it()")), True),
        ([Step("They fail."), User("Repair the cart then.")], True),
    ],
    ids=["it-passes", "a-newer-failure", "one-test-passes", "another-check", "other-commands", "asked-to-fix-it"],
)
def test_a_failing_check_stays_until_a_later_run_takes_its_place(later, stays):
    failing = run("npm test", TYPE_ERRORS)
    assert (sent([User("Run them"), *calls(failing), *later, *WORK]).results[0] == failing.result) == stays


@pytest.mark.parametrize(
    ("use", "ending"),
    [
        (run("npm test", PASSING), "90 pass\n0 fail"),
        (run("./deploy.sh", f"{source(100)}\nDeployed as release 8812\n"), "Deployed as release 8812"),
        (run("cat a.py b.py", f"{source(100)}\nExited with code 1"), "Exited with code 1"),
        (Use("exec_command", {"cmd": "cat a.py"}, f"Exit code: 3\n{source(100)}"), "Exit code: 3"),
    ],
)
def test_a_commands_stub_keeps_how_it_ended(use, ending):
    stub = sent([User("Go"), *calls(use), *WORK]).results[0]
    assert is_stub(stub)
    assert stub.endswith(ending)


def test_fitting_the_window_takes_the_brief_last_and_only_if_it_must():
    spec = read("/project/SPEC.md", DOCUMENT * 3)
    steps = [User("Implement SPEC.md"), *calls(spec), *WORK[:6]]
    tight = sent(steps, read_price=0, room=4600).results
    assert [is_stub(result) for result in tight] == [False, True, True, True, True, True, False]
    assert is_stub(sent(steps, read_price=0, room=3000).results[0])


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "ending",
    [
        [Step("The"), User("continue")],
        [Step("I see."), User("The previous response was interrupted. Continue from where you left off.")],
        [Step(reasoning="So the"), User("Use tabs instead.")],
        [Step("The"), User("continue"), Step("The totals"), User("Hello?")],
    ],
)
def test_a_reply_that_was_cut_short_has_not_seen_a_result(dialect, ending):
    output = run("./report", source(100))
    assert sent([User("Look"), *calls(output), *ending], dialect).results == [output.result]
    assert is_stub(sent([User("Look"), *calls(output), Step("It sums."), User("Rename it.")], dialect).results[0])


def test_without_a_way_to_recall_no_stub_advises_running_a_command_again():
    charge = run("python charge_customers.py", source(100))
    steps = [User("Go"), *calls(charge), *WORK[:30]]
    assert sent(steps, recall_tool=None).results[0] == charge.result
    assert "repeat the call" in sent(steps, recall_tool=None).results[1]
    squeezed = sent(steps, recall_tool=None, room=1500).results[0]
    assert is_stub(squeezed)
    assert not re.search("repeat|again|rerun", squeezed)


def test_a_pages_stub_quotes_its_words_and_not_its_markup():
    badge = '<source media="(prefers-color-scheme: dark)" srcset="https://example.org/fix-in-web-dark.png">' * 12
    comments = [f"The check in parse_cart{n} repeats one made earlier and can go.\n{badge}" for n in range(4)]
    stub = sent(
        [User("Go"), *calls(Use("webfetch", {"url": "https://example.org"}, "\n".join(comments))), *WORK]
    ).results[0]
    assert "The check in parse_cart0 repeats one made earlier" in stub
    assert "parse_cart3" in stub
    assert not re.search("prefers-color|fix-in-web", stub)
