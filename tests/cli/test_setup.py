import json
import os
import plistlib
import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from tests.support.fleets import GLM
from tests.support.jsonc import documents
from tests.support.opencode import VERSIONS
from tests.support.provider import Say
from tests.support.requests import User, request
from tests.support.scratch import write_files
from tokenweir.cli.main import app
from tokenweir.config.jsonc import read_jsonc
from tokenweir.core.errors import TokenweirError
from tokenweir.profiles.catalog import EXTRACT, Listing

PROXY = "http://127.0.0.1:8437"
PLUGIN = ["./tokenweir-plugin", {"origin": PROXY}]
NAS = "http://nas.lan:11434/v1"
KEY = "sk-not-a-real-key"
KEY_VARIABLES = {name for line in EXTRACT.read_bytes().splitlines() for name in Listing(line).key_env}
BY_HAND = f"""\ufeff// Mine.
{{
\t"theme": "dark", // easy on the eyes
\t"model": "nas/coder",
\t"plugin": ["one", "two"],
\t"provider": {{
\t\t/* At home */
\t\t"nas": {{"npm": "@ai-sdk/openai-compatible", "options": {{"baseURL": "{NAS}", "apiKey": "{KEY}"}}}},
\t}},
}}
""".replace("\n", "\r\n")


@pytest.fixture(autouse=True)
def service_calls(tmp_path, monkeypatch):
    """PATH holds only stand-ins for the service managers, and no provider's key is in the environment."""
    log, folder = tmp_path / "calls", tmp_path / "bin"
    script = f'#!/bin/sh\necho "$*" >> "{log}"\n[ -z "$BUS_DOWN" ] || {{ echo "no bus" >&2; exit 1; }}\n'
    write_files(folder, {"systemctl": script, "launchctl": script, log: ""})
    for program in folder.iterdir():
        program.chmod(0o755)
    monkeypatch.setenv("PATH", os.pathsep.join([str(folder), os.environ["PATH"]]))
    for name in KEY_VARIABLES.intersection(os.environ):
        monkeypatch.delenv(name)
    return lambda: log.read_text().splitlines()


@pytest.fixture
def folder(home):
    return home / ".config/opencode"


def setup(*args, input=None):
    return CliRunner().invoke(app, ["setup", *args], input=input, catch_exceptions=False).output


def snapshot(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def rewrite(file, old, new):
    assert old.encode() in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))


def record(home):
    return read_jsonc(home / ".config/tokenweir/opencode-setup.json")


def test_a_fresh_machine_is_set_up_and_left_as_it_was(home, folder):
    setup("--yes", "--agents")
    config = read_jsonc(folder / "opencode.json")
    assert config["provider"]["opencode"]["options"] == {"baseURL": f"{PROXY}/opencode/v1"}
    assert config["plugin"] == [PLUGIN]
    assert (folder / PLUGIN[0] / "index.js").is_file()
    assert sorted(file.stem for file in (folder / "agents").iterdir()) == ["locate", "reviewer", "verify"]
    assert not any(str(home).encode() in content for content in snapshot(home).values())
    rewrite(folder / "opencode.json", '{\n  "provider"', '{\n  "$schema": "added by OpenCode",\n  "provider"')
    setup("--undo", "--yes")
    assert snapshot(home / ".config") == {}
    assert not folder.exists()


def test_what_setup_and_undo_ask_about_fits_a_small_terminal(folder):
    shown = setup("--yes")
    plugin = folder / PLUGIN[0]
    files = f"{len(snapshot(plugin))} files in {plugin}"
    assert f"Create {files}" in shown
    assert len(shown.splitlines()) < 24
    assert f"Delete {files}" in setup("--undo", "--yes")


def test_print_names_each_file_of_the_plugin(folder):
    assert f"Create {folder / PLUGIN[0] / 'index.js'}" in setup("--print")


def test_undo_leaves_the_folders_that_were_there(folder):
    (folder / "agents").mkdir(parents=True)
    setup("--yes", "--agents")
    setup("--undo", "--yes")
    assert [path.name for path in folder.iterdir()] == ["agents"]


def test_a_config_saved_while_setup_asks_is_not_overwritten(folder, monkeypatch):
    write_files(folder, {"opencode.json": "{}"})
    monkeypatch.setattr("typer.confirm", lambda *_, **__: write_files(folder, {"opencode.json": BY_HAND}))
    with pytest.raises(TokenweirError, match="was saved meanwhile"):
        setup()
    assert snapshot(folder) == {folder / "opencode.json": BY_HAND.encode()}


def entry(url, **more):
    return {"options": {"baseURL": url}} | more


def routed(folder):
    entries = read_jsonc(folder / "opencode.json").get("provider", {})
    return {name for name, entry in entries.items() if PROXY in json.dumps(entry)}


LOGINS, PICKED = ".local/share/opencode/auth.json", ".local/state/opencode/model.json"
ORGANISATION = {LOGINS: {"https://example.com": {"type": "wellknown"}}}


@pytest.mark.parametrize(
    ("providers", "variables", "files", "reason"),
    [
        ({"openai": {}}, {"OPENAI_BASE_URL": NAS}, {}, "OPENAI_BASE_URL redirects it"),
        ({"anthropic": {}}, {"ANTHROPIC_BASE_URL": NAS}, {}, "ANTHROPIC_BASE_URL redirects it"),
        ({"anthropic": {}}, {"ANTHROPIC_BASE_URL": "https://api.anthropic.com"}, {}, None),
        ({"anthropic": entry(NAS)}, {"ANTHROPIC_BASE_URL": NAS + "/other"}, {}, None),
        ({"groq": {}}, {}, ORGANISATION, "your organisation's config may redirect it"),
        ({"groq": entry(NAS)}, {}, ORGANISATION, None),
        ({"nas": entry("https://example.com/${ACCOUNT}/v1")}, {}, {}, "tokenweir has no usable address"),
        ({"ollama": entry(NAS)}, {}, {}, None),
        ({"ollama": entry(NAS)}, {"TOKENWEIR_TOKEN": "sesame"}, {}, "OpenCode would ask it for its models"),
        ({"ollama": entry(NAS, models={"coder": {}})}, {"TOKENWEIR_TOKEN": "sesame"}, {}, None),
    ],
)
def test_a_provider_that_the_proxy_would_misdirect_is_left_alone(
    home, folder, monkeypatch, providers, variables, files, reason
):
    [name] = providers
    write_files(home, files | {folder / "opencode.json": {"model": f"{name}/coder", "provider": providers}})
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    shown = setup("--yes")
    assert (name in routed(folder)) == (reason is None)
    assert reason is None or f"`{name}` does not go through tokenweir: {reason}" in shown


def test_zen_gains_no_entry_while_that_would_make_it_the_default(home, folder):
    write_files(folder, {"opencode.json": {"provider": {"nas": entry(NAS)}}})
    assert "`opencode` does not go through tokenweir: routing it could make it OpenCode's default" in setup("--yes")
    assert list(read_jsonc(folder / "opencode.json")["provider"]) == ["nas", "tokenweir"]
    write_files(home, {PICKED: {"recent": [{"providerID": "nas", "modelID": "coder"}]}})
    setup("--yes")
    assert routed(folder) == {"nas", "opencode"}


def test_entries_of_an_earlier_setup_keep_no_new_provider_out(folder, monkeypatch):
    setup("--yes")
    monkeypatch.setenv("GROQ_API_KEY", KEY)
    setup("--yes")
    assert routed(folder) == {"opencode", "groq"}


def test_a_provider_that_is_left_alone_stays_in_the_running_for_the_default(home, folder):
    write_files(home, {LOGINS: {"anthropic": {"type": "oauth"}}, folder / "opencode.json": "{}"})
    setup("--yes")
    assert "Nothing to change." in setup("--yes")
    assert (read_jsonc(folder / "opencode.json")["provider"]["anthropic"], routed(folder)) == ({}, {"opencode"})
    setup("--undo", "--yes")
    assert (folder / "opencode.json").read_text() == "{}"


def test_no_entry_joins_those_of_an_organisation_while_it_could_become_the_default(home, folder):
    write_files(home, ORGANISATION)
    setup("--yes")
    assert "provider" not in read_jsonc(folder / "opencode.json")


def test_a_variable_with_no_quotes_is_read_and_kept(folder, monkeypatch):
    text = '{"provider": {"opencode": {"options": {"timeout": {env:PATIENCE}}}}}'
    write_files(folder, {"opencode.json": text})
    monkeypatch.setenv("PATIENCE", "5000")
    setup("--yes")
    assert read_jsonc(folder / "opencode.json")["provider"]["opencode"]["options"]["timeout"] == 5000
    setup("--undo", "--yes")
    assert (folder / "opencode.json").read_text() == text
    monkeypatch.setenv("PATIENCE", '{"baseURL": "unseen"}')
    with pytest.raises(TokenweirError, match="stands for an object"):
        setup("--yes")


def test_an_address_that_the_service_could_not_read_is_named(folder, monkeypatch):
    write_files(folder, {"opencode.json": {"provider": {"nas": entry("{env:NAS}")}}})
    monkeypatch.setenv("NAS", NAS)
    assert "does not see the variable in {env:NAS}" in setup("--print", "--service")


def test_a_file_by_hand_keeps_its_form_and_comes_back_byte_for_byte(home, folder):
    file = folder / "opencode.jsonc"
    write_files(folder, {file.name: BY_HAND})
    shown = setup(input="y\n")
    assert f'~ provider.nas.options.baseURL = "{PROXY}/nas/v1"  (was "{NAS}")' in shown
    assert "+ provider.opencode.models: auto, " in shown
    text = file.read_bytes().decode()
    assert text.startswith('\ufeff// Mine.\r\n{\r\n\t"theme": "dark", // easy on the eyes\r\n')
    assert text.count("\n") == text.count("\r\n")
    assert read_jsonc(file)["plugin"] == ["one", "two", PLUGIN]
    assert record(home)["upstreams"] == {"nas": NAS}
    assert KEY not in shown + json.dumps(record(home))
    [backup] = (home / ".local/share/tokenweir/backups").iterdir()
    assert (backup.read_bytes(), backup.stat().st_mode & 0o777) == (BY_HAND.encode(), 0o600)

    once = snapshot(home)
    assert "Nothing to change." in setup()
    assert snapshot(home) == once
    setup("--undo", "--yes")
    assert snapshot(home / ".config") == {file: BY_HAND.encode()}


@pytest.mark.full
@given(
    documents(), st.sampled_from(["", '"provider": { },', '"plugin": [\n],', '"provider": {"opencode": {/* x */}},'])
)
def test_undo_restores_any_file_exactly(folder, document, empty_parts):
    text = document[1].replace("{", "{" + empty_parts, 1)
    write_files(folder, {"opencode.json": text})
    setup("--yes")
    assert read_jsonc(folder / "opencode.json")["plugin"] == [PLUGIN]
    setup("--undo", "--yes")
    assert (folder / "opencode.json").read_bytes().decode() == text


def test_undo_keeps_later_edits_even_in_a_renamed_file(folder):
    write_files(folder, {"opencode.json": '{\n  "theme": "dark"\n}\n'})
    setup("--yes", "--agents")
    file = (folder / "opencode.json").rename(folder / "opencode.jsonc")
    rewrite(file, '"dark"', '"light" /* now */')
    rewrite(file, '"options": {', '"options": {"timeout": 5,')
    rewrite(file, '"plugin": [', '"plugin": ["mine",')
    rewrite(folder / "agents/verify.md", "Fix nothing", "Be brief")
    assert "verify.md holds your own changes" in setup("--undo", "--yes")
    expected = {"theme": "light", "provider": {"opencode": {"options": {"timeout": 5}}}, "plugin": ["mine"]}
    assert read_jsonc(file) == expected
    assert "/* now */" in file.read_text()
    assert [agent.name for agent in (folder / "agents").iterdir()] == ["verify.md"]


def test_an_upstream_is_remembered_while_a_hand_edit_still_points_at_the_proxy(home, folder):
    write_files(folder, {"opencode.json": BY_HAND})
    setup("--yes")
    rewrite(folder / "opencode.json", f"{PROXY}/nas", "http://localhost:8437/nas")
    assert "you changed provider.nas.options.baseURL" in setup("--undo", "--yes")
    assert record(home)["upstreams"] == {"nas": NAS}


def test_repeating_follows_the_settings_and_still_undoes_to_the_start(home, folder, monkeypatch):
    file = folder / "opencode.json"
    write_files(folder, {file.name: BY_HAND})
    write_files(home, {".config/tokenweir/tokenweir.yml": {"profiles": {"mine": {"provider": "groq", "model": "m"}}}})
    monkeypatch.setenv("GROQ_API_KEY", KEY)
    setup("--yes")
    assert "mine" in read_jsonc(file)["provider"]["tokenweir"]["models"]
    rewrite(file, '"origin"', '"effortTool": true, "origin"')
    monkeypatch.delenv("GROQ_API_KEY")
    write_files(home, {".config/tokenweir/tokenweir.yml": {"port": 9000, "token": "sesame"}})
    setup("--yes")
    config = read_jsonc(file)
    urls = {name: entry["options"]["baseURL"] for name, entry in config["provider"].items()}
    assert urls == {name: f"http://127.0.0.1:9000/{name}/v1" for name in ("nas", "opencode", "groq")}
    assert config["plugin"][2:] == [[PLUGIN[0], {"effortTool": True, "origin": "http://127.0.0.1:9000"}]]
    assert "sesame" not in file.read_text() + json.dumps(record(home))
    assert record(home)["upstreams"] == {"nas": NAS}
    write_files(home, {".config/tokenweir/tokenweir.yml": "port: ["})
    setup("--undo", "--yes")
    assert file.read_bytes() == BY_HAND.encode()


def test_repeating_does_not_bring_back_a_provider_that_was_deleted(home, folder):
    write_files(folder, {"opencode.json": BY_HAND})
    setup("--yes")
    config = read_jsonc(folder / "opencode.json")
    del config["provider"]["nas"]
    write_files(folder, {"opencode.json": config})
    setup("--yes")
    assert (read_jsonc(folder / "opencode.json"), record(home)["upstreams"]) == (config, {})


def test_the_plugin_joins_the_list_that_counts_and_a_linked_file_stays_linked(home, folder):
    write_files(home, {"dotfiles/opencode.json": {"plugin": ["mine"]}, ".config/opencode/opencode.jsonc": "// soon"})
    (folder / "opencode.json").symlink_to(home / "dotfiles/opencode.json")
    setup("--yes")
    assert read_jsonc(home / "dotfiles/opencode.json") == {"plugin": ["mine", PLUGIN]}
    assert list(read_jsonc(folder / "opencode.jsonc")) == ["provider"]


def test_print_writes_nothing(home, folder, service_calls):
    write_files(folder, {"opencode.json": BY_HAND})
    before = snapshot(home)
    assert f"{PROXY}/nas/v1" in setup("--print", "--agents", "--service")
    assert (snapshot(home), service_calls()) == (before, [])


@pytest.mark.parametrize("answer", ["n\n", ""], ids=["no", "end of input"])
def test_a_refusal_writes_nothing(home, folder, service_calls, answer):
    write_files(folder, {"opencode.json": BY_HAND})
    before = snapshot(home)
    with pytest.raises(TokenweirError, match="nothing was changed"):
        setup(input=answer)
    assert (snapshot(home), service_calls()) == (before, [])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"opencode.json": '{\n"a": }'}, "opencode.json: line 2, column 6"),
        ({"opencode.json": "[]"}, "should hold one object"),
        ({"opencode.json": '{"provider": []}'}, "opencode.json: provider: should be an object"),
        ({"opencode.json": '{"provider": {env:UNSET}}'}, "opencode.json: provider: should be an object"),
        ({"opencode.json": '{"plugin": "one"}'}, "opencode.json: plugin: should be a list"),
        ({"opencode.json": "{}".encode("utf-16")}, "save it as UTF-8"),
        ({"opencode.json": "{}", "agents": "a file in the folder's place"}, "cannot be written.*Nothing was changed"),
    ],
)
def test_a_file_that_cannot_be_edited_is_named_and_nothing_changes(home, folder, files, message):
    write_files(folder, files)
    before = snapshot(home / ".config")
    with pytest.raises(TokenweirError, match=message):
        setup("--yes", "--agents")
    assert snapshot(home / ".config") == before


def test_the_systemd_service_is_started_and_removed_and_holds_no_key(home, monkeypatch, service_calls):
    monkeypatch.setattr(sys, "platform", "linux")
    for name, value in {
        "GROQ_API_KEY": KEY,
        "OPENROUTER_API_KEY": KEY,
        "TOKENWEIR_TOKEN": KEY,
        "TOKENWEIR_PORT": "9000",
    }.items():
        monkeypatch.setenv(name, value)
    write_files(
        home, {".local/share/opencode/auth.json": {"openrouter": {"type": "api", "key": KEY}}, "50% $x.yml": ""}
    )
    shown = setup("--yes", "--service", "--config", str(home / "50% $x.yml"))
    assert [name in shown for name in ("GROQ_API_KEY", "see TOKENWEIR_TOKEN", "OPENROUTER_API_KEY")] == [
        True,
        True,
        False,
    ]
    unit = home / ".config/systemd/user/tokenweir.service"
    assert '"serve" "--config" "%h/50%% $$x.yml"\n' in unit.read_text()
    assert 'Environment="TOKENWEIR_PORT=9000"' in unit.read_text()
    assert not any(KEY.encode() in content for content in snapshot(home / ".config").values())
    assert service_calls()[-2:] == ["--user enable tokenweir.service", "--user restart tokenweir.service"]
    setup("--undo", "--yes")
    assert (service_calls()[-1], unit.exists()) == ("--user disable --now tokenweir.service", False)


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_the_service_reaches_the_internet_as_this_shell_does(home, monkeypatch, platform):
    setup("--print")  # its imports must see the real platform
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.chdir("/")
    kept = {"HTTPS_PROXY": "http://me:secret@proxy.example:3128", "no_proxy": ".lan", "SSL_CERT_DIR": "/certs"}
    for name, value in (kept | {"SSL_CERT_FILE": "company.pem"}).items():
        monkeypatch.setenv(name, value)
    assert "secret" not in setup("--yes", "--service")
    [file] = [*home.rglob("*.service"), *home.rglob("*.plist")]
    if platform == "darwin":
        given = plistlib.loads(file.read_bytes())["EnvironmentVariables"]
    else:
        given = dict(re.findall(r'^Environment="(\w+)=(.*)"$', file.read_text(), re.MULTILINE))
    assert given.items() >= (kept | {"SSL_CERT_FILE": "/company.pem"}).items()
    assert file.stat().st_mode & 0o077 == 0


def test_the_launchd_service(home, monkeypatch, service_calls):
    setup("--print")  # its imports must see the real platform
    monkeypatch.setattr(sys, "platform", "darwin")
    setup("--yes", "--service")
    file = home / "Library/LaunchAgents/local.tokenweir.plist"
    assert plistlib.loads(file.read_bytes())["ProgramArguments"][-1] == "serve"
    assert service_calls()[-1] == f"bootstrap gui/{os.getuid()} {file}"
    setup("--undo", "--yes")
    assert (service_calls()[-1], file.exists()) == (f"bootout gui/{os.getuid()}/local.tokenweir", False)


def test_a_service_that_fails_says_why_and_does_not_block_undo(home, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setenv("BUS_DOWN", "1")
    with pytest.raises(TokenweirError, match=r"the service did not start.*no bus"):
        setup("--yes", "--service")
    assert "may still be running" in setup("--undo", "--yes")
    assert snapshot(home / ".config") == {}


def test_the_proxy_still_reaches_the_address_that_setup_replaced(start_proxy, make_provider):
    proxy, nas = start_proxy(), make_provider()
    write_files(proxy.home, {".config/opencode/opencode.json": BY_HAND.replace(NAS, nas.url)})
    assert proxy.cli("setup", "--yes").returncode == 0
    proxy.restart()
    assert proxy.post(request("chat", [User("hello")], model="coder"), provider="nas").status_code == 200
    assert [received.model for received in nas.requests if received.dialect] == ["coder"]


@pytest.mark.full
@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("agent", ["reviewer", "locate", "verify"])
def test_real_opencode_goes_through_the_proxy_and_its_agents_cannot_edit(
    opencode, start_proxy, provider, version, agent
):
    client, proxy = opencode(version), start_proxy()
    write_files(client.project, {"a.txt": "hello\n"})
    write_files(client.home, {".config/opencode/opencode.jsonc": '// Mine.\n{"permission": {"edit": "allow"}}'})
    proxy.env |= {name: value for name, value in client.env.items() if name == "HOME" or name.startswith("XDG_")}
    assert proxy.cli("setup", "--yes", "--agents").returncode == 0
    commands = ["git status", "ls > b.txt", "git diff --output=c.txt"] + ["touch d.txt"] * (agent != "verify")
    calls = [client.read("a.txt"), client.write("e.txt", "x"), client.edit("a.txt", "hello", "bye")]
    calls += map(client.shell, commands)

    def is_subagent(received):
        return "x-opencode-parent-session-id" in received.headers

    def script(received):
        step = len(received.results)
        if is_subagent(received):
            return Say(calls=[calls[step]]) if step < len(calls) else Say("Seen.")
        return Say("All done.") if step or received.is_title else Say(calls=[client.subagent(agent, "Look.")])

    provider.script = script
    # An empty `provider` leaves every address to the files that setup wrote.
    run = client.run("Go.", None, GLM, dialect=None, config={"provider": {}})
    assert "All done." in run.stdout, run.stdout + run.stderr
    results = [received for received in provider.requests if is_subagent(received)][-1].results
    assert len(results) == len(calls)
    assert "hello" in results[0]
    assert ("Untracked files" in results[3]) == (agent != "locate")
    assert {file.name: file.read_text() for file in client.project.glob("*.txt")} == {"a.txt": "hello\n"}
    assert agent in proxy.log()  # only the plugin knows a custom agent's name


def test_the_sidebar_is_listed_beside_the_users_own_terminal_config_and_taken_back(folder):
    write_files(folder, {"tui.jsonc": '// Mine.\n{"theme": "nord", "plugin": ["one"]}'})
    before = snapshot(folder)
    setup("--yes")
    assert read_jsonc(folder / "tui.jsonc") == {"theme": "nord", "plugin": ["one", PLUGIN]}
    setup("--undo", "--yes")
    assert snapshot(folder) == before
