"""The real OpenCode, versions 1 and 2, working through the proxy against a scripted provider."""

import re

import pytest

from tests.support.opencode import VERSIONS
from tests.support.provider import Say, quota
from tests.support.requests import DIALECTS, source
from tests.support.scratch import write_files

READS = 44
FREE_READS = 56  # a free model's first cut comes later
SPENT_AT_STEP = 41  # after the first cut, which waits until it pays for the cache that it loses
HOURS = 3600
BUG, FIX = "return sum(prices) - 1", "return sum(prices)"
ZEN_FIRST, ZEN_SECOND = "glm-5.3-flash-free", "deepseek-v4.1-flash-free"
TIERS = {"plan": "max", "build": "high", "subagent": "medium", "explore": "low", "title": "minimal"}

each_version = pytest.mark.parametrize("version", VERSIONS, ids="v{}".format)
each_dialect = pytest.mark.parametrize("dialect", DIALECTS)


def tiers_in(dialect):
    return TIERS | ({"plan": "xhigh"} if dialect == "gemini" else {})  # Google has no `max`


def two_profiles(provider, dialect):
    def profile(name, **fields):
        effort = {"levels": list(tiers_in(dialect).values())}
        usual = {"provider": "lab", "model": f"{name}-model", "retention": "zero-retention"}
        return usual | {"effort": effort, "roles": tiers_in(dialect)} | fields

    return {
        "providers": {"lab": {"base_url": provider.url, "dialect": dialect}},
        "profiles": {"first": profile("first", fallback=["second"]), "second": profile("second")},
    }


def thought(step):
    return f"Step {step}: nothing so far explains the total, so the next module is worth a look. " * 6


def steps_done(received, reads):
    """Folded steps leave no result, so the latest one says how far the task is."""
    if not received.results:
        return 0
    module = re.search(r"value_(\d+)_0 ", received.results[-1])
    return int(module[1]) + 1 if module else reads + 1


def coding_task(client, spent_model, reads=READS):
    """Reads every module and then fixes the bug. Part way, `spent_model` runs out of quota."""
    modules = {f"src/module_{step}.py": source(step, lines=110) for step in range(reads)}
    write_files(client.project, modules | {"total.py": f"def total(prices):\n    {BUG}\n"})
    calls = [*map(client.read, modules), client.edit("total.py", BUG, FIX)]

    def script(received):
        step = steps_done(received, reads)
        if received.is_title:
            return Say("Fix the total")
        if received.model == spent_model and step >= SPENT_AT_STEP:
            return quota(5 * HOURS)
        return Say(reasoning=thought(step), calls=[calls[step]]) if step < len(calls) else Say("The total is fixed.")

    return script


def main_requests(provider):
    return [received for received in provider.requests if not received.is_title]


def assert_task_done_across_a_failover(client, run, provider, first, second, reads=READS):
    assert run.returncode == 0, run.stdout + run.stderr
    assert "The total is fixed." in run.stdout
    assert (client.project / "total.py").read_text() == f"def total(prices):\n    {FIX}\n"

    sent = main_requests(provider)
    expected = [(first, step) for step in range(SPENT_AT_STEP + 1)]
    expected += [(second, step) for step in range(SPENT_AT_STEP, reads + 2)]
    assert [(received.model, steps_done(received, reads)) for received in sent] == expected
    assert {received.effort for received in sent} == {"high"}

    assert "[Pruned " in sent[-1].results[0]
    assert source(0).splitlines()[50].encode() not in sent[-1].raw
    assert sent[-1].calls[-1][0] == "edit"
    assert all(f"module_{step}.py".encode() in sent[-1].raw for step in range(reads))
    for step, received in enumerate(sent[1 : SPENT_AT_STEP + 1]):
        assert source(step, lines=110).splitlines()[-1] in received.results[-1]


@each_version
@each_dialect
def test_a_coding_task_is_pruned_tiered_and_survives_a_spent_quota(version, dialect, opencode, provider, start_proxy):
    client, proxy = opencode(version), start_proxy(two_profiles(provider, dialect))
    provider.script = coding_task(client, "first-model")

    run = client.run("Fix the total", f"{proxy.url}/v1", "first", dialect)

    assert_task_done_across_a_failover(client, run, provider, "first-model", "second-model")
    assert {received.dialect for received in provider.requests} == {dialect}
    # The URL named Zen, so the client's key and identity are not this provider's to see.
    for name, value in (header for received in provider.requests for header in received.headers.items()):
        assert not name.startswith("x-opencode-")
        assert "client-key" not in value
    # Before the failover, which drops sealed reasoning for a reason of its own.
    reasonings = main_requests(provider)[SPENT_AT_STEP].reasonings
    assert thought(1) not in reasonings
    assert thought(SPENT_AT_STEP - 1) in reasonings
    health = {route["profile"]: route["healthy"] for route in proxy.status()["routes"]}
    assert (health["first"], health["second"]) == (False, True)


@pytest.mark.full
@each_version
def test_zen_fails_over_between_the_shipped_profiles(version, opencode, provider, start_proxy):
    client, proxy = opencode(version), start_proxy()
    provider.script = coding_task(client, ZEN_FIRST, FREE_READS)

    run = client.run("Fix the total", f"{proxy.url}/v1", ZEN_FIRST, dialect=None)

    assert_task_done_across_a_failover(client, run, provider, ZEN_FIRST, ZEN_SECOND, FREE_READS)
    for received in provider.requests:
        assert received.headers["authorization"] == "Bearer public"
        assert received.headers["user-agent"].startswith("opencode/")
        assert received.headers["x-opencode-session"].startswith("ses_")


@pytest.mark.full
@each_version
@each_dialect
def test_plan_and_title_requests_get_their_tiers(version, dialect, opencode, provider, start_proxy):
    client, proxy = opencode(version), start_proxy(two_profiles(provider, dialect))
    write_files(client.project, {"notes.txt": "Nothing yet.\n"})
    provider.script = lambda received: (
        Say("A plan") if received.is_title or received.results else Say(calls=[client.read("notes.txt")])
    )

    run = client.run("Plan the work", f"{proxy.url}/v1", "first", dialect, agent="plan")

    assert run.returncode == 0, run.stdout + run.stderr
    assert [received.effort for received in main_requests(provider)] == [tiers_in(dialect)["plan"]] * 2
    # Here OpenCode itself asks for less than the tier, and that stands.
    title_effort = "none" if (version, dialect) == (2, "responses") else TIERS["title"]
    assert {received.effort for received in provider.requests if received.is_title} == {title_effort}


@pytest.mark.full
@each_version
@each_dialect
def test_subagents_get_their_tiers(version, dialect, opencode, provider, start_proxy):
    client, proxy = opencode(version), start_proxy(two_profiles(provider, dialect))
    delegations = [client.subagent("explore", "Find the total"), client.subagent("general", "Check the total")]

    def script(received):
        step = len(received.results)
        if received.is_title or b"Delegate the work" not in received.raw or step == len(delegations):
            return Say("Done")
        return Say(calls=[delegations[step]])

    provider.script = script

    run = client.run("Delegate the work", f"{proxy.url}/v1", "first", dialect)

    assert run.returncode == 0, run.stdout + run.stderr
    roles = ["build", "explore", "build", "subagent", "build"]
    assert [received.effort for received in main_requests(provider)] == [TIERS[role] for role in roles]
    status = proxy.status()
    assert [session["project"] for session in status["sessions"]] == [client.project.name] * 3
    assert [share["name"] for share in status["spending"]["all"]["by_project"]] == [client.project.name]


@pytest.mark.full
@each_version
@pytest.mark.parametrize("dialect", [*DIALECTS, pytest.param(None, id="zen")])
def test_with_every_route_spent_the_run_ends_and_says_why(version, dialect, opencode, provider, start_proxy):
    config, first, second = {}, ZEN_FIRST, ZEN_SECOND
    if dialect:
        config, first, second = two_profiles(provider, dialect), "first", "second"
        config["profiles"]["second"]["fallback"] = ["trainer"]
        config["profiles"]["trainer"] = {"provider": "lab", "model": "trainer-model", "retention": "may-train"}
    held_back = "trainer" if dialect else "big-pickle"
    client, proxy = opencode(version), start_proxy(config)
    provider.script = lambda received: quota((9 if received.model.startswith(first) else 5) * HOURS)

    # OpenCode's own retries take over a minute, so a run that retries does not end in time.
    run = client.run("Fix the total", f"{proxy.url}/v1", first, dialect, timeout=60)

    shown = run.stdout + run.stderr
    assert run.returncode == 1, shown
    assert f"- {first}: " in shown
    assert f"- {second}: " in shown
    assert f"First to return: {second}, in " in shown
    if dialect:
        assert repr(held_back) in shown.partition("privacy: {allow: [")[2]
    else:  # it shares Zen's spent quota
        assert held_back not in shown
        assert "`tokenweir fallback add`" in shown
    assert not any(received.model.startswith(held_back) for received in provider.requests)
