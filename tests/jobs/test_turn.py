"""One turn, against a scripted driver."""

import asyncio
import time

import pytest

from tests.support.driver import FakeDriver
from tokenweir.jobs import turn
from tokenweir.jobs.turn import MOST_RESTARTS, NOBODY_THERE, RESTARTED, Hooks, Turn, run_turn
from tokenweir.opencode.sessions.driver import TURNED_DOWN, Outcome

DONE = Outcome("done", "all done")
FAILED = Outcome("failed", reason="no quota")
NO_PROXY = Outcome("failed", reason="Cannot connect to API: ECONNREFUSED: Unable to connect.")
LOST = Outcome("lost")


@pytest.fixture(autouse=True)
def _quick_polls(monkeypatch):
    monkeypatch.setattr(turn, "POLL", 0.001)


def answering(*outcomes):
    left = iter(outcomes)
    return FakeDriver(lambda sent: next(left))


def run(driver, hooks=None, **fields):
    return asyncio.run(run_turn(driver, Turn("job", "the task", **fields), hooks))


def texts(driver):
    return [sent.text for sent in driver.sent]


@pytest.mark.parametrize("outcome", [DONE, FAILED, Outcome("aborted")])
def test_a_turn_that_is_run_again_sends_nothing(outcome):
    driver = answering(outcome)
    assert [run(driver).ending, run(driver).ending] == [outcome.ending] * 2
    assert texts(driver) == ["the task"]


@pytest.mark.parametrize(
    ("first", "note"),
    [(LOST, RESTARTED), (NO_PROXY, RESTARTED), (Outcome("aborted", reason=TURNED_DOWN), NOBODY_THERE)],
)
def test_a_turn_that_was_cut_off_goes_on_once(first, note):
    driver = answering(first, DONE)
    assert [run(driver).text, run(driver).text] == ["all done"] * 2
    assert texts(driver) == ["the task", note]


def test_a_turn_whose_server_keeps_dying_is_given_up():
    driver = FakeDriver(lambda sent: LOST)
    assert run(driver).ending == "lost"
    assert len(driver.sent) == 1 + MOST_RESTARTS


def test_a_lost_turn_in_the_users_session_is_not_restarted():
    driver = answering(LOST)
    assert run(driver, session=driver.add_session("theirs")).ending == "lost"


def test_a_hook_can_have_a_failed_turn_go_on():
    async def go_on(session, outcome):
        return "go on"

    driver = answering(FAILED, DONE)
    assert run(driver, Hooks(failed=go_on)).ending == "done"
    assert texts(driver) == ["the task", "go on"]


def test_the_time_limit_cuts_a_hooks_wait_short():
    async def wait(session, outcome):
        await asyncio.Event().wait()

    result = run(answering(FAILED), Hooks(failed=wait), deadline=time.time() + 0.1)
    assert (result.ending, result.reason) == ("timed_out", "it reached its time limit, after a failure: no quota")


def test_a_subagents_prompt_is_refused_and_the_time_limit_stops_it():
    driver = FakeDriver(lambda sent: None)

    async def start_a_subagent(session):
        child = await driver.open("child", title="child", parent=session)
        await driver.send(child, "child", "help")
        driver.sent[0].asking = ["shell: git push"]

    result = run(driver, Hooks(opened=start_a_subagent), deadline=time.time() + 0.1)
    assert (result.ending, result.refused, driver.running()) == ("timed_out", ["shell: git push"], [])


def test_nothing_is_sent_after_the_time_limit():
    driver = FakeDriver()
    assert (run(driver, deadline=1).ending, driver.sent) == ("timed_out", [])


def test_a_turn_that_ended_while_the_engine_was_down_keeps_its_outcome():
    driver = answering(DONE)
    run(driver)
    assert run(driver, deadline=1).ending == "done"


def test_a_turn_of_the_users_is_neither_joined_nor_stopped():
    driver = FakeDriver()
    driver.busy.add(driver.add_session("theirs"))
    result = run(driver, session="theirs", deadline=time.time() + 0.02)
    assert (result.ending, driver.sent, driver.interrupted) == ("timed_out", [], [])
