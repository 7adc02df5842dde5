import gzip
import socket
import threading

import pytest

from tests.support.asking import HELLO
from tests.support.fleets import DEEPSEEK, GLM
from tests.support.provider import Fail, Hang, Raw, Say, quota
from tests.support.requests import DIALECTS, Step, Use, User, long_session, parse_reply, request
from tests.support.wire import encode, indented, path_of

each_dialect = pytest.mark.parametrize("dialect", DIALECTS)


@pytest.fixture
def proxy(start_proxy, provider):
    return start_proxy(args=["--upstream", provider.url])


@each_dialect
@pytest.mark.parametrize("stream", [True, False])
def test_a_short_conversation_goes_through_byte_for_byte(proxy, provider, dialect, stream):
    body = indented(request(dialect, long_session(2), stream=stream, novel={"a": 1.50}))
    response = proxy.post(body, dialect, headers={"x-novel": "1", "authorization": "Bearer mine"})
    received = provider.requests[-1]
    assert (received.raw, received.path) == (body, f"/v1{path_of(dialect, body)}")
    assert (received.headers["x-novel"], received.headers["authorization"]) == ("1", "Bearer mine")
    assert parse_reply(dialect, response).text == "ok"


def test_unknown_events_headers_and_split_characters_come_back_untouched(proxy, provider):
    stream = (
        ': hello\r\n\r\ndata: {"choices":[{"delta":{"content":"a\u2028\U0001f600"},"new":1}]}\r\n\r\n'
        'event: novel\ndata: 7\n\ndata: {"choices":[{"delta":{},"finish_reason":"stop"}]}\n\n'
        'data: [DONE]\n\ndata: {"choices":[],"cost":"0"}\n\n'
    ).encode()
    headers = {"x-novel": "1", "access-control-allow-origin": "*"}
    provider.queue(Raw([stream[at : at + 3] for at in range(0, len(stream), 3)], headers=headers))
    response = proxy.post(request("chat", HELLO))
    assert response.content == stream
    assert response.headers["x-novel"] == "1"
    assert "access-control-allow-origin" not in response.headers


@each_dialect
def test_old_steps_are_folded_with_their_reasoning(proxy, provider, dialect):
    steps = long_session(60)
    proxy.post(request(dialect, steps), dialect)
    received = provider.requests[-1]
    assert received.results[1].startswith("[Pruned steps: ")
    assert "\nread /project/src/module_1.py | .tokenweir/recall/" in received.results[1]
    assert b"weight=00097" not in received.raw
    assert received.results[-1] == steps[-1].calls[0].result
    assert b"Step 3:" not in received.raw
    assert b"Step 59:" in received.raw


def test_what_was_pruned_shows_in_the_status_and_the_log(proxy):
    for dialect in DIALECTS:
        proxy.post(request(dialect, long_session(90)), dialect)
    status = proxy.status()
    assert status["savings"]["estimated"]["tokens_not_sent"] > 100_000
    assert status["sessions"][0]["id"] == "ses_1"
    assert "build -> upstream/m effort=- tokens=" in proxy.log()


@each_dialect
@pytest.mark.parametrize("earlier", [[User("go \udc00")], long_session(60)], ids=["short", "pruned"])
def test_a_lone_surrogate_is_served_and_kept(proxy, provider, dialect, earlier):
    halved = Step(calls=[Use("bash", {"command": "cat \ud83d"}, "cut \ud83d")])
    assert proxy.post(request(dialect, [*earlier, halved]), dialect).status_code == 200
    assert provider.requests[-1].results[-1] == "cut \ud83d"


@pytest.fixture
def nas(start_proxy, provider):
    return start_proxy({"providers": {"nas": {"base_url": provider.url}}})


def test_other_paths_are_relayed_untouched(nas, provider):
    provider.pages["/v1/embeddings"] = Fail(418, b"\x00raw", {"x-novel": "1"})
    response = nas.client.post("/nas/v1/embeddings?x=1", content=b"not json")
    assert (response.status_code, response.content, response.headers["x-novel"]) == (418, b"\x00raw", "1")
    assert (provider.requests[-1].path, provider.requests[-1].raw) == ("/v1/embeddings?x=1", b"not json")


def test_a_gemini_stream_that_is_a_json_array_is_relayed_with_its_key(nas, provider):
    native = "/v1/models/gemini-3.8-flash:streamGenerateContent"
    provider.pages[native] = {"candidates": []}
    assert nas.client.post(native, json={}, headers={"x-goog-api-key": "k"}).status_code == 200
    assert provider.requests[-1].headers["x-goog-api-key"] == "k"


@pytest.mark.parametrize("path", ["/api/tags", "/api/show", "/api/v1/models", "/health"])
def test_a_local_servers_own_pages_are_relayed(nas, provider, path):
    provider.pages[path] = {"at": path}
    assert nas.client.get(f"/nas{path}").json() == {"at": path}


@pytest.mark.parametrize("path", ["/nas/api/delete", "/nas/chat/completions", "/health"])
def test_any_other_path_outside_v1_gets_advice_and_is_not_relayed(nas, provider, path):
    assert "baseURL should end in /v1" in nas.client.get(path).text
    assert provider.requests == []


@pytest.mark.parametrize("reply", [Hang(), Say("partial", then="stall")], ids=["before output", "in mid-stream"])
def test_a_client_that_hangs_up_cancels_the_upstream_call(proxy, provider, reply):
    arrived = threading.Event()
    provider.script = lambda received: arrived.set() or reply
    body = encode(request("chat", HELLO))
    with socket.create_connection(("127.0.0.1", proxy.port)) as connection:
        head = b"POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n" % len(body)
        connection.sendall(head + body)
        assert arrived.wait(30)
        if isinstance(reply, Say):
            assert connection.recv(100).startswith(b"HTTP/1.1 200")
    assert provider.requests[0].disconnected.wait(30)
    assert all(route["healthy"] for route in proxy.status()["routes"])
    assert "Traceback" not in proxy.log()


def bad_inputs(dialect):
    history = {"responses": "input", "gemini": "contents"}.get(dialect, "messages")
    content = "parts" if dialect == "gemini" else "content"
    cases = [
        (b'{"model": "m", ', "not usable JSON"),
        (b"\xff\xfe", "not usable JSON"),
        (b"[]", "`the body` must be an object"),
        ({"model": "m", history: 7}, f"`{history}` must be an array"),
        ({"model": "m", history: [7]}, f"`{history}[0]` must be an object"),
        ({"model": "m", history: [{"role": "user", content: 7}]}, f"`{content}` must be an array"),
        (b'{"model":"m","%s":[{"role":"user","x":%s}]}' % (history.encode(), b"[" * 300 + b"]" * 300), "nests"),
    ]
    if dialect == "gemini":
        cases.append((request(dialect, HELLO, model="a%0Db"), "printable"))
    else:
        cases += [
            ({history: []}, "`model` must be a string"),
            ({"model": "m", history: [], "stream": "yes"}, "`stream` must be true or false"),
            ({"model": "a\r\nb", history: []}, "printable"),
        ]
    return [pytest.param(dialect, body, cause, id=f"{dialect}-{cause}") for body, cause in cases]


@pytest.mark.parametrize(("dialect", "body", "cause"), [case for dialect in DIALECTS for case in bad_inputs(dialect)])
def test_bad_input_gets_a_400_in_the_callers_dialect_that_names_the_cause(zen, dialect, body, cause):
    response = zen.post(body, dialect)
    assert response.status_code == 400
    assert cause in response.json()["error"]["message"]
    assert (response.json().get("type") == "error") == (dialect == "messages")
    assert zen.provider.requests == []


def test_a_misspelt_provider_gets_a_suggestion(zen):
    response = zen.proxy.post(request("chat", HELLO), provider="openruter")
    assert response.status_code == 404
    assert "did you mean `openrouter`" in response.text
    assert zen.provider.requests == []


def test_a_compressed_request_is_served(proxy, provider):
    body = encode(request("chat", HELLO))
    assert proxy.post(gzip.compress(body), headers={"content-encoding": "gzip"}).status_code == 200
    assert provider.requests[0].raw == body


def test_bare_v1_sends_no_other_providers_key_or_prompt_to_zen(start_proxy, provider):
    proxy = start_proxy()
    refused = proxy.post(request("chat", HELLO, model="llama-3.3-70b"))
    assert refused.status_code == 404
    assert "/<provider>/v1" in refused.text
    assert proxy.client.post("/v1/embeddings", json={"model": "text-embedding-3-small"}).status_code == 404
    assert proxy.client.post("/v1/files", content=b"private").status_code == 404
    assert provider.requests == []
    assert proxy.post(request("chat", HELLO, model="brand-new"), provider="opencode").status_code == 200
    listed = [model["id"] for model in proxy.client.get("/v1/models").json()["data"]]
    assert listed[0] == GLM
    assert "auto" in listed


def test_another_providers_model_may_share_a_shipped_profiles_name(start_proxy, provider, make_provider):
    other = make_provider()
    proxy = start_proxy({"providers": {"nas": {"base_url": other.url}}})
    proxy.post(request("chat", HELLO, model=GLM), provider="nas")
    assert (len(other.requests), provider.requests) == (1, [])


def test_passthrough_turns_off_every_rewrite(start_proxy, provider):
    proxy = start_proxy({"providers": {"opencode": {"passthrough": True}}})
    body = encode(request("chat", long_session(60), model=GLM))
    proxy.post(body)
    assert provider.requests[0].raw == body


@pytest.mark.parametrize("stream", [True, False])
def test_zen_gets_opencodes_own_headers_stream_and_tools_even_pruned_and_on_a_hop(start_proxy, provider, stream):
    identity = {f"x-opencode-{name}": name for name in ("session", "request", "project", "client")}
    identity |= {"user-agent": "opencode/1.19.5", "authorization": "Bearer public"}
    body = request("chat", long_session(60), model=GLM, stream=stream)
    provider.queue(quota())
    start_proxy().post(body, headers=identity)
    assert [received.model for received in provider.requests] == [GLM, DEEPSEEK]
    for received in provider.requests:
        assert received.results[1].startswith("[Pruned")
        assert (received.body.get("stream"), received.body["tools"]) == (body.get("stream"), body["tools"])
        assert identity.items() <= received.headers.items()


@pytest.mark.full
@each_dialect
@pytest.mark.parametrize(
    ("name", "model"), [("deepseek", "deepseek-v4-pro"), ("anthropic", "claude-opus-4-7"), ("openai", "unlisted")]
)
def test_an_address_from_opencodes_config_is_spoken_to_as_opencode_does(start_proxy, provider, name, model, dialect):
    config = {"provider": {name: {"options": {"baseURL": provider.url}}}}
    proxy = start_proxy(files={"../opencode/opencode.json": config})
    body = encode(request(dialect, HELLO, model=model))
    proxy.post(body, dialect, name)
    assert (provider.requests[-1].dialect, provider.requests[-1].raw) == (dialect, body)
