"""`tokenweir inspect` prints what the provider really received from the real OpenCode.

Both OpenCodes run in chat, Responses and Messages. The session has stubs, lists, a recall, a failover and a compaction.
"""

import json

import pytest

from tests.support.lab import TOO_LONG, is_stub, recall_path
from tests.support.opencode import VERSIONS
from tests.support.provider import Say, quota
from tests.support.received import text_of
from tests.support.requests import DIALECTS, source
from tests.support.scratch import write_files

pytestmark = pytest.mark.full

SUMMARY = "## Objective\nRead every module.\n\n## Next Move\nGo on reading."
RECALL_AT, FAILOVER_AT, OVERFLOW_AT, LAST = 12, 15, 20, 30


class Work:
    """Reads modules, recalls one, runs out of quota, overflows, and reads on."""

    def __init__(self, client):
        self.answered = []
        self._client = client
        self._overflowed = False
        write_files(client.project, {f"src/module_{number}.py": source(number, 200) for number in range(LAST)})
        write_files(client.project, {"SPEC.md": "Every module must be read.\n" * 60})

    def __call__(self, received):
        number = len(self.answered) + 1
        if received.is_title:
            return Say("Read the modules")
        if not received.body.get("tools"):
            return Say(SUMMARY)
        if number >= FAILOVER_AT and received.model == "first-model":
            return quota(3600)
        if number == OVERFLOW_AT and not self._overflowed:
            self._overflowed = True
            return TOO_LONG
        self.answered.append(received)
        if number == LAST:
            return Say("Every module is read.")
        return Say(f"Step {number}.", f"I should now look at module {number}. " * 8, [self._call(number, received)])

    def _call(self, number, received):
        if number == 1:
            return self._client.read("SPEC.md")
        if number == 2:
            return self._client.read("missing.py")
        if number == RECALL_AT:
            cut = [
                line for text in received.results if is_stub(text) for line in text.split("\n") if "module_3" in line
            ]
            return self._client.read(recall_path(cut[-1]))
        return self._client.read(f"src/module_{number}.py")


def config_for(provider, dialect):
    usual = {"provider": "lab", "retention": "zero-retention"}
    profiles = {
        "first": usual | {"model": "first-model", "limits": {"context": 32_000}, "fallback": ["second"]},
        "second": usual | {"model": "second-model", "limits": {"context": 24_000}, "prune": {"mode": "lean"}},
    }
    return {"providers": {"lab": {"base_url": provider.url, "dialect": dialect}}, "profiles": profiles}


def said_by(received, role):
    if received.dialect == "gemini":
        turns = [item for item in received.items if (item["role"] == "user") == (role == "user")]
        return text_of([part for turn in turns for part in turn["parts"] if not part.get("thought")])
    return "".join(text_of(item.get("content")) for item in received.items if item.get("role") == role)


def texts(parts, kind):
    return [part["text"] for part in parts if part["kind"] == kind]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("version", VERSIONS, ids="v{}".format)
def test_each_request_is_printed_as_the_provider_received_it(version, dialect, opencode, provider, start_proxy):
    client, proxy = opencode(version), start_proxy(config_for(provider, dialect))
    work = provider.script = Work(client)
    run = client.run("Follow SPEC.md", f"{proxy.url}/v1", "first", dialect)
    assert "Every module is read." in run.stdout, run.stderr[-500:]
    proxy.stop()

    def inspect(*args):
        result = proxy.cli("inspect", "--db", str(client.home / ".local/share/opencode/opencode.db"), "--json", *args)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    story = inspect()
    assert story["proofs"] == {"matches": list(range(1, LAST + 1))}
    assert {"stub", "list"} <= {gone["became"] for cut in story["cuts"] for gone in cut["gone"]}
    assert [(recall["request"], recall["what"][-11:]) for recall in story["recalls"]] == [
        (RECALL_AT + 1, "module_3.py")
    ]
    events = [(event["request"], event["text"].split()[0]) for event in story["events"]]
    assert {(FAILOVER_AT, "failover"), (OVERFLOW_AT, "OpenCode")} <= set(events)
    for number, received in enumerate(work.answered, start=1):
        parts = inspect("--request", str(number))["parts"]
        assert texts(parts, "result") == received.results, number
        assert [(part["tool"], json.loads(part["text"])) for part in parts if part["kind"] == "call"] == received.calls
        assert "".join(texts(parts, "user")) == said_by(received, "user"), number
        assert "".join(texts(parts, "text")) == said_by(received, "assistant").replace("\n\nStep", "Step"), number
        assert texts(parts, "reasoning") == received.reasonings, number
