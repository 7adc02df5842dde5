"""What a Gemini client reads when the proxy cuts its stream or holds it open."""

import asyncio

import httpx
import pytest

from tests.proxy.in_process import HOST_A
from tests.support import wire
from tests.support.fleets import chain_of
from tests.support.replies import events_of, parse_reply
from tests.support.requests import User, request
from tokenweir.proxy.relay import reply

STOP = {"candidates": [{"finishReason": "STOP"}]}


def saying(text, **marks):
    return wire.data_event({"candidates": [{"content": {"role": "model", "parts": [{"text": text, **marks}]}}]})


@pytest.fixture
def ask(open_proxy, network):
    proxy = open_proxy(chain_of(HOST_A, each=[{"host": {"dialect": "gemini"}}]))

    def ask_with(content):
        network.post(host="a.test").mock(side_effect=lambda _: httpx.Response(200, content=content))
        body = wire.encode(request("gemini", [User("Go")]))
        url = "/v1beta/models/a:streamGenerateContent?alt=sse"
        return proxy.request("POST", url, content=body, headers={"content-type": "application/json"})

    return ask_with


@pytest.mark.parametrize("thought", [False, True])
def test_a_reply_that_repeats_itself_is_cut_with_an_error(ask, thought):
    async def babble():
        for _ in range(200):
            yield saying("Let me check the file again. " * 7, thought=thought)
        yield wire.data_event(STOP)

    events, _, words = ask(babble()).content.partition(b"data: tokenweir: ")
    *passed, last = events_of(events)
    assert 0 < len(passed) < 200
    assert last["error"]["code"] == 503
    assert b"repeat" in words


def test_a_held_stream_is_kept_open_with_blank_lines_and_no_comment(ask, monkeypatch):
    monkeypatch.setattr(reply, "KEEP_ALIVE_EVERY", 0.0)

    async def in_halves():
        yield saying("One")
        second = saying(" two")
        yield second[:10]
        await asyncio.sleep(0.01)
        yield second[10:] + wire.data_event(STOP)

    response = ask(in_halves())
    assert b"\n\n\n\n" in response.content
    assert all(line.startswith(b"data: ") for line in response.content.splitlines() if line)
    assert parse_reply("gemini", response).text == "One two"
