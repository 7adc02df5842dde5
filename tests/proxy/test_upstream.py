"""Calls to other servers, with respx in place of the network."""

import asyncio
import gzip
import socket

import httpx
import pytest

from tokenweir.proxy.upstream.transport import Upstream, read_all
from tokenweir.routing.failures import AttemptError

URL = "https://a.test/v1/models"


@pytest.fixture
def upstream(network):
    return Upstream(httpx.MockTransport(network.async_handler))


def failure_of(call):
    with pytest.raises(AttemptError) as raised:
        asyncio.run(call)
    return raised.value.failure


def test_a_request_gets_no_header_beyond_what_http_needs(network, upstream):
    route = network.post(URL).respond(200)
    asyncio.run(upstream.send("POST", URL, [("x-mine", "1")], b"body", None))
    assert dict(route.calls.last.request.headers) == {"host": "a.test", "x-mine": "1", "content-length": "4"}


def test_a_repeated_reply_header_keeps_each_value(network, upstream):
    network.get(URL).respond(200, headers=[("Link", "one"), ("link", "two")])
    assert asyncio.run(upstream.send("GET", URL, [], b"", None)).headers["link"] == "one\ntwo"


@pytest.mark.parametrize(("encoding", "sent"), [("gzip", gzip.compress(b"words", mtime=0)), ("utf-8", b"words")])
def test_a_reply_is_read_as_plain_bytes(network, upstream, encoding, sent):
    network.get(URL).respond(200, headers={"content-encoding": encoding}, stream=httpx.ByteStream(sent))

    async def read():
        reply = await upstream.send("GET", URL, [], b"", None)
        return await read_all(reply.chunks())

    assert asyncio.run(read()) == b"words"


@pytest.mark.parametrize(("body", "method"), [(b"", "GET"), (b"{}", "POST")])
def test_a_fetch_posts_only_if_it_has_a_body(network, upstream, body, method):
    network.request(method, URL).respond(200, content=b"answer")
    assert asyncio.run(upstream.fetch(URL, body=body)) == b"answer"


def test_a_fetch_has_no_time_limit_of_its_own(network, upstream):
    route = network.get(URL).respond(200)
    asyncio.run(upstream.fetch(URL))
    assert route.calls.last.request.extensions["timeout"] == {"connect": None}


@pytest.mark.parametrize("status", [204, 302, 404, 500])
def test_a_fetch_fails_on_any_status_but_200(network, upstream, status):
    network.get(URL).respond(status, headers={"location": "https://elsewhere.test"})
    assert failure_of(upstream.fetch(URL)).status == status


@pytest.mark.parametrize(
    ("error", "detail"),
    [
        (httpx.ConnectTimeout("sk-secret"), "no connection to {} within timeouts.connect"),
        (OSError("sk-secret"), "the connection to {} failed"),
        (socket.gaierror("sk-secret"), "the name {} was not found"),
    ],
)
def test_a_network_fault_is_named_without_its_text(error, detail):
    def fail(request):
        raise error

    failure = failure_of(Upstream(httpx.MockTransport(fail)).fetch(URL))
    assert (failure.kind, failure.detail) == ("network", detail.format(httpx.URL(URL).host))


@pytest.mark.parametrize(
    ("general", "own", "limit"),
    [
        pytest.param({}, {}, None, id="default"),
        pytest.param({"stall": 5}, {"first_output": 5}, None, id="other limits written"),
        pytest.param({"connect": 10}, {}, 10, id="written for all"),
        pytest.param({"connect": 10}, {"connect": 3}, 3, id="written for the provider"),
        pytest.param({"connect": 10}, {"connect": "off"}, None, id="off for the provider"),
    ],
)
def test_a_relayed_path_has_only_a_connect_limit_that_the_user_wrote(network, open_proxy, general, own, limit):
    route = network.post("https://a.test/v1/embeddings").respond(200, json={})
    proxy = open_proxy({"timeouts": general, "providers": {"a": {"base_url": "https://a.test/v1", "timeouts": own}}})
    assert proxy.request("POST", "/a/v1/embeddings", json={"model": "m"}).status_code == 200
    assert route.calls.last.request.extensions["timeout"] == {"connect": limit}
