"""ChatGPT and Copilot logins in the real OpenCode, with dummy tokens and a vendor on loopback."""

import contextlib
import json
import re
import subprocess

import pytest

from tests.support.lab import is_stub
from tests.support.opencode import VERSIONS
from tests.support.provider import Fail, Say
from tests.support.proxy import COMMAND, PATIENCE
from tests.support.scratch import write_files
from tests.support.terminal import needs_tmux, terminal
from tests.support.vendor import CODEX, COPILOT, SIGN_IN, TOKEN, logged_in
from tokenweir.opencode.wiring.plan import PLUGIN_FOLDER

pytestmark = pytest.mark.full
each_version = pytest.mark.parametrize("version", VERSIONS, ids="v{}".format)
EVERY_LOGIN = [(version, login) for version in VERSIONS for login in (CODEX, *COPILOT)] + [(2, SIGN_IN)]
OF_THE_CONNECTION = ("host", "connection", "content-length", "accept-encoding", "content-encoding")
TRACE_IDS = ("b3", "traceparent")
LONGEST_LOOP = 60
SPENT = Fail(429, {"error": {"type": "usage_limit_reached", "plan_type": "plus", "resets_in_seconds": 3600}})


@pytest.fixture
def log_in(opencode, make_provider, provider):
    with contextlib.ExitStack() as stack:

        def start(version, login):
            client = opencode(version)
            launcher = stack.enter_context(logged_in(client, login, make_provider(), provider.url))
            launcher.client = client
            if version == 2:
                without_us(launcher, "session", "list")
                launcher.store_in_database()
            return launcher

        yield start


def without_us(launcher, *arguments):
    command = [launcher.program, *arguments, *(["--standalone"] if launcher.client.version == 2 else [])]
    streams = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    return subprocess.run(command, cwd=launcher.project, env=launcher.env, timeout=3 * PATIENCE, **streams)


def steps(server):
    return [received for received in server.requests if received.dialect and not received.is_title]


def came_directly(received):
    return not received.headers["host"].startswith("127.0.0.1")


def ours(received):
    return [name for name in received.headers if name.startswith("x-tokenweir")]


def comparable(received):
    """The path, headers and body, less the ids that each session makes anew."""
    headers = {name: value for name, value in received.headers.items() if name not in OF_THE_CONNECTION}
    headers |= {name: "ID" for name in TRACE_IDS if name in headers}
    text = json.dumps({"path": received.path, "headers": headers, "body": received.body})
    return json.loads(re.sub(r"(ses|msg)_[0-9a-zA-Z]{20,}", "ID", text))


def spare(provider):
    return {
        "providers": {"lab": {"base_url": provider.url}},
        "profiles": {"spare": {"provider": "lab", "model": "spare-model", "retention": "zero-retention"}},
        "fallback": ["spare"],
    }


@pytest.mark.parametrize(("version", "login"), EVERY_LOGIN, ids=lambda value: getattr(value, "url", f"v{value}"))
def test_the_vendor_gets_what_opencode_would_have_sent(version, login, log_in):
    launcher = log_in(version, login)
    launcher.allow([login.name], prune={"mode": "off"}, token="sesame")

    alone = without_us(launcher, *launcher.arguments, "hello")
    run = launcher.run(*launcher.arguments, "hello")

    assert (alone.returncode, run.returncode) == (0, 0), alone.stderr + run.stderr
    direct, proxied = steps(launcher.vendor)
    assert direct.headers["host"] + direct.path.partition("?")[0] == login.url
    assert not came_directly(proxied)
    assert proxied.headers["authorization"] == f"Bearer {TOKEN}"
    assert comparable(proxied)["headers"] == comparable(direct)["headers"]
    assert comparable(proxied) == comparable(direct)
    assert "left alone" not in run.stderr


def test_a_compressed_body_reaches_the_vendor_through_the_proxy(log_in):
    launcher = log_in(2, CODEX)
    launcher.global_config({"providers": {"openai": {"settings": {"encoding": "zstd"}}}})

    run = launcher.run(*launcher.arguments, "hello")

    (received,) = steps(launcher.vendor)
    assert (received.model, came_directly(received)) == (CODEX.model, False), run.stderr


@each_version
def test_a_tool_loop_is_pruned(version, log_in):
    launcher = log_in(version, CODEX)
    launcher.allow(["chatgpt"], prune={"fold": False})

    def script(received):
        results = received.results
        if received.is_title or len(results) == LONGEST_LOOP or any(map(is_stub, results)):
            return Say("All done.")
        return Say(calls=[launcher.client.shell(f"seq {len(results)} 1900")])

    launcher.vendor.script = script
    run = launcher.run(*launcher.arguments, "count")

    assert "All done." in run.stdout, run.stderr
    sent = steps(launcher.vendor)
    assert not any(map(came_directly, sent))
    assert "\n1000\n" in sent[1].results[0]
    assert is_stub(sent[-1].results[0]), run.stderr


@each_version
def test_at_the_plans_limit_a_fallback_answers_and_gets_nothing_of_the_login(version, log_in, provider):
    launcher = log_in(version, CODEX)
    launcher.allow(["chatgpt"], **spare(provider))
    launcher.vendor.script = lambda received: SPENT
    provider.script = lambda received: Say("The spare answers.")

    run = launcher.run(*launcher.arguments, "hello")

    assert "The spare answers." in run.stdout, run.stderr
    (hop,) = steps(provider)
    assert not {"chatgpt-account-id", "originator", "x-openai-internal-codex-residency"} & set(hop.headers)
    assert TOKEN not in json.dumps(hop.headers)


@needs_tmux
@each_version
def test_a_toast_names_the_fallback(version, log_in, provider, tmp_path):
    launcher = log_in(version, CODEX)
    launcher.allow(["chatgpt"], token="sesame", **spare(provider))
    launcher.global_config({"model": f"openai/{CODEX.model}"})
    launcher.vendor.script = lambda received: SPENT

    with terminal(launcher, tmp_path) as screen:
        screen.showing("GPT-6 Sol")
        screen.say("hello there")
        assert "Now answering: spare" in screen.showing("Now answering")


@each_version
@pytest.mark.parametrize("on_the_port", ["nothing", "a stranger", "a proxy that lists no login"])
def test_without_a_proxy_for_it_the_request_goes_directly(version, on_the_port, log_in, make_provider, start_proxy):
    launcher = log_in(version, CODEX)
    stranger = make_provider()
    stranger.pages["/healthz"] = {"status": "ok"}
    stranger.pages["/status/logins"] = {"hosts": [{"name": "chatgpt-codex"}]}
    if on_the_port == "a stranger":
        launcher.env["TOKENWEIR_ORIGIN"] = stranger.origin
    elif on_the_port != "nothing":
        launcher.env["TOKENWEIR_ORIGIN"] = start_proxy().url
    launcher.env["TOKENWEIR_TOKEN"] = "sesame"
    launcher.global_config({"plugin": [PLUGIN_FOLDER.as_uri()]})

    run = without_us(launcher, *launcher.arguments, "hello")

    (received,) = steps(launcher.vendor)
    assert (run.returncode, came_directly(received), ours(received)) == (0, True, [])
    assert {asked.path for asked in stranger.requests} == ({"/healthz"} if on_the_port == "a stranger" else set())
    assert not any(ours(asked) or "authorization" in asked.headers for asked in stranger.requests)


@each_version
def test_without_run_the_proxy_learns_the_role_and_project_by_a_token_in_a_file(version, log_in, start_proxy):
    launcher = log_in(version, CODEX)
    urls = {"chatgpt-codex": launcher.vendor.url}
    proxy = start_proxy({"logins": ["chatgpt"], "login_urls": urls, "token": "sesame"})
    proxy.client.headers["x-tokenweir-token"] = "sesame"
    write_files(launcher.home, {"token": "sesame"})
    plugin = [PLUGIN_FOLDER.as_uri(), {"origin": proxy.url, "token": "{file:~/token}"}]
    launcher.global_config({"plugin": [plugin], "agent": {"auditor": {"mode": "primary", "prompt": "You audit."}}})

    run = without_us(launcher, *launcher.arguments, "--agent", "auditor", "hello")

    status = proxy.status()
    assert status["sessions"], run.stderr
    attempts = proxy.client.get(f"/status/sessions/{status['sessions'][0]['id']}").json()["attempts"]
    assert [attempt["role"] for attempt in attempts if attempt["role"] != "title"] == ["auditor"]
    assert launcher.project.name in json.dumps(status["spending"]["all"]["by_project"])


@each_version
def test_an_api_key_for_the_same_host_is_not_taken_for_a_login(version, opencode, make_provider, provider):
    vendor = make_provider()
    client = opencode(version)
    with logged_in(client, SIGN_IN, vendor, provider.url) as launcher:
        launcher.client = client
        (launcher.home / ".local/share/opencode/auth.json").unlink()
        launcher.env["OPENAI_API_KEY"] = "a-key"
        write_files(
            launcher.project,
            {"opencode.json": {"provider": {"openai": {"options": {"baseURL": "https://api.openai.com/v1"}}}}},
        )
        run = launcher.run(*launcher.arguments, "hello")

    (received,) = steps(vendor)
    assert (came_directly(received), received.headers["authorization"]) == (True, "Bearer a-key"), run.stderr


@each_version
def test_with_a_login_alone_opencode_starts_on_its_model(version, log_in, provider):
    launcher = log_in(version, CODEX)

    run = launcher.run("run", "hello")

    assert [came_directly(received) for received in steps(launcher.vendor)] == [False], run.stderr
    assert not steps(provider)


def test_a_request_that_the_plugin_cannot_hook_goes_directly_and_doctor_says_so(log_in):
    launcher = log_in(1, CODEX)
    launcher.env["OPENCODE_EXPERIMENTAL_WEBSOCKETS"] = "1"  # this transport keeps the `fetch` that it had at its start

    run = launcher.run(*launcher.arguments, "hello")
    doctor = [*launcher.command()[:-4], "doctor"]
    checked = subprocess.run(doctor, cwd=launcher.project, env=launcher.env, capture_output=True, text=True)

    received = steps(launcher.vendor)[-1]
    assert (came_directly(received), ours(received)) == (True, []), run.stderr
    assert "could not hook" in checked.stdout


@each_version
def test_after_setup_a_login_starts_the_proxy(version, log_in):
    launcher = log_in(version, CODEX)
    subprocess.run([*COMMAND, "setup", "--yes"], env=launcher.env, check=True, capture_output=True)

    run = without_us(launcher, *launcher.arguments, "hello")

    (received,) = steps(launcher.vendor)
    assert (run.returncode, came_directly(received)) == (0, False)
