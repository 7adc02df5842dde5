import json
from datetime import date

import pytest
from typer.testing import CliRunner

from tests.support.fleets import GLM
from tests.support.provider import Fail, ScriptedProvider
from tests.support.scratch import free_port, write_files
from tokenweir.cli.main import app
from tokenweir.profiles.catalog import EXTRACT
from tokenweir.profiles.catalog_cache import catalog_time, store_catalog

GLOBAL, PROJECT = ".config/opencode/opencode.jsonc", "project/opencode.json"
SETTINGS, TERMS = ".config/tokenweir/tokenweir.yml", ".config/tokenweir/retention.yml"
FRESH_TERMS = [
    {"provider": name, "class": "zero-retention", "date": str(date.today())} for name in ("opencode", "groq")
]
LOCKED = {"permission": {"edit": "deny"}}


def tokenweir(*args):
    return CliRunner().invoke(app, list(args), catch_exceptions=False)


def profile(**fields):
    return {SETTINGS: {"profiles": {"mine": {"provider": "opencode", "model": GLM} | fields}}}


def findings(fails=True):
    result = tokenweir("doctor", "--json")
    report = json.loads(result.stdout)
    assert result.exit_code == (not report["ok"]) == any(finding["fails"] for finding in report["findings"])
    return [finding for finding in report["findings"] if finding["fails"] == fails]


@pytest.fixture(scope="module")
def listener():
    """Answers doctor as a running proxy does, but tells nothing of its own settings."""
    server = ScriptedProvider()
    server.pages = {"/healthz": {"name": "tokenweir"}, "/status/lease": Fail(503)}
    yield server
    server.close()


@pytest.fixture
def set_up(home, listener, monkeypatch):
    write_files(home, {TERMS: FRESH_TERMS, "project/README": ""})
    monkeypatch.chdir(home / "project")
    monkeypatch.setenv("TOKENWEIR_PORT", str(listener.port))
    tokenweir("setup", "--yes", "--agents")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_agents_description_may_hold_a_blank_line(set_up, home, newline):
    text = "---\ndescription: >-\n  Reviews: code.\n\n  And more.\nmode: subagent\n---\n"
    write_files(home, {"project/.opencode/agent/a.md": text.replace("\n", newline)})
    assert findings() == []


def test_a_user_of_run_alone_has_nothing_to_fix(home, monkeypatch):
    write_files(home, {TERMS: FRESH_TERMS})
    monkeypatch.chdir(home)
    monkeypatch.setenv("TOKENWEIR_PORT", str(free_port()))
    assert findings() == []
    assert any("only when `tokenweir run`" in note["problem"] for note in findings(fails=False))


def test_a_proxy_too_old_to_restart_by_itself_is_named(set_up, listener, monkeypatch):
    monkeypatch.setitem(listener.pages, "/status/lease", {"upstreams": {}, "settings": {}})
    assert any("older tokenweir; restart it" in finding["problem"] for finding in findings())


def test_it_passes_once_set_up_spends_nothing_and_notes_when_the_proxy_stops(start_proxy, provider):
    proxy = start_proxy()
    before = proxy.cli("doctor")
    assert (before.returncode, "fix: run `tokenweir setup`" in before.stdout) == (1, True)
    proxy.cli("setup", "--yes", "--agents")
    after = proxy.cli("doctor")
    assert (after.returncode, after.stdout.splitlines()[-1]) == (0, "All is well."), after.stdout + after.stderr
    assert provider.requests == []
    proxy.stop()
    assert f"note  proxy: nothing is listening at {proxy.url}; it starts with OpenCode" in proxy.cli("doctor").stdout


@pytest.mark.parametrize(
    ("files", "check", "words"),
    [
        ({PROJECT: '{"a": '}, "config", "opencode.json: line 1"),
        ({SETTINGS: {"roles": {"biuld": GLM}}}, "references", "`roles` names `biuld`"),
        ({SETTINGS: {"guards": {"step_caps": {"explor": 5}}}}, "references", "`guards.step_caps` names `explor`"),
        ({PROJECT: {"plugin": ["@cortexkit/opencode-magic-context@latest"]}}, "pruners", "magic-context"),
        ({SETTINGS: "prot: 1"}, "config", "did you mean `port`"),
        ({"project/.opencode/agent/a.md": "---\nmode: [\n---\n"}, "config", "a.md"),
        ({PROJECT: {"provider": {"opencode": {"options": {"baseURL": "http://nas/v1"}}}}}, "routing", PROJECT),
        ({PROJECT: {"providers": {"opencode": {"settings": {"baseURL": "http://nas/v1"}}}}}, "routing", PROJECT),
        ({PROJECT: {"provider": {"x": {"options": {"baseURL": "http://localhost:8437/v1"}}}}}, "routing", "port 8437"),
        ({GLOBAL: {"agent": {"plan": {"model": "openai/gpt-5.5"}}}}, "routing", "agent `plan` is pinned"),
        (
            {"project/.opencode/agents/a.md": "\ufeff---\r\ndescription: a: b\r\nmodel: openai/gpt-5.5\r\n---\r\n"},
            "routing",
            "agent `a`",
        ),
        ({".opencode/opencode.json": {"model": "openai/gpt-5.5"}}, "routing", "`model` is pinned"),
        ({SETTINGS: {"token": "sesame"}}, "routing", "access token"),
        ({GLOBAL: {"agent": {"a": {"prompt": "{file:./gone.txt}"}}}}, "references", "agent.a.prompt names the file"),
        ({GLOBAL: {"provider": {"opencode": {"options": {"apiKey": "{env:UNSET_KEY}"}}}}}, "references", "UNSET_KEY"),
        ({PROJECT: {"plugin": [["./gone.js", {}]]}}, "references", "./gone.js"),
        ({PROJECT: {"instructions": ["README", "GONE.md", "docs/*.md"]}}, "references", "GONE.md"),
        ({GLOBAL: {"mcp": {"m": {"command": ["no-such-program"]}}}}, "references", "no-such-program"),
        ({GLOBAL: {"default_agent": "nobody"}}, "references", "`nobody`"),
        ({GLOBAL: {"model": "opencode/no-such-model"}}, "references", "no-such-model"),
        ({GLOBAL: {"variant": "high"}}, "ignored keys", "top-level `variant`"),
        ({GLOBAL: {"agent": {"plan": {"variant": "max"}}}}, "ignored keys", "agent `plan`"),
        ({GLOBAL: {"permission": {"edit": "ask"}, "agent": {"explore": LOCKED}}}, "permissions", "`plan`"),
        ({GLOBAL: {"permission": "allow", "agent": {"plan": LOCKED}}}, "permissions", "`explore`"),
        ({GLOBAL: {"compaction": {"prune": True}}}, "pruners", "compaction.prune"),
        ({PROJECT: {"plugin": ["@tarquinen/opencode-dcp@latest"]}}, "pruners", "opencode-dcp"),
        (profile(fallback=["groq/some-model"]), "keys", "GROQ_API_KEY"),
        (profile(fallback=["nowhere"]), "fallbacks", "`nowhere`"),
        (profile(retention="retained", verified="2020-01"), "retention", "2020-01"),
        (profile(model="gone-free", verified=str(date.today())), "catalogue", "not in the catalogue"),
        (profile(limits={"context": 9_000_000}), "catalogue", "limits.context 9,000,000"),
        (profile(effort={"levels": ["minimal"]}), "catalogue", "effort levels [minimal]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_fails_its_own_check_with_a_fix(set_up, home, files, check, words):
    write_files(home, files)
    [finding] = findings()
    assert (finding["check"], words in finding["problem"], bool(finding["fix"])) == (check, True, True), finding


@pytest.mark.parametrize(
    "files",
    [
        {GLOBAL: {"model": "opencode/auto", "agent": {"plan": {"model": f"opencode/{GLM}", "variant": "max"}}}},
        {GLOBAL: {"permission": {"edit": "ask"}, "agent": {"plan": LOCKED, "explore": {"disable": True}}}},
        {GLOBAL: {"compaction": {"prune": True}}, SETTINGS: {"prune": {"mode": "off"}}},
        {GLOBAL: {"instructions": ["CONTRIBUTING.md"], "mcp": {"m": {"command": ["{env:UNSET}"], "enabled": False}}}},
        {GLOBAL: {"agent": 3, "provider": {"opencode": {"models": []}}, "plugin": [None, []], "mcp": {"m": 1}}},
        {".local/share/opencode/auth.json": {"groq": {"type": "api", "key": "k"}}} | profile(fallback=["groq/m"]),
        profile(limits={"context": 50_000}),
    ],
)
def test_sound_configs_pass(set_up, home, files):
    write_files(home, files)
    assert findings() == []


@pytest.mark.parametrize(
    ("change", "words"), [({"withdrawn": True}, "withdrawn"), ({"cost": {"input": 1, "output": 1}}, "no longer free")]
)
def test_drift_of_a_shipped_profile_fails_only_when_it_is_used(set_up, home, change, words):
    lines = [line.split("\t") for line in EXTRACT.read_text().splitlines()]
    zen = next(line for line in lines if json.loads(line[0])["id"] == "opencode")
    models = json.loads(zen[1])
    zen[1] = json.dumps(models | {GLM: models[GLM] | change})
    store_catalog("\n".join(map("\t".join, lines)).encode(), catalog_time() + 1)
    assert findings() == []
    assert any(words in note["problem"] and GLM in note["problem"] for note in findings(fails=False))
    write_files(home, {GLOBAL: {"model": f"opencode/{GLM}"}})
    assert any(words in failure["problem"] for failure in findings())


def test_old_terms_that_nothing_uses_are_a_note(set_up, home):
    write_files(home, {TERMS: [{"provider": "opencode", "class": "retained", "date": "2020-02-31"}]})
    assert findings() == []
    assert "retention" in {note["check"] for note in findings(fails=False)}


def test_a_config_folder_named_by_a_variable_is_checked(set_up, home, monkeypatch):
    write_files(home, {"work/opencode.json": {"provider": {"opencode": {"options": {"baseURL": "http://nas/v1"}}}}})
    monkeypatch.setenv("OPENCODE_CONFIG_DIR", str(home / "work"))
    [finding] = findings()
    assert "work/opencode.json overrides the baseURL" in finding["problem"]


def test_an_address_variable_that_the_setup_overrides_fails(set_up, home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    write_files(home, {GLOBAL: {"model": "opencode/auto"}})
    tokenweir("setup", "--yes")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://nas/v1")
    [finding] = findings()
    assert finding["problem"].startswith("OPENAI_BASE_URL names an address")


@pytest.mark.full
def test_a_proxy_that_reads_other_files_fails(start_proxy, home, provider, monkeypatch):
    monkeypatch.setenv("TOKENWEIR_PORT", str(start_proxy().port))
    gateway = {"provider": {"groq": {"options": {"baseURL": provider.url}}}}
    write_files(home, {GLOBAL: gateway, SETTINGS: {"privacy": {"minimum": "local"}}})
    address, settings = (finding["problem"] for finding in findings() if finding["check"] == "proxy")
    assert "another address for `groq`" in address
    assert "privacy" in settings


@pytest.mark.parametrize(
    ("minimum", "config", "fails"),
    [("local", {}, True), ("local", {"disabled_providers": ["openai"]}, False), ("zero-retention", {}, False)],
)
def test_a_login_that_goes_directly_fails_a_local_privacy_floor(home, monkeypatch, minimum, config, fails):
    files = {SETTINGS: {"privacy": {"minimum": minimum}}, ".config/opencode/opencode.json": config}
    write_files(home, files | {".local/share/opencode/auth.json": {"openai": {"type": "oauth"}}})
    monkeypatch.chdir(home)
    monkeypatch.setenv("TOKENWEIR_PORT", str(free_port()))
    assert any("cannot refuse its models" in finding["problem"] for finding in findings()) == fails
