"""However a provider ends a reply, the client learns whether it is whole."""

import pytest

from tests.support import wire
from tests.support.faults import stream_of
from tests.support.filtering import VETO, answer, watch
from tests.support.lab import open_lab
from tests.support.provider import Raw, Say
from tests.support.received import reply_limit
from tests.support.replies import events_of
from tests.support.requests import DIALECTS, User, parse_reply, request
from tokenweir.dialects.dialect import CHAT
from tokenweir.dialects.events import Finish

DONE = b"data: [DONE]\n\n"
each_source = pytest.mark.parametrize("source", DIALECTS)
each_target = pytest.mark.parametrize("target", DIALECTS)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    profiles = {f"in-{name}": {"provider": name} for name in DIALECTS}
    with open_lab(tmp_path_factory.mktemp("endings"), profiles, hosts={n: {"dialect": n} for n in DIALECTS}) as lab:
        yield lab


@pytest.mark.parametrize("reason", ["content_filter", "content_filter: PROHIBITED_CONTENT", "sensitive"])
def test_a_filtered_reply_is_read_as_one_whatever_the_provider_calls_it(reason):
    assert CHAT.reader().read_event({"choices": [{"delta": {}, "finish_reason": reason}]}) == [Finish("filtered")]


@each_source
@each_target
@pytest.mark.parametrize("marker", [[DONE], []], ids=["marked", "unmarked"])
def test_whole_calls_with_no_finish_reason_are_delivered(source, target, marker):
    calls = [("read", {"x": 1}), ("write", {"y": 2})]
    stream = wire.STREAMED[source](answer("Hi", made=calls))
    watcher, response = watch(source, target, [*stream.opening, *stream.output, *marker], VETO)
    reply = parse_reply(target, response)
    is_whole = bool(marker) or source != "gemini"  # Google always gives a reason, so there the stream was cut
    assert (watcher.complete, reply.text, reply.calls, reply.finished) == (is_whole, "Hi", calls, is_whole)


@pytest.mark.parametrize("source", ["chat", "responses", "messages"])  # in Gemini a call arrives whole
@pytest.mark.parametrize("marker", [[DONE], []], ids=["marked", "unmarked"])
def test_half_a_call_is_no_complete_reply(source, marker):
    stream = wire.STREAMED[source](answer(made=[("write", {"x": "y" * 30})], chunk=4))
    assert not watch(source, source, [*stream.opening, *stream.output[:3], *marker], VETO)[0].complete


@each_target
@pytest.mark.parametrize(("source", "kept"), [("chat", 1), ("chat", 2), ("messages", 0), ("messages", 1)])
def test_any_one_closing_event_ends_a_text(source, target, kept):
    stream = stream_of(source, "Hi")
    watcher, response = watch(source, target, [*stream.opening, *stream.output, stream.ending[kept]])
    assert (watcher.complete, parse_reply(target, response).finished) == (True, True)


@each_source
@pytest.mark.parametrize("stream", [True, False])
def test_a_request_for_no_output_is_relayed(lab, source, stream):
    lab.provider.queue(Say(finish="length"))
    body = request("messages", [User("Hi")], model=f"in-{source}", stream=stream) | {"max_tokens": 0}
    assert parse_reply("messages", lab.post(body, "messages")).finished
    sent = lab.provider.requests[-1].body
    assert reply_limit(sent) == 0


@each_source
@each_target
def test_a_safety_stop_after_output_keeps_its_type_code_and_message(lab, source, target):
    error = {"type": "policy_error", "code": "misalignment_policy_violation", "message": "Stopped."}
    stop = {
        "chat": wire.data_event({"error": error}),
        "responses": wire.named_event("response.failed", response={"error": error, "instructions": "overloaded"}),
        "messages": wire.named_event("error", error=error),
        "gemini": wire.data_event({"error": error}),
    }
    stream = stream_of(source, "So far")
    lab.provider.queue(Raw([*stream.opening, *stream.output, stop[source]]))
    response = lab.post(request(target, [User("Hi")], model=f"in-{source}"), target)
    last = list(events_of(response.content))[-1]
    told = last.get("response", last)["error"]
    if target == "gemini" and source != "gemini":  # its code is a number, and it has no type
        assert (told["message"], told["details"][0]["reason"]) == (error["message"], error["code"])
    else:
        assert error.items() <= told.items()
    assert not any(words in response.text for words in ("unavailable", "overloaded", "server_error"))
