"""What the ledger says that one attempt cost."""

import asyncio
import json

import httpx
import pytest

from tests.proxy.in_process import HOST_A, HOST_B, answer
from tests.support.faults import stream_of
from tests.support.fleets import chain_of
from tests.support.requests import DIALECTS, User, request
from tests.support.streams import asking
from tests.support.wire import data_event, path_of

# In dollars per million tokens, so that costs below are in millionths of a dollar.
PAID = {"cost": {"input": 1, "output": 10, "cache_read": 0.1, "cache_write": 1.25}}
FREE = {"cost": {"input": 0, "output": 0}}
COUNTS = {"prompt_tokens": 100, "completion_tokens": 5}
SESSION = {"x-opencode-session-id": "ses_1"}
DONE = b"data: [DONE]\n\n"
WORDS = "".join(f"{number:07} " for number in range(5000))  # 10,000 tokens


def streamed(*frames):
    return httpx.Response(200, content=b"".join(frames), headers={"content-type": "text/event-stream"})


def chunk(finish="stop", **fields):
    return data_event({"choices": [{"index": 0, "delta": {"content": "Hello"}, "finish_reason": finish}], **fields})


def rows_of(proxy):
    return proxy.request("GET", "/status/sessions/ses_1").json()["attempts"]


def cost_in(row):
    return row["cost_source"], round(row["cost"] * 1e6, 3)


@pytest.fixture
def row_for(open_proxy, network):
    """The one row that a call leaves, given the provider's reply."""

    def call(reply, profile=PAID, path="/chat/completions", body=None):
        network.post(host="a.test").mock(side_effect=[reply])
        proxy = open_proxy(chain_of(HOST_A, each=[profile]))
        proxy.request("POST", f"/pa/v1{path}", json=body or asking(), headers=SESSION)
        (row,) = rows_of(proxy)
        return row

    return call


BYOK = {"cost": 0.5, "cost_details": {"upstream_inference_cost": 7}}


@pytest.mark.parametrize(
    ("usage", "after_the_end", "profile"),
    [
        ({"cost": 7.5}, b"", PAID),
        ({"cost": 7.5}, b"", {}),
        (BYOK | {"cost": 7.5, "is_byok": False}, b"", PAID),
        (BYOK | {"is_byok": True}, b"", PAID),
        ({"cost_in_usd_ticks": 75_000_000_000}, b"", PAID),
        ({}, data_event({"choices": [], "cost": "7.50000000"}), PAID),
    ],
)
def test_a_stated_cost_comes_first(row_for, usage, after_the_end, profile):
    row = row_for(streamed(chunk(usage=COUNTS | usage), DONE, after_the_end), profile)
    assert (row["cost_source"], row["cost"], row["cost_estimated"], row["unpriced_requests"]) == ("stated", 7.5, 0, 0)


@pytest.mark.full
@pytest.mark.parametrize("cost", [-1, "nan", "inf", "free", 1e30, True, {}])
def test_a_cost_that_cannot_be_true_is_ignored(row_for, cost):
    assert cost_in(row_for(streamed(chunk(usage=COUNTS | {"cost": cost}), DONE))) == ("priced", 150)


@pytest.mark.full
@pytest.mark.parametrize("count", [-5, "many", 10**11])
def test_a_count_that_cannot_be_true_is_estimated(row_for, count):
    row = row_for(streamed(chunk(usage=COUNTS | {"completion_tokens": count}), DONE))
    assert cost_in(row) == ("estimated", 100 + 20)


LONG_LIVED = {"cache_write_tokens": 60, "cache_write_tokens_details": {"ttl_30m_tokens": 20, "ttl_12h_tokens": 40}}


@pytest.mark.full
@pytest.mark.parametrize(
    ("fields", "cost"),
    [
        ({"x_groq": {"usage": COUNTS}}, 150),
        ({"usage": COUNTS | {"total_tokens": 125}}, 100 + 250),
        ({"usage": COUNTS | {"total_tokens": 1105, "prompt_tokens_details": {"cached_tokens": 1000}}}, 150 + 100),
        ({"usage": COUNTS | {"prompt_tokens_details": LONG_LIVED}}, 40 + 25 + 100 + 50),
    ],
)
def test_every_count_is_priced(row_for, fields, cost):
    assert cost_in(row_for(streamed(chunk(**fields), DONE))) == ("priced", cost)


def test_claudes_thinking_and_hour_long_writes_are_counted(row_for):
    usage = {"input_tokens": 1, "output_tokens": 5, "output_tokens_details": {"thinking_tokens": 3}}
    usage |= {"cache_creation_input_tokens": 120, "cache_creation": {"ephemeral_1h_input_tokens": 100}}
    reply = {"content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn", "usage": usage}
    body = request("messages", [User("Hi")], model="a", stream=False)
    row = row_for(httpx.Response(200, json=reply), PAID | {"dialect": "messages"}, "/messages", body)
    assert (cost_in(row), row["reasoning"]) == (("priced", 1 + 200 + 25 + 50), 3)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_cut_stream_is_estimated_from_what_came(row_for, dialect):
    stream = stream_of(dialect, WORDS)
    body = request(dialect, [User("Hi")], model="a", tools=False)
    row = row_for(streamed(*stream.opening, *stream.output), PAID | {"dialect": dialect}, path_of(dialect, body), body)
    assert (row["outcome"], row["cost_source"]) == ("cut", "estimated")
    assert row["cost"] == pytest.approx(0.1, rel=0.05)
    assert row["cost_estimated"] == pytest.approx(0.1, rel=0.05)
    assert row["output"] <= 1


def test_the_loser_of_a_race_is_charged_its_prompt(open_proxy, network):
    async def slow(request):
        await asyncio.sleep(60)

    async def fast(request):
        await asyncio.sleep(0.01)
        return answer()

    network.post(host="a.test").mock(side_effect=slow)
    network.post(host="b.test").mock(side_effect=fast)
    proxy = open_proxy(chain_of(HOST_A, HOST_B, each=[PAID, PAID], failover={"race": 2}))
    proxy.post(asking(WORDS, tools=False))
    (lost,) = [row for row in rows_of(proxy) if row["outcome"] == "cancelled"]
    assert lost["cost_source"] == "estimated"
    assert lost["cost"] == pytest.approx(0.0125, rel=0.05)


@pytest.mark.full
@pytest.mark.parametrize("reply", [httpx.Response(400), httpx.Response(402), httpx.Response(401)])
@pytest.mark.parametrize("path", ["/chat/completions", "/embeddings"])
def test_a_refused_request_costs_nothing(row_for, reply, path):
    row = row_for(reply, path=path)
    assert (cost_in(row), row["unpriced_requests"]) == (("", 0), 0)


@pytest.mark.parametrize(
    ("profile", "source", "unpriced"), [({}, "unknown", 1), (FREE, "priced", 0), ({"retention": "local"}, "priced", 0)]
)
def test_only_a_known_price_is_a_true_zero(row_for, profile, source, unpriced):
    row = row_for(answer(), profile)
    assert (cost_in(row), row["unpriced_requests"]) == ((source, 0), unpriced)


def unasked():
    return {name: value for name, value in asking().items() if name != "stream_options"}


def usage_if_asked(request):
    if "stream_options" not in json.loads(request.content):
        return streamed(chunk(), DONE)
    return streamed(chunk(usage=None), data_event({"choices": [], "usage": COUNTS}), DONE)


@pytest.mark.full
@pytest.mark.parametrize(
    ("profile", "is_asked"),
    [
        (PAID, True),
        (FREE, False),
        ({}, False),
        (PAID | {"passthrough": True}, False),
        (PAID | {"quirks": {"rejected_fields": ["stream_options"]}}, False),
    ],
)
def test_usage_is_asked_for_where_it_has_a_price_and_the_client_sees_none(open_proxy, network, profile, is_asked):
    network.post(host="a.test").mock(side_effect=usage_if_asked)
    proxy = open_proxy(chain_of(HOST_A, each=[profile]))
    assert proxy.post(unasked()).content == chunk() + DONE
    assert (rows_of(proxy)[0]["fresh"] == 100) is is_asked


@pytest.mark.full
@pytest.mark.parametrize("words", ["Unknown parameter: 'stream_options'", "Bad request"])
def test_a_provider_that_refuses_the_field_is_not_asked_again(open_proxy, network, words):
    def strict(request):
        if b"stream_options" in request.content:
            return httpx.Response(400, json={"error": {"message": words}})
        return streamed(chunk(), DONE)

    calls = network.post(host="a.test").mock(side_effect=strict).calls
    proxy = open_proxy(chain_of(HOST_A, each=[PAID]))
    assert [proxy.post(unasked()).status_code, proxy.post(unasked()).status_code] == [200, 200]
    assert len(calls) == 3


def test_an_overflow_found_here_uses_no_quota(open_proxy, network):
    network.post(host="a.test").respond(503)
    proxy = open_proxy(chain_of(HOST_A, HOST_B, each=[{}, {"limits": {"context": 4000}}]))
    proxy.post(asking(WORDS))
    (small,) = [route for route in proxy.status()["routes"] if route["profile"] == "b"]
    assert "unfit" in [row["outcome"] for row in rows_of(proxy)]
    assert not small.get("requests_today")


VECTORS = {"data": [{"embedding": [0.123456] * 10_000}]}
GEMINI = {"promptTokenCount": 100, "cachedContentTokenCount": 50, "candidatesTokenCount": 1, "thoughtsTokenCount": 4}


@pytest.mark.full
@pytest.mark.parametrize(
    ("path", "reply", "expected"),
    [
        ("/embeddings", VECTORS | {"usage": {"prompt_tokens": 100, "total_tokens": 100}}, ("priced", 100)),
        ("/embeddings", {"usage": {"total_tokens": 100}} | VECTORS, ("priced", 100)),
        ("/embeddings", {"usage": {"prompt_tokens": 100, "cost": 0.001}}, ("stated", 1000)),
        ("/completions", {"choices": [{"text": "four" * 10}]}, ("estimated", 3 + 100)),
        ("/models/a:streamGenerateContent", {"usageMetadata": GEMINI}, ("priced", 50 + 5 + 50)),
        ("/images/generations", {"data": []}, ("unknown", 0)),
    ],
)
def test_a_relayed_call_has_a_row(row_for, path, reply, expected):
    row = row_for(httpx.Response(200, json=reply), path=path, body={"model": "a"})
    assert (row["role"], row["outcome"], cost_in(row)) == ("relayed", "ok", expected)


def test_counting_tokens_has_no_row(open_proxy, network):
    network.post(host="a.test").respond(200, json={"input_tokens": 100})
    proxy = open_proxy(chain_of(HOST_A, each=[PAID]))
    assert proxy.request("POST", "/pa/v1/messages/count_tokens", json={"model": "a"}).status_code == 200
    assert proxy.status()["sessions"] == []


@pytest.mark.full
@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (httpx.Response(200, json=VECTORS | {"usage": COUNTS, "cost": "0.001"}), ("stated", 1000)),
        (streamed(data_event({"usageMetadata": GEMINI}), data_event({"cost": "0.001", "n": 1})), ("stated", 1000)),
        (httpx.Response(200, text=json.dumps({"usage": COUNTS, "data": {"cost": 9}}, indent=1)), ("priced", 150)),
    ],
)
def test_a_relayed_call_believes_only_a_top_level_cost(row_for, reply, expected):
    assert cost_in(row_for(reply, path="/models/a:streamGenerateContent", body={"contents": []})) == expected
