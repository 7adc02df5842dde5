"""Properties of framing, translation and the veto, checked in process on generated input."""

import contextlib
import copy
import json
from itertools import islice, pairwise

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support import wire
from tests.support.conversations import read_request
from tests.support.filtering import REFUSAL, SECRET, VETO, answer, frames_of, watch
from tests.support.matrices import GEMINI_IN_FULL
from tests.support.provider import Fail, Raw
from tests.support.received import Received
from tests.support.replies import events_of
from tests.support.requests import IMAGE, Step, Use, User, parse_reply, request
from tests.support.strict import call_ids, result_ids
from tokenweir.config.quirks import Quirks
from tokenweir.core.errors import RequestError
from tokenweir.core.jsonio import dumps
from tokenweir.dialects.dialect import DIALECTS
from tokenweir.dialects.parts import UntranslatableError
from tokenweir.dialects.render import render, translate
from tokenweir.dialects.stream.sse import Framer

each_source = pytest.mark.parametrize("source", DIALECTS)
each_target = pytest.mark.parametrize("target", GEMINI_IN_FULL, ids="to_{}".format)
each_form = pytest.mark.parametrize("streamed", [True, False], ids=["streamed", "whole"])
few = settings(max_examples=20)

STRICTEST = Quirks(reasoning_field="reasoning", message_keys=("role", "content", "tool_calls"), call_signature="x")

texts = st.text(st.sampled_from('ab "\\\n\r{}:é\u2028🙂\ud83d'), max_size=12)
words = texts.map("w{}".format)
arguments = st.dictionaries(st.sampled_from("xyz"), texts | st.integers(0, 9), max_size=2)
calls = st.tuples(st.sampled_from(["read", "write"]), arguments)
vetoed_calls = st.tuples(st.just("write"), texts.map(lambda text: {SECRET: f"{SECRET}{text}{SECRET}"}))
images = st.sampled_from([(), (IMAGE,)])
uses = st.builds(Use, st.just("read"), arguments, texts, images=images)
steps = st.builds(Step, words | st.just(""), words | st.just(""), st.lists(uses, min_size=1, max_size=3))
histories = st.lists(st.builds(User, words, images) | steps, max_size=4).map(lambda rest: [User("Go"), *rest])
ODD_VALUES = [None, True, -1, 1e300, "", "x\ud83d", [], [None], ["x"], [[]], [{}], {}, {"type": []}, {"text": 1}]


def on_the_wire(source, said, streamed):
    if streamed:
        return frames_of(source, said)
    return wire.encode(wire.WHOLE[source](said))


def cut(data, points):
    edges = [0, *sorted(point % (len(data) + 1) for point in points), len(data)]
    return [data[start:end] for start, end in pairwise(edges)]


def places(value, path=()):
    yield path
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield from places(child, (*path, key))


def with_value(value, path, odd):
    if not path:
        return odd
    changed = copy.copy(value)
    changed[path[0]] = with_value(value[path[0]], path[1:], odd)
    return changed


def oddities(value):
    """Every copy of `value` in which one thing has been replaced by something of another type."""
    return [with_value(value, path, odd) for path in places(value) for odd in ODD_VALUES]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([b"\n", b"\r", b"\r\n", b"data: 1", "\u2028".encode(), b"\xff"])).map(b"".join),
    st.lists(st.integers(0, 200)),
)
def test_framing_does_not_depend_on_chunking_and_loses_no_byte(data, points):
    whole, chunked = Framer(), Framer()
    frames = [frame for chunk in cut(data, points) for frame in chunked.feed(chunk)]
    assert frames == whole.feed(data)
    assert b"".join(frames) + chunked.rest() == data


@each_source
@few
@given(words, texts, st.lists(calls, max_size=3), st.sampled_from([b"\n", b"\r\n"]), st.lists(st.integers(0, 9999)))
def test_a_relayed_stream_is_the_providers_bytes_even_when_judged(source, text, reasoning, made, newline, points):
    data = b": hello\n\n".join(frames_of(source, answer(text, reasoning, made))).replace(b"\r", b"")
    data = data.replace(b"\n", newline)
    watcher, response = watch(source, source, cut(data, points), VETO)
    assert (watcher.complete, response.content) == (True, data)


@each_source
@each_target
@each_form
@few
@given(words, texts, st.lists(calls, max_size=4), st.integers(1, 9))
@example("w", "", [("read", {}), ("read", {"x": 1}), ("read", {"y": 2})], 9)
def test_a_translated_reply_says_the_same(source, target, streamed, text, reasoning, made, chunk):
    said = answer(text, reasoning, made, chunk)
    reply = parse_reply(target, watch(source, target, on_the_wire(source, said, streamed))[1])
    assert (reply.text, reply.reasoning, reply.calls, reply.finished) == (text, reasoning, made, True)
    assert reply.call_ids == [call_id for call_id, *_ in said.calls]


@each_source
@each_target
@few
@given(histories, words)
def test_a_translated_request_says_the_same(source, target, history, system):
    conversation = read_request(source, wire.encode(request(source, history, system=system)))
    body = dumps(translate(conversation, conversation.fields, {}, DIALECTS[target], Quirks()))
    got = Received("POST", wire.PATHS[target], {}, body)
    native = Received("POST", wire.PATHS[target], {}, wire.encode(request(target, history, system=system)))
    assert (got.system, got.calls, got.results) == (system, native.calls, native.results)
    assert call_ids(got) == result_ids(got)
    if source != "gemini":  # whose calls came with no ids
        assert call_ids(got) == [f"call_{number + 1}" for number in range(len(got.calls))]
    # Responses and Messages take only reasoning with a seal on it, and Google reads none.
    is_carried = target == "chat" or {source, target} <= {"responses", "messages"}
    assert got.reasonings == (native.reasonings if is_carried else [])
    assert body.count(b"iVBOR") == native.raw.count(b"iVBOR")
    position = 0
    for step in history:
        position = body.index(wire.encode(step.text)[1:-1], position)


@each_source
@each_target
@each_form
@few
@given(st.lists(calls | vetoed_calls, min_size=1, max_size=4), st.integers(1, 9), st.booleans())
@example([("write", {SECRET: 1}), ("write", {"x": 1})], 3, True)
@example([("write", {"x": 1}), ("write", {SECRET: 1})], 3, True)
def test_a_veto_replaces_only_the_refused_calls(source, target, streamed, made, chunk, same_ids):
    expected = [("refuse", REFUSAL) if SECRET in given else (name, given) for name, given in made]
    said = answer("Writing.", "", made, chunk, same_ids)
    response = watch(source, target, on_the_wire(source, said, streamed), VETO)[1]
    reply = parse_reply(target, response)
    assert SECRET not in response.text
    assert (reply.text, reply.calls, reply.finished) == ("Writing.", expected, True)
    if target == "responses" and streamed:
        output = list(events_of(response.content))[-1]["response"]["output"]
        listed = [item for item in output if item["type"] == "function_call"]
        assert [(item["name"], json.loads(item["arguments"])) for item in listed] == expected


@each_source
@each_target
def test_a_stream_cut_anywhere_leaks_nothing_of_a_vetoed_call(source, target):
    frames = frames_of(source, answer("Writing.", "", [("write", {SECRET: SECRET * 9}), ("read", {"x": 1})], 4))
    for end in range(len(frames)):
        assert SECRET not in watch(source, target, [*frames[:end], frames[end][:-9]], VETO)[1].text


def chat_chunk(finish=None, **delta):
    return wire.data_event({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})


@each_target
@pytest.mark.parametrize("ending", [[b"data: [DONE]\n\n"], []], ids=["marked", "unmarked"])
@pytest.mark.parametrize("early", [None, "tool_calls"])
def test_a_call_that_outlasts_the_finish_reason_is_judged_and_delivered(target, ending, early):
    start = chat_chunk(early, tool_calls=[{"index": 0, **wire.chat_call("call_1", "write", "{")}])
    rest = chat_chunk(tool_calls=[{"index": 0, "function": {"arguments": f'"{SECRET}":1}}'}}])
    frames = [chat_chunk("stop", content="Writing."), start, rest, *ending]
    assert parse_reply(target, watch("chat", target, frames, VETO)[1]).calls == [("refuse", REFUSAL)]


def test_a_translated_stream_gets_its_end_when_chat_is_cut_after_the_finish_reason(start_proxy, provider):
    host = {"base_url": provider.url, "dialect": "chat"}
    proxy = start_proxy({"providers": {"lab": host}})
    frames = b"".join(frames_of("chat", answer("Done.", made=[("read", {})]))[:-1])
    # The body promises more than it holds, and the connection closes.
    provider.queue(Fail(200, frames, {"content-length": len(frames) + 1, "connection": "close"}))
    reply = parse_reply("messages", proxy.post(request("messages", [User("Go")]), "messages", "lab"))
    assert (reply.text, reply.calls, reply.finished, reply.error) == ("Done.", [("read", {})], True, None)


def test_calls_in_a_whole_reply_stay_apart_whatever_their_index_and_id():
    body = wire.WHOLE["chat"](answer(made=[("read", {"x": 1}), ("read", {"y": 2})], same_ids=True))
    for call in body["choices"][0]["message"]["tool_calls"]:
        call["index"] = 0
    reply = parse_reply("messages", watch("chat", "messages", wire.encode(body))[1])
    assert reply.calls == [("read", {"x": 1}), ("read", {"y": 2})]


def test_mistrals_word_for_a_full_window_is_not_a_normal_stop():
    response = watch("chat", "messages", wire.encode(wire.WHOLE["chat"](answer("Half", finish="model_length"))))[1]
    assert response.json()["stop_reason"] == "model_context_window_exceeded"


SAMPLE_ANSWER = answer("Hi", "Hm", [("write", {SECRET: 1})], chunk=99)
OPTIONS = {"temperature": 1, "stop": ["x"], "reasoning": {"effort": "low"}, "thinking": {"budget_tokens": 2000}}


def sample_request(source):
    history = [User("Go", (IMAGE,)), Step("Hi", "Hm", [Use("read", {"x": 1}, "Text", images=(IMAGE,))])]
    body = request(source, history, **OPTIONS)
    return body | {"tools": [json.loads(json.dumps(body["tools"][0]).replace("properties", "p"))]}


def odd_replies(source):
    frames = frames_of(source, SAMPLE_ANSWER)
    whole = on_the_wire(source, SAMPLE_ANSWER, streamed=False)
    yield from map(wire.encode, oddities(json.loads(whole)))
    for at, frame in enumerate(frames):
        for odd in (odd for event in events_of(frame) for odd in oddities(event)):
            yield [*frames[:at], wire.data_event(odd), *frames[at + 1 :]]


@each_source
@each_target
@pytest.mark.parametrize("stride", [pytest.param(1, marks=pytest.mark.full), 11])
def test_a_wrongly_typed_value_anywhere_in_a_reply_raises_nothing(source, target, stride):
    for reply in islice(odd_replies(source), 0, None, stride):
        response = watch(source, target, reply, VETO)[1]
        if source != target and isinstance(reply, bytes):
            assert isinstance(response.json(), dict)


@each_source
def test_a_wrongly_typed_value_anywhere_in_a_request_is_carried_or_refused_by_name(source):
    carried = 0
    for body in oddities(sample_request(source)):
        with contextlib.suppress(RequestError):
            conversation = read_request(source, wire.encode(body))
            rendered = json.loads(render(conversation, conversation.fields, {}, STRICTEST, True))
            assert rendered.get("model") == body.get("model")
            for target in DIALECTS.values():
                with contextlib.suppress(UntranslatableError):
                    carried += bool(dumps(translate(conversation, conversation.fields, {}, target, STRICTEST)))
    assert carried > 1000


def test_half_an_emoji_in_the_effort_is_refused():
    with pytest.raises(RequestError, match="effort must be printable"):
        read_request("chat", wire.encode(request("chat", [User("Go")], reasoning_effort="x\ud83d")))


def test_a_hop_carries_a_message_of_an_unknown_role_whatever_it_holds():
    body = {"model": "m", "messages": [{"role": "function", "content": ["text"]}]}
    conversation = read_request("chat", wire.encode(body))
    assert json.loads(render(conversation, conversation.fields, {}, STRICTEST, True)) == body


each_stride = pytest.mark.parametrize("stride", [pytest.param(1, marks=pytest.mark.full), 211])


@pytest.fixture
def proxy_to_each_dialect(start_proxy, provider):
    return start_proxy({"providers": {f"in-{name}": {"base_url": provider.url, "dialect": name} for name in DIALECTS}})


@each_stride
def test_odd_requests_never_give_an_internal_error(proxy_to_each_dialect, stride):
    proxy = proxy_to_each_dialect
    names = list(DIALECTS)
    for source in names:
        for number, body in enumerate(oddities(sample_request(source))[::stride]):
            response = proxy.post(wire.encode(body), source, f"in-{names[number % len(names)]}")
            assert response.status_code in (200, 400), (body, response.text)
    assert "Traceback" not in proxy.log()


@each_stride
def test_odd_replies_never_give_an_internal_error(proxy_to_each_dialect, provider, stride):
    proxy = proxy_to_each_dialect
    names = list(DIALECTS)
    for source in names:
        for number, reply in enumerate(list(odd_replies(source))[::stride]):
            provider.queue(Raw(reply) if isinstance(reply, list) else Raw([reply], "application/json"))
            target = names[number % len(names)]
            body = request(target, [User("Go")], f"m{number}", stream=bool(number % 2), tools=False)
            assert proxy.post(body, target, f"in-{source}").status_code != 500, reply
    assert "Traceback" not in proxy.log()
