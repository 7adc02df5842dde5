"""The table `spending`: its periods, its projects, its roll-up, and its backfill from a released database."""

import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from tokenweir.core import money
from tokenweir.core.periods import local_span
from tokenweir.opencode.requests.project import PROJECT_HEADER, project_names, project_of
from tokenweir.store import reports
from tokenweir.store.records import SPENDING_SUMS, AttemptRow
from tokenweir.store.spending import breakdown
from tokenweir.store.store import Store

DAY = 86400
NOW = 20_000 * DAY
RELEASED = Path(__file__).parents[1] / "proxy/released/tokenweir.sql"


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "tokenweir.db")) as store:
        yield store


def attempt(**fields):
    usual = {"time": NOW, "session": "s", "parent": None, "role": "build", "route": "r", "model": "m", "cost": 1}
    return AttemptRow(**usual | fields)


def since(store, start=0, **filters):
    found = store.read(lambda connection: breakdown(connection, [start])).result()
    matching = [row for row in found if filters.items() <= row.items()]
    return SimpleNamespace(**{name: sum(row[name] for row in matching) for name in SPENDING_SUMS})


def rows(store, query):
    return store.read(lambda connection: [tuple(row) for row in connection.execute(query)]).result()


@pytest.mark.parametrize(
    ("zone", "moment", "unit", "start", "hours"),
    [
        ("Europe/Berlin", "2027-03-28 12:00", "day", "2027-03-28 00:00", 23),
        ("Europe/Berlin", "2027-10-31 23:59", "day", "2027-10-31 00:00", 25),
        ("Europe/Berlin", "2027-03-31 12:00", "month", "2027-03-01 00:00", 31 * 24 - 1),
        ("America/Havana", "2027-03-14 12:00", "day", "2027-03-14 01:00", 23),  # it has no midnight
        ("Asia/Kathmandu", "2027-12-31 23:59", "month", "2027-12-01 00:00", 31 * 24),
        ("UTC", "2028-02-01 00:00", "month", "2028-02-01 00:00", 29 * 24),
    ],
)
def test_a_period_follows_the_local_calendar(zone, moment, unit, start, hours):
    def seconds(text):
        return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).timestamp()

    span = local_span(unit, seconds(moment), ZoneInfo(zone))
    assert (span.start, span.end - span.start) == (seconds(start), hours * 3600)


@pytest.mark.parametrize(
    ("filters", "cost"), [({}, 7), ({"start": NOW}, 6), ({"provider": "p"}, 2), ({"route": "other"}, 4)]
)
def test_spending_is_summed_since_a_time_for_a_provider_or_route(store, filters, cost):
    store.add_attempt(attempt(time=NOW - 1))
    store.add_attempt(attempt(provider="p", cost=2, outcome="cancelled"))
    store.add_attempt(attempt(route="other", cost=4))
    assert since(store, **filters).cost == cost


def test_old_quarter_hours_merge_and_no_total_changes(store):
    for age in (0, 31, 50, 51, 400):
        store.add_attempt(attempt(time=NOW - age * DAY, cost_estimated=0.5, unpriced_requests=1, cost_saved=2))
    before = since(store)
    store.roll_up(NOW)
    store.roll_up(NOW)
    assert since(store) == before
    assert since(store, NOW - 31 * DAY).cost == 2
    assert rows(store, "SELECT count(*) FROM spending") == [(3,)]


@pytest.mark.parametrize("title_first", [False, True])
def test_a_title_call_and_a_subagent_take_their_sessions_project(store, title_first):
    opening = [attempt(project="shop#1"), attempt(role="title", model="small")]
    for row in [
        *sorted(opening, key=lambda row: (row.role == "title") != title_first),
        attempt(session="c", parent="s"),
    ]:
        store.add_attempt(row)
    assert rows(store, "SELECT project, sum(requests), sum(cost) FROM spending GROUP BY 1") == [("shop#1", 3, 3)]
    assert rows(store, "SELECT project FROM sessions UNION SELECT project FROM attempts") == [("shop#1",)]


def migrated(tmp_path, changes):
    with closing(sqlite3.connect(tmp_path / "old.db")) as database:
        database.executescript(RELEASED.read_text() + changes)
    return closing(Store(tmp_path / "old.db"))


DROPPED = ["", "DELETE FROM attempts WHERE id % 2;", "DELETE FROM attempts;", "UPDATE totals SET day = 0;"]


@pytest.mark.parametrize("changes", [*DROPPED, DROPPED[1] + DROPPED[3]])
def test_a_released_database_keeps_every_total(tmp_path, changes):
    with migrated(tmp_path, changes) as store:
        savings = store.read(reports.savings).result()
        spent = vars(since(store))
    expected = savings["estimated"] | {"requests": savings["requests"], "cost": savings["reported"]["cost"]}
    expected |= {"cost_estimated": 0, "unpriced_requests": 0}
    assert spent == pytest.approx({name: expected[name] for name in spent})
    assert spent["cost"] > 0


@pytest.mark.parametrize("changes", DROPPED)
def test_an_old_cost_of_nothing_is_unknown(tmp_path, changes):
    unpriced = "UPDATE attempts SET cost = 0 WHERE route = 'c'; UPDATE totals SET cost = 0 WHERE route = 'c';"
    with migrated(tmp_path, unpriced + changes) as store:
        assert (since(store, route="c").unpriced_requests, since(store, route="a").unpriced_requests) == (3, 0)


def prompt(working, root):
    return f"You code.\n<env>\n  Working directory: {working}\n  Workspace root folder: {root}\n  Platform: x\n</env>"


@pytest.mark.parametrize(
    ("system", "name"),
    [
        (prompt("/home/ada/shop/src", "/home/ada/shop"), "shop"),
        (prompt("/home/ada/notes", "/"), "notes"),
        (prompt("C:\\Users\\Ada\\My Shop\r", "C:\\\r"), "My Shop"),
        (prompt("/srv/café #2", "/srv/café #2/"), "café #2"),
        (prompt("/", "/"), ""),
        ("Working directory: wherever the secret plan is", ""),
    ],
)
def test_the_project_is_named_after_the_repository_or_folder(system, name):
    project = project_of({}, system)
    assert project_names([project]) == {project: name}


def test_the_plugins_header_wins_and_gives_the_same_id_as_the_prompt():
    by_header = project_of({PROJECT_HEADER: "c%3A%2Fwork%2F%E5%BA%97"}, prompt("/else", "/else"))
    assert by_header == project_of({}, prompt("C:\\work\\店", "C:\\work\\店"))


def test_projects_with_the_same_folder_name_are_told_apart():
    paths = ["/a/work/api", "/a/play/api", "/b/play/api", "/a/shop"]
    names = list(project_names(project_of({PROJECT_HEADER: path}, "") for path in paths).values())
    assert [name.partition("#")[0] for name in names] == ["work/api", "play/api", "play/api", "shop"]
    assert len(set(names)) == len(paths)


@pytest.mark.parametrize(
    ("figures", "text"),
    [
        ((0,), "$0"),
        ((0.00002,), "<$0.0001"),
        ((0.0042,), "$0.0042"),
        ((0.05,), "$0.05"),
        ((1234.5, 1), "~$1,234.50"),
        ((0, 0, 3), "price unknown"),
        ((2, 0, 3), "$2.00 + 3 unpriced"),
    ],
)
def test_an_amount_says_how_sure_it_is(figures, text):
    assert money.spent(*figures) == text
