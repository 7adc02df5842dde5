"""Where a fresh home of the real OpenCode sends its first prompt, by each way in that tokenweir offers."""

import contextlib
import json
import re
import subprocess

import pytest

from tests.support.fleets import GLM
from tests.support.launch import Launcher
from tests.support.opencode import VERSIONS
from tests.support.provider import Say
from tests.support.proxy import COMMAND, PATIENCE, Proxy
from tests.support.scratch import write_files
from tests.support.terminal import needs_tmux, terminal
from tokenweir.config.loading import Sources
from tokenweir.config.paths import PACKAGE
from tokenweir.opencode.wiring.plan import PLUGIN_FOLDER
from tokenweir.opencode.wiring.snippet import snippet
from tokenweir.profiles.catalog import EXTRACT, Listing
from tokenweir.snapshot.snapshot import load_snapshot

USUAL_ORIGIN = "http://127.0.0.1:8437"
PICKED = ".local/state/opencode/model.json"
TRAINS = "big-pickle"

each_version = pytest.mark.parametrize("version", VERSIONS, ids="v{}".format)


def snippet_in(page):
    return re.search(r"```json\n(.*?)```", (PACKAGE / page).read_text(), re.DOTALL)[1]


def models(provider):
    return {received.model for received in provider.requests if received.dialect}


@contextlib.contextmanager
def way_in(way, launcher, version, *args):
    """The command that starts OpenCode, once the user has done what that way asks."""
    if way == "run":
        yield launcher.command(*args)
        return
    settings = json.loads((launcher.home / ".config/tokenweir/tokenweir.yml").read_text())
    with Proxy(launcher.home, settings, port=launcher.port):
        if way == "setup":
            subprocess.run([*COMMAND, "setup", "--yes"], env=launcher.env, check=True, capture_output=True)
        else:
            launcher.global_config(snippet_in("README.md").replace(USUAL_ORIGIN, launcher.origin))
        yield ["env", launcher.program, *args, *["--standalone"] * (version == 2)]


def first_prompt(way, launcher, version, after_setup=lambda: None):
    with way_in(way, launcher, version, "run", "hello") as command:
        after_setup()
        run = subprocess.run(
            command,
            cwd=launcher.project,
            env=launcher.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=3 * PATIENCE,
        )
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.full
@needs_tmux
@each_version
@pytest.mark.parametrize("way", ["run", "setup"])
def test_the_terminal_starts_on_auto(version, way, opencode, provider, tmp_path):
    launcher = Launcher.of(opencode(version), provider.url)
    provider.script = lambda received: Say("All done.")
    with way_in(way, launcher, version) as command, terminal(launcher, tmp_path, command) as screen:
        screen.showing("auto (tokenweir)")
        screen.say("hello there")
        screen.showing("All done.")
    assert models(provider) == {GLM}


@pytest.mark.full
@each_version
@pytest.mark.parametrize("way", ["run", "setup", "snippet"])
@pytest.mark.parametrize("key", [{}, {"OPENCODE_API_KEY": "zen-key"}], ids=["keyless", "keyed"])
def test_the_prompt_and_its_title_stay_within_the_floor(version, way, key, opencode, provider):
    launcher = Launcher.of(opencode(version), provider.url)
    launcher.env |= key
    first_prompt(way, launcher, version)
    assert models(provider) == {GLM}


@pytest.mark.full
@each_version
@pytest.mark.parametrize("way", ["run", "setup"])
def test_a_user_with_another_providers_key_starts_there(version, way, opencode, provider, make_provider):
    launcher, anthropic = Launcher.of(opencode(version), provider.url), make_provider()
    launcher.configure({"providers": {"anthropic": {"base_url": anthropic.url}}})
    launcher.env["ANTHROPIC_API_KEY"] = "their-key"
    first_prompt(way, launcher, version)
    assert models(anthropic)
    assert not models(provider)


@pytest.mark.full
@each_version
@pytest.mark.parametrize("way", ["run", "setup"])
def test_a_user_with_googles_key_is_routed_in_its_own_format(version, way, opencode, provider, make_provider):
    launcher, google = Launcher.of(opencode(version), provider.url), make_provider()
    launcher.configure({"providers": {"google": {"base_url": google.url}}})
    launcher.env["GOOGLE_GENERATIVE_AI_API_KEY"] = "their-key"
    first_prompt(way, launcher, version)
    sent = {(received.dialect, received.headers.get("x-goog-api-key")) for received in google.requests}
    assert sent == {("gemini", "their-key")}
    status = subprocess.run([*COMMAND, "status"], env=launcher.env, check=True, capture_output=True, text=True).stdout
    assert "google/" in status
    assert "Not pruned" not in status


@pytest.mark.full
@each_version
@pytest.mark.parametrize("name", ["nas", "anthropic"])
def test_after_setup_a_project_starts_on_its_own_provider(version, name, opencode, provider, make_provider):
    launcher, own = Launcher.of(opencode(version), provider.url), make_provider()
    entry = {"options": {"baseURL": own.url, "apiKey": "their-key"}}
    if name == "nas":
        entry |= {"npm": "@ai-sdk/openai-compatible", "models": {"coder": {}}}
    write_files(launcher.project, {"opencode.json": {"provider": {name: entry}}})
    first_prompt("setup", launcher, version)
    assert models(own)
    assert not models(provider)


@pytest.mark.full
@each_version
@pytest.mark.parametrize("way", ["run", "setup"])
def test_a_pick_stands_even_if_made_after_setup(version, way, opencode, provider):
    launcher = Launcher.of(opencode(version), provider.url)
    pick = {PICKED: {"recent": [{"providerID": "opencode", "modelID": TRAINS}]}}
    first_prompt(way, launcher, version, lambda: write_files(launcher.home, pick))
    assert {received.model for received in provider.requests if not received.is_title} == {TRAINS}


@pytest.mark.full
@pytest.mark.parametrize(
    ("picked", "served"),
    [("gone-free", GLM), ("retired-free", GLM), ("paid", GLM), (TRAINS, TRAINS)],
)
def test_a_pick_stands_only_while_zen_offers_it(picked, served, opencode, provider):
    launcher = Launcher.of(opencode(1), provider.url)
    facts = {"cost": {"input": 0, "output": 0}, "limit": {"context": 200_000, "output": 8000}, "tool_call": True}
    listed = {
        name: {"id": name, "name": name, "release_date": "2026-01-01"} | facts
        for name in (TRAINS, "retired-free", "paid")
    }
    listed["retired-free"]["status"] = "deprecated"
    listed["paid"]["cost"] = {"input": 1, "output": 1}
    zen = {"id": "opencode", "name": "Zen", "env": [], "npm": "@ai-sdk/openai-compatible", "models": listed}
    files = {
        PICKED: {"recent": [{"providerID": "opencode", "modelID": picked}]},
        ".cache/opencode/models.json": {"opencode": zen},
    }
    first_prompt("setup", launcher, 1, lambda: write_files(launcher.home, files))
    assert {received.model for received in provider.requests if not received.is_title} == {served}


@pytest.mark.full
@each_version
@pytest.mark.parametrize("way", ["run", "setup"])
def test_a_default_profile_is_where_the_first_prompt_goes(version, way, opencode, provider, make_provider):
    launcher, nas = Launcher.of(opencode(version), provider.url), make_provider()
    profiles = {"mine": {"provider": "nas", "model": "coder", "retention": "local"}}
    launcher.configure({"providers": {"nas": {"base_url": nas.url}}, "profiles": profiles, "default_profile": "mine"})
    first_prompt(way, launcher, version)
    assert (models(nas), models(provider)) == ({"coder"}, set())


@pytest.mark.full
@each_version
def test_a_resumed_session_stays_on_auto(version, opencode, provider):
    launcher = Launcher.of(opencode(version), provider.url)
    assert launcher.run("run", "hello").returncode == 0
    assert launcher.run("run", "--continue", "go on").returncode == 0
    assert b"hello" in provider.requests[-1].raw
    assert b"go on" in provider.requests[-1].raw
    assert models(provider) == {GLM}


@pytest.mark.full
def test_a_gateway_named_in_the_environment_after_setup_gets_its_key(opencode, provider, make_provider):
    launcher, gateway = Launcher.of(opencode(1), provider.url), make_provider()
    launcher.env["ANTHROPIC_API_KEY"] = "gateway-key"
    first_prompt("setup", launcher, 1, lambda: launcher.env.update(ANTHROPIC_BASE_URL=gateway.url))
    assert {received.headers["x-api-key"] for received in gateway.requests} == {"gateway-key"}


@pytest.mark.parametrize(("page", "token"), [("README.md", ""), ("docs/docker.md", "{env:TOKENWEIR_TOKEN}")])
def test_the_docs_give_the_snippet_that_the_proxy_gives(page, token):
    registry = load_snapshot(Sources(None)).registry
    assert json.loads(snippet_in(page)) == snippet(registry, USUAL_ORIGIN, token)


def test_the_plugin_knows_the_key_variables_of_the_shipped_catalogue():
    listings = map(Listing, EXTRACT.read_bytes().splitlines())
    expected = {listing.id: list(listing.key_env) for listing in listings if listing.key_env}
    assert json.loads((PLUGIN_FOLDER / "key-variables.json").read_text()) == expected
