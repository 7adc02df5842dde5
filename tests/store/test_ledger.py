import sqlite3
import time
from contextlib import closing

import pytest

from tests.support.fleets import DEEPSEEK, GLM, answered_by, chain_of, route_in
from tests.support.matrices import GEMINI_IN_FULL
from tests.support.provider import Say, quota
from tests.support.requests import User, long_session, request
from tests.support.waiting import eventually
from tokenweir.store import reports
from tokenweir.store import store as store_module
from tokenweir.store.records import AttemptRow
from tokenweir.store.store import Store

DAY = 86400
PRICES = {"input": 2, "output": 10, "cache_read": 0.2}


def hello(model=GLM):
    return request("chat", [User("hello")], model=model)


def attempt(number=0, **fields):
    usual = {"time": time.time(), "session": f"ses_{number}", "parent": None, "role": "build", "route": "r"}
    return AttemptRow(**usual | {"model": "m", "fresh": number, "tokens_before": 9, "tokens_after": 5} | fields)


def rows_in(store, table):
    return store.read(lambda connection: connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]).result()


def ledger_of(proxy):
    (path,) = proxy.home.rglob("tokenweir.db")
    return path


@pytest.fixture
def priced_proxy(start_proxy, provider):
    """A proxy with one paid route, whose window is small enough to need pruning."""
    provider.script = lambda received: Say("a private answer", reasoning="a private thought")
    return start_proxy(chain_of(provider, each=[{"cost": PRICES, "limits": {"context": 16_000}}]))


def run_session(proxy, dialect, after_each=lambda: None):
    history = long_session(24)
    for end in range(1, len(history) + 1):
        body = request(dialect, history[:end], model="a", stream=end % 2 == 0)
        assert answered_by(proxy.post(body, dialect, session=dialect)) == "a"
        after_each()


@pytest.mark.parametrize("dialect", GEMINI_IN_FULL)
def test_totals_equal_what_the_provider_billed(priced_proxy, provider, dialect):
    run_session(priced_proxy, dialect)
    priced_proxy.restart()
    status = priced_proxy.status()
    reported = status["savings"]["reported"]
    bills = [received.usage for received in provider.requests]
    total, cached, output = (sum(getattr(bill, name) for bill in bills) for name in ("input", "cached", "output"))
    assert 0 < cached < total
    assert (reported["fresh"], reported["cached"], reported["output"]) == (total - cached, cached, output)
    assert reported["cache_hit_rate"] == cached / total
    assert reported["cost"] == pytest.approx(((total - cached) * 2 + cached * 0.2 + output * 10) / 1e6)
    assert sum(session["cost"] for session in status["sessions"]) == pytest.approx(reported["cost"])
    assert status["savings"]["requests"] == route_in(status, "a")["answered"] == len(bills)
    rows = priced_proxy.client.get(f"/status/sessions/{dialect}").json()["attempts"]
    assert [row["cached"] for row in rows] == [bill.cached for bill in bills]
    # The Messages format has no count of reasoning tokens.
    assert [row["reasoning"] for row in rows] == [0 if dialect == "messages" else bill.reasoning for bill in bills]


def test_the_first_cut_loses_more_cache_than_it_saves(priced_proxy):
    savings = []
    run_session(priced_proxy, "chat", lambda: savings.append(priced_proxy.status()["savings"]["estimated"]))
    assert next(saved["cost_saved"] for saved in savings if saved["cost_saved"]) < 0


@pytest.mark.parametrize("dialect", GEMINI_IN_FULL)
def test_the_file_holds_no_prompt_or_output(priced_proxy, dialect):
    run_session(priced_proxy, dialect)
    priced_proxy.stop()
    stored = b"".join(file.read_bytes() for file in ledger_of(priced_proxy).parent.glob("tokenweir.db*"))
    assert dialect.encode() in stored, "the session was recorded"
    assert not any(text in stored for text in (b"private", b"totals are wrong", b"module_"))


def order_of(proxy):
    status = proxy.status()
    return status["chain_for"], [route["profile"] for route in status["routes"] if route["in_chain"]]


def test_free_work_is_priced_on_its_twin(start_proxy, provider):
    proxy = start_proxy()
    provider.script = lambda received: Say("ok", usage={"input": 3000, "cached": 2000, "output": 100})
    proxy.post(hello(DEEPSEEK))
    route = route_in(proxy.status(), DEEPSEEK)
    twin = route["paid_twin"]
    expected = (1000 * twin["input"] + 2000 * twin["cache_read"] + 100 * twin["output"]) / 1e6
    assert route["cost_if_paid"] == pytest.approx(expected) != 0


def test_the_order_shown_follows_what_the_latest_session_asked_for(start_proxy, provider):
    proxy = start_proxy()
    proxy.post(hello(DEEPSEEK))
    assert order_of(proxy) == (DEEPSEEK, [DEEPSEEK, GLM])
    proxy.post(hello("auto"), session="ses_2")
    assert order_of(proxy) == ("auto", [GLM, DEEPSEEK])
    provider.script = lambda received: quota(3600) if received.model == GLM else Say("ok")
    assert answered_by(proxy.post(hello(), session="ses_3")) == DEEPSEEK
    assert order_of(proxy) == (GLM, [GLM, DEEPSEEK])
    provider.script = lambda received: quota(3600)
    assert proxy.post(hello(DEEPSEEK), session="ses_4").is_error
    assert order_of(proxy) == (DEEPSEEK, [DEEPSEEK, GLM])


def test_the_requests_that_spent_a_quota_are_counted(start_proxy, provider):
    proxy = start_proxy()
    proxy.post(hello())
    provider.script = lambda received: quota(3600)
    proxy.post(hello())
    assert route_in(proxy.status(), GLM)["requests_at_last_limit"] == 1


@pytest.mark.full
@pytest.mark.parametrize("unstated", [{"cache_read": 0}, {}], ids=["zero", "missing"])
def test_spending_and_savings_agree_on_a_cache_with_no_price(start_proxy, provider, unstated):
    proxy = start_proxy(chain_of(provider, each=[{"cost": {"input": 2, "output": 0} | unstated}]))
    provider.queue(Say("ok", usage={"input": 1_000_000, "cached": 1_000_000, "output": 1}))
    proxy.post(hello("a"))
    assert proxy.status()["savings"]["reported"]["cost"] == pytest.approx(2 * 0.1)


def test_a_request_that_never_left_uses_no_quota(tmp_path):
    with closing(Store(tmp_path / "ledger.db")) as store:
        for outcome in ("ok", "stopped", "unfit", "quota"):
            store.add_attempt(attempt(time=DAY, outcome=outcome))
        record = store.read(lambda connection: reports.route_records(connection, DAY)).result()["r"]
    assert (record["requests_today"], record["requests_at_last_limit"]) == (2, 1)


def test_a_locked_file_fails_no_request_and_loses_no_row(start_proxy):
    proxy = start_proxy()
    with closing(sqlite3.connect(ledger_of(proxy))) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert [answered_by(proxy.post(hello())) for _ in range(3)] == [GLM] * 3
        eventually(lambda: "database is locked" in proxy.log())
    status = proxy.status()
    assert status["savings"]["requests"] == 3
    assert "locked" not in str(status["warnings"])


def test_a_damaged_file_is_kept_while_requests_are_served(start_proxy):
    proxy = start_proxy()
    proxy.stop()
    path, garbage = ledger_of(proxy), b"not a database " * 500
    path.write_bytes(garbage)
    proxy.start()
    assert answered_by(proxy.post(hello())) == GLM
    (kept,) = path.parent.glob("*.damaged-*[0-9]")
    assert kept.read_bytes() == garbage
    status = proxy.status()
    assert (status["savings"]["requests"], str(kept) in status["warnings"][0]) == (1, True)


def test_a_newer_file_is_left_alone_while_requests_are_served(start_proxy):
    proxy = start_proxy()
    proxy.stop()
    path = ledger_of(proxy)
    with closing(sqlite3.connect(path)) as newer:
        newer.execute("PRAGMA user_version = 999")
    before = path.read_bytes()
    proxy.start()
    assert answered_by(proxy.post(hello())) == GLM
    assert "from a newer tokenweir" in proxy.status()["warnings"][0]
    assert "tokenweir_ledger_up 0.0" in proxy.client.get("/metrics").text
    proxy.stop()
    assert path.read_bytes() == before


def test_damage_inside_the_file_is_set_aside_when_it_is_met(tmp_path):
    path = tmp_path / "ledger.db"
    with closing(Store(path)) as store:
        store.add_attempt(attempt())
    whole = path.read_bytes()
    damaged = whole[:12288] + b"\xff" * (len(whole) - 12288)
    path.write_bytes(damaged)
    with closing(Store(path)) as store:
        store.add_attempt(attempt(7))
        eventually(lambda: store.read(reports.savings).result()["reported"]["fresh"] == 7)
        assert "was damaged" in store.notice
    assert [kept.read_bytes() for kept in tmp_path.glob("*.damaged-*[0-9]")] == [damaged]


def test_a_full_file_keeps_rows_until_there_is_room(tmp_path):
    with closing(Store(tmp_path / "ledger.db")) as store:

        def limit(pages):
            store.read(lambda connection: connection.execute(f"PRAGMA max_page_count = {pages}").fetchall()).result()

        limit(1)
        for number in range(500):
            store.add_attempt(attempt(number))
        assert rows_in(store, "attempts") == 0
        assert "full" in store.problem
        limit(100_000)
        assert store.read(reports.savings).result()["reported"]["fresh"] == sum(range(500))
        assert store.problem is None


def test_a_data_folder_that_cannot_be_made_fails_no_request(start_proxy, tmp_path):
    (tmp_path / "file").touch()
    proxy = start_proxy(env={"XDG_DATA_HOME": str(tmp_path / "file")})
    assert answered_by(proxy.post(hello())) == GLM
    assert "cannot be used for now" in proxy.status()["warnings"][0]


@pytest.mark.parametrize("unusable", [{"effort": "\ud83d"}, {"fresh": 2**70}, {"cost": float("nan")}], ids=ascii)
def test_one_unusable_row_costs_no_other(tmp_path, unusable):
    with closing(Store(tmp_path / "ledger.db")) as store:
        for row in (attempt(1), attempt(2, **unusable), attempt(4)):
            store.add_attempt(row)
        assert (store.read(reports.savings).result()["reported"]["fresh"], store.problem) == (5, None)


def test_rolling_up_bounds_every_table_and_keeps_every_total(tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "KEPT_ATTEMPTS", 50)
    monkeypatch.setattr(store_module, "KEPT_SESSIONS", 20)
    now = time.time()
    with closing(Store(tmp_path / "ledger.db")) as store:
        for age in reversed(range(400)):
            outcome = "ok" if age % 5 else "quota"
            store.add_attempt(attempt(age, time=now - age * DAY, outcome=outcome, cost=age / 4, tokens_saved=-age))
        before = store.read(reports.totals).result()
        assert sum(row["fresh"] for row in before) == sum(range(400))
        for _ in range(2):
            store.roll_up(now)
            assert store.read(reports.totals).result() == before
        assert [rows_in(store, table) for table in ("attempts", "sessions", "totals")] == [50, 21, 92]
