"""`tokenweir profiles list | show | use`."""

import json

import pytest
from typer.testing import CliRunner

from tests.support.fleets import DEEPSEEK, GLM
from tests.support.scratch import write_files
from tokenweir.cli.main import app
from tokenweir.config.loading import Sources
from tokenweir.config.paths import PACKAGE, config_dir
from tokenweir.core.errors import TokenweirError
from tokenweir.snapshot.snapshot import load_snapshot

TRAINS, RETAINS = "big-pickle", "beam-free"
CONFIG = f"""
providers:
  nas: {{base_url: "http://127.0.0.1:9/v1"}}
profiles:
  coder:
    provider: nas
    model: coder
    retention: local
    limits: {{context: 100000}}
    effort: {{levels: [low, high]}}
    roles: {{plan: max, build: high, explore: minimal}}
    budgets: {{explore: 30000}}
    fallback: [{TRAINS}, hosted, gone, {GLM}]
  hosted: {{provider: groq, model: m, retention: zero-retention}}
roles: {{title: {DEEPSEEK}}}
"""


def run(*args):
    return CliRunner().invoke(app, ["profiles", *args], catch_exceptions=False).stdout


def data(*args):
    return json.loads(run(*args, "--json"))


def by(key, rows):
    return {row[key]: row for row in rows}


def configure(text):
    write_files(config_dir(), {"tokenweir.yml": text})
    return config_dir() / "tokenweir.yml"


def auto_starts_at():
    return load_snapshot(Sources()).chain(None).routes[0].id


def test_list_gives_each_profiles_standing():
    configure(CONFIG + "default_profile: coder")
    listed = by("id", data("list"))
    assert (listed["coder"]["retention"], listed["coder"]["price"]) == ("local", "local")
    assert [name for name, profile in listed.items() if profile["default"]] == ["coder"]


def test_list_says_why_a_profile_is_excluded():
    configure(CONFIG + "default_profile: coder")
    listed = by("id", data("list"))
    assert listed[GLM]["excluded"] is None
    assert listed[TRAINS]["excluded"] == "may-train, below privacy.minimum zero-retention"
    assert listed["hosted"]["excluded"] == "no key: set GROQ_API_KEY"


def test_list_keeps_each_profile_on_one_line():
    configure(CONFIG + "default_profile: coder")
    lines = [" ".join(line.split()) for line in run("list").splitlines()]
    assert f"{TRAINS} may-train free below privacy.minimum" in lines
    assert "coder * local local" in lines


@pytest.mark.parametrize(
    ("limits", "opencode_compacts_at"),
    [
        ({"context": 200_000, "output": 32_000}, 168_000),
        ({"context": 200_000, "output": 64_000}, 168_000),
        ({"context": 128_000, "output": 32_000}, 96_000),
        ({"context": 160_000, "input": 128_000, "output": 32_000}, 108_000),
    ],
)
def test_the_budget_is_met_a_little_before_opencode_would_compact(limits, opencode_compacts_at):
    configure(f"profiles: {{coder: {{provider: groq, model: m, limits: {json.dumps(limits)}}}}}")
    budget = by("role", data("show", "coder")["roles"])["build"]["budget"]
    assert 0.9 * opencode_compacts_at < budget < 0.98 * opencode_compacts_at


def test_show_gives_each_roles_effort_substitution_and_budget():
    configure(CONFIG)
    roles = by("role", data("show", "coder")["roles"])
    assert [roles[role]["effort"] for role in ("plan", "build", "explore")] == ["high", "high", "low"]
    assert roles["plan"]["substitution"] == "the model has no max; high is nearest"
    assert roles["build"]["substitution"] is None
    assert (roles["build"]["budget"], roles["explore"]["budget"]) == (88000, 30000)
    assert roles["title"]["goes_to"] == DEEPSEEK
    assert "plan high 88,000 the model has no max; high is nearest" in " ".join(run("show", "coder").split())


def test_show_gives_each_skipped_hop_with_its_reason():
    configure(CONFIG)
    chain = by("id", data("show", "coder")["chain"])
    assert [name for name, hop in chain.items() if not hop["skipped"]] == ["coder", GLM, DEEPSEEK]
    assert "below privacy.minimum" in chain[TRAINS]["skipped"]
    assert "not a profile or a live model" in chain["gone"]["skipped"]
    assert chain["hosted"]["skipped"] == "no key: set GROQ_API_KEY"


def test_show_uses_a_key_without_printing_it(monkeypatch):
    configure(CONFIG)
    monkeypatch.setenv("GROQ_API_KEY", "secret-key")
    assert by("id", data("show", "coder")["chain"])["hosted"]["skipped"] is None
    assert "secret-key" not in run("show", "coder", "--json")


def test_passthrough_shows_no_effort_and_no_pruning():
    configure(f"profiles: {{{GLM}: {{passthrough: true}}}}")
    shown = data("show", GLM)
    assert {role["effort"] for role in shown["roles"]} == {None}
    assert shown["prune"]["off_because"] == "passthrough is on"


@pytest.mark.parametrize("command", ["show", "use"])
def test_a_mistyped_id_gets_a_suggestion(command):
    with pytest.raises(TokenweirError, match=f"did you mean `{TRAINS}`"):
        run(command, "big-pickel")


def test_a_folder_of_kit_profiles_loads_whole():
    profile = {
        "$schema": "./schema.json",
        "id": "kit",
        "provider": "opencode",
        "model": "kit-free",
        "retention": "zero-retention",
        "limits": {"context": 1000},
        "supports": {"toolCall": True},
        "effort": {"levels": [], "default": None, "reserveShare": 0.2},
        "roles": {"plan": None},
        "prune": {"enabled": True, "keepRecentToolCalls": 5},
        "fallback": [],
    }
    files = {"kit.json": profile, "index.json": {"default": "kit"}, "schema.json": {"type": "object"}, "README.md": "#"}
    write_files(config_dir() / "profiles" / "from the kit", files)
    assert {"kit", "index", "schema"} & by("id", data("list")).keys() == {"kit"}
    assert data("show", "kit")["roles"][0]["budget"] == 800


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "default_profile: NEW\n"),
        ("# only a comment", "# only a comment\ndefault_profile: NEW\n"),
        ("---\n", "---\ndefault_profile: NEW\n"),
        ("port:   1  # mine\n...\n", "port:   1  # mine\ndefault_profile: NEW\n...\n"),
        ("# é\ndefault_profile:  'gone'  # why\nport: 1\n", "# é\ndefault_profile:  NEW  # why\nport: 1\n"),
        ("default_profile:  # none\nport: 1\n", "default_profile: NEW  # none\nport: 1\n"),
        ("default_profile: ~\n", "default_profile: NEW\n"),
        ("default_profile: >-\n  gone\nport: 1\n", "default_profile: NEW\nport: 1\n"),
        ("\ufeffdefaultProfile: gone\r\nport: 1\r\n", "\ufeffdefaultProfile: NEW\r\nport: 1\r\n"),
        ("\ufeffport: 1\r\n", "\ufeffport: 1\r\ndefault_profile: NEW\r\n"),
        ("  port: 1\n", "  default_profile: NEW\n  port: 1\n"),
        ('{"port": 1}', '{default_profile: NEW, "port": 1}'),
    ],
)
@pytest.mark.parametrize("times", [1, 2])
def test_use_changes_nothing_but_the_default(before, after, times):
    file = configure(before)
    for _ in range(times):
        run("use", DEEPSEEK)
    assert file.read_bytes().decode() == after.replace("NEW", DEEPSEEK)
    assert auto_starts_at() == DEEPSEEK


def test_use_keeps_every_comment_of_the_example_file():
    example = (PACKAGE / "config" / "example.yml").read_text()
    file = configure(example)
    run("use", DEEPSEEK)
    assert file.read_text() == f"{example}default_profile: {DEEPSEEK}\n"


def test_use_creates_the_file_or_writes_through_a_link(tmp_path):
    assert data("use", DEEPSEEK)["file"] == str(config_dir() / "tokenweir.yml")
    write_files(tmp_path, {"real.yml": "port: 1\n"})
    (tmp_path / "link.yml").symlink_to("real.yml")
    run("use", GLM, "--config", str(tmp_path / "link.yml"))
    assert (tmp_path / "real.yml").read_text() == f"port: 1\ndefault_profile: {GLM}\n"
    assert auto_starts_at() == DEEPSEEK


@pytest.mark.parametrize("name", [TRAINS, "nas/unheard-of"])
def test_use_needs_yes_where_code_may_be_trained_on(name):
    text = 'providers: {nas: {base_url: "https://nas.example/v1"}}\n'
    file = configure(text)
    with pytest.raises(TokenweirError, match=r"--yes to accept that and add it to privacy\.allow"):
        run("use", name)
    assert file.read_text() == text
    assert data("use", name, "--yes")["added_to_privacy_allow"]
    assert auto_starts_at() == name
    assert not data("use", name, "--yes")["added_to_privacy_allow"]


def test_use_says_when_auto_will_skip_the_default():
    assert "`auto` skips it: retained, below privacy.minimum" in run("use", RETAINS)
    assert auto_starts_at() == GLM


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("privacy:\n#  allow: []\n", "privacy: {allow: [NEW]}\n#  allow: []\n"),
        ("privacy:\n    minimum: local\n", "privacy:\n    allow: [NEW]\n    minimum: local\n"),
        ("privacy: {allow: []}\n", "privacy: {allow: [NEW]}\n"),
        ("privacy:\n  allow: [a]  # why\n", "privacy:\n  allow: [a, NEW]  # why\n"),
        ("privacy:\n  allow: a, b\n", "privacy:\n  allow: [a, b, NEW]\n"),
        ("privacy:\n  allow:\n  - a  # why\n", "privacy:\n  allow:\n  - a  # why\n  - NEW\n"),
    ],
)
def test_yes_adds_to_the_allow_list_as_it_is_typed(before, after):
    file = configure(before)
    run("use", TRAINS, "--yes")
    assert file.read_text() == f"{after}default_profile: NEW\n".replace("NEW", TRAINS)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"default_profile: &usual {GLM}\nroles: {{title: *usual}}\n".encode(), "cannot be edited safely"),
        (b"port: [", "not valid YAML"),
        ("port: 1 # é".encode("latin-1"), "save it as UTF-8"),
    ],
)
def test_a_file_that_cannot_be_edited_is_left_alone(content, cause):
    file = configure(content)
    with pytest.raises(TokenweirError, match=f"tokenweir.yml.*{cause}"):
        run("use", DEEPSEEK)
    assert file.read_bytes() == content


def test_use_says_when_a_variable_outranks_the_file(monkeypatch):
    monkeypatch.setenv("TOKENWEIR_DEFAULT_PROFILE", GLM)
    assert "TOKENWEIR_DEFAULT_PROFILE outranks the file" in run("use", DEEPSEEK)


def test_a_name_in_full_width_letters_still_matches():
    provider = "".join(chr(ord(letter) + 0xFEE0) for letter in "opencode")
    write_files(config_dir(), {"retention.yml": f"- {{provider: {provider}, class: may-train}}"})
    assert data("show", GLM)["retention"] == "may-train"


def test_a_date_in_another_order_gets_the_form_to_use():
    configure(f"profiles: {{{GLM}: {{verified: 04/11/2026}}}}")
    with pytest.raises(TokenweirError, match="verified: write the year first, such as 2026-11-04"):
        run("list")


@pytest.mark.parametrize("command", [[], ["list"], ["show"], ["use"]])
def test_help_has_an_example(command):
    assert "Example: tokenweir profiles" in run(*command, "--help")
