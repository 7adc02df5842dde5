"""What `tokenweir ask` makes of its argument and standard input."""

import os
import sys
import threading

import pytest

from tokenweir.cli import ask
from tokenweir.cli.main import app


@pytest.fixture
def pipe():
    reader, writer = os.pipe()
    with os.fdopen(reader) as reading, os.fdopen(writer, "wb") as writing:
        yield reading, writing


@pytest.fixture
def prompt_sent(monkeypatch, pipe):
    def run(*args):
        sent = []

        async def answer(snapshot, model, text, show):
            sent.append(text)

        monkeypatch.setattr(ask, "answer", answer)
        monkeypatch.setattr(ask, "PIPE_PATIENCE", 0.01)
        monkeypatch.setattr(sys, "stdin", pipe[0])
        app(["ask", *args], standalone_mode=False)
        return sent[0]

    return run


def send(pipe, content):
    pipe[1].write(content)
    pipe[1].close()


@pytest.mark.parametrize(
    ("args", "piped", "expected"),
    [
        (["review this"], "\ufeff+ café", "review this\n\n+ café"),
        (["review this"], "\n", "review this"),
        (["review this", "--no-stdin"], "+ a", "review this"),
        (["-"], "+ a", "+ a"),
        ([], "+ a", "+ a"),
    ],
)
def test_piped_text_follows_the_argument(prompt_sent, pipe, args, piped, expected):
    send(pipe, piped.encode())
    assert prompt_sent(*args) == expected


def test_text_that_powershell_saved_is_read(prompt_sent, pipe):
    send(pipe, "+ café".encode("utf-16"))
    assert prompt_sent() == "+ café"


def test_text_in_another_encoding_is_sent_with_a_word(prompt_sent, pipe, capsys):
    send(pipe, "+ café".encode("latin-1"))
    assert prompt_sent() == "+ caf\ufffd"
    assert "not UTF-8" in capsys.readouterr().err


def test_a_silent_pipe_is_given_up_with_a_word(prompt_sent, capsys):
    assert prompt_sent("hello") == "hello"
    assert "Add --stdin" in capsys.readouterr().err


def test_a_slow_command_is_waited_for_on_request(prompt_sent, pipe):
    threading.Timer(0.2, send, (pipe, b"late")).start()
    assert prompt_sent("hello", "--stdin") == "hello\n\nlate"
