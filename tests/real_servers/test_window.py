"""Prompts too long for the window. llama-server refuses them, and Ollama cuts them short without a word."""

import pytest

from tests.support.requests import DIALECTS, Step, Use, User, parse_reply
from tests.support.wire import PATHS

from .asking import QUESTION, hashes, offering, small_request
from .servers import MODEL, WINDOW

pytestmark = pytest.mark.full

TOO_LONG = "prompt is too long"  # the words that make OpenCode compact


def prose(sentences):
    """Ten tokens a sentence, which is near four characters a token."""
    return "The river runs past the old stone mill. " * sentences


def ask(proxy, server, steps, dialect="chat", **fields):
    return parse_reply(dialect, proxy.post(small_request(dialect, steps, **fields), dialect, server.provider))


def session_of_commands(dialect, outputs):
    steps = [User("Look around.")]
    for number, output in enumerate(outputs):
        steps.append(Step(calls=[Use("bash", {"command": f"cat {number}.txt"}, output)]))
    # Without an example of an answer, the model goes on imitating the tools' output.
    steps += [Step("Done."), User("What is the capital of Italy?"), Step("The capital of Italy is Rome."), QUESTION]
    body = offering(small_request(dialect, steps, tools=True), "bash")
    for item in body.get("input", ()):
        item.setdefault("type", "message")  # llama-server's Responses needs it
    return body


def assert_refused_as_too_long(reply):
    assert reply.text == ""
    assert TOO_LONG in reply.error


@pytest.mark.parametrize("dialect", ["chat", "responses", "messages"])  # those that it speaks
def test_a_session_that_llama_server_refuses_is_pruned_and_answered(llama_server, start_proxy, dialect):
    body = session_of_commands(dialect, [prose(60), prose(61), prose(5)])
    direct = llama_server.client.post(f"/v1{PATHS[dialect]}", json=body)
    assert direct.json()["error"]["type"] == "exceed_context_size_error"

    reply = parse_reply(dialect, start_proxy(llama_server.config()).post(body, dialect, "llamacpp"))
    assert reply.error is None
    assert "Paris" in reply.text


def test_a_session_of_dense_text_is_pruned_and_answered(server, start_proxy):
    body = session_of_commands("chat", [hashes(30), hashes(2, seed=1)])
    before = server.truncations()
    response = start_proxy(server.config()).post(body, "chat", server.provider)
    assert "Paris" in parse_reply("chat", response).text
    assert server.truncations() == before


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_message_that_cannot_fit_is_refused(server, start_proxy, dialect):
    assert_refused_as_too_long(ask(start_proxy(server.config()), server, [User(prose(150))], dialect))


def test_ollama_alone_answers_a_prompt_that_it_has_cut(ollama):
    """The danger that the other tests guard against is real in this version."""
    body = small_request("chat", [User(hashes(25)), Step("ok"), User(hashes(5, seed=1))], stream=False)
    before = ollama.truncations()
    direct = ollama.client.post("/v1/chat/completions", json=body)
    assert ollama.truncations() > before
    assert direct.json()["usage"]["prompt_tokens"] < WINDOW / 2


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "steps",
    [[User(hashes(38))], [User(hashes(25)), Step("ok"), User(hashes(8, seed=1))]],
    ids=["one message", "several messages"],
)
def test_dense_text_is_not_served_truncated(ollama, start_proxy, steps, dialect):
    assert_refused_as_too_long(ask(start_proxy(ollama.config()), ollama, steps, dialect))


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_reply_to_a_history_that_ollama_has_cut_ends_as_an_overflow(ollama, start_proxy, dialect, stream):
    """The model's tokenizer needs far more tokens for German than any estimate expects, so the request is sent."""
    sentence = "Bitte überprüfe, warum diese Funktion die falsche Gesamtsumme zurückgibt, und behebe den Fehler. "
    before = ollama.truncations()
    reply = ask(
        start_proxy(ollama.config()), ollama, [User(sentence * 28), Step("ok"), QUESTION], dialect, stream=stream
    )
    assert ollama.truncations() > before
    assert TOO_LONG in reply.error


@pytest.mark.parametrize("text", [prose(55), hashes(15)], ids=["prose", "dense"])
def test_a_prompt_that_fills_half_the_window_is_served(ollama, start_proxy, text):
    reply = ask(start_proxy(ollama.config()), ollama, [User(text)])
    assert reply.error is None
    assert reply.finished


def load(ollama, **options):
    ollama.client.post("/api/generate", json={"model": MODEL, "options": options}).raise_for_status()


def test_an_alias_has_the_window_of_its_original(ollama, start_proxy):
    ollama.run("cp", MODEL, "alias")
    load(ollama)  # from now on, Ollama lists the running model under this name alone
    assert_refused_as_too_long(ask(start_proxy(ollama.config()), ollama, [User(prose(150))], model="alias"))


def test_the_window_that_another_program_asked_for_is_not_believed(ollama, start_proxy):
    load(ollama, num_ctx=4 * WINDOW)
    assert_refused_as_too_long(ask(start_proxy(ollama.config()), ollama, [User(prose(150))]))


def test_a_smaller_window_in_a_modelfile_is_believed(ollama, start_proxy):
    ollama.create("narrow", num_ctx=WINDOW // 2)
    load(ollama)
    assert_refused_as_too_long(ask(start_proxy(ollama.config()), ollama, [User(prose(60))], model="narrow"))
