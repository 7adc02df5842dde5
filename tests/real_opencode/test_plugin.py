"""`tokenweir run` and its plugin, inside the real OpenCode."""

import json
import re
import shutil

import pytest

from tests.support.launch import Launcher
from tests.support.opencode import VERSIONS
from tests.support.provider import Raw, Say, quota
from tests.support.scratch import write_files
from tests.support.terminal import needs_tmux, terminal
from tests.support.wire import Usage, encode
from tokenweir.opencode.wiring.plan import PLUGIN_FOLDER

each_version = pytest.mark.parametrize("version", VERSIONS, ids="v{}".format)
LEVELS = ["minimal", "low", "medium", "high"]
AUDITOR = {"auditor": {"mode": "primary", "prompt": "You audit."}}


def lab(provider, dialect="chat", model="first-model"):
    usual = {"provider": "lab", "retention": "zero-retention", "effort": {"levels": LEVELS}}
    usual["roles"] = {"auditor": "high", "build": "high", "title": "minimal"}
    return {
        "providers": {"lab": {"base_url": provider.url, "dialect": dialect}},
        "profiles": {
            "first": usual | {"model": model, "fallback": ["second"]},
            "second": usual | {"model": "second-model"},
        },
    }


def custom(url, package="@ai-sdk/openai-compatible", model="coder"):
    return {"npm": package, "options": {"baseURL": url, "apiKey": "lab-key"}, "models": {model: {"reasoning": True}}}


def working(provider):
    return [received for received in provider.requests if not received.is_title]


def first_is_spent(received):
    return quota(3600) if received.model == "first-model" and not received.is_title else Say("All done.")


@pytest.mark.full
@each_version
def test_a_custom_agent_works_through_run_with_a_token_a_failover_and_the_effort_tool(version, opencode, provider):
    launcher = Launcher.of(opencode(version), provider.url)
    launcher.configure(lab(provider) | {"token": "sesame"})
    launcher.global_config({"agent": AUDITOR})
    launcher.env["TOKENWEIR_EFFORT_TOOL"] = "1"

    def script(received):
        if received.is_title or received.results or received.model == "first-model":
            return first_is_spent(received)
        return Say(calls=[("request_effort", {"reason": "a hard case"})])

    provider.script = script
    run = launcher.run("run", "--agent", "auditor", "-m", "tokenweir/first", "audit this")

    assert run.returncode == 0, run.stderr
    assert "All done." in run.stdout
    sent = working(provider)
    assert [received.model for received in sent] == ["first-model", "second-model", "second-model"]
    assert sent[0].effort == "high"  # only the plugin can name a custom agent
    tool = next(tool["function"] for tool in sent[0].body["tools"] if tool["function"]["name"] == "request_effort")
    assert tool["parameters"]["properties"]["reason"]["type"] == "string"
    assert sent[-1].results[0].startswith("Noted.")
    assert f"project {launcher.project.name})" in run.stderr
    assert not any("x-tokenweir-project" in received.headers for received in provider.requests)
    assert run.stderr.splitlines()[-1] == "tokenweir: 1 failover: from first to second"


@pytest.mark.full
@each_version
@pytest.mark.parametrize("picked", [False, True])
def test_only_a_picked_effort_outranks_the_roles_tier(version, picked, opencode, provider):
    launcher = Launcher.of(opencode(version), provider.url)
    launcher.configure(lab(provider, "responses", "gpt-5.2"))
    entry = custom(provider.url, "@ai-sdk/openai", "gpt-5.2")
    entry["models"]["gpt-5.2"]["variants"] = {"low": {"reasoningEffort": "low"}}
    launcher.global_config({"provider": {"lab": entry}})
    low = ["lab/gpt-5.2", "--variant", "low"] if version == 1 else ["lab/gpt-5.2#low"]

    run = launcher.run("run", "-m", *(low if picked else ["lab/gpt-5.2"]), "hello")

    assert run.returncode == 0, run.stderr
    assert [received.effort for received in working(provider)] == ["low" if picked else "high"]
    assert "request_effort" not in json.dumps(working(provider)[0].body)


@pytest.mark.full
@each_version
def test_a_provider_that_is_left_alone_gets_no_header_of_ours(version, opencode, provider):
    launcher = Launcher.of(opencode(version), provider.url)
    launcher.configure({"token": "sesame"})
    write_files(launcher.project, {"opencode.json": {"provider": {"direct": custom(provider.url)}}})

    run = launcher.run("run", "-m", "direct/coder", "hello")

    assert run.returncode == 0, run.stderr
    assert "tokenweir: 0 requests" in run.stderr
    assert working(provider)
    assert not [name for received in provider.requests for name in received.headers if "tokenweir" in name]


@pytest.mark.full
@each_version
def test_a_plugin_option_offers_the_effort_tool(version, opencode, provider):
    launcher = Launcher.of(opencode(version), provider.url)
    launcher.global_config({"plugin": [[PLUGIN_FOLDER.as_uri(), {"effortTool": True}]]})

    run = launcher.run("run", "-m", "opencode/auto", "hello")

    assert run.returncode == 0, run.stderr
    assert [tool["function"]["name"] for tool in working(provider)[0].body["tools"]].count("request_effort") == 1


@pytest.mark.full
@each_version
def test_auto_is_offered_under_zen(version, opencode, provider):
    run = Launcher.of(opencode(version), provider.url).run("run", "-m", "opencode/auto/coding", "hello")

    assert run.returncode == 0, run.stderr
    assert working(provider)[0].model.endswith("-free")
    assert "x-opencode-session" in working(provider)[0].headers


@pytest.mark.full
@pytest.mark.parametrize("in_environment", [False, True])
def test_a_config_in_version_2s_format_is_routed(in_environment, opencode, provider):
    launcher = Launcher.of(opencode(2), provider.url)
    settings = {"baseURL": provider.url, "apiKey": "lab-key"}
    entry = {"package": "@opencode/ai/providers/openai-compatible", "settings": settings, "models": {"coder": {}}}
    launcher.configure({"token": "sesame", "profiles": lab(provider)["profiles"]})
    launcher.global_config({"providers": {"lab": entry}})
    if in_environment:
        given = json.loads(launcher.env["OPENCODE_CONFIG_CONTENT"]) | {"providers": {"lab": entry}}
        launcher.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(given)

    run = launcher.run("run", "-m", "lab/first#low", "hello")

    assert run.returncode == 0, run.stderr
    (sent,) = working(provider)
    assert (sent.model, sent.effort, sent.headers["authorization"]) == ("first-model", "low", "Bearer lab-key")


@pytest.mark.full
def test_version_2_still_finds_the_models_of_a_routed_ollama(opencode, provider, make_provider):
    launcher, ollama = Launcher.of(opencode(2), provider.url), make_provider()
    details = {"format": "gguf", "family": "qwen", "parameter_size": "7B", "quantization_level": "Q4"}
    tag = {"name": "found:7b", "model": "found:7b", "modified_at": "", "size": 1, "digest": "d", "details": details}
    pages = {
        "/api/tags": {"models": [tag]},
        "/api/show": {"capabilities": ["completion", "tools"]},
        "/api/ps": {"models": [tag | {"context_length": 65_536}]},
    }
    ollama.pages = {path: Raw([encode(page)], "application/json") for path, page in pages.items()}
    launcher.global_config({"providers": {"ollama": {"settings": {"baseURL": ollama.url}}}})
    launcher.env["OPENCODE_CONFIG_CONTENT"] = launcher.env["OPENCODE_CONFIG_CONTENT"].replace(
        '"-opencode.provider.ollama", ', ""
    )

    run = launcher.run("run", "-m", "ollama/found:7b", "hello")

    assert run.returncode == 0, run.stderr
    assert {received.model for received in ollama.requests if received.dialect} == {"found:7b"}
    assert "build -> ollama/found:7b" in (launcher.home / ".local/share/tokenweir/run.log").read_text()


@pytest.mark.full
def test_version_1_does_not_retry_its_install_offline_and_commands_inherit_nothing(opencode, provider, make_provider):
    client, registry = opencode(1), make_provider()
    shutil.rmtree(client.home / ".config/opencode")
    launcher = Launcher.of(client, provider.url)
    launcher.configure(lab(provider))
    launcher.env["npm_config_registry"] = registry.origin
    registry.reply_to = lambda received: registry.requests.append(received) or quota()
    show = Say(calls=[client.shell("echo retries=$npm_config_fetch_retries.")])
    provider.script = lambda received: Say("done") if received.is_title or received.results else show

    run = launcher.run("run", "-m", "tokenweir/first", "hello")

    assert run.returncode == 0, run.stderr
    assert len(registry.requests) == 1
    assert working(provider)[-1].results[0].strip() == "retries=."


@pytest.mark.full
@needs_tmux
@each_version
def test_the_terminal_shows_a_notice_when_the_model_changes(version, opencode, provider, tmp_path):
    launcher = Launcher.of(opencode(version), provider.url)
    launcher.configure(lab(provider) | {"token": "sesame"})
    launcher.global_config({"model": "tokenweir/first"})
    provider.script = first_is_spent

    with terminal(launcher, tmp_path) as screen:
        screen.showing("first")
        screen.say("hello there")
        assert "Switched from first" in screen.showing("Now answering: second")
        screen.press("C-c")
        screen.showing("tokenweir: 1 failover: from first to second")


@pytest.mark.full
@needs_tmux
@each_version
def test_a_named_model_that_may_train_gets_a_notice_and_a_line_at_exit(version, opencode, provider, tmp_path):
    launcher = Launcher.of(opencode(version), provider.url)
    launcher.global_config({"model": "opencode/big-pickle"})

    with terminal(launcher, tmp_path) as screen:
        screen.showing("Big Pickle")
        screen.say("hello there")
        screen.showing("train")
        screen.press("C-c")
        assert re.search(r"^tokenweir: .*train", screen.showing("tokenweir run -- --continue"), re.MULTILINE)
    assert {received.model for received in working(provider)} == {"big-pickle"}


@pytest.mark.full
@needs_tmux
@each_version
def test_the_terminal_warns_of_a_spending_cap(version, opencode, provider, tmp_path):
    launcher = Launcher.of(opencode(version), provider.url)
    config = lab(provider) | {"spend": {"day": 10}}
    config["profiles"]["first"]["cost"] = {"input": 0, "output": 1_000_000}
    launcher.configure(config)
    launcher.global_config({"model": "tokenweir/first"})
    provider.script = lambda received: Say("Done.", usage=Usage(9, 1 if received.is_title else 8))

    with terminal(launcher, tmp_path) as screen:
        screen.showing("first")
        screen.say("hello there")
        assert "% used" in screen.showing("daily spending cap")


@pytest.mark.full
def test_version_1_still_chooses_the_users_own_provider(opencode, provider, make_provider):
    launcher, nas = Launcher.of(opencode(1), provider.url), make_provider()
    launcher.global_config({"provider": {"nas": custom(nas.url)}})

    run = launcher.run("run", "hello")

    assert (run.returncode, "tokenweir: 0 requests" in run.stderr) == (0, False), run.stderr
    assert ([received.model for received in working(nas) if received.dialect], provider.requests) == (["coder"], [])


@pytest.mark.full
@each_version
def test_a_web_proxy_is_not_handed_requests_for_this_machine(version, opencode, provider, make_provider):
    launcher, web_proxy = Launcher.of(opencode(version), provider.url), make_provider()
    launcher.env |= dict.fromkeys(("HTTP_PROXY", "http_proxy"), web_proxy.origin)
    launcher.env |= dict.fromkeys(("NO_PROXY", "no_proxy"), ".example.com")

    run = launcher.run("run", "-m", "opencode/auto", "hello")

    assert run.returncode == 0, run.stderr
    assert (len(working(provider)), web_proxy.requests) == (1, [])
