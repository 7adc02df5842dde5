"""Which of Gemini's failures under HTTP 200 go to another route, and what the client gets."""

import httpx
import pytest

from tests.proxy.in_process import HOST_A, HOST_B, answer
from tests.support import wire
from tests.support.fleets import chain_of
from tests.support.replies import events_of, parse_reply
from tests.support.requests import User, request

TEXT = {"candidates": [{"content": {"parts": [{"text": "Half"}]}}]}
REFUSAL = {"error": {"message": "Blocked for safety reasons", "status": "INVALID_ARGUMENT"}}


def finished(reason):
    return {"candidates": [{"finishReason": reason}]}


@pytest.fixture
def ask(open_proxy, network):
    """Asks in Gemini's format. The first route replies with these events, and its fallback says `spare`."""
    proxy = open_proxy(chain_of(HOST_A, HOST_B, each=[{"host": {"dialect": "gemini"}}, {"host": {"dialect": "chat"}}]))
    network.post(host="b.test").mock(answer("spare"))

    def ask_with(*events):
        content = b"".join(map(wire.data_event, events))
        network.post(host="a.test").mock(httpx.Response(200, content=content))
        body = wire.encode(request("gemini", [User("Go")]))
        url = "/v1beta/models/a:streamGenerateContent?alt=sse"
        return proxy.request("POST", url, content=body, headers={"content-type": "application/json"})

    return ask_with


@pytest.mark.parametrize(
    "event",
    [finished("MALFORMED_FUNCTION_CALL"), finished("STOP"), {"error": {"message": "No", "status": "UNAVAILABLE"}}],
)
def test_a_failure_before_any_output_goes_to_the_next_route(ask, event):
    reply = parse_reply("gemini", ask(event))
    assert (reply.text, reply.finished, reply.error) == ("spare", True, None)


@pytest.mark.parametrize("event", [finished("SAFETY"), {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}])
def test_a_safety_stop_is_relayed_and_no_other_route_is_asked(ask, event):
    assert ask(event).content == wire.data_event(event)


@pytest.mark.parametrize(
    ("ending", "status"),
    [([], 503), ([finished("MALFORMED_FUNCTION_CALL")], 503), ([REFUSAL], 400)],
    ids=["cut", "malformed", "refused"],
)
def test_a_failure_after_output_ends_the_stream_with_a_numbered_error_and_then_its_words(ask, ending, status):
    events, _, words = ask(TEXT, *ending).content.partition(b"data: tokenweir: ")
    first, last = events_of(events)
    assert (first, last["error"]["code"]) == (TEXT, status)
    assert words.decode() == last["error"]["message"] + "\n\n"
