"""The reviewer gate and the user's hooks, inside the real OpenCode."""

import pytest

from tests.support.launch import Launcher
from tests.support.opencode import VERSIONS
from tests.support.provider import Fail, Say
from tests.support.scratch import write_files
from tests.support.terminal import needs_tmux, terminal
from tests.support.waiting import eventually

pytestmark = [pytest.mark.full, pytest.mark.parametrize("version", VERSIONS, ids="v{}".format)]
SDKS = {"chat": "@ai-sdk/openai-compatible", "responses": "@ai-sdk/openai", "messages": "@ai-sdk/anthropic"}
FINDING = "app.py:1 divides by zero"
HOOKS = {
    "session_start": [{"run": "echo start >> ../log; echo shell-$$; env > ../env", "context": True}, "exit 3"],
    "before_compaction": {"run": "echo compaction >> ../log; echo keep-the-ticket", "context": True},
    "idle": "sleep 0.5; echo idle >> ../log",
    "repository_index": True,
}


@pytest.fixture
def client(opencode, version):
    return opencode(version)


@pytest.fixture
def launch(client, provider):
    def launch(dialect="chat", config=None, **settings):
        launcher = Launcher.of(client, provider.url)
        launcher.configure({"providers": {"lab": {"base_url": provider.url, "dialect": dialect}}} | settings)
        options = {"baseURL": provider.url, "apiKey": "lab-key"}
        entry = {"npm": SDKS.get(dialect, "@ai-sdk/google"), "options": options, "models": {"coder": {}}}
        launcher.global_config({"provider": {"lab": entry}, "model": "lab/coder"} | (config or {}))
        return launcher

    return launch


def is_reviewer(received):
    return "Review the change you are given" in received.system


def main_requests(provider):
    return [got for got in provider.requests if not got.is_title and not is_reviewer(got)]


def editing(client, reviewer):
    steps = [
        Say(calls=[client.write("app.py", "1 / 0\n")]),
        Say("First answer."),
        Say(calls=[client.write("app.py", "1 / 1\n")]),
        Say("Mended it."),
    ]

    def script(received):
        if received.is_title:
            return Say("A title")
        if is_reviewer(received):
            return reviewer(received)
        return steps[min(len(received.results), 3)]

    return script


def meddling(client):
    attempts = [client.write("meddled", "x"), client.shell("git diff > meddled"), client.shell("git status")]
    return lambda received: Say(FINDING) if received.results else Say(calls=attempts)


@pytest.mark.parametrize("dialect", [*SDKS, "gemini"])
def test_one_review_comes_back_to_the_model_and_writes_nothing(client, launch, provider, dialect):
    provider.script = editing(client, meddling(client))
    run = launch(dialect, jobs={"review": "always"}).run("run", "Write the app")

    assert run.returncode == 0, run.stderr
    assert "First answer." in run.stdout
    assert "Mended it." in run.stdout
    sent = main_requests(provider)
    assert [len(received.results) for received in sent] == [0, 1, 2, 3]
    assert FINDING in sent[2].results[1]
    assert (client.project / "app.py").read_text() == "1 / 1\n"
    assert not (client.project / "meddled").exists()


def test_a_failing_reviewer_does_not_lose_the_turn(client, launch, provider):
    provider.script = editing(client, lambda _: Fail(400, {"error": {"message": "No reviews today"}}))
    run = launch(jobs={"review": "always"}).run("run", "Write the app")

    assert run.returncode == 0, run.stderr
    assert "Mended it." in run.stdout
    assert "No reviews today" in main_requests(provider)[-1].results[1]


def test_the_users_own_reviewer_is_kept(client, launch, provider):
    own = "---\ndescription: Mine\nmode: subagent\n---\nReview the change you are given, as a pirate.\n"
    write_files(client.home, {".config/opencode/agents/reviewer.md": own})
    provider.script = editing(client, meddling(client))
    launch(jobs={"review": "always"}).run("run", "Write the app")

    assert "as a pirate" in next(filter(is_reviewer, provider.requests)).system
    assert not (client.project / "meddled").exists()


def test_the_supplied_reviewer_cannot_write_even_with_no_guard(client, launch, provider):
    provider.script = editing(client, meddling(client))
    allows_all = {"permission": {"edit": "allow", "bash": "allow"}}
    launch(config=allows_all, jobs={"review": "always"}, guards={"read_only": False}).run("run", "Write the app")

    assert "app.py" in list(filter(is_reviewer, provider.requests))[-1].results[-1]
    assert not (client.project / "meddled").exists()


def test_a_reviewer_that_would_ask_does_not_hold_up_a_run(client, launch, provider):
    own = "---\nmode: subagent\ndescription: Mine\npermission: {read: ask}\n---\nReview the change you are given.\n"
    write_files(client.home, {".config/opencode/agents/reviewer.md": own})
    provider.script = editing(client, lambda got: Say(FINDING) if got.results else Say(calls=[client.read("app.py")]))
    run = launch(jobs={"review": "always"}).run("run", "Write the app")

    assert "Mended it." in run.stdout


def test_a_turn_that_fails_is_not_reviewed_and_goes_idle_once(client, launch, provider):
    refusal = Fail(400, {"error": {"message": "No"}})
    provider.script = lambda got: refusal if got.results else editing(client, None)(got)
    run = launch(hooks=HOOKS, jobs={"review": "always"}).run("run", "Write the app")

    assert run.returncode == 1
    assert not any(map(is_reviewer, provider.requests))
    eventually(lambda: (client.project.parent / "log").read_text().split() == ["start", "idle"], patience=10)


def test_hooks_run_once_and_their_context_survives_a_restart(client, launch, provider):
    write_files(client.project, {"src/shop.py": ""})
    provider.script = editing(client, lambda _: Say(FINDING))
    launcher = launch(hooks=HOOKS, jobs={"review": "always"}, token="sesame")
    first = launcher.run("run", "Write the app")
    log = client.project.parent / "log"
    assert log.read_text().split() == ["start", "idle"]
    launcher.run("run", "--continue", "And again")

    assert log.read_text().split() == ["start", "idle", "idle"]
    assert first.stderr.count("hooks.session_start: command 2 ended with status 3") == 1
    [context] = {received.system.partition("shell-")[2] for received in main_requests(provider)}
    assert "src/: shop.py" in context
    assert not any("src/: shop.py" in got.system for got in provider.requests if got.is_title or is_reviewer(got))
    assert "sesame" not in (client.project.parent / "env").read_text()


@needs_tmux
def test_the_terminal_shows_a_review_and_runs_each_hook(client, launch, provider, tmp_path):
    provider.script = editing(client, lambda _: Say(FINDING))
    log = client.project.parent / "log"
    with terminal(launch(hooks=HOOKS, jobs={"review": "always"}), tmp_path) as screen:
        screen.showing("coder")
        screen.say("Write the app")
        screen.showing("command 2 ended with status 3")
        print(screen.showing("Mended it."))
        screen.showing("Review this turn")
        eventually(lambda: "idle" in log.read_text())
        before = main_requests(provider)[-1]
        screen.say("/compact")
        eventually(lambda: "keep-the-ticket" in str(provider.requests[-1].body))

    assert log.read_text().split()[:3] == ["start", "idle", "compaction"]
    assert provider.requests[-1].system.count("shell-") == (client.version == 2)
    assert "shell-" in before.system
