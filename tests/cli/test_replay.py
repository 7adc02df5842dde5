"""`tokenweir replay`, and the reader of OpenCode's history beneath it."""

import json
import sqlite3
import subprocess
from contextlib import closing

import pytest
from typer.testing import CliRunner

from tests.support.history import START, Compaction, Step, write_database, write_export
from tests.support.opencode import VERSIONS
from tests.support.planning import planner_for, policy_of
from tests.support.provider import Say
from tests.support.requests import source
from tests.support.scratch import write_files
from tokenweir.cli.main import app
from tokenweir.config.loading import Sources
from tokenweir.core.errors import TokenweirError
from tokenweir.dialects.parts import Kind
from tokenweir.opencode.history.reader import open_history
from tokenweir.opencode.history.requests import requests_in
from tokenweir.opencode.wiring.files import database_file
from tokenweir.snapshot.snapshot import load_snapshot

each_version = pytest.mark.parametrize("version", VERSIONS, ids="v{}".format)
SHORT = ["x" * 376, Step(text="y" * 176, fresh=1100), "z" * 176, Step(text="Done.", fresh=100, cached=1100)]


def long_session(steps=50):
    reads = [("read", {"filePath": f"module_{n}.py"}, source(n, lines=110)) for n in range(steps)]
    return ["Fix the total.", *(Step([read], reasoning="Look further. " * 30, fresh=5000) for read in reads)]


def run(*args):
    return CliRunner().invoke(app, ["replay", *map(str, args)], catch_exceptions=False).stdout


def figures(path, *args):
    return json.loads(run("--db", path, "--json", *args)) | {"source": None}


def requests(path):
    with open_history(path) as history:
        return [request for session in history.sessions for request in requests_in(history.messages(session))]


def execute(path, statement, *values):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement, values)


@pytest.fixture
def db(tmp_path):
    return tmp_path / "my history #1?.db"


@pytest.fixture
def with_profile(tmp_path):
    def arguments(**fields):
        profiles = {"coder": {"provider": "lab", "model": "coder"} | fields}
        settings = {"providers": {"lab": {"base_url": "http://127.0.0.1:1/v1"}}, "profiles": profiles}
        write_files(tmp_path, {"settings.yml": settings})
        return "--config", tmp_path / "settings.yml"

    return arguments


def test_both_schemas_and_both_exports_give_the_same_figures(tmp_path):
    entries = [*long_session(), Compaction("So far."), "Half an emoji: \ud83d", Step(text="Done.", fresh=900)]
    files = [write_database(tmp_path / f"{v}.db", v, {"ses": entries}) for v in VERSIONS]
    files += [write_export(tmp_path / f"{v}.json", v, entries) for v in VERSIONS]
    first, *others = map(figures, files)
    assert first["requests"] == 51
    assert others == [first] * 3


def test_the_bill_counts_the_overhead_and_the_cache(db):
    found = figures(write_database(db, 1, {"ses": SHORT}))
    assert found["estimated_overhead_tokens"] == 2 * 1000
    assert found["reported"] == {"input_tokens": 2300, "cached_tokens": 1100, "usd": 0}
    none = found["estimated"]["none"]
    assert (none["sent_tokens"], none["billed_tokens"], none["input_usd"]) == (2300, 1100 + 110 + 100, None)


def test_a_command_that_the_user_ran_is_history_and_not_a_request(db):
    ran = ["The following tool was executed by the user", Step([("bash", {"command": "make"}, "It failed.")])]
    [first, _] = requests(write_database(db, 1, {"ses": [*ran, *SHORT]}))
    assert "It failed." in [part.text for part in first.history]
    assert figures(db)["requests"] == 2


def test_a_priced_model_is_billed_at_its_own_prices(db, with_profile):
    prices = with_profile(cost={"input": 4, "output": 8, "cache_read": 2, "cache_write": 5})
    none = figures(write_database(db, 2, {"ses": SHORT}), *prices)["estimated"]["none"]
    assert none["input_usd"] == pytest.approx((1200 * 5 + 1100 * 2) / 1e6)


def test_an_unpriced_model_uses_the_setting(db, monkeypatch):
    monkeypatch.setenv("TOKENWEIR_PRUNE__CACHE_READ", "0.5")
    assert figures(write_database(db, 2, {"ses": SHORT}))["estimated"]["none"]["billed_tokens"] == 1200 + 550


def test_another_model_starts_with_a_cold_cache(db):
    found = figures(write_database(db, 2, {"ses": [*SHORT[:3], Step(text="Done.", fresh=1200, model="lab/other")]}))
    assert [model["estimated"]["none"]["billed_tokens"] for model in found["models"]] == [1200, 1100]


def test_a_model_that_returns_finds_only_what_it_was_sent(db):
    entries = [*SHORT, "z", Step(text="y" * 176, model="lab/other"), "z" * 176, Step(text="Done.")]
    coder, _ = figures(write_database(db, 2, {"ses": entries}))["models"]
    assert coder["estimated"]["none"]["cached_tokens"] == 1100 + 1200


@pytest.mark.parametrize(("lifetime", "cached"), [(300, 0), (900, 1100), (None, 1100)])
def test_a_pause_loses_a_cache_that_is_known_to_expire(db, with_profile, lifetime, cached):
    later = "UPDATE session_message SET data = json_set(data, '$.time.created', ?) WHERE seq = 3"
    execute(write_database(db, 2, {"ses": SHORT}), later, START + 600_000)
    estimated = figures(db, *with_profile(quirks={"cache_lifetime": lifetime}))["estimated"]
    assert {estimate["cached_tokens"] for estimate in estimated.values()} == {cached}


def test_it_tells_what_keeping_the_cache_warm_would_have_saved(db, with_profile):
    later = "UPDATE session_message SET data = json_set(data, '$.time.created', ?) WHERE seq = 3"
    entries = ["x", Step(text="y", fresh=100_000), "z", Step(text="Done.", fresh=100_000)]
    execute(write_database(db, 2, {"ses": entries}), later, START + 500_000)
    cost = {"input": 4, "output": 20, "cache_read": 0.2, "cache_write": 5}
    profile = with_profile(cost=cost, quirks={"cache_lifetime": 300, "cache_renewal": "max_tokens"})
    balance = figures(db, *profile)["keep_warm"]
    assert balance["misses_avoided"] == 1
    assert balance["pings"] > 1  # one in the pause, and the rest after the end
    assert f"cache.keep_warm would have saved about ${balance['net_usd']:.2f} net" in run("--db", db, *profile)


def test_a_long_request_is_billed_at_its_tier(db, with_profile):
    prices = with_profile(cost={"input": 1, "output": 1, "tiers": [{"above": 1150, "input": 2, "output": 2}]})
    none = figures(write_database(db, 2, {"ses": SHORT}), *prices)["estimated"]["none"]
    assert none["billed_tokens"] == 1100 + 2 * (110 + 100)


@pytest.mark.parametrize("rule", ["window", "balanced"])
def test_the_levers_add_up_to_what_was_not_sent(db, rule):
    estimated = figures(write_database(db, 2, {"ses": long_session()}))["estimated"]
    not_sent = estimated["none"]["sent_tokens"] - estimated[rule]["sent_tokens"]
    assert sum(estimated[rule]["tokens_removed_by_lever"].values()) == not_sent > 0


@pytest.mark.parametrize("mode", ["balanced", "lean"])
def test_a_mode_is_billed_as_if_each_request_were_planned_afresh(db, mode):
    steps = 100
    found = figures(write_database(db, 1, {"ses": long_session(steps)}))
    previous, sent = [], found["estimated_overhead_tokens"]
    cached = sent // steps * (steps - 1)
    for request in requests(db):
        edits = planner_for(policy_of(mode)).follow(request.history).draft.edits
        parts = [edits.get(position, part) for position, part in enumerate(request.history)]
        shared = next((n for n, part in enumerate(previous) if part != parts[n]), len(previous))
        sent += sum(part.tokens for part in parts if part)
        cached += sum(part.tokens for part in parts[:shared] if part)
        previous = parts
    estimate = found["estimated"][mode]
    assert (estimate["sent_tokens"], estimate["cached_tokens"]) == (sent, cached)
    assert estimate["times_cheaper"] > 1


def test_the_window_keeps_six_results_and_breaks_the_cache_at_each_later_step(db):
    steps = [Step([("bash", {}, "x" * 4068)]) for _ in range(10)]
    estimated = figures(write_database(db, 2, {"ses": ["Go.", *steps]}))["estimated"]
    assert estimated["window"]["cache_breaks"] == 3
    assert estimated["none"]["sent_tokens"] - estimated["window"]["sent_tokens"] == (1 + 2 + 3) * 1000


def test_a_model_that_is_never_pruned_says_why(db, with_profile):
    write_database(db, 2, {"ses": long_session()})
    estimated = figures(db, *with_profile(passthrough=True))["estimated"]
    assert estimated["lean"] == estimated["none"]
    assert "lab/coder is not pruned: passthrough is on" in run("--db", db, *with_profile(passthrough=True))


def test_upgraded_rows_count_once(db):
    entries = [*SHORT, Compaction("So far.")]
    before = figures(write_database(db, 1, {"ses": entries}))
    assert figures(write_database(db, 2, {"ses": entries})) == before


def test_work_in_either_version_after_an_upgrade_counts(db):
    write_database(db, 1, {"both": [*SHORT, *SHORT], "old": SHORT})
    found = figures(write_database(db, 2, {"both": SHORT, "new": SHORT}))
    assert (found["sessions"], found["requests"]) == (3, 8)


@each_version
def test_a_fork_pays_only_for_its_own_requests(db, version):
    found = figures(write_database(db, version, {"fork": SHORT}, created=START + 15))
    assert (found["requests"], found["estimated"]["none"]["billed_tokens"]) == (1, 110 + 100)


@each_version
@pytest.mark.parametrize(("succeeded", "expected"), [(True, ["Summary", "c"]), (False, ["a", "b", "c"])])
def test_only_a_finished_compaction_resets_the_history(db, version, succeeded, expected):
    entries = ["a", Step(text="b"), Compaction("Summary", succeeded), "c", Step(text="d")]
    last = requests(write_database(db, version, {"ses": entries}))[-1]
    assert ([part.text for part in last.history], last.restarted) == (expected, succeeded)


def test_version_1_keeps_a_tail_through_a_compaction(db):
    entries = ["a", Step(text="b"), "c", Step(text="d"), Compaction("Summary", keeps_from=2), "e", Step(text="f")]
    last = requests(write_database(db, 1, {"ses": entries}))[-1]
    assert [part.text for part in last.history] == ["Summary", "c", "d", "e"]


@each_version
def test_a_step_keeps_its_details_and_an_unanswered_one_is_no_request(db, version):
    entries = ["Go.", Step(), Step([("grep", {"pattern": "x"}, "found")], fresh=7, cached=5)]
    [request] = requests(write_database(db, version, {"ses": entries}))
    reply, (call, result) = request.reply, request.reply.parts
    assert (reply.created, reply.model, reply.variant) == (START + 20, "coder", "high")
    assert (reply.usage.input, reply.usage.output) == (12, 5)
    assert (call.arguments, result.text, result.call) == ({"pattern": "x"}, "found", call)


def test_version_2_may_keep_a_step_in_its_own_table(db):
    write_database(db, 2, {"ses": ["Go.", Step(fresh=1)]})
    execute(db, "INSERT INTO session_part VALUES ('ses_00001', 0, 'text', ?)", '{"type": "text", "text": "Apart."}')
    assert [part.text for part in requests(db)[0].reply.parts] == ["Apart."]


@pytest.mark.parametrize("damage", ["{broken", b"\xff\xfe", "[]", None])
def test_an_unreadable_row_is_skipped_and_counted(db, damage):
    execute(write_database(db, 2, {"ses": SHORT}), "UPDATE session_message SET data = ? WHERE seq = 3", damage)
    found = figures(db)
    assert (found["requests"], found["unreadable_rows"]) == (1, 1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_export_saved_by_powershell_is_read(tmp_path, encoding):
    assert figures(write_export(tmp_path / "session.json", 1, SHORT, encoding))["requests"] == 2


def test_the_default_database_is_read_unchanged_while_opencode_writes():
    path = database_file()
    path.parent.mkdir(parents=True)
    execute(write_database(path, 2, {"ses": SHORT}), "PRAGMA journal_mode = WAL")
    before = path.read_bytes()
    with closing(sqlite3.connect(path)) as writer:
        writer.execute("DELETE FROM session_message")
        assert "requests 2" in run()
    assert path.read_bytes() == before


def test_names_are_shown_as_they_are(db):
    shown = run("--db", write_database(db, 2, {"ses": ["Go.", Step(text="Done.", model="[/b]/\x1b[2J\ud83d")]}))
    assert r"[/b]/\x1b[2J\ud83d" in shown
    assert "Estimated" in shown


def test_an_empty_history_says_so(db):
    assert "no answered requests" in run("--db", write_database(db, 1, {}))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.mkdir(), "is not a file"),
        (lambda path: path.write_bytes(b"\x89PNG"), "neither a database nor complete JSON"),
        (lambda path: path.write_text('{"info": {"id'), "neither a database nor complete JSON"),
        (lambda path: path.write_text("[]"), "is JSON, but"),
        (lambda path: execute(path, "CREATE TABLE notes (text)"), "not OpenCode's"),
        (lambda path: execute(write_database(path, 1, {"s": SHORT}), "ALTER TABLE part DROP data"), "tables are not"),
        (lambda path: path.write_bytes(write_database(path, 1, {"s": SHORT}).read_bytes()[:5000]), "damaged"),
    ],
)
def test_a_bad_file_gets_a_clear_message(db, spoil, message):
    spoil(db)
    with pytest.raises(TokenweirError, match=message):
        run("--db", db)


def test_a_locked_database_gets_a_clear_message(db):
    with closing(sqlite3.connect(write_database(db, 1, {"ses": SHORT}))) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        with pytest.raises(TokenweirError, match="locked"):
            run("--db", db)


@pytest.mark.full
@each_version
def test_the_real_clients_database_and_export_hold_what_it_sent(opencode, provider, version, tmp_path):
    client = opencode(version)
    write_files(client.project, {"total.py": source(1, lines=20)})
    read = Say(reasoning="Look.", calls=[client.read("total.py")])
    provider.script = lambda received: Say("Done.") if received.is_title or received.results else read
    assert client.run("Read it", provider.url, "coder").returncode == 0
    database, export = client.home / ".local/share/opencode/opencode.db", tmp_path / "session.json"
    with open_history(database) as history:
        [session] = history.sessions
    command = [client.binary, *(["export"] if version == 1 else ["session", "export", "--standalone"]), session.id]
    with export.open("w") as file:
        subprocess.run(command, cwd=client.project, env=client.env, stdin=subprocess.DEVNULL, stdout=file, check=True)
    carried = requests(database)[-1].history
    assert [part.kind for part in carried] == [Kind.USER, Kind.REASONING, Kind.CALL, Kind.RESULT]
    assert source(1, lines=20).splitlines()[0] in carried[-1].text
    assert figures(export) == figures(database)


@pytest.mark.parametrize("provider", ["lab", "opencode", "my-name-for-the-proxy"])
def test_a_profile_of_the_users_is_recognised_under_whichever_provider_listed_it(with_profile, provider):
    _, file = with_profile()
    registry = load_snapshot(Sources(file)).registry
    assert registry.recorded(provider, "coder") is registry.profiles["coder"]


@pytest.mark.parametrize("growth", [2000, 20_000], ids=["a denser tokenizer", "tools that were added"])
def test_without_pruning_the_tokens_are_those_that_opencode_recorded(tmp_path, growth):
    reads = [("read", {"filePath": f"module_{n}.py"}, source(n, lines=110)) for n in range(20)]
    steps = [Step([read], fresh=5000 + growth * n) for n, read in enumerate(reads)]
    result = figures(write_export(tmp_path / "session.json", VERSIONS[0], ["Fix the total.", *steps]))
    assert result["estimated"]["none"]["sent_tokens"] == result["reported"]["input_tokens"]


@pytest.mark.parametrize("line_end", ["", "\n"])
def test_the_line_that_opencode_prints_before_an_export_is_skipped(tmp_path, line_end):
    file = write_export(tmp_path / "session.json", VERSIONS[0], SHORT)
    clean = figures(file)
    file.write_bytes(f"Exporting session: ses_a{line_end}".encode() + file.read_bytes())
    assert figures(file) == clean
