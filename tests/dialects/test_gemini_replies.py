"""What is particular to replies in Gemini's own format. The property tests cover what all dialects share."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import wire
from tests.support.filtering import REFUSAL, SECRET, VETO, answer, frames_of, watch
from tests.support.replies import events_of, parse_reply
from tests.support.requests import User, request
from tokenweir.config.quirks import Quirks
from tokenweir.dialects.conversation import Conversation
from tokenweir.dialects.dialect import DIALECTS
from tokenweir.dialects.events import Seal, Thought, Usage
from tokenweir.dialects.render import translate
from tokenweir.dialects.stream.reply_filter import ReplyFilter
from tokenweir.profiles.data_files import data
from tokenweir.routing.failures import classify

GEMINI = DIALECTS["gemini"]
OTHERS = [name for name in DIALECTS if name != "gemini"]
SIGNATURE = "c2lnbmVk"
ERROR = {"error": {"message": "Slow down", "status": "RESOURCE_EXHAUSTED"}}
PICTURE = {"inlineData": {"mimeType": "image/png", "data": "iVBOR"}, "thoughtSignature": SIGNATURE}


def chunk(*parts, **fields):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **fields}]}


def stream(*chunks):
    return [b"data: %s\r\n\r\n" % wire.encode(each) for each in chunks]


def call(name="read", **args):
    return {"functionCall": {"name": name, "args": args}}


def signed(part):
    return part | {"thoughtSignature": SIGNATURE}


def parts_in(content):
    return [part for event in events_of(content) for part in event["candidates"][0]["content"]["parts"]]


def rewritten(*chunks, judge=None):
    """The whole reply that a Gemini client gets when these chunks cannot be relayed as they are."""
    watcher = ReplyFilter(GEMINI, judge, None)
    watcher.writer = GEMINI.writer("id", "m", 0)
    watcher.feed(b"".join(stream(*chunks)))
    watcher.end()
    return watcher.writer.whole()["candidates"][0]


def class_of(fault):
    return classify(200, {}, fault, data("failures"), 0).kind


@pytest.mark.parametrize("target", OTHERS)
def test_calls_with_no_id_get_one_each_and_stop_means_calls(target):
    watcher, response = watch("gemini", target, stream(chunk(call(), call()), chunk(call(), finishReason="STOP")))
    ids = parse_reply(target, response).call_ids
    assert (len(set(ids)), all(ids), watcher.writer.reason) == (3, True, "calls")


@pytest.mark.parametrize("last", [chunk(call()), {"usageMetadata": {"promptTokenCount": 9}}], ids=["call", "usage"])
def test_a_stream_with_no_finish_reason_was_cut(last):
    watcher, response = watch("gemini", "gemini", stream(chunk({"text": "So"}), last))
    assert not watcher.complete
    assert b"finishReason" not in response.content


@pytest.mark.parametrize(
    ("wire_reason", "reason"),
    [("MAX_TOKENS", "length"), ("CONTINUATION", "length"), ("OTHER", "stop")]
    + [(name, "filtered") for name in ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "IMAGE_SAFETY")],
)
def test_a_finish_reason_is_understood_and_reaches_a_gemini_client_unchanged(wire_reason, reason):
    last = chunk({"text": "So"}, finishReason=wire_reason, continuationToken="more")
    watcher, _ = watch("gemini", "chat", stream(last))
    assert (watcher.complete, watcher.reason) == (True, reason)
    assert rewritten(last) == last["candidates"][0] | {"index": 0}


def test_a_blocked_prompt_is_a_filtered_reply_and_no_fault():
    frames = stream({"promptFeedback": {"blockReason": "OTHER"}})
    watcher, response = watch("gemini", "gemini", frames)
    assert (watcher.complete, watcher.reason, response.content) == (True, "filtered", frames[0])


@pytest.mark.parametrize(
    "reason",
    [
        "MALFORMED_FUNCTION_CALL",
        "MALFORMED_RESPONSE",
        "UNEXPECTED_TOOL_CALL",
        "TOO_MANY_TOOL_CALLS",
        "MISSING_THOUGHT_SIGNATURE",
    ],
)
def test_a_failed_finish_is_the_providers_fault_whatever_it_quotes(reason):
    failed = chunk({"text": "x"}, finishReason=reason, finishMessage="blocked by safety")
    watcher, response = watch("gemini", "gemini", stream(failed | {"usageMetadata": {"promptTokenCount": 9}}))
    assert (class_of(watcher.fault), watcher.has_output, response.content) == ("overload", False, b"")
    assert watcher.usage.input == 9


@pytest.mark.parametrize(
    "reply",
    [
        stream(ERROR),
        stream([ERROR]),
        [json.dumps(ERROR, indent=2).encode() + b"\n"],
        [json.dumps([ERROR], indent=2).encode() + b"\n\n"],
        wire.encode([ERROR]),
    ],
    ids=["event", "listed event", "bare", "bare list", "whole list"],
)
def test_an_error_is_found_however_it_is_framed(reply):
    assert class_of(watch("gemini", "gemini", reply)[0].fault) == "rate_limit"


@pytest.mark.parametrize(
    ("name", "message", "kind"),
    [
        ("UNAVAILABLE", "The model is overloaded.", "overload"),
        ("DEADLINE_EXCEEDED", "Deadline expired before operation could complete.", "overload"),
        ("UNAUTHENTICATED", "No.", "bad_key"),
        ("INVALID_ARGUMENT", "API key not valid. Please pass a valid API key.", "bad_key"),
        ("INVALID_ARGUMENT", "Request contains an invalid argument.", "bad_request"),
        ("INVALID_ARGUMENT", "Corrupted thought signature.", "foreign_reasoning"),
        ("INVALID_ARGUMENT", "The input token count (9) exceeds the maximum number of tokens allowed (8).", "overflow"),
        ("FAILED_PRECONDITION", "User location is not supported for the API use.", "withdrawn"),
    ],
)
def test_an_error_with_no_number_is_classed_by_the_name_of_its_status(name, message, kind):
    assert class_of(wire.encode({"error": {"message": message, "status": name}})) == kind


def test_the_log_names_googles_status():
    body = wire.encode({"error": ERROR["error"] | {"code": 429}})
    assert classify(429, {}, body, data("failures"), 0).reason == "rate limited (429 RESOURCE_EXHAUSTED)"


def test_a_list_of_chunks_is_one_reply():
    body = wire.encode([chunk({"text": "A"}), chunk({"text": "B"}, finishReason="STOP")])
    assert watch("gemini", "gemini", body)[1].content == body
    assert parse_reply("chat", watch("gemini", "chat", body)[1]).text == "AB"


def test_usage_counts_the_cache_once_and_thoughts_as_output():
    counts = {"promptTokenCount": 100, "cachedContentTokenCount": 60, "toolUsePromptTokenCount": 5}
    counts |= {"candidatesTokenCount": 7, "thoughtsTokenCount": 20}
    watcher, _ = watch("gemini", "gemini", stream(chunk({"text": "A"}, finishReason="STOP"), {"usageMetadata": counts}))
    assert watcher.usage == Usage(fresh=45, cached=60, output=27, reasoning=20)


def test_usage_is_written_as_google_counts_it():
    writer = GEMINI.writer("id", "m", 0)
    writer.write(Usage(fresh=30, cached=60, written=10, output=27, reasoning=20))
    assert writer.whole()["usageMetadata"] == {
        "promptTokenCount": 100,
        "cachedContentTokenCount": 60,
        "candidatesTokenCount": 7,
        "thoughtsTokenCount": 20,
        "totalTokenCount": 127,
    }


def test_a_reply_is_complete_only_when_every_candidate_is():
    frames = stream(chunk({"text": "B"}, index=1), chunk({"text": "A"}, finishReason="STOP"))
    assert not watch("gemini", "gemini", frames)[0].complete
    assert watch("gemini", "gemini", frames + stream(chunk(index=1, finishReason="STOP")))[0].complete


def test_a_call_in_any_candidate_is_judged():
    frames = stream(chunk(call("write", text=SECRET), index=1, finishReason="STOP"), chunk(finishReason="STOP"))
    assert parts_in(watch("gemini", "gemini", frames, VETO)[1].content) == [call("refuse", **REFUSAL)]


def test_a_vetoed_call_keeps_its_signature():
    reply = chunk(signed(call("write", text=SECRET)), finishReason="STOP")
    assert parts_in(watch("gemini", "gemini", stream(reply), VETO)[1].content) == [signed(call("refuse", **REFUSAL))]
    [part] = rewritten(reply, judge=VETO)["content"]["parts"]
    assert (part["functionCall"]["name"], part["thoughtSignature"]) == ("refuse", SIGNATURE)


def test_a_rewritten_reply_keeps_media_and_each_signature_on_its_own_part():
    parts = [signed({"text": "Hm", "thought": True}), PICTURE, signed({"text": "Done"})]
    assert rewritten(*map(chunk, parts), chunk(finishReason="STOP"))["content"]["parts"] == parts


def test_an_empty_reply_is_no_output_even_if_it_is_signed():
    assert not watch("gemini", "gemini", stream(chunk(signed({"text": ""}), finishReason="STOP")))[0].has_output


def replayed(dialect, reply):
    """The next request of a client that sends back all it got."""
    body = request(dialect, [User("Go")])
    if dialect == "chat":
        body["messages"].append(reply["choices"][0]["message"])
    elif dialect == "messages":
        body["messages"].append({"role": "assistant", "content": reply["content"]})
    else:
        body["input"] += reply["output"]
    conversation = Conversation(DIALECTS[dialect], wire.encode(body))
    return translate(conversation, conversation.fields, {}, GEMINI, Quirks())["contents"][1]["parts"]


@pytest.mark.parametrize("client", OTHERS)
def test_a_calls_signature_comes_back_through_any_client(client):
    body = wire.encode(chunk({"text": "Hm", "thought": True}, {"text": "So"}, signed(call()), call()))
    parts = replayed(client, watch("gemini", client, body)[1].json())
    assert [part.get("thoughtSignature") for part in parts] == [None, SIGNATURE, None]


@pytest.mark.parametrize("client", ["responses", "messages"])
def test_a_closing_signature_comes_back_through_a_client_that_replays_reasoning(client):
    body = wire.encode(chunk({"text": "Done"}, signed({"text": ""}), finishReason="STOP"))
    assert replayed(client, watch("gemini", client, body)[1].json()) == [signed({"text": "Done"})]


@pytest.mark.parametrize("source", ["responses", "messages"])
def test_another_vendors_seal_goes_on_a_thought_that_has_text(source):
    parts = parts_in(watch(source, "gemini", frames_of(source, answer("Hi", "Hmm", chunk=2)))[1].content)
    assert parts[1] == {"text": "m", "thought": True, "thoughtSignature": wire.seal("Hmm")}


def test_a_seal_that_is_not_base64_is_left_out():
    writer = GEMINI.writer("id", "m", 0)
    written = writer.write(Thought("Hm")) + writer.write(Seal("redacted:abc"))
    assert parts_in(written) == [{"text": "Hm", "thought": True}]


@pytest.mark.parametrize("arguments", ['{"path": "a', "[1]"])
def test_arguments_that_are_no_object_are_kept_inside_one(arguments):
    said = answer(made=[("read", {})], chunk=3)
    said.calls[0] = ("call_0", "read", arguments)
    response = watch("chat", "gemini", frames_of("chat", said))[1]
    assert parse_reply("gemini", response).calls == [("read", {"invalid_json": arguments})]


plain_parts = st.sampled_from([{"text": "é"}, {"text": "Hm", "thought": True}, {"text": ""}, call(x=1), PICTURE])
replies = st.lists(st.lists(plain_parts | plain_parts.map(signed), max_size=3), min_size=1, max_size=4)


def signed_kinds(parts):
    return [sorted(part) for part in parts if "thoughtSignature" in part]


@settings(max_examples=40)
@given(replies)
def test_rewriting_moves_no_signature_to_another_kind_of_part(groups):
    written = rewritten(*(chunk(*group) for group in groups), chunk(finishReason="STOP"))["content"]["parts"]
    assert signed_kinds(written) == signed_kinds(part for group in groups for part in group)


@pytest.mark.parametrize("target", DIALECTS)
@settings(max_examples=20)
@given(replies, st.integers(0, 9999))
def test_a_stream_cut_anywhere_before_its_finish_never_looks_finished(target, groups, point):
    sent = b"".join(stream(*(chunk(*group) for group in groups), chunk(finishReason="STOP"))).rstrip()
    watcher, response = watch("gemini", target, [sent[: point % len(sent)]], VETO)
    assert (watcher.complete, parse_reply(target, response).finished) == (False, False)
