"""A real server that dies while it is answering."""

import httpx
import pytest

from tests.support.requests import DIALECTS, User, parse_reply
from tests.support.wire import path_of

from .asking import small_request

pytestmark = pytest.mark.full

ENDLESS = User("Continue the list up to 500: " + ", ".join(str(number) for number in range(1, 13)))


def reply_cut_by_a_kill(proxy, server, dialect):
    body = small_request(dialect, [ENDLESS], reply_tokens=800)
    heard = b""
    with proxy.client.stream("POST", f"/{server.provider}/v1{path_of(dialect, body)}", json=body) as response:
        for line in response.iter_lines():
            heard += f"{line}\n".encode()
            reply = parse_reply(dialect, httpx.Response(200, headers=response.headers, content=heard))
            if reply.text:
                server.kill()
    return reply


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_client_gets_an_error_and_not_a_finished_reply(own_server, start_proxy, dialect):
    reply = reply_cut_by_a_kill(start_proxy(own_server.config()), own_server, dialect)
    assert reply.text
    assert reply.error
    assert not reply.finished
