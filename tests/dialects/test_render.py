"""Rendering reuses the client's bytes where it can, which must never show in the result."""

import json

import pytest

from tests.support.conversations import read_request
from tests.support.requests import Step, Use, User, request
from tests.support.wire import encode
from tokenweir.config.quirks import Quirks
from tokenweir.dialects.dialect import DIALECTS
from tokenweir.dialects.parts import Kind
from tokenweir.dialects.render import render

STEPS = [User("Go é"), *(Step("Next.", calls=[Use("read", {"n": n}, f"Result {n}")]) for n in range(3))]
SPELLINGS = {
    "compact": encode,
    "indented": lambda body: json.dumps(body, indent=2).encode(),
    "escaped_part_way": lambda body: encode(body).replace(b"Result 1", b"\\u0052esult 1"),
}
pytestmark = [pytest.mark.parametrize("dialect", DIALECTS), pytest.mark.parametrize("spelling", SPELLINGS)]


def read(dialect, spelling, steps, previous=None):
    return read_request(dialect, SPELLINGS[spelling](request(dialect, steps)), previous)


def with_first_result_stubbed(conversation):
    position = [part.kind for part in conversation.parts].index(Kind.RESULT)
    edits = {position: conversation.parts[position].with_text("Stub")}
    return render(conversation, conversation.fields, edits, Quirks(), hop=False)


@pytest.mark.parametrize("seen_before", [False, True])
def test_an_edit_changes_nothing_else(dialect, spelling, seen_before):
    previous = None
    if seen_before:
        previous = read(dialect, spelling, STEPS[:2])
        with_first_result_stubbed(previous)
    sent = with_first_result_stubbed(read(dialect, spelling, STEPS, previous))
    assert sent == encode(request(dialect, STEPS)).replace(b"Result 0", b"Stub")


def test_with_no_edit_the_clients_bytes_are_sent_even_after_an_edited_render(dialect, spelling):
    conversation = read(dialect, spelling, STEPS)
    with_first_result_stubbed(conversation)
    assert render(conversation, conversation.fields, {}, Quirks(), hop=False) == conversation.body
