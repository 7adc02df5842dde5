"""`tokenweir fallback`, and the same offer in `setup`."""

import json
import os
import pty

import pytest
from typer.testing import CliRunner

from tests.support import processes
from tests.support.scratch import clean_environment, write_files
from tests.support.spares import closed_local_servers, list_models
from tokenweir.cli.main import app
from tokenweir.config.loading import Sources
from tokenweir.config.paths import config_dir
from tokenweir.core.errors import TokenweirError
from tokenweir.snapshot.snapshot import load_snapshot

LOCAL = "ollama/small"
PAID = "cerebras/gpt-oss-120b"
PAID_AND_WEAKER = "groq/openai/gpt-oss-120b"
WEAKER = "big-pickle"
PRICED_PROFILE = "profiles: {mine: {provider: my-host, model: m, cost: {input: 1, output: 2}}}\n"


def run(*args):
    return CliRunner().invoke(app, ["fallback", *args], catch_exceptions=False).stdout


def configure(content):
    write_files(config_dir(), {"tokenweir.yml": content})
    return config_dir() / "tokenweir.yml"


def auto_chain():
    return [route.id for route in load_snapshot(Sources()).chain(None).routes]


def test_adding_and_removing_leaves_a_windows_file_as_it_was():
    before = "\ufeff# mine\r\nFallback:\r\n  - ollama/first  # at home\r\nport: 9000\r\n".encode()
    file = configure(before)
    run("add", LOCAL)
    assert file.read_bytes() == before.replace(b"home\r\n", b"home\r\n  - ollama/small\r\n")
    run("remove", "Ollama/small")
    assert file.read_bytes() == before


@pytest.mark.parametrize(("name", "is_told"), [(LOCAL, True), ("lmstudio/small", False)])
def test_adding_ollama_says_how_to_give_it_room(name, is_told):
    assert ("OLLAMA_CONTEXT_LENGTH" in run("add", name)) == is_told


@pytest.mark.parametrize(("name", "drawback"), [(PAID, "may cost money"), (WEAKER, "weaker terms")])
def test_a_paid_or_weaker_route_needs_yes(name, drawback):
    with pytest.raises(TokenweirError, match=f"{drawback}.*--yes"):
        run("add", name)
    assert not Sources().file.exists()


def test_yes_makes_a_weaker_route_usable():
    shown = run("add", PAID_AND_WEAKER, "--yes")
    assert "$0.15 in, $0.6 out" in shown
    assert "retained, below your privacy.minimum" in shown
    assert "no key: set GROQ_API_KEY" in shown
    assert auto_chain()[-1] == PAID_AND_WEAKER


def test_a_route_whose_provider_enforces_the_floor_is_not_exempted_from_it():
    run("add", "openrouter", "--yes")
    assert auto_chain()[-1].startswith("openrouter/")
    assert Sources().load().privacy.allow == []


@pytest.mark.parametrize(("other_setting", "still_used"), [("", False), (f"default_profile: {WEAKER}\n", True)])
def test_removing_takes_the_consent_back_unless_another_setting_needs_it(other_setting, still_used):
    configure(f"fallback: [{WEAKER}]\nprivacy: {{allow: [{WEAKER}]}}\n{other_setting}")
    run("remove", WEAKER)
    assert (WEAKER in auto_chain()) is still_used


def test_the_list_says_why_an_entry_is_skipped():
    configure({"fallback": [LOCAL, WEAKER, "typo"]})
    assert [entry["skipped"] for entry in json.loads(run("list", "--json"))] == [
        None,
        "may-train, below privacy.minimum zero-retention",
        "not a profile or provider/model",
    ]


@pytest.mark.full
@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (("add", "nonsense"), "not a profile or provider/model"),
        (("add", "ollama"), "name a model"),
        (("add", "ollama/a,ollama/b"), "one route at a time"),
        (("remove", LOCAL), "not on the list"),
    ],
)
def test_a_mistake_is_named(args, cause):
    with pytest.raises(TokenweirError, match=cause):
        run(*args)


@pytest.mark.full
def test_a_route_is_added_once_even_if_copied_from_an_error():
    run("add", "ollama/x-500")
    run("add", "ollama/x-5\N{WORD JOINER}00")
    assert Sources().load().fallback == ["ollama/x-500"]


@pytest.mark.full
def test_add_says_when_a_variable_outranks_the_file(monkeypatch):
    monkeypatch.setenv("TOKENWEIR_FALLBACK", "ollama/other")
    assert "TOKENWEIR_FALLBACK outranks the file" in run("add", LOCAL)


@pytest.fixture
def machine(provider, make_provider, monkeypatch):
    """Ollama answers, something else has llama.cpp's port, and there is a key for Groq."""
    list_models(provider, "small", "text-embed")
    running = {"ollama": {"base_url": provider.url}, "llamacpp": {"base_url": make_provider().url}}
    configure({"providers": closed_local_servers() | running})
    monkeypatch.setenv("GROQ_API_KEY", "key")


def test_with_no_argument_add_offers_what_this_machine_can_use(machine):
    offered = [line.split()[1] for line in run("add", "--yes").splitlines()[2:-1]]
    assert [name.partition("/")[0] for name in offered] == ["ollama", "groq"]
    assert Sources().load().fallback == []


@pytest.fixture
def on_terminal(machine, home, make_provider):
    """Runs a command with some lines typed at its terminal, and gives its output."""

    def type_into(args, typed):
        env = clean_environment(home, make_provider()) | {"TOKENWEIR_OFFLINE": "1", "GROQ_API_KEY": "key"}
        env["PATH"] = str(home)  # no service manager, so `setup` does not ask about one
        keyboard, terminal = pty.openpty()
        with os.fdopen(keyboard, "wb", 0) as keys, os.fdopen(terminal) as stdin, (home / "out").open("w") as out:
            keys.write(typed.encode())
            process = processes.start(args, env, home, stdin, out, out)
            try:
                process.wait(processes.PATIENCE)
            finally:
                process.kill()
        return (home / "out").read_text()

    return type_into


@pytest.mark.full
@pytest.mark.parametrize(
    ("typed", "added"), [("1\n", ["ollama"]), ("9\n2\ny\noff\n", ["groq"]), ("2\n\n", []), ("\n", []), ("\x04", [])]
)
def test_on_a_terminal_the_user_picks_and_is_asked(on_terminal, typed, added):
    on_terminal(["fallback", "add"], typed)
    assert [name.partition("/")[0] for name in Sources().load().fallback] == added


@pytest.mark.full
@pytest.mark.parametrize(("typed", "cap"), [("\n", 5), ("lots\n$2\n", 2), ("off\n", None)])
def test_a_paid_route_comes_with_the_offer_of_a_daily_cap(on_terminal, typed, cap):
    on_terminal(["fallback", "add", PAID], f"y\n{typed}")
    assert [limit.dollars for limit in load_snapshot(Sources()).limits] == ([cap] if cap else [])
    assert Sources().load().fallback == [PAID]


@pytest.mark.full
def test_setup_makes_the_offer_once(on_terminal):
    assert LOCAL in on_terminal(["setup"], "y\n\n")
    assert LOCAL not in on_terminal(["setup"], "")


@pytest.mark.full
def test_setup_adds_what_is_picked(on_terminal):
    on_terminal(["setup"], "y\n1\n")
    assert auto_chain()[-1] == LOCAL


@pytest.mark.full
def test_setup_asks_no_server_without_a_terminal(machine, provider):
    CliRunner().invoke(app, ["setup"], input="y\n", catch_exceptions=False)
    assert provider.requests == []


def test_a_daily_cap_is_set_on_the_routes_provider():
    file = configure("providers:\n  my-host: {base_url: 'https://a.test/v1'}  # mine\n" + PRICED_PROFILE)
    assert "daily spending cap on my-host is $2.50" in run("add", "mine", "--yes", "--daily-cap", "$2.50")
    assert Sources().load().providers["my-host"].spend.day == 2.5
    assert "# mine" in file.read_text()


@pytest.mark.parametrize(
    ("name", "cap", "cause"),
    [(PAID, "-1", "0 or more"), (LOCAL, "5", "costs nothing"), ("groq/new", "5", "no known price")],
)
def test_a_daily_cap_that_cannot_be_kept_changes_nothing(name, cap, cause):
    with pytest.raises(TokenweirError, match=cause):
        run("add", name, "--yes", "--daily-cap", cap)
    assert not Sources().file.exists()
