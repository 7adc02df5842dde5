import json
import re
from contextlib import closing

import pytest

from tests.support.fleets import DEEPSEEK, GLM, answered_by, route_in
from tests.support.provider import quota
from tests.support.requests import User, request
from tokenweir.config.loading import Sources
from tokenweir.config.paths import PACKAGE
from tokenweir.snapshot.snapshot import load_snapshot
from tokenweir.store.records import AttemptRow
from tokenweir.store.store import Store

BODY = request("chat", [User("hello")], model=GLM)


def test_status_shows_a_countdown_and_reset_clears_it_in_the_running_proxy(start_proxy, provider):
    proxy = start_proxy({"token": "sesame"}, env={"COLUMNS": "200"})
    token = {"x-tokenweir-token": "sesame"}
    provider.queue(quota(7200))
    assert answered_by(proxy.post(BODY, headers=token)) == DEEPSEEK
    lines = proxy.cli("status").stdout.splitlines()
    assert ["Route", "State"] in [line.split()[:2] for line in lines]
    line = next(line for line in lines if GLM in line)
    assert "quota spent" in line
    assert re.search(r"2h 0m|1h 5\dm", line)
    assert proxy.cli("reset", GLM).stdout == "Cleared 1 cooldown.\n"
    assert answered_by(proxy.post(BODY, session="ses_2", headers=token)) == GLM


def test_a_loss_is_called_a_loss_and_its_causes_are_shown(start_proxy):
    proxy = start_proxy()
    proxy.stop()
    row = AttemptRow(1, "ses_1", None, "build", GLM, GLM, tokens_saved=-1500, removed_steps=2000, failed_edits=2)
    with closing(Store(proxy.home / ".local/share/tokenweir/tokenweir.db")) as store:
        store.add_attempt(row)
    shown = proxy.cli("status").stdout
    assert "a loss of 1,500 tokens" in shown
    assert "Tokens not sent: steps 2,000." in shown
    assert "Calls that made up for a cut: failed edits 2." in shown


def test_the_running_proxy_suggests_a_name_when_reset_gets_a_mistyped_one(start_proxy):
    unknown = start_proxy({"token": "sesame"}).cli("reset", "big-pickel")
    assert (unknown.returncode, "did you mean `big-pickle`" in unknown.stderr) == (1, True)


def test_both_work_on_the_stored_state_while_the_proxy_is_down(start_proxy, provider):
    proxy = start_proxy()
    provider.queue(quota())
    proxy.post(BODY)
    proxy.stop()
    stored = json.loads(proxy.cli("status", "--json").stdout)
    assert not route_in(stored, GLM)["healthy"]
    assert "no proxy is running" in stored["warnings"][0]
    proxy.cli("reset")
    proxy.start()
    assert route_in(proxy.status(), GLM)["healthy"]


@pytest.mark.parametrize(
    ("example", "model", "role", "expected"),
    [
        ("zen-then-elsewhere", GLM, "build", [GLM, DEEPSEEK, "cerebras/gpt-oss-120b", "ollama/qwen3-coder:30b"]),
        ("local-tiers", "builder", "title", ["tiny", "builder"]),
        ("several-hosts", "coder", "build", ["coder", "coder@ollama", "coder@lmstudio"]),
        (
            "paid-with-fallback",
            "sonnet",
            "build",
            ["sonnet", "openrouter/anthropic/claude-sonnet-4.6", "openai/gpt-5.5"],
        ),
    ],
)
def test_each_worked_example_gives_the_chain_it_describes(example, model, role, expected):
    snapshot = load_snapshot(Sources(PACKAGE / "docs/examples" / f"{example}.yml"))
    assert [route.id for route in snapshot.chain(snapshot.registry.find(model), role).routes] == expected
