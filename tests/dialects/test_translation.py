"""Every pair of dialects, streamed and whole, as the official SDKs see it."""

import contextlib
import json
import uuid
from dataclasses import dataclass

import anthropic
import openai
import pytest

from tests.support.matrices import GEMINI_IN_FULL
from tests.support.provider import Fail, Say, ScriptedProvider
from tests.support.proxy import Proxy
from tests.support.received import reply_limit
from tests.support.requests import DIALECTS, IMAGE, SYSTEM, Step, Use, User, request
from tests.support.wire import Usage, error_body

pytestmark = [
    pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"]),
    pytest.mark.parametrize("route", GEMINI_IN_FULL, ids="to_{}".format),
    # Google's SDK is slow to import.
    pytest.mark.parametrize("dialect", GEMINI_IN_FULL),
]

TEXT, THOUGHT = 'Voilà:\u2028"two" files 🙂\n', "Both are needed.\n"
CALLS = [("read", {"filePath": "ä.py"}), ("grep", {}), ("read", {"filePath": "b.py", "limit": 3}), ("grep", {"n": 1})]
USAGE = Usage(input=1200, output=90, cached=1024)
REASONS = {
    "chat": {"stop": "stop", "tool_calls": "tool_calls", "length": "length", "content_filter": "content_filter"},
    "responses": {"stop": None, "tool_calls": None, "length": "max_output_tokens", "content_filter": "content_filter"},
    "messages": {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"},
    "gemini": {"stop": "STOP", "tool_calls": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"},
}


@dataclass
class Seen:
    text: str
    reasoning: str
    calls: list  # of (id, name, arguments)
    reason: str | None
    usage: Usage


class ResponseFailedError(Exception):
    """The SDK hands these events to its caller, and does not raise."""


def ask_chat(client, body, stream):
    if stream:
        with client.chat.completions.stream(**body, stream_options={"include_usage": True}) as events:
            events.until_done()
            completion = events.current_completion_snapshot
    else:
        completion = client.chat.completions.create(**body)
    (choice,), usage = completion.choices, completion.usage
    calls = [(c.id, c.function.name, json.loads(c.function.arguments)) for c in choice.message.tool_calls or ()]
    counted = Usage(usage.prompt_tokens, usage.completion_tokens, usage.prompt_tokens_details.cached_tokens)
    reasoning = getattr(choice.message, "reasoning_content", "")
    return Seen(choice.message.content or "", reasoning, calls, choice.finish_reason, counted)


def ask_responses(client, body, stream):
    if stream:
        with client.responses.stream(**body) as events:
            *earlier, last = events
        if last.type in ("error", "response.failed"):
            raise ResponseFailedError
        response = last.response
        assert [event.sequence_number for event in (*earlier, last)] == list(range(len(earlier) + 1))
        assert [e.snapshot for e in earlier if e.type == "response.output_text.delta"][-1] == response.output_text
        snapshots = {e.output_index: e.snapshot for e in earlier if e.type == "response.function_call_arguments.delta"}
        assert list(snapshots.values()) == [item.arguments for item in response.output if item.type == "function_call"]
    else:
        response = client.responses.create(**body)
    output, usage = response.output, response.usage
    reasoning = "".join(part.text for item in output if item.type == "reasoning" for part in item.summary)
    calls = [(item.call_id, item.name, json.loads(item.arguments)) for item in output if item.type == "function_call"]
    reason = response.incomplete_details and response.incomplete_details.reason
    assert response.status == ("incomplete" if reason else "completed")
    counted = Usage(usage.input_tokens, usage.output_tokens, usage.input_tokens_details.cached_tokens)
    return Seen(response.output_text, reasoning, calls, reason, counted)


def ask_messages(client, body, stream):
    if stream:
        with client.messages.stream(**body) as events:
            message = events.get_final_message()
    else:
        message = client.messages.create(**body)
    text, reasoning = ("".join(getattr(b, k) for b in message.content if b.type == k) for k in ("text", "thinking"))
    calls = [(block.id, block.name, block.input) for block in message.content if block.type == "tool_use"]
    usage = message.usage
    total = usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens
    counted = Usage(total, usage.output_tokens, usage.cache_read_input_tokens)
    return Seen(text, reasoning, calls, message.stop_reason, counted)


def ask_gemini(client, body, stream):
    config = body["generationConfig"] | {
        key: body[key] for key in ("systemInstruction", "tools", "toolConfig") if key in body
    }
    # Through JSON, so that the SDK reads images and signatures as base64.
    from google.genai.types import Content

    contents = [Content.model_validate_json(json.dumps(turn)) for turn in body["contents"]]
    asked = {"model": body.model, "contents": contents, "config": config}
    if stream:
        chunks = list(client.models.generate_content_stream(**asked))
    else:
        chunks = [client.models.generate_content(**asked)]
    candidates = [candidate for chunk in chunks for candidate in chunk.candidates or ()]
    parts = [part for candidate in candidates if candidate.content for part in candidate.content.parts or ()]
    text = "".join(part.text or "" for part in parts if not part.thought)
    reasoning = "".join(part.text for part in parts if part.thought)
    calls = [(call.id, call.name, call.args) for chunk in chunks for call in chunk.function_calls or ()]
    usage = chunks[-1].usage_metadata
    output = usage.candidates_token_count + (usage.thoughts_token_count or 0)
    counted = Usage(usage.prompt_token_count, output, usage.cached_content_token_count)
    return Seen(text, reasoning, calls, candidates[-1].finish_reason, counted)


def google_client(base_url):
    from google import genai

    options = {"base_url": base_url, "api_version": "v1", "timeout": 60_000, "client_args": {"trust_env": False}}
    return genai.Client(api_key="key", vertexai=False, http_options=options)


def errors_of(dialect):
    """What the dialect's SDK raises for a bad request, and for any failure."""
    if dialect == "gemini":
        from google.genai import errors

        return errors.ClientError, errors.APIError
    sdk = anthropic if dialect == "messages" else openai
    return sdk.BadRequestError, sdk.APIError


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with contextlib.closing(ScriptedProvider()) as provider:
        config = {"providers": {f"in-{name}": {"base_url": provider.url, "dialect": name} for name in DIALECTS}}
        with Proxy(tmp_path_factory.mktemp("proxy"), config) as proxy:
            options = {"api_key": "key", "max_retries": 0, "timeout": 60}
            with (
                openai.OpenAI(**options, http_client=openai.DefaultHttpxClient(trust_env=False)) as gpt,
                anthropic.Anthropic(**options, http_client=anthropic.DefaultHttpxClient(trust_env=False)) as claude,
            ):
                yield proxy, provider, gpt, claude


@pytest.fixture
def provider(running):
    return running[1]


@pytest.fixture
def ask(running, dialect, route, stream):
    proxy, provider, gpt, claude = running
    url = f"{proxy.url}/in-{route}"
    call = {"chat": ask_chat, "responses": ask_responses, "messages": ask_messages, "gemini": ask_gemini}[dialect]
    if dialect == "gemini":
        client = google_client(url)
    elif dialect == "messages":
        client = claude.with_options(base_url=url)
    else:
        client = gpt.with_options(base_url=f"{url}/v1")

    def ask(reply, steps=None):
        provider.script = lambda received: reply
        # A model of its own, so that no test meets another's cooldown.
        body = request(dialect, steps or [User("Hello")], model=uuid.uuid4().hex, stream=False, tools=bool(steps))
        if dialect == "chat" and stream:  # its accumulator takes only strict tools
            body["extra_body"] = {key: body.pop(key) for key in ("tools",) if key in body}
        return call(client, body, stream)

    return ask


USES = [Use("read", {"filePath": "a.png"}, "A picture", images=(IMAGE,)), Use("grep", {"pattern": "é"}, "None")]
STEPS = [User("What is this?", (IMAGE,)), Step("Let me look.", calls=USES)]


def test_everything_in_a_reply_reaches_the_client(ask, dialect):
    ids = [f"id_{number}" for number in range(len(CALLS))]
    seen = ask(Say(TEXT, THOUGHT, CALLS, call_ids=ids, usage=USAGE, chunk=4), STEPS)
    calls = [(call_id, *call) for call_id, call in zip(ids, CALLS, strict=True)]
    assert seen == Seen(TEXT, THOUGHT, calls, REASONS[dialect]["tool_calls"], USAGE)


def tools_in(body):
    """Gemini has two keys for a schema, and its SDK writes the types in capitals."""
    if "contents" not in body:
        return body["tools"]
    text = json.dumps(body["tools"]).replace("parametersJsonSchema", "parameters")
    return json.loads(text.lower())


def test_everything_in_a_request_reaches_the_provider(ask, provider, route, stream):
    ask(Say(TEXT, usage=USAGE), STEPS)
    received = provider.requests[-1]
    assert (received.dialect, received.system, received.streamed) == (route, SYSTEM, stream)
    assert received.calls == [(each.name, each.args) for each in USES]
    assert received.results == [each.result for each in USES]
    assert received.raw.replace(b"-", b"+").count(IMAGE.partition(",")[2].encode()) == 2  # Google's SDK sends `-`
    assert received.raw.index(b"What is this?") < received.raw.index(b"Let me look.")
    native = request(route, STEPS)
    assert tools_in(received.body) == tools_in(native)
    choice = "toolConfig" if route == "gemini" else "tool_choice"
    assert received.body[choice] == native[choice]
    assert reply_limit(received.body) == 32000


@pytest.mark.parametrize("finish", ["stop", "length", "content_filter"])
def test_each_finish_reason_keeps_its_meaning(ask, dialect, finish):
    assert ask(Say(TEXT, finish=finish, usage=USAGE)) == Seen(TEXT, "", [], REASONS[dialect][finish], USAGE)


def test_a_bad_request_is_raised_with_the_providers_words_in_the_clients_shape(ask, dialect, route):
    body = error_body(route, "The tool name is not valid.")
    body["error"] = {"type": "invalid_request_error", "message": body["error"]["message"]}
    with pytest.raises(errors_of(dialect)[0]) as raised:
        ask(Fail(400, body))
    answer = raised.value.details if dialect == "gemini" else raised.value.response.json()
    assert answer["error"]["message"] == "The tool name is not valid."
    assert (answer.get("type") == "error") == (dialect == "messages")


@pytest.mark.parametrize("then", ["error", "end"])
def test_a_reply_that_fails_or_stops_part_way_is_never_taken_for_a_whole_one(ask, dialect, then):
    with pytest.raises((errors_of(dialect)[1], ResponseFailedError)):
        ask(Say(TEXT, then=then))
