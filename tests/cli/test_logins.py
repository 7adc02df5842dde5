"""What `setup`, `run` and `doctor` do about a login that OpenCode has."""

import contextlib
import json
import sqlite3

import pytest
from typer import testing
from typer.testing import CliRunner

from tests.support.scratch import write_files
from tokenweir.cli.logins import offer_logins
from tokenweir.cli.main import app
from tokenweir.config.loading import Sources

AUTH, SETTINGS = ".local/share/opencode/auth.json", ".config/tokenweir/tokenweir.yml"
CHATGPT = {"openai": {"type": "oauth", "access": "secret-token"}}
QUESTION = "Send it through tokenweir?"


def tokenweir(*args, typed=None):
    return CliRunner().invoke(app, list(args), input=typed, catch_exceptions=False).output


@pytest.fixture
def on_a_terminal(monkeypatch):
    monkeypatch.setattr(testing._NamedTextIOWrapper, "isatty", lambda _: True, raising=False)
    monkeypatch.setattr("tokenweir.cli.setup.service_manager", lambda: None)
    monkeypatch.setattr("tokenweir.cli.setup.offer_once", lambda _: None)  # it would look for local servers


def offered(typed):
    with CliRunner().isolation(input=typed) as (output, *_):
        offer_logins(Sources(), "yes to run")
        print(end="", flush=True)
        return output.getvalue().decode()


def test_a_yes_to_setup_lists_the_login_and_undo_takes_only_that_back(home, on_a_terminal):
    write_files(home, {AUTH: CHATGPT, SETTINGS: "# mine\nlogins: [copilot]\n"})

    printed = tokenweir("setup", typed="y\ny\n")
    assert Sources().load().logins == ["copilot", "chatgpt"]
    assert "secret-token" not in printed

    tokenweir("setup", "--undo", "--yes")
    assert (home / SETTINGS).read_text() == "# mine\nlogins: [copilot]\n"


def test_a_no_is_remembered(home, on_a_terminal):
    write_files(home, {AUTH: CHATGPT})

    assert [QUESTION in offered("\n") for _ in range(2)] == [True, False]
    assert Sources().load().logins == []


def test_a_login_in_opencode_2s_database_is_offered(home, on_a_terminal):
    write_files(home, {AUTH: {}})
    with contextlib.closing(sqlite3.connect((home / AUTH).with_name("opencode.db"))) as database, database:
        database.execute("CREATE TABLE credential (integration_id, value, active, time_updated)")
        database.execute("""INSERT INTO credential VALUES ('github-copilot', '{"type": "oauth"}', 1, 1)""")

    offered("y\n")

    assert Sources().load().logins == ["copilot"]


@pytest.mark.parametrize("stored", [{"anthropic": {"type": "oauth"}}, {"openai": {"type": "api", "key": "k"}}])
def test_other_credentials_are_not_offered(stored, home, on_a_terminal):
    write_files(home, {AUTH: stored})

    assert offered("y\n") == ""


def test_without_a_terminal_setup_asks_nothing_and_names_the_setting(home):
    write_files(home, {AUTH: CHATGPT})

    printed = tokenweir("setup", "--yes")

    assert "`logins` in tokenweir.yml does not list `chatgpt`" in printed
    assert Sources().load().logins == []


@pytest.mark.parametrize(
    ("served", "note", "problems"),
    [
        (["chatgpt"], None, []),
        ([], None, ["the running proxy does not list it"]),
        (["chatgpt"], "no hook saw it", ["when it was last used, no hook saw it"]),
    ],
)
def test_doctor_says_why_a_listed_login_goes_directly(served, note, problems, home, provider, monkeypatch):
    write_files(home, {AUTH: CHATGPT, SETTINGS: {"logins": ["chatgpt"], "port": provider.port}})
    provider.pages = {"/healthz": {"name": "tokenweir"}, "/status/logins": {"logins": served}}
    monkeypatch.chdir(home)
    tokenweir("setup", "--yes")
    if note:
        write_files(home, {".local/state/tokenweir/direct-openai.txt": note})

    findings = json.loads(tokenweir("doctor", "--json"))["findings"]

    assert [found["problem"].partition(": ")[2] for found in findings if found["check"] == "logins"] == problems
