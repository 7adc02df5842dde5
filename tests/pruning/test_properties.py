"""What holds for any history under any policy."""

import random
from itertools import pairwise

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.support.conversations import read_request
from tests.support.lab import is_stub
from tests.support.planning import planner_for, policy_of
from tests.support.received import Received
from tests.support.requests import DIALECTS, IMAGE, Step, Use, User, read, request, source
from tests.support.wire import PATHS, encode
from tokenweir.config.quirks import Quirks
from tokenweir.dialects.parts import Kind
from tokenweir.dialects.render import render

QUIRKS = Quirks()
NEVER_STUBBED = ("skill", "question", "task")
RULES = "<system-reminder>\nInstructions from: /project/AGENTS.md\nUse tabs.\n</system-reminder>"

texts = st.builds(source, st.integers(0, 9), st.sampled_from([40, 0, 1, 6, 150]))
images = st.sampled_from([(), (), (), (IMAGE,)])
uses = st.builds(
    Use,
    name=st.sampled_from(["read", "read", "bash", "edit", "todowrite", *NEVER_STUBBED]),
    args=st.sampled_from([{"filePath": "a.py"}, {"filePath": "b.py"}, {"command": "cat a.py"}, {}]),
    result=st.builds(str.__add__, texts, st.sampled_from(["", "", "日本語😀" * 90, f"\n\n{RULES}"])),
    call_id=st.sampled_from([None, "same"]),
    images=images,
    failed=st.booleans(),
)
calling = st.builds(Step, st.sampled_from(["", "Next."]), texts, st.lists(uses, min_size=1, max_size=3), st.booleans())
speaking = st.builds(User, st.sampled_from(["Go on.", source(10, 20), "Continue if you have next steps"]), images)
rounds = st.one_of(
    st.tuples(calling), st.tuples(calling), st.tuples(st.builds(Step, st.just("Done."), texts), speaking)
)
histories = st.lists(rounds, min_size=6, max_size=16).map(lambda drawn: [User("Fix it."), *sum(drawn, ())])
policies = st.builds(
    policy_of,
    folds=st.just(False),
    mode=st.sampled_from(["balanced", "lean"]),
    read_price=st.sampled_from([0.5, 0.02, 0.1, 1.0]),
    write_price=st.sampled_from([1.0, 1.25]),
    cache=st.sampled_from(["prefix", "breakpoints", "marks"]),
    reasoning=st.sampled_from(["stub", "drop", "keep"]),
    keeps_turn_reasoning=st.booleans(),
    kept_results=st.sampled_from([0, 4]),
    room=st.sampled_from([None, 3000, 12000]),
)


def anything(test):
    # Shrinking histories this large takes minutes.
    return settings(phases=[Phase.generate])(given(st.sampled_from(DIALECTS), histories, policies)(test))


def conversation_of(dialect, steps, previous=None):
    return read_request(dialect, encode(request(dialect, steps)), previous)


def rendered(conversation, plan):
    return render(conversation, conversation.fields, plan.draft.edits, QUIRKS, False)


def pruned(conversation, policy):
    body = rendered(conversation, planner_for(policy).follow(conversation.parts))
    return read_request(conversation.dialect.name, body)


def as_received(conversation):
    return Received("POST", PATHS[conversation.dialect.name], {}, conversation.body)


def growing(steps):
    """The histories that a client sends on the way to `steps`."""
    return [steps[:end] for end, last in enumerate(steps, 1) if isinstance(last, User) or last.calls]


def parts_of(conversation, *kinds):
    return [part for part in conversation.parts if part.kind in kinds]


@anything
def test_calls_and_results_stay_paired(dialect, steps, policy):
    def pairs(conversation):
        return [(part.kind, part.call_id, part.call) for part in parts_of(conversation, Kind.CALL, Kind.RESULT)]

    original = conversation_of(dialect, steps)
    assert pairs(pruned(original, policy)) == pairs(original)


@anything
def test_protected_text_is_intact(dialect, steps, policy):
    original = conversation_of(dialect, steps)
    after = pruned(original, policy)
    spoken = (Kind.SYSTEM, Kind.USER, Kind.TEXT, Kind.CALL)
    assert [part for part in parts_of(after, *spoken) if not is_stub(part.text)] == parts_of(original, *spoken)
    assert all(part in original.parts for part in after.parts if part.seal)

    made = [use for step in steps if isinstance(step, Step) for use in step.calls]
    unseen = steps[-1].calls if isinstance(steps[-1], Step) else []
    todo_list = [use for use in made if use.name == "todowrite" and not (use.failed and dialect == "messages")][-1:]
    for use, result in zip(made, as_received(after).results, strict=True):
        if use.name in NEVER_STUBBED or any(use is kept for kept in (*unseen, *todo_list)):
            assert result == use.result
        assert result == use.result or is_stub(result)
        assert (RULES in result) == (RULES in use.result)


@anything
def test_pruning_twice_changes_nothing(dialect, steps, policy):
    original = conversation_of(dialect, steps)
    once = pruned(original, policy)
    twice = pruned(once, policy)
    assert as_received(twice).results == as_received(once).results
    # Reasoning that is dropped whole leaves no sign of the first pass, so more of it may go.
    assert twice.body == once.body or len(parts_of(once, Kind.REASONING)) < len(parts_of(original, Kind.REASONING))


def test_an_image_that_was_stubbed_does_not_pass_for_a_new_turn():
    plan = Step("", source(1, 40), [Use("read", {"filePath": "a.png"}, "", images=(IMAGE,))])
    work = [Step("", "", [Use("bash", {}, source(number, 600))]) for number in range(2)]
    policy = policy_of("balanced", room=3000)
    once = pruned(conversation_of("chat", [User("Fix it."), plan, *work]), policy)
    assert parts_of(once, Kind.MEDIA) == []
    assert [part.text for part in parts_of(pruned(once, policy), Kind.REASONING)] == [plan.reasoning]


@anything
def test_a_plan_kept_from_request_to_request_equals_a_fresh_one(dialect, steps, policy):
    conversation, plan = None, planner_for(policy)
    for history in growing(steps):
        conversation, fresh = conversation_of(dialect, history, conversation), conversation_of(dialect, history)
        assert conversation.parts == fresh.parts
        assert plan.leads_to(conversation.parts)
        assert rendered(conversation, plan.follow(conversation.parts)) == pruned(fresh, policy).body


@anything
def test_the_prefix_is_stable_between_cuts_and_no_cut_is_undone(dialect, steps, policy):
    conversations = [conversation_of(dialect, history) for history in growing(steps)]
    plans = [planner_for(policy).follow(conversation.parts) for conversation in conversations]
    for old, new in pairwise(plans):
        assert old.draft.edits.items() <= new.draft.edits.items()
        assert (old.draft.edits != new.draft.edits) == bool(new.cut)


def mixed_work(seed, steps):
    """Reads, test runs and edits of uneven size."""
    draw = random.Random(seed)

    def use(number):
        path, text = f"file_{draw.randrange(12)}.py", source(number, draw.choice([3, 30, 90, 250]))
        return draw.choice([read(path, text), Use("bash", {}, text), Use("edit", {"filePath": path}, "Done.")])

    return [Step(draw.choice(["", "Next."]), calls=[use(number)]) for number in range(steps)]


def test_cuts_over_budget_on_a_cache_with_breakpoints_are_alike_grown_or_read_whole():
    policy = policy_of("balanced", read_price=0.02, write_price=1.25, cache="marks", room=6000)
    for seed in range(10):
        grown = planner_for(policy)
        for history in growing([User("Fix it."), *mixed_work(seed, 25)]):
            parts = conversation_of("messages", history).parts
            grown.follow(parts)
        assert planner_for(policy).follow(parts).draft.edits == grown.draft.edits


def test_a_reminder_that_moves_on_changes_no_cut():
    def results(steps):
        return as_received(pruned(conversation_of("messages", steps), policy)).results

    policy = policy_of("balanced", write_price=1.25, cache="marks")
    for seed in (52, 126):  # each weighs a cut at the very edge of the cache's lookback
        work = mixed_work(seed, 30)
        before, after = [User("Plan it."), *work[:15], Step("A plan."), User("Refine it.")], work[15:]
        assert results([*before, User("<system-reminder>\n# Plan Mode"), *after]) == results([*before, *after])
