"""Where a request in Gemini's format is served, where it is sent, and where its key goes."""

import contextlib
import json

import httpx
import pytest
import respx

from tests.proxy.in_process import InProcessProxy

GOOGLE = "https://generativelanguage.googleapis.com/v1beta"
MODEL = "gemini-3.8-flash"
WHOLE = f"models/{MODEL}:generateContent"
STREAMED = f"models/{MODEL}:streamGenerateContent"
BODY = b'{"contents": [ {"role": "user", "parts": [{"text": "Hi."}]} ]}'
CHAT_BODY = {"messages": [{"role": "user", "content": "Hi."}]}
KEY = {"x-goog-api-key": "clients-key"}
GEMINI_REPLY = {
    "candidates": [{"content": {"role": "model", "parts": [{"text": "Hello."}]}, "finishReason": "STOP"}],
    "usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 10},
}
CHAT_REPLY = {"choices": [{"index": 0, "message": {"role": "assistant", "content": "Hello."}, "finish_reason": "stop"}]}
SPENT = {"error": {"code": 429, "message": "Quota exceeded", "status": "RESOURCE_EXHAUSTED"}}


def reply_to(request):
    if request.url.host == "spent.test":
        return httpx.Response(429, json=SPENT)
    if request.url.path.endswith("completions"):
        return httpx.Response(200, json=CHAT_REPLY)
    if request.url.params.get("alt") == "sse":
        event = f"data: {json.dumps(GEMINI_REPLY)}\r\n\r\n"
        return httpx.Response(200, text=event, headers={"content-type": "text/event-stream"})
    return httpx.Response(200, json=GEMINI_REPLY)


@pytest.fixture
def network():
    router = respx.Router(assert_all_called=False)
    router.route().mock(side_effect=reply_to)
    return router


@pytest.fixture
def serve(network, monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", "stored-key")
    with contextlib.ExitStack() as stack:
        yield lambda config=None: stack.enter_context(contextlib.closing(InProcessProxy(config, network)))


def falling_back(target, dialect, **providers):
    """A config whose profile `first` is out of quota."""
    spent = {"base_url": "https://spent.test/v1", "dialect": dialect}
    first = {"provider": "spent", "model": "m", "fallback": [target]}
    privacy = {"allow": [target]}
    return {"providers": {"spent": spent, **providers}, "profiles": {"first": first}, "privacy": privacy}


@pytest.mark.parametrize(
    ("path", "sent_to"),
    [
        (f"/google/v1/{WHOLE}", f"{GOOGLE}/{WHOLE}"),
        (f"/google/v1beta/{STREAMED}?alt=sse", f"{GOOGLE}/{STREAMED}?alt=sse"),
        (f"/google/v1/v1beta/{WHOLE}/", f"{GOOGLE}/{WHOLE}"),
        (f"/google/v1/models/{MODEL}%3AgenerateContent", f"{GOOGLE}/{WHOLE}"),
        ("/google/v1/models/a%3Fb%20c:generateContent", f"{GOOGLE}/models/a%3Fb%20c:generateContent"),
        (f"/v1/{WHOLE}", f"https://opencode.ai/inference/google/v1beta/{WHOLE}"),
        (f"/v1beta/{WHOLE}", f"https://opencode.ai/inference/google/v1beta/{WHOLE}"),
        ("/google/v1/models/quick:generateContent", f"{GOOGLE}/{WHOLE}"),
        ("/google/v1/models/auto:generateContent", f"{GOOGLE}/{WHOLE}"),
    ],
)
def test_a_route_serves_the_model_in_the_path_with_the_clients_bytes(serve, network, path, sent_to):
    quick = {"provider": "google", "model": MODEL, "retention": "zero-retention"}
    config = {"profiles": {"quick": quick}, "default_profile": "quick"}
    response = serve(config).request("POST", path, content=BODY, headers=KEY)
    sent = network.calls.last.request
    assert (str(sent.url), sent.content, sent.headers["x-goog-api-key"]) == (sent_to, BODY, "clients-key")
    assert "Hello." in response.text
    assert "x-tokenweir-profile" in response.headers


@pytest.mark.parametrize(
    ("call", "sent_to"),
    [
        (f"POST /google/v1/{STREAMED}", f"{GOOGLE}/{STREAMED}"),
        (f"POST /google/v1/models/{MODEL}:countTokens", f"{GOOGLE}/models/{MODEL}:countTokens"),
        ("POST /google/v1beta/models/e:embedContent", f"{GOOGLE}/models/e:embedContent"),
        ("POST /google/v1/cachedContents", f"{GOOGLE}/cachedContents"),
        ("GET /google/v1beta/models?pageSize=5", f"{GOOGLE}/models?pageSize=5"),
        ("POST /google/upload/v1beta/files", "https://generativelanguage.googleapis.com/upload/v1beta/files"),
        ("GET /google/v1/models", f"{GOOGLE}/openai/models"),
        ("POST /google/v1/embeddings", f"{GOOGLE}/openai/embeddings"),
    ],
)
def test_other_calls_are_relayed_untouched(serve, network, call, sent_to):
    response = serve().request(*call.split(), content=BODY, headers=KEY)
    sent = network.calls.last.request
    assert (str(sent.url), sent.content, sent.headers["x-goog-api-key"]) == (sent_to, BODY, "clients-key")
    assert response.json() == GEMINI_REPLY


def test_two_models_with_one_body_are_told_apart(serve, network):
    proxy = serve()
    for model in ("one", "two"):
        path = f"/google/v1/models/{model}:generateContent"
        proxy.request("POST", path, content=BODY, headers={"x-opencode-session-id": "ses_1"})
        assert network.calls.last.request.url.path == f"/v1beta/models/{model}:generateContent"


@pytest.mark.parametrize(
    ("path", "header", "value"),
    [
        (f"v1/{WHOLE}", "x-goog-api-key", "stored-key"),
        ("v1beta/models/m:countTokens", "x-goog-api-key", "stored-key"),
        ("v1/embeddings", "authorization", "Bearer stored-key"),
    ],
)
def test_a_stored_key_goes_in_the_header_that_the_path_takes(serve, network, path, header, value):
    serve().request("POST", f"/google/{path}", content=BODY)
    assert network.calls.last.request.headers[header] == value


@pytest.mark.parametrize("method", ["generateContent", "countTokens"])
@pytest.mark.parametrize(
    ("settings", "query", "header"), [({}, b"key=in-url", None), ({"api_key_env": "GOOGLE_API_KEY"}, b"", "stored-key")]
)
def test_a_key_in_the_query_counts_as_the_clients_key(serve, network, method, settings, query, header):
    proxy = serve({"providers": {"google": settings}})
    proxy.request("POST", f"/google/v1beta/models/{MODEL}:{method}?key=in-url", content=BODY)
    sent = network.calls.last.request
    assert (sent.url.query, sent.headers.get("x-goog-api-key")) == (query, header)


def test_a_key_in_the_query_reaches_no_hop_and_no_record(serve, network, home, caplog):
    proxy = serve(falling_back(f"google/{MODEL}", "gemini"))
    response = proxy.request("POST", "/spent/v1/models/m:streamGenerateContent?key=in-url&alt=sse", content=BODY)
    first, *_, hop = (call.request for call in network.calls)
    assert first.url.query == b"key=in-url&alt=sse"
    assert (str(hop.url), hop.headers["x-goog-api-key"]) == (f"{GOOGLE}/{STREAMED}?alt=sse", "stored-key")
    shown = json.dumps(proxy.status()) + response.text + str(hop.headers)
    shown += "".join(record.getMessage() for record in caplog.records if record.name == "tokenweir")
    stored = b"".join(file.read_bytes() for file in home.rglob("tokenweir.db*"))
    assert MODEL.encode() in stored
    assert "in-url" not in shown + stored.decode("latin-1")


def test_a_translated_request_takes_its_key_out_of_the_query(serve, network):
    response = serve().request("POST", "/groq/v1beta/models/m:generateContent?key=in-url&alt=json", content=BODY)
    sent = network.calls.last.request
    assert str(sent.url) == "https://api.groq.com/openai/v1/chat/completions"
    assert (sent.headers["authorization"], json.loads(sent.content)["model"]) == ("Bearer in-url", "m")
    assert response.json()["candidates"][0]["content"]["parts"] == [{"text": "Hello."}]


@pytest.mark.parametrize(
    ("settings", "sent_to"),
    [
        ({}, f"{GOOGLE}/{WHOLE}"),
        ({"dialect": "chat"}, f"{GOOGLE}/openai/chat/completions"),
        ({"dialect": "Gemini", "base_url": "https://g.test/x"}, f"https://g.test/x/{WHOLE}"),
        ({"base_url": "https://g.test/v1beta/"}, f"https://g.test/v1beta/{WHOLE}"),
        ({"base_url": "https://g.test/v1beta/openai"}, "https://g.test/v1beta/openai/chat/completions"),
        ({"base_url": "https://g.test/v1"}, "https://g.test/v1/chat/completions"),
    ],
)
def test_a_hop_to_google_uses_its_own_format_unless_the_config_names_the_other(serve, network, settings, sent_to):
    proxy = serve(falling_back(f"google/{MODEL}", "chat", google=settings))
    response = proxy.request("POST", "/spent/v1/chat/completions", json={"model": "m", **CHAT_BODY})
    assert str(network.calls.last.request.url) == sent_to
    assert response.json()["choices"][0]["message"]["content"] == "Hello."


@pytest.mark.parametrize(("prefix", "model"), [("google/v1", MODEL), ("google/v1beta/openai", MODEL), ("v1", "quick")])
def test_a_chat_client_that_names_google_stays_in_chat(serve, network, prefix, model):
    proxy = serve({"profiles": {"quick": {"provider": "google", "model": MODEL}}})
    proxy.request("POST", f"/{prefix}/chat/completions", json={"model": model, **CHAT_BODY})
    sent = network.calls.last.request
    assert (str(sent.url), sent.headers["authorization"]) == (f"{GOOGLE}/openai/chat/completions", "Bearer stored-key")


def test_a_hop_to_a_server_with_no_stated_dialect_is_sent_in_chat(serve, network):
    proxy = serve(falling_back("nas/m", "gemini", nas={"base_url": "https://nas.test/v1"}))
    response = proxy.request("POST", "/spent/v1/models/m:generateContent", content=BODY, headers=KEY)
    sent = network.calls.last.request
    assert (str(sent.url), response.status_code) == ("https://nas.test/v1/chat/completions", 200)
    assert "clients-key" not in str(sent.headers)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/google/v1/models/%2E%2E/files/x:generateContent", "may not contain `..`"),
        ("/google/v1/models/a%07b:generateContent", "printable"),
        ("/google/v1/models/auto:streamGenerateContent", "alt=sse"),
        (f"/gogle/v1beta/{WHOLE}", "did you mean `google`"),
    ],
)
def test_a_bad_address_is_refused_in_googles_shape(serve, network, path, cause):
    response = serve().request("POST", path, content=BODY)
    error = response.json()["error"]
    assert (error["code"], network.calls.call_count) == (response.status_code, 0)
    assert cause in error["message"]


def test_a_cap_counts_the_reply_and_refuses_the_next_request(serve, network):
    proxy = serve({"spend": {"day": 0.0005}})
    body = json.loads(BODY) | {"generationConfig": {"maxOutputTokens": 10}}
    first, second = (proxy.request("POST", f"/google/v1/{WHOLE}", json=body) for _ in range(2))
    assert (first.status_code, network.calls.call_count) == (200, 1)
    assert "spend.day" in second.json()["error"]["message"]


@pytest.mark.parametrize(("role", "level"), [("title", "low"), ("build", "high")])
def test_a_mechanical_role_thinks_less(serve, network, role, level):
    body = json.loads(BODY) | {"generationConfig": {"thinkingConfig": {"thinkingLevel": "high"}}}
    serve().request("POST", f"/google/v1/{WHOLE}", json=body, headers={"x-tokenweir-role": role})
    sent = json.loads(network.calls.last.request.content)
    assert sent["generationConfig"]["thinkingConfig"] == {"thinkingLevel": level}


def test_auto_keeps_the_clients_dialect_at_the_provider_in_its_url(serve, network):
    gateway = {"base_url": "https://gateway.test/gemini", "retention": "zero-retention"}
    profiles = {"mine": {"provider": "gateway", "model": MODEL}}
    proxy = serve({"providers": {"gateway": gateway}, "profiles": profiles, "default_profile": "mine"})
    proxy.request("POST", "/gateway/v1/models/auto:generateContent", content=BODY)
    assert str(network.calls.last.request.url) == f"https://gateway.test/gemini/{WHOLE}"
