"""Adding schedules, what happens when they are due, and finding them again. No session is run."""

import asyncio
from pathlib import Path

import pytest

from tests.support.engine import bare_engine
from tokenweir.core.errors import TokenweirError
from tokenweir.jobs.bridge import Bridge
from tokenweir.jobs.job import Job, Kind, Result, State
from tokenweir.jobs.lookup import id_for
from tokenweir.jobs.permissions import denies
from tokenweir.jobs.schedules import adding
from tokenweir.jobs.schedules.order import Spec
from tokenweir.jobs.schedules.permissions import rules_for
from tokenweir.jobs.schedules.recurrence import fire
from tokenweir.opencode.install.service import Systemd
from tokenweir.opencode.sessions.driver import Agent, Rule, Session

HOUR = 3600
NO_EDITS = Rule("edit", "*", "deny")
NO_SHELL = Rule("shell", "*", "deny")
ASKER = {"session": "ses_1", "agent": "plan"}


@pytest.fixture
def engine(tmp_path):
    with bare_engine(tmp_path) as engine:
        yield engine


@pytest.fixture
def order(engine, tmp_path):
    def order(**options):
        body = {"prompt": "confidential task", "directory": str(tmp_path), "zone": "UTC", "cron": "hourly"}
        return asyncio.run(adding.add(engine, body | options))

    return order


@pytest.fixture
def add(engine, order):
    return lambda **options: engine.records.get(order(**options)["job"]["id"])


def test_a_schedule_has_limits_and_a_name_that_owes_nothing_to_its_prompt(add):
    job = add()
    assert (job.spec["time_limit"], job.spec["cap"]) == (1800, 1)
    assert job.name
    assert "confidential" not in job.name


@pytest.mark.parametrize(("options", "kind"), [({}, Kind.FIRING), ({"session": "ses_1"}, Kind.FOLLOW_UP)])
def test_a_delay_makes_a_single_run_or_a_follow_up(add, options, kind):
    job = add(cron=None, delay="2h", **options)
    assert (job.kind, job.due) == (kind, pytest.approx(job.created + 2 * HOUR, abs=60))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"cron": None}, "exactly one"),
        ({"delay": "1h"}, "exactly one"),
        ({"prompt": " \n"}, "empty"),
        ({"prompt": "x" * 100_001}, "at most 100,000"),
        ({"directory": "/no/such/folder"}, "no folder"),
        ({"zone": "../Mars"}, "no time zone"),
        ({"model": "big"}, "provider/model"),
        ({"cap": "nan"}, "--cap"),
        ({"cap": "-1"}, "--cap"),
        ({"time_limit": "soon"}, "--time-limit"),
        ({"name": "a\x1b[2J"}, "--name"),
        ({"session": "ses_1"}, "does not go with"),
    ],
)
def test_a_bad_order_adds_nothing(engine, add, options, complaint):
    with pytest.raises(TokenweirError, match=complaint):
        add(**options)
    assert engine.records.list() == []


def test_jobs_that_were_given_no_name_never_clash(add):
    assert add().name == add().name


def test_two_open_jobs_cannot_share_a_name(add):
    add(name="tidy")
    with pytest.raises(TokenweirError, match="already named"):
        add(name="Tidy")


@pytest.mark.parametrize("is_installed", [False, True])
def test_it_says_if_nothing_will_run_after_a_reboot(order, monkeypatch, is_installed):
    service = Systemd()
    monkeypatch.setattr(adding, "service_manager", lambda: service)
    if is_installed:
        service.file.parent.mkdir(parents=True)
        service.file.touch()
    assert ("setup --service" in (order()["warning"] or "")) is not is_installed


def test_a_schedule_that_never_fired_catches_up_once(engine, add):
    schedule = add()
    now = schedule.due + 100.5 * HOUR
    fire(engine.records, schedule, now)
    assert [job.kind for job in engine.records.due(now)] == [Kind.FIRING]
    assert engine.records.get(schedule.id).due == schedule.due + 101 * HOUR


def test_firing_again_after_a_crash_adds_nothing(engine, add):
    schedule = add()
    fire(engine.records, schedule, schedule.due)
    fire(engine.records, schedule, schedule.due + 5)
    assert [job.state for job in engine.records.list(parent=schedule.id)] == [State.PENDING]


@pytest.mark.parametrize(("first", "second"), [(State.RUNNING, State.SKIPPED), (State.FAILED, State.PENDING)])
def test_runs_do_not_overlap(engine, add, first, second):
    schedule = add()
    fire(engine.records, schedule, schedule.due)
    engine.records.update(engine.records.list(parent=schedule.id)[0].id, state=first)
    fire(engine.records, engine.records.get(schedule.id), schedule.due + HOUR)
    assert [job.state for job in engine.records.list(parent=schedule.id)] == [second, first]


def test_a_schedule_cancelled_just_as_it_was_due_does_not_fire(engine, add):
    schedule = add()
    asyncio.run(engine.cancel(schedule.id))
    fire(engine.records, schedule, schedule.due)
    assert engine.records.list(parent=schedule.id) == []


@pytest.fixture
def asking_session(engine, monkeypatch):
    """Puts a plan session behind the bridge."""

    def asking_session(parent=None):
        class Server:
            async def describe(self, session):
                return Session(session, Path("/"), parent, "plan", "zen/small", (NO_SHELL,))

            async def agents(self):
                return [Agent("build"), Agent("plan", rules=(NO_EDITS,))]

        monkeypatch.setattr(engine.shared(Bridge), "owner", lambda *_: asyncio.sleep(0, Server()))

    return asking_session


def test_a_job_gets_the_agent_model_and_rules_of_the_session_that_asked(add, asking_session):
    asking_session()
    spec = Spec.model_validate(add(asked_by=ASKER, agent="build", model="dear/big").spec)
    assert (spec.agent, spec.model) == ("plan", "zen/small")
    assert rules_for(spec, [])[:2] == (NO_EDITS, NO_SHELL)


@pytest.mark.parametrize(
    ("then", "today"), [("allow", "deny"), ("deny", "allow"), ("deny", "ask")], ids=["tightened", "lifted", "asks now"]
)
def test_the_stricter_of_the_stored_rules_and_todays_holds(add, asking_session, then, today):
    asking_session()
    spec = Spec.model_validate(add(asked_by=ASKER).spec)
    spec.agent_rules = [Rule("*", "*", "allow"), Rule("webfetch", "*", "deny"), Rule("webfetch", "*", then)]
    agent = Agent("plan", rules=(Rule("*", "*", "allow"), Rule("webfetch", "*", today)))
    rules = rules_for(spec, [agent])
    assert denies(rules, "webfetch", "https://example.com")
    assert denies(rules, "shell", "ls")
    assert not denies(rules, "read", "a.py")


def test_a_subagent_cannot_create_a_job(add, asking_session):
    asking_session(parent="ses_0")
    with pytest.raises(TokenweirError, match="subagent"):
        add(asked_by=ASKER)


def test_an_unattended_session_cannot_create_a_job(engine, add, asking_session):
    asking_session()
    engine.records.add(Job(kind=Kind.FIRING, directory="/", session="ses_1"))
    with pytest.raises(TokenweirError, match="cannot create jobs"):
        add(asked_by=ASKER)


@pytest.fixture
def records(engine):
    for job_id, name, parent in [("aa11", "tidy", None), ("ab22", "tidy", None), ("cc33", "tidy", "aa11")]:
        engine.records.add(Job(id=job_id, kind=Kind.FIRING, name=name, parent=parent, directory="/"))
    engine.records.end("ab22", State.DONE, Result())
    return engine.records


@pytest.mark.parametrize(("word", "job_id"), [("ab22", "ab22"), ("AB", "ab22"), ("c", "cc33"), ("Tidy", "aa11")])
def test_a_job_is_found_by_prefix_or_name(records, word, job_id):
    assert id_for(records, word) == job_id


@pytest.mark.parametrize(("word", "complaint"), [("a", "several jobs"), ("%", "no job"), ("zz", "no job")])
def test_an_unclear_word_finds_none(records, word, complaint):
    with pytest.raises(TokenweirError, match=complaint):
        id_for(records, word)
