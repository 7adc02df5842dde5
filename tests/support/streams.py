"""Streams that a test holds open."""

import asyncio
import contextlib
import threading

import aiohttp

from .faults import stream_of
from .provider import Raw
from .proxy import PATIENCE
from .replies import events_of
from .requests import User, request

URL = "/v1/chat/completions"


def asking(words="Hello", model="a", **fields):
    return request("chat", [User(words)], model=model, **fields)


def text_in(content):
    return "".join(c["delta"].get("content") or "" for event in events_of(content) for c in event["choices"])


def paused(text, wait):
    """A reply that calls `wait` between its output and its end."""

    def chunks():
        stream = stream_of("chat", text)
        yield from (*stream.opening, *stream.output)
        wait()
        yield from stream.ending

    return Raw(chunks())


@contextlib.contextmanager
def stream_under_way(proxy, provider):
    """The block runs in the middle of a stream, which must then end whole."""
    resume = threading.Event()
    provider.queue(paused("the whole reply", lambda: resume.wait(PATIENCE)))
    with proxy.client.stream("POST", URL, json=asking()) as response:
        try:
            yield
        finally:
            resume.set()
        assert text_in(response.read()) == "the whole reply"
        assert response.content.endswith(b"data: [DONE]\n\n")


def post_all(proxy, requests, at_once):
    """The body of each reply. `requests` holds pairs of a session and a body."""

    async def post(client, session, body):
        async with client.post(URL, json=body, headers={"x-opencode-session-id": session}) as response:
            assert response.status == 200, await response.text()
            return await response.read()

    async def post_each():
        async with aiohttp.ClientSession(proxy.url, connector=aiohttp.TCPConnector(limit=at_once)) as client:
            return await asyncio.gather(*(post(client, *entry) for entry in requests))

    return asyncio.run(post_each())


def assert_streams_run_together(proxy, provider, count):
    """No stream ends before all have begun, and each client gets its own words back."""
    everyone = threading.Barrier(count, timeout=PATIENCE / 2)
    provider.script = lambda received: paused(received.body["messages"][-1]["content"], everyone.wait)
    words = [f"stream {number} " * 3 for number in range(count)]
    replies = post_all(proxy, [(f"ses_{n}", asking(said)) for n, said in enumerate(words)], count)
    assert [text_in(reply) for reply in replies] == words
    assert all(reply.endswith(b"data: [DONE]\n\n") for reply in replies)
