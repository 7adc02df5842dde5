import contextlib
from dataclasses import replace
from itertools import pairwise

import pytest

from tests.support.lab import TOO_LONG, open_lab, stubbed
from tests.support.matrices import GEMINI_IN_FULL
from tests.support.provider import CHARS_PER_TOKEN, Say
from tests.support.received import text_of
from tests.support.requests import IMAGE, Step, Use, User, long_session, read, request, source
from tests.support.wire import encode

WINDOW = 20_000
LONG = long_session(50)
# With a cache this cheap no cut pays, so each one is the budget's.
NEVER_PAYS = {"cost": {"input": 1, "output": 1, "cache_read": 0.00001}}
PROFILES = {
    "unbounded": NEVER_PAYS,
    "small": NEVER_PAYS | {"limits": {"context": WINDOW}, "budgets": {"explore": 10_000}},
    "small-input": NEVER_PAYS | {"limits": {"context": 10 * WINDOW, "input": WINDOW}},
    "half-reserved": NEVER_PAYS | {"limits": {"context": WINDOW}, "effort": {"reserve_share": 0.5}},
    "truncating": NEVER_PAYS | {"limits": {"context": WINDOW}, "quirks": {"truncates_silently": True}},
    "large": {"limits": {"context": 50 * WINDOW}},
}
UNPRUNABLE = [User("Write it all out."), Step(source(1, 2000)), User("Go on.")]
V1_COMPACTION = "You are a context summarization agent."
V2_COMPACTION = User("You MUST summarize the conversation above into a checkpoint.")

each_dialect = pytest.mark.parametrize("dialect", GEMINI_IN_FULL)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with open_lab(tmp_path_factory.mktemp("lab"), PROFILES, prune={"fold": False}) as opened:
        yield opened


def tokens(received):
    return len(received.raw) / CHARS_PER_TOKEN


def generations(lab):
    return sum(bool(received.dialect) for received in lab.provider.requests)


def error_code(response):
    assert response.status_code == 400, response.text
    return response.json()["error"]["code"]


@contextlib.contextmanager
def scripted(lab, script):
    usual, lab.provider.script = lab.provider.script, script
    try:
        yield
    finally:
        lab.provider.script = usual


def counting(ratio):
    """A provider whose tokenizer finds `ratio` times the usual number of tokens."""
    return lambda received: Say("ok", usage={"input": int(tokens(received) * ratio), "output": 1})


def transcript(calls, *inserted):
    lines = [
        f"[Assistant reasoning]: Thought {n}.\n[Assistant]: Remark {n}.\n"
        f'[Assistant tool call]: read({{"filePath":"module_{n}.py"}})\n[Tool result]: {source(n, 30)}'
        for n in range(calls)
    ]
    return "\n".join(["[User]: Find the bug.", *lines[:1], *inserted, *lines[1:]])


def compaction(version, text, dialect="chat", model="small"):
    if version == 2:
        return request(dialect, [User(text), V2_COMPACTION], model=model, tools=False)
    wrapped = f"Here is the conversation so far:\n<conversation>\n{text}\n</conversation>\nSummarise it."
    return request(dialect, [User(wrapped)], model=model, system=V1_COMPACTION, tools=False)


def said(received):
    return "\n".join(text_of(item.get("content", item.get("parts"))) for item in received.items)


@each_dialect
def test_every_request_fits_the_window_whatever_the_cache_costs(lab, dialect):
    assert not stubbed(lab.send(LONG, "unbounded", dialect))
    sent = lab.play(LONG, "small", dialect)
    assert 0.75 * WINDOW < max(map(tokens, sent)) <= WINDOW
    assert [received.results[-1] for received in sent[1:]] == [step.calls[0].result for step in LONG[1:]]
    assert sum(stubbed(old) != stubbed(new) for old, new in pairwise(sent)) < len(sent) / 4


def test_the_budget_is_the_input_limit_less_the_reserve_or_a_roles_own(lab):
    steps = LONG[:11]
    assert not stubbed(lab.send(steps, "small"))
    assert tokens(lab.send(steps, "half-reserved")) <= WINDOW / 2
    assert tokens(lab.send(steps, "small", role="explore")) <= 10_000
    assert lab.send(LONG, "small-input").results == lab.send(LONG, "small").results


def test_cjk_text_counts_about_a_token_a_character(lab):
    def reading(letters):
        return [LONG[0], *(Step(calls=[read(f"/project/{n}.txt", f"{n}{letters * 1000}")]) for n in range(10))]

    assert not stubbed(lab.send(reading("abc"), "small"))
    assert sum(map(len, lab.send(reading("日本語"), "small").results)) <= WINDOW


@each_dialect
def test_an_image_counts_as_a_picture_and_not_by_its_bytes(lab, dialect):
    def looking_at(images):
        shots = [Use("read", {"filePath": f"{n}.png"}, "Image read", images=(url,)) for n, url in enumerate(images)]
        return lab.send([LONG[0], *(Step(calls=[shot]) for shot in shots)], "small", dialect).raw

    assert b"[Pruned " not in looking_at([IMAGE + "A" * 400_000] * 2)
    assert b"[Pruned image" in looking_at([IMAGE] * 30)


def test_reported_usage_corrects_the_estimate_and_the_correction_survives_a_restart(lab):
    steps = LONG[:25]
    with scripted(lab, counting(1.8)):
        sent = lab.play(steps, "small", session="ses_dense")
        assert max(received.usage.input for received in sent) <= WINDOW
        lab.proxy.restart()
        assert lab.send(steps, "small", session="ses_dense").raw == sent[-1].raw
    assert lab.send(steps, "small").raw != sent[-1].raw


def test_the_margin_for_a_server_that_truncates_is_met_by_cutting_and_not_by_compacting(lab):
    with scripted(lab, counting(1.25)):
        sent = lab.play(LONG[:25], "truncating")
    assert max(received.usage.input for received in sent) <= WINDOW


def test_a_later_correction_never_undoes_a_cut(lab):
    def denser_at_first(received):
        return counting(1.8 if len(received.results) < 15 else 0.7)(received)

    with scripted(lab, denser_at_first):
        sent = lab.play(LONG, "small")
    assert stubbed(sent[14])
    assert all(stubbed(old) <= stubbed(new) for old, new in pairwise(sent))
    assert max(map(tokens, sent[15:])) > WINDOW


def test_a_correction_moves_no_cut_while_the_request_is_within_budget(lab):
    with scripted(lab, counting(1.8)):
        corrected = lab.play(LONG, "large")[-1]
    assert stubbed(corrected)
    assert corrected.raw == lab.send(LONG, "large").raw


@each_dialect
def test_what_cannot_fit_gets_the_error_that_makes_opencode_compact(lab, dialect):
    asked = generations(lab)
    response = lab.post(request(dialect, UNPRUNABLE, model="truncating"), dialect)
    assert response.status_code == 400
    assert "prompt is too long" in response.json()["error"]["message"]
    assert generations(lab) == asked


def test_a_window_with_no_room_left_for_the_reply_is_compacted_once(lab):
    def filled(share, model="small", **fields):
        steps = [User("Write it all out."), Step("x" * int(share * WINDOW * CHARS_PER_TOKEN)), User("Go on.")]
        return request("chat", steps, model=model, tools=False, **fields)

    session = lab.new_session()
    assert error_code(lab.post(filled(0.97), session=session)) == "context_length_exceeded"
    for served in (filled(0.92), filled(0.97, max_tokens=100), filled(0.97, "small-input")):
        lab.relay(served)
    lab.relay(filled(0.97), session=session)


def test_a_request_that_fits_is_served_where_compacting_would_make_no_room(lab):
    system = "x" * int(0.96 * WINDOW * CHARS_PER_TOKEN)
    assert (
        lab.post(
            request("chat", [User("Hi."), Step("Hello."), User("Go on.")], model="small", system=system, tools=False)
        ).status_code
        == 200
    )


@pytest.mark.parametrize(
    ("model", "steps"), [("truncating", UNPRUNABLE), ("unbounded", LONG[:3])], ids=["foreseen", "told"]
)
def test_opencode_is_asked_to_compact_once_and_not_for_ever(lab, model, steps):
    session, body = lab.new_session(), request("chat", steps, model=model)
    with scripted(lab, lambda _: TOO_LONG):
        assert error_code(lab.post(body, session=session)) == "context_length_exceeded"
        lab.provider.queue(Say("A summary."))
        lab.relay(compaction(1, transcript(2), model=model), session=session)
        final = lab.post(body, session=session)
    assert error_code(final) == "does_not_fit"
    for words_that_start_a_compaction in ("prompt is too long", "context length", "context_length", "many tokens"):
        assert words_that_start_a_compaction not in final.text


def test_a_session_that_recovered_may_compact_again(lab):
    session = lab.new_session()
    for _ in range(2):
        lab.provider.queue(TOO_LONG)
        response = lab.post(request("chat", UNPRUNABLE, model="small"), session=session)
        assert error_code(response) == "context_length_exceeded"
        lab.send(LONG[:2], "small", session=session)


@each_dialect
@pytest.mark.parametrize("version", [1, 2])
def test_a_flattened_compaction_request_is_made_to_fit(lab, version, dialect):
    sent = lab.relay(compaction(version, transcript(200), dialect), dialect)
    assert tokens(sent) <= WINDOW
    assert "[User]: Find the bug." in said(sent)
    for n in range(200):
        assert f'[Assistant]: Remark {n}.\n[Assistant tool call]: read({{"filePath":"module_{n}.py"}})' in said(sent)
    assert said(sent).endswith("</conversation>\nSummarise it." if version == 1 else V2_COMPACTION.text)


def test_a_compaction_request_loses_its_oldest_output_first_and_nothing_if_it_fits(lab):
    text = said(lab.relay(compaction(1, transcript(50))))
    assert source(0, 30) not in text
    assert source(49, 30) in text
    fitting = encode(compaction(1, transcript(10)))
    assert lab.relay(fitting).raw == fitting


@pytest.mark.parametrize(
    "protected",
    [
        f"[User]: {source(900, 10)}",
        f"[Skill activated: review]\n{source(900, 10)}",
        f"[Synthetic context]: Instructions from: /project/src/AGENTS.md\n{source(900, 10)}",
        f"[Assistant tool call]: question({{}})\n[Tool result]: {source(900, 10)}",
        f"[Assistant tool call]: subagent({{}})\n[Tool result]: {source(900, 10)}",
        f"[Assistant tool call]: skill({{}})\n[Assistant tool call]: read({{}})\n[Tool result]: {source(900, 10)}"
        "\n[Tool result]: ok",
        "[Assistant tool call]: edit({})\n[Tool error]: The user rejected permission to use this specific tool call"
        f" with the following feedback: {source(900, 10)}",
    ],
    ids=["user", "skill", "instructions", "answer", "report", "parallel", "feedback"],
)
def test_a_shortened_transcript_keeps_what_is_never_stubbed(lab, protected):
    assert protected in said(lab.relay(compaction(2, transcript(200, protected))))


def test_a_compaction_request_that_is_asked_again_is_made_to_fit(lab):
    again = User("The previous response did not fill in the required summary template. Do not call tools.")
    assert tokens(lab.send([User(transcript(200)), V2_COMPACTION, again], "small", tools=False)) <= WINDOW


def test_a_compaction_that_extends_the_last_request_keeps_the_cuts_of_the_roles_budget(lab):
    session = lab.new_session()
    last = lab.send(LONG[:14], "small", session=session, role="explore")
    assert stubbed(last)
    assert lab.send([*LONG[:14], V2_COMPACTION], "small", session=session).items[:-1] == last.items


def test_a_transcript_of_nothing_but_failed_calls_is_made_to_fit(lab):
    failures = transcript(200).replace("[Tool result]", "[Tool error]")
    assert tokens(lab.relay(compaction(1, failures))) <= WINDOW


@pytest.mark.parametrize(("model", "dialect"), [("small", "chat"), ("unbounded", "chat"), ("small", "gemini")])
def test_a_compaction_request_that_the_provider_refuses_is_sent_again_shorter(lab, model, dialect):
    lab.provider.queue(TOO_LONG)
    second = lab.relay(compaction(1, transcript(100), dialect, model=model), dialect)
    first = [received for received in lab.provider.requests if received.method == "POST"][-2]
    assert tokens(second) < 0.7 * tokens(first)


def test_a_compaction_request_many_times_an_unknown_window_is_made_to_fit(lab):
    with scripted(lab, lambda received: TOO_LONG if tokens(received) > WINDOW else Say("A summary.")):
        assert tokens(lab.relay(compaction(1, transcript(200), model="unbounded"))) <= WINDOW


def test_a_transcript_that_the_user_pasted_is_not_shortened(lab):
    pasted = replace(LONG[0], text=transcript(200))
    assert pasted.text in said(lab.send([pasted], "small"))
