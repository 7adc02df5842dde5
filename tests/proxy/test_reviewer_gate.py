"""`jobs.review`: when a reply gets a call to the reviewer, and that each dialect's client can read it."""

import json
import re

import httpx
import pytest
from ruamel.yaml import YAML

from tests.proxy.in_process import HOST_A
from tests.support import wire
from tests.support.fleets import chain_of
from tests.support.requests import DIALECTS, Step, Use, User, parse_reply, request
from tokenweir.config.paths import PACKAGE
from tokenweir.dialects.conversation import Conversation
from tokenweir.dialects.dialect import DIALECTS as FORMATS
from tokenweir.dialects.events import Call
from tokenweir.dialects.stream.closing_call import ClosingCall
from tokenweir.dialects.stream.reply_filter import ReplyFilter
from tokenweir.guards.places import Places
from tokenweir.guards.turn_work import TurnWork
from tokenweir.opencode.install.agents import agent_files
from tokenweir.routing.risky_work import risk_of_work

ASK = User("Fix the total.")
COMPACTED = User("<conversation-checkpoint>Totals were fixed.")
OURS = Call("abc123def", "task", '{"prompt":"look"}')


def did(name, result="Done.", **arguments):
    return Step(calls=[Use(name, arguments, result)])


EDIT = did("write", filePath="app.py", content="1\n")
REVIEWED = did("task", "A bug.", description="Review this turn (tokenweir)", subagent_type="reviewer")


def stream(dialect, calls=(), finish="stop", ending=True):
    answer = wire.Answer(1, "m", "All done.", "Hmm.", list(calls), finish, wire.Usage(10, 5, 0, 0), None)
    events = wire.STREAMED[dialect](answer)
    return b"".join([*events.opening, *events.output, *events.ending * ending])


def as_reply(dialect, content):
    return parse_reply(dialect, httpx.Response(200, content=content, headers={"content-type": "text/event-stream"}))


def filtered(content, source, client=None):
    reply_filter = ReplyFilter(FORMATS[source], None, None)
    reply_filter.close_with(ClosingCall(OURS, lambda: None))
    opening = b""
    if client:
        reply_filter.writer = FORMATS[client].writer("1", "m", 0)
        opening = reply_filter.writer.start()
    return opening + reply_filter.feed(content) + reply_filter.end()


@pytest.mark.parametrize("client", [None, *DIALECTS])
@pytest.mark.parametrize("source", DIALECTS)
def test_the_call_follows_the_final_text(source, client):
    reply = as_reply(client or source, filtered(stream(source), source, client))

    assert (reply.text, reply.calls, reply.finished) == ("All done.", [("task", {"prompt": "look"})], True)
    assert reply.call_ids == [OURS.call_id]


def test_a_reply_with_no_finish_reason_gets_the_call():
    reply = as_reply("chat", filtered(stream("chat", ending=False) + b"data: [DONE]\n\n", "chat"))

    assert (reply.call_ids, reply.finished) == ([OURS.call_id], True)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "shape",
    [{"calls": [("call_1", "read", "{}")]}, {"finish": "length"}, {"finish": "content_filter"}, {"ending": False}],
    ids=["calls", "length", "filtered", "cut"],
)
def test_any_other_reply_passes_byte_for_byte(dialect, shape):
    content = stream(dialect, **shape)

    assert filtered(content, dialect) == content


@pytest.fixture
def gate(open_proxy, network):
    """Gives a function that sends a history, and returns the calls of the reply."""
    answer = httpx.Response(200, content=stream("chat"), headers={"content-type": "text/event-stream"})
    network.post(f"{HOST_A.url}/chat/completions").mock(return_value=answer)

    def gate(mode="always"):
        proxy = open_proxy(chain_of(HOST_A, jobs={"review": mode}))

        def send(*steps, agents="- reviewer: Reviews.", session="ses_1", **headers):
            body = request("chat", steps, "a")
            body["tools"].append({"type": "function", "function": {"name": "task", "description": f"Use:\n{agents}"}})
            headers["x-opencode-session-id"] = session
            return parse_reply("chat", proxy.request("POST", "/v1/chat/completions", json=body, headers=headers))

        return send

    return gate


def test_the_reviewer_is_given_the_paths_and_the_request(gate):
    reply = gate()(ASK, EDIT)

    [(tool, arguments)] = reply.calls
    assert (tool, arguments["subagent_type"]) == ("task", "reviewer")
    assert "- app.py" in arguments["prompt"]
    assert ASK.text in arguments["prompt"]
    assert re.fullmatch("[a-zA-Z0-9]{9}", reply.call_ids[0])


@pytest.mark.parametrize(
    ("mode", "steps", "options"),
    [
        ("off", [ASK, EDIT], {}),
        ("risky", [ASK, EDIT], {}),
        ("always", [ASK, EDIT, REVIEWED, EDIT], {}),
        ("always", [ASK, EDIT], {"agents": "- general: Does anything."}),
        ("always", [ASK, EDIT], {"x-opencode-parent-session-id": "ses_0"}),
        ("always", [ASK, EDIT], {"x-tokenweir-role": "compaction"}),
    ],
    ids=["off", "not risky", "reviewed", "not on offer", "subagent", "compaction"],
)
def test_no_review(gate, mode, steps, options):
    reply = gate(mode)(*steps, **options)

    assert (reply.text, reply.calls) == ("All done.", [])


def test_a_turn_is_reviewed_once_across_compactions(gate):
    send = gate()
    send(ASK, EDIT, agents="")

    assert send(COMPACTED).calls
    assert not send(COMPACTED, EDIT).calls


def test_a_subagents_changes_count_for_its_parent(gate):
    send = gate()
    send(ASK)
    send(User("Edit it."), EDIT, session="ses_2", **{"x-opencode-parent-session-id": "ses_1"})

    assert send(ASK, did("task", description="Edit")).calls


@pytest.mark.parametrize(
    ("steps", "paths"),
    [
        ([did("bash", command="sed -i s/a/b/ src/a.py && git commit -am x")], ["src/a.py"]),
        ([did("bash", command="pytest > /tmp/out; rm -rf build; git add .; git push; ls 2>/dev/null")], []),
        ([did("edit", "Could not find oldString in the file.", filePath="a.py")], []),
        ([did("write", "The user rejected permission to use this specific tool call.", filePath="a.py")], []),
        ([did("apply_patch", patchText="*** Update File: /work/a.py\n+1")], ["a.py"]),
        ([EDIT, User("What time is it?")], []),
        ([EDIT, User("continue")], ["app.py"]),
        ([EDIT, Step("Done."), User("continue")], []),
    ],
)
def test_what_a_turn_changed(steps, paths):
    conversation = Conversation(FORMATS["chat"], json.dumps(request("chat", [ASK, *steps])).encode())

    assert TurnWork(Places("/home/a", "/work", "/work")).follow(conversation.parts).work.paths == paths


@pytest.mark.parametrize(
    ("words", "paths", "lines", "is_risky"),
    [
        ("Fix it", ["src/AuthService.ts"], 1, True),
        ("Fix it", [".github/workflows/ci.yml"], 1, True),
        ("Fix it", list("abcde"), 5, True),
        ("Fix it", ["a.py"], 200, True),
        ("Drop the users table", ["a.py"], 1, True),
        ("Fix it", ["authors.py", *"abc"], 199, False),
        ("Fix it", ["docs/auth.md"], 900, False),
    ],
)
def test_what_is_risky(words, paths, lines, is_risky):
    assert bool(risk_of_work(words, paths, lines)) == is_risky


def test_the_plugins_reviewer_is_that_of_setup_but_never_asks():
    [markdown] = [text for path, text in agent_files().items() if path.stem == "reviewer"]
    _, front, prompt = markdown.split("---\n")
    expected = YAML(typ="safe").load(front.replace(": ask", ": deny")) | {"prompt": prompt.strip()}

    assert json.loads((PACKAGE / "opencode/plugin/reviewer.json").read_text()) == expected
