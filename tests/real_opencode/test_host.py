"""What the plugin gives its features, in both terminals: tools that ask first, and `/weir`."""

import shutil

import pytest

from tests.support.launch import Launcher
from tests.support.opencode import VERSIONS
from tests.support.provider import Say
from tests.support.terminal import needs_tmux, terminal
from tokenweir.opencode.wiring.plan import PLUGIN_FOLDER

pytestmark = [pytest.mark.full, pytest.mark.parametrize("version", VERSIONS, ids="v{}".format)]
FEATURES = """
import { weir } from "./weir.js"

export async function startFeatures(host) {
  await weir(host)
  await host.tool({
    name: "paint",
    description: "Paints.",
    properties: { colours: { type: "array", items: { type: "string" } }, brush: { type: "string" } },
    required: ["colours"],
    writes: true,
    describe: ({ colours }) => `use ${colours.join("\\nand ")}`,
    execute: async () => `Painted by tokenweir ${await host.tokenweir(["--version"])}`,
  })
}
"""


def paints(received):
    if received.is_title:
        return Say("A title")
    if received.results:
        return Say("All done.")
    return Say(calls=[("paint", {"colours": ["ochre", "teal"]})])


def results(provider):
    return [result for received in provider.requests for result in received.results]


@pytest.fixture
def painter(version, opencode, provider):
    """Gives a launcher whose plugin has the tool `paint`."""

    def make(config=None):
        launcher = Launcher.of(opencode(version), provider.url)
        copy = shutil.copytree(PLUGIN_FOLDER, launcher.home / ".config/opencode/tokenweir-plugin")
        (copy / "features.js").write_text(FEATURES)
        launcher.global_config({"plugin": ["./tokenweir-plugin"], "model": "opencode/auto"} | (config or {}))
        provider.script = paints
        return launcher

    return make


@needs_tmux
def test_the_user_is_shown_what_a_tool_would_do_and_weir_calls_no_model(painter, provider, tmp_path):
    with terminal(painter(), tmp_path) as screen:
        screen.showing("auto (tokenweir)")  # the model is loaded
        screen.say("paint it")
        screen.showing("paint: use ochre and teal")
        assert results(provider) == []
        screen.press("Enter")
        screen.showing("All done.")
        assert results(provider)[0].startswith("Painted by tokenweir 0.")

        requests = len(provider.requests)
        screen.say("/weir sing")
        shown = screen.showing("There is no /weir sing.")
        print(shown)

    assert shown.count("/weir sing") == 2  # in the title and the answer, and not as a message
    assert "error" not in shown.lower()
    assert len(provider.requests) == requests


@pytest.mark.parametrize(("agent", "result"), [("build", "Painted by"), ("plan", "The plan agent may not use paint")])
def test_a_tool_that_the_config_allows_is_not_asked_about_but_plan_is_refused(agent, result, painter, provider):
    run = painter({"permission": {"paint": "allow"}}).run("run", "--agent", agent, "paint it")

    assert run.returncode == 0, run.stderr
    assert result in results(provider)[0]
