"""Every subcommand of `/weir` that the proxy answers, and `ask`, in both terminals."""

import time

import pytest

from tests.support.fleets import DEEPSEEK, GLM
from tests.support.launch import Launcher
from tests.support.opencode import VERSIONS
from tests.support.provider import Say
from tests.support.terminal import needs_tmux, terminal

pytestmark = [pytest.mark.full, needs_tmux, pytest.mark.parametrize("version", VERSIONS, ids="v{}".format)]
QUESTION = """why  "two  spaces" isn't $1?"""
SAID = {
    "status": "Last answered by",
    "models": "The best free models",
    "mode lean": "Pruning: lean",
    "race 2": "Race: up to 2",
    "race many": "There is no race",
    "cuts": "No cut so far",
    "reset": "No cooldown to clear",
    f"use {DEEPSEEK}": "From its next request",
}


def test_each_subcommand_answers_and_only_ask_calls_a_model(version, opencode, provider, tmp_path):
    launcher = Launcher.of(opencode(version), provider.url)
    launcher.global_config({"model": f"opencode/{GLM}", "permission": {"*": "allow"}})
    shell = {1: "bash", 2: "shell"}[version]

    def script(received):
        if received.is_title:
            return Say("A title")
        if "two  spaces" not in str(received.body):
            return Say(f"Hello from {received.model[:4]}.")
        if received.results:
            return Say("Because of the tabs.")
        return Say(calls=[(shell, {"command": "echo changed > made.txt", "description": "Write"})])

    def type_in(screen, typed, expected):
        screen.say(typed)
        print(screen.showing(expected))
        screen.press("Escape")  # a long answer is in a dialog
        time.sleep(0.7)  # or the next key would be read as Alt and that key

    provider.script = script
    with terminal(launcher, tmp_path) as screen:
        screen.showing("GLM")
        type_in(screen, "greet me", f"Hello from {GLM[:4]}.")
        screen.showing("A title")
        requests = len(provider.requests)
        for typed, expected in SAID.items():
            type_in(screen, f"/weir {typed}", expected)
        assert len(provider.requests) == requests

        type_in(screen, f"/weir ask {QUESTION}", "Because of the tabs.")
        asked = provider.requests[requests].body
        type_in(screen, "and again", f"Hello from {DEEPSEEK[:4]}.")

    assert QUESTION in asked["messages"][-1]["content"]
    assert {tool["function"]["name"] for tool in asked["tools"]} == {"read", "grep", "glob", shell}
    assert not (launcher.project / "made.txt").exists()
    assert "tabs" not in str(provider.requests[-1].body["messages"][1:])
