"""Setups that are common, but not the one that the README shows."""

import os
import subprocess
from contextlib import closing

import pytest
from typer.testing import CliRunner

from tests.proxy.in_process import InProcessProxy
from tests.support.fleets import GLM
from tests.support.proxy import COMMAND
from tests.support.scratch import free_port, write_files
from tokenweir.cli.main import app
from tokenweir.client.unrouted import record_unrouted
from tokenweir.config.loading import Sources
from tokenweir.opencode.wiring.logins import USES_A_LOGIN
from tokenweir.snapshot.snapshot import load_snapshot

SETTINGS = ".config/tokenweir/tokenweir.yml"


def test_with_upstream_the_models_are_that_servers(provider):
    provider.pages["/v1/models"] = {"data": [{"id": "my-model"}]}
    with closing(InProcessProxy({"upstream": provider.url})) as proxy:
        listed = [model["id"] for model in proxy.request("GET", "/v1/models").json()["data"]]
    assert listed[0] == "my-model"
    assert GLM not in listed


@pytest.mark.parametrize(
    ("name", "host", "retention"),
    [("llama.cpp", "127.0.0.1", "local"), ("lm-studio", "nas.lan", "local"), ("llama.cpp", "a.example", "unknown")],
)
def test_local_software_is_known_by_any_spelling(home, name, host, retention):
    write_files(home, {SETTINGS: {"providers": {name: {"base_url": f"http://{host}:9/v1"}}}})
    assert load_snapshot(Sources()).registry.find(f"{name}/any").retention == retention


def test_setup_keeps_a_hard_link(home):
    write_files(home, {".config/opencode/opencode.json": {"theme": "x"}})
    os.link(home / ".config/opencode/opencode.json", home / "dotfile.json")
    CliRunner().invoke(app, ["setup", "--yes"], catch_exceptions=False)
    assert "baseURL" in (home / "dotfile.json").read_text()


@pytest.mark.parametrize(("logins", "shown"), [([], ["openai"]), (["chatgpt"], [])])
def test_a_login_counts_as_not_pruned_only_until_it_is_listed(logins, shown):
    record_unrouted({"openai": USES_A_LOGIN})
    with closing(InProcessProxy({"logins": logins})) as proxy:
        assert [entry["route"] for entry in proxy.status()["unpruned"]] == shown


@pytest.mark.full
@pytest.mark.parametrize("words", ["profiles show mine", "profiles list", "status", "setup --print"])
def test_accents_print_in_an_ascii_locale(home, words):
    profiles = {"mine": {"provider": "ollama", "model": "modèle"}, "café": {"provider": "ollama", "model": "m"}}
    write_files(home, {SETTINGS: {"profiles": profiles, "port": free_port()}})
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    run = subprocess.run([*COMMAND, *words.split()], env=os.environ | ascii_only, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
