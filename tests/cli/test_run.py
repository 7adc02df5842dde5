"""`tokenweir run`, with a stand-in for OpenCode that reports what it was given."""

import contextlib
import json
import os
import pty
import signal
import socket
import subprocess
import sys
import time

import httpx
import pytest

from tests.support.launch import Launcher
from tests.support.provider import Say, quota
from tests.support.proxy import COMMAND, PATIENCE, Proxy
from tests.support.scratch import clean_environment, refusing_server, write_files
from tokenweir.opencode.install.edits import PLUGIN_NAME

STAND_IN = f"""#!{sys.executable}
import json, os, select, signal, sys
if sys.argv[1:] == ["--version"]:
    sys.exit(print(os.environ["VERSION"]))
signal.signal(signal.SIGINT, lambda *_: os.write(1, b"interrupted\\n"))
print(json.dumps({{"args": sys.argv[1:], "env": dict(os.environ)}}), flush=True)
while not select.select([0], [], [], 0.05)[0]:
    pass  # in one long read, the handler of a signal that came just before it would wait for the line too
sys.exit(int(sys.stdin.readline() or 0))
"""
HELLO = {"model": "coder", "messages": [{"role": "user", "content": "hello"}]}


@pytest.fixture
def launcher(tmp_path, provider):
    write_files(tmp_path, {"opencode": STAND_IN, "project/README": ""})
    (tmp_path / "opencode").chmod(0o755)
    with contextlib.closing(refusing_server()) as refuser:
        env = clean_environment(tmp_path / "home", refuser) | {"VERSION": "1.19.5"}
        yield Launcher(tmp_path / "opencode", tmp_path / "home", tmp_path / "project", env, provider.url)


@contextlib.contextmanager
def session(launcher, *args):
    """A `run` whose OpenCode has started, and the config that it got."""
    with launcher.start(*args) as process:
        line = process.stdout.readline()
        assert line, process.stderr.read()
        yield process, json.loads(json.loads(line)["env"]["OPENCODE_CONFIG_CONTENT"])


def post(url, role="build"):
    headers = {"x-tokenweir-role": role}
    return httpx.post(
        f"{url}/chat/completions", json=HELLO, headers=headers, trust_env=False, verify=False, timeout=PATIENCE
    )


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until_stopped(port):
    deadline = time.monotonic() + PATIENCE / 2
    while listening(port):
        assert time.monotonic() < deadline, "the proxy is still running"
        time.sleep(0.02)


def redirect(**urls):
    return {"provider": {name: {"options": {"baseURL": url}} for name, url in urls.items()}}


def test_it_routes_what_it_can_names_the_rest_and_changes_no_file(launcher, make_provider):
    lab, elsewhere = make_provider(), make_provider()
    saved = "\ufeff// mine\r\n" + json.dumps(redirect(lab="{env:LAB}/v1/", azure=lab.url))
    launcher.global_config(saved)
    logins = {"anthropic": {"type": "oauth"}, "deepseek": {"type": "api", "key": "stored-key"}}
    write_files(launcher.home, {".local/share/opencode/auth.json": logins})
    write_files(launcher.project, {".opencode/opencode.json": redirect(mistral=elsewhere.url)})
    given = {"plugin": ["mine"], "provider": {"groq": {"options": {"timeout": 5}}} | redirect(zai=lab.url)["provider"]}
    launcher.env |= {"LAB": lab.origin, "OPENROUTER_API_KEY": "env-key", "OPENCODE_CONFIG_CONTENT": json.dumps(given)}

    with session(launcher) as (process, config):
        options = {name: entry["options"] for name, entry in config["provider"].items()}
        assert post(options["lab"]["baseURL"]).status_code == 200
        _, said = process.communicate("7\n", timeout=PATIENCE)

    assert process.returncode == 7
    routed = {name: f"{launcher.origin}/{name}/v1" for name in ("opencode", "lab", "groq", "deepseek", "openrouter")}
    assert {name: entry["baseURL"] for name, entry in options.items()} == routed | {"zai": lab.url}
    assert [received.path for received in lab.requests if received.dialect] == ["/v1/chat/completions"]
    assert options["lab"]["headerTimeout"] > 300_000
    assert options["groq"] == {"timeout": 5, "baseURL": routed["groq"]}
    assert config["plugin"][0] == "mine"
    assert config["plugin"][1].endswith("/opencode/plugin")
    assert "-key" not in json.dumps(config)
    lines = said.splitlines()
    notes, (savings, spent, no_cut_yet, *unpruned, failovers) = lines[:4], lines[4:]
    assert spent.startswith("tokenweir: this run: ")
    assert no_cut_yet.startswith("tokenweir: nothing was cut, since no cut would have paid")
    assert len(unpruned) == len(notes)
    unrouted = "Not pruned (anthropic): `run` could not route it (it uses an OAuth login)"
    assert any(unrouted in line for line in unpruned)
    status = subprocess.check_output([*COMMAND, "status"], env=launcher.env, text=True, timeout=PATIENCE)
    assert unrouted in status
    assert sorted(notes) == [
        "tokenweir: `anthropic` is left alone: it uses an OAuth login",
        "tokenweir: `azure` is left alone: tokenweir does not know its format",
        "tokenweir: `mistral` is left alone: a project file redirects it",
        "tokenweir: `zai` is left alone: its baseURL is set outside the global config",
    ]
    assert savings.startswith("tokenweir: 1 request; about 0 of ")
    assert failovers == "tokenweir: no failovers"
    assert [file.read_bytes() for file in (launcher.home / ".config/opencode").iterdir()] == [saved.encode()]
    assert "listening" in (launcher.home / ".local/share/tokenweir/run.log").read_text()


def test_the_proxy_outlives_the_run_that_started_it_and_stops_with_the_last(launcher):
    with session(launcher) as (first, _), session(launcher) as (second, config):
        os.killpg(first.pid, signal.SIGKILL)
        first.wait(PATIENCE)
        assert post(config["provider"]["opencode"]["options"]["baseURL"]).status_code == 200
        second.terminate()
        assert second.wait(PATIENCE) == 128 + signal.SIGTERM
    wait_until_stopped(launcher.port)


@pytest.mark.full
def test_runs_that_start_together_or_back_to_back_all_get_a_proxy(launcher):
    for _ in range(3):
        for process in [launcher.start(stdin=subprocess.DEVNULL) for _ in range(3)]:
            _, said = process.communicate(timeout=PATIENCE)
            assert (process.returncode, said.splitlines()[-1]) == (0, "tokenweir: no failovers")
    wait_until_stopped(launcher.port)


@pytest.mark.full
def test_a_proxy_that_was_running_stays_and_is_not_given_a_provider_it_would_misdirect(launcher, provider):
    with Proxy(launcher.home, port=launcher.port, zen_url=provider.url) as proxy:
        proxy.post(HELLO, provider="opencode")
        launcher.env["XDG_CONFIG_HOME"] = str(launcher.home / "other")
        write_files(launcher.home, {"other/opencode/opencode.json": redirect(groq=provider.url)})
        run = launcher.run()
        assert "`groq` is left alone: the running proxy has another address" in run.stderr
        assert "tokenweir: 0 requests" in run.stderr
        with session(launcher) as (process, _):
            proxy.stop()
            assert proxy.process.returncode != -signal.SIGKILL  # a lease does not hold up its owner's stop
            ending = "the proxy stopped before OpenCode did, so there is no summary; `tokenweir status` has the totals"
            assert process.communicate("3\n", timeout=PATIENCE)[1].endswith(f"{ending}\n")
        assert process.returncode == 3


def test_ctrl_c_reaches_opencode_once_and_spares_the_proxy(launcher):
    keyboard, terminal = pty.openpty()
    in_terminal = [sys.executable, "-c", "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"]
    command = [*in_terminal, *launcher.command()]
    with (
        subprocess.Popen(command, stdin=terminal, cwd=launcher.project, env=launcher.env) as process,
        os.fdopen(keyboard, "rb") as screen,
    ):
        os.close(terminal)
        assert b'"args"' in screen.readline()
        os.write(keyboard, b"\x03")
        assert b"interrupted" in screen.readline()
        assert post(f"{launcher.origin}/opencode/v1").status_code == 200
        os.write(keyboard, b"0\n")
        assert screen.readline().strip() == b"0"
        assert screen.readline().startswith(b"tokenweir: 1 request")
        assert process.wait(PATIENCE) == 0


@pytest.mark.parametrize(
    ("args", "passed", "routed"),
    [
        (["run", "--", "-x"], ["run", "--standalone", "--", "-x"], True),
        (["service", "restart"], ["service", "restart"], False),
        pytest.param(["--prompt", "auth"], ["--prompt", "auth", "--standalone"], True, marks=pytest.mark.full),
        pytest.param(["serve"], ["serve"], True, marks=pytest.mark.full),
        pytest.param(["--server=x"], ["--server=x"], False, marks=pytest.mark.full),
    ],
)
def test_version_2s_background_service_is_neither_used_nor_given_our_config(launcher, args, passed, routed):
    launcher.env["VERSION"] = "opencode v2.2.5"
    run = launcher.run(*args)
    given = json.loads(run.stdout)
    assert given["args"] == passed
    assert ("OPENCODE_CONFIG_CONTENT" in given["env"]) == routed == ("not routed" not in run.stderr)


@pytest.mark.full
def test_the_plugin_that_setup_installed_is_not_loaded_twice(launcher):
    launcher.global_config({"plugin": [[PLUGIN_NAME, {"origin": launcher.origin}]]})
    with session(launcher) as (_, config):
        assert "plugin" not in config


@pytest.mark.full
@pytest.mark.parametrize(
    "args", [["sub"], ["-m", "opencode/auto", "--agent", "plan", "sub"], ["run", "--dir=sub", "hello"]], ids=" ".join
)
def test_the_project_is_the_folder_that_opencode_is_told_to_open(launcher, provider, args):
    write_files(launcher.project, {"sub/opencode.json": redirect(opencode=provider.url)})
    assert "`opencode` is left alone: a project file" in launcher.run(*args).stderr


@pytest.mark.full
def test_a_redirect_in_the_home_folders_dot_opencode_counts_in_any_project(launcher, provider):
    write_files(launcher.home, {".opencode/opencode.json": redirect(groq=provider.url)})
    assert "`groq` is left alone: its baseURL is set outside" in launcher.run().stderr


@pytest.mark.full
def test_a_title_call_that_follows_a_failover_is_not_a_second_one(launcher, provider):
    usual = {"provider": "lab", "retention": "zero-retention"}
    profiles = {"coder": usual | {"model": "spent", "fallback": ["spare"]}, "spare": usual | {"model": "spare"}}
    launcher.configure({"providers": {"lab": {"base_url": provider.url}}, "profiles": profiles})
    side_roles = ["title"]

    def script(received):
        """The title is asked for once the first model is known to be spent, before the session has moved."""
        if received.model == "spare" and side_roles:
            post(f"{launcher.origin}/v1", side_roles.pop())
        return quota(3600) if received.model == "spent" else Say("ok")

    provider.script = script
    with session(launcher) as (process, _):
        assert post(f"{launcher.origin}/v1").status_code == 200
        _, said = process.communicate("0\n", timeout=PATIENCE)
    assert [received.model for received in provider.requests if received.dialect] == ["spent", "spare", "spare"]
    assert said.splitlines()[-1] == "tokenweir: 1 failover: from coder to spare"


@pytest.mark.full
def test_settings_that_a_running_proxy_would_ignore_are_refused_or_named(launcher):
    write_files(launcher.home, {"lean.yml": {"prune": {"mode": "lean"}}})
    usual = launcher.env

    def run_with(**variables):
        launcher.env = usual | variables
        run = launcher.run()
        return run.returncode, run.stderr.splitlines()[0].partition("other settings for: ")[2]

    with session(launcher):
        refusal = "Stop it, or start one of your own with --port"
        assert run_with(TOKENWEIR_PRIVACY__MINIMUM="local") == (1, f"privacy. {refusal}")
        assert run_with(TOKENWEIR_CONFIG=str(launcher.home / "lean.yml")) == (1, f"providers, prune. {refusal}")
        assert run_with(TOKENWEIR_PRUNE__MODE="lean") == (0, "prune; those apply")
        launcher.configure({"privacy": {"minimum": "local"}})  # it reads this file too, if not yet
        assert run_with() == (0, "")


def test_a_missing_opencode_is_named(launcher):
    run = subprocess.run([*COMMAND, "run", "--opencode", "absent"], env=launcher.env, capture_output=True, text=True)
    assert run.returncode == 1
    assert run.stderr.startswith("tokenweir: cannot find the program `absent`")


@pytest.mark.full
def test_a_proxy_that_cannot_start_or_a_broken_config_is_explained(launcher):
    launcher.configure({"default_profile": "absent"})
    run = launcher.run()
    assert (run.returncode, run.stdout) == (1, "")
    assert "default_profile: `absent`" in run.stderr

    launcher.configure({})
    launcher.global_config('{"model": }')
    run = launcher.run()
    assert (run.returncode, run.stdout) == (1, "")
    assert "opencode.jsonc: line 1, column 11" in run.stderr
    wait_until_stopped(launcher.port)


def test_upstreams_come_from_setups_record_and_a_broken_file_sends_nothing_to_a_default_host(tmp_path, provider):
    proxy = Proxy(tmp_path, files={"opencode-setup.json": {"upstreams": {"lab": provider.url}}})
    wired = redirect(lab=f"{proxy.url}/lab/v1")
    broken = json.dumps(redirect(groq=provider.url))[:-1]
    write_files(tmp_path / ".config/opencode", {"opencode.json": wired, "opencode.jsonc": broken})
    with proxy:
        assert proxy.post(HELLO, provider="lab").status_code == 200
        assert proxy.post(HELLO, provider="groq", headers={"authorization": "Bearer key"}).status_code >= 400
        assert proxy.refuser.requests == []  # it stands in for every other host
        assert "opencode.jsonc: line 1" in proxy.log()
    assert len([received for received in provider.requests if received.dialect]) == 1


@pytest.mark.full
def test_a_local_privacy_floor_is_said_not_to_cover_a_provider_that_is_left_alone(launcher):
    launcher.configure({"privacy": {"minimum": "local"}})
    write_files(launcher.home, {".local/share/opencode/auth.json": {"anthropic": {"type": "oauth"}}})
    assert "privacy.minimum (local) cannot refuse the models of `anthropic`" in launcher.run().stderr
