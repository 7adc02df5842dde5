"""The real OpenCode in each dialect, failing over in mid-task to a strict provider of each dialect."""

import pytest

from tests.support.fleets import chain_of
from tests.support.opencode import VERSIONS
from tests.support.provider import Say, quota
from tests.support.requests import DIALECTS
from tests.support.scratch import write_files
from tests.support.strict import Strict, seals
from tests.support.wire import seal

BUG, FIX = "return sum(prices) - 1", "return sum(prices)"


@pytest.mark.full
@pytest.mark.parametrize("version", VERSIONS, ids="v{}".format)
@pytest.mark.parametrize("target", ["mistral", "openai-responses", "anthropic"], ids="to_{}".format)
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
    assert seals(sent[-1]) == ([] if "chat" in (dialect, strict.target.dialect) else own)
