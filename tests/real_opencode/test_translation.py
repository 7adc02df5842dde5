"""The real OpenCode in each dialect, failing over in mid-task to a strict provider of each dialect."""

import pytest

from tests.support.fleets import chain_of
from tests.support.opencode import VERSIONS
from tests.support.provider import Raw, Say, quota
from tests.support.requests import DIALECTS
from tests.support.scratch import write_files
from tests.support.strict import Strict, seals
from tests.support.wire import chat_call, encode, seal

BUG, FIX = "return sum(prices) - 1", "return sum(prices)"


@pytest.mark.full
@pytest.mark.parametrize("version", VERSIONS, ids="v{}".format)
@pytest.mark.parametrize("target", ["mistral", "openai-responses", "anthropic", "google"], ids="to_{}".format)
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_task_survives_a_failover_to_a_strict_provider(
    version, dialect, target, opencode, make_provider, start_proxy
):
    client, first, second = opencode(version), make_provider(), make_provider()
    write_files(client.project, {"total.py": f"def total(prices):\n    {BUG}\n", "a.txt": "alpha\n", "b.txt": "beta\n"})
    parallel_reads = [client.read("a.txt"), client.read("b.txt")]
    by_results = {
        0: Say("Looking.", "Foreign thought.", parallel_reads, call_ids=["functions.read:0", "call_" + "a" * 70]),
        2: Say("One more.", "Own thought.", [client.read("total.py"), client.read("a.txt")]),
        4: Say(reasoning="The total is one short.", calls=[client.edit("total.py", BUG, FIX)]),
        5: Say("The total is fixed."),
    }

    def work(received):
        return Say("Fix the total") if received.is_title else by_results[len(received.results)]

    first.script = lambda received: quota(3600) if received.results else work(received)
    strict = second.script = Strict(target, work)
    if (dialect, target) == ("gemini", "google"):
        strict.issued = second.issued = first.issued
    each = [{"host": {"dialect": dialect}}, {"host": strict.target.host(second), "model": strict.target.model}]
    proxy = start_proxy(chain_of(first, second, each=each))

    run = client.run("Fix the total", f"{proxy.url}/v1", "a", dialect, timeout=90)

    assert strict.refusals == []
    assert run.returncode == 0, run.stdout + run.stderr
    assert "The total is fixed." in run.stdout
    assert (client.project / "total.py").read_text() == f"def total(prices):\n    {FIX}\n"
    sent = [received for received in second.requests if not received.is_title]
    assert [len(received.results) for received in sent] == [2, 4, 5]
    assert "alpha" in sent[-1].results[0]
    assert "beta" in sent[-1].results[1]
    own = [seal(by_results[step].reasoning) for step in (2, 4)]
    if (dialect, target) == ("gemini", "google"):  # one Gemini model takes another's signatures
        own.insert(0, seal(by_results[0].reasoning))
    # Chat has no place for a seal, but version 2 returns the one that Google puts on a call.
    if "chat" in (dialect, strict.target.dialect) and (version, target) != (2, "google"):
        own = []
    assert seals(sent[-1]) == own


@pytest.mark.full
@pytest.mark.parametrize("version", VERSIONS, ids="v{}".format)
@pytest.mark.parametrize("way", ["to", "from"])
def test_a_hop_to_or_from_mistral_is_read_by_the_client(version, way, opencode, make_provider, start_proxy):
    client, mistral, other = opencode(version), make_provider(), make_provider()
    write_files(client.project, {"a.txt": "alpha\n"})
    model, name = "mistral-medium-latest", "mistral" if way == "from" else "other"
    thinking = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]}]
    call = {"index": 0, **chat_call("abcDEF123", "read", encode(client.read("a.txt")[1]).decode())}

    def as_mistral(*deltas, reason):
        choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": reason}]
        return Raw([b"data: %s\n\n" % encode({"choices": [{"index": 0} | choice]}) for choice in choices])

    def at_mistral(received):
        if received.is_title:
            return Say("Title")
        if not received.results:
            return as_mistral({"content": thinking}, {"tool_calls": [call]}, reason="tool_calls")
        return (
            quota(3600) if way == "from" else as_mistral({"content": thinking}, {"content": "Read it."}, reason="stop")
        )

    def elsewhere(received):
        return Say("Read it.") if len(received.results) > 1 else Say("Again.", "Hmm.", [client.read("a.txt")])

    mistral.script = at_mistral
    strict = Strict("groq", elsewhere)
    other.script = strict if way == "from" else lambda received: quota(3600)
    config = {
        "providers": {"mistral": {"base_url": mistral.url}, "other": strict.target.host(other)},
        "profiles": {
            model: {"provider": "mistral", "model": model, "fallback": ["m"]},
            "m": {"provider": "other", "model": "m", "fallback": [model]},
        },
        "privacy": {"minimum": "unknown"},
    }
    proxy = start_proxy(config, env={"MISTRAL_API_KEY": "k"})
    url = f"{proxy.url}/{name}/v1"
    built_in = {"provider": {"mistral": {"options": {"baseURL": url, "apiKey": "k"}}}, "model": f"mistral/{model}"}

    run = client.run("Read a.txt", url, "m", config=built_in if way == "from" else None, timeout=90)

    assert strict.refusals == []
    assert (run.returncode, "Read it." in run.stdout) == (0, True), run.stdout + run.stderr
