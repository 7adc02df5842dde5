"""Which OpenCode gets a job's text, and when. The plugins are stand-ins that poll the real bridge."""

import asyncio
import os
import time
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.engine import bare_engine
from tokenweir.jobs import bridge, delivery, follow_ups, plugin_connection
from tokenweir.jobs.job import Job, Kind, State

SESSION = "ses_books"
FOLDER = "/books"


class Plugin:
    """OpenCode 2's plugin, with one session whose turns end at once."""

    def __init__(self, engine, messages, started=0, directory=FOLDER, **claim):
        self.engine, self.messages, self.claim, self.sent = engine, messages, claim, []
        self.server = {"id": str(id(self)), "pid": os.getpid(), "version": 2}
        self.server |= {"directory": directory, "started": started}
        self.ends_turns = True
        self.awake = asyncio.Event()
        self.awake.set()
        self.task = asyncio.create_task(self._poll())

    async def _poll(self):
        while await self.awake.wait():
            for order in (await bridge.FEATURE.calls["/bridge/poll"](self.engine, self.server))["orders"]:
                body = self.claim if "claim" in order else {"data": self._perform(order)}
                answer = {"server": self.server["id"], "order": order["id"], "status": 200, "body": body}
                await bridge.FEATURE.calls["/bridge/answer"](self.engine, answer)

    def _perform(self, order):
        last = order["path"].rpartition("/")[2]
        if order["method"] == "POST":
            self.sent.append(last)
        if last in ("prompt", "synthetic"):
            self.messages.append(message(order["body"]["id"], "user"))
            self.claim["busy"] = True
            if self.ends_turns:
                self.end_turn()
        answers = {
            SESSION: {"location": {"directory": FOLDER}},
            "active": {SESSION: {}} if self.claim.get("busy") else {},
            "message": self.messages[::-1],
        }
        return (answers | {known["id"]: known for known in self.messages}).get(last)

    def end_turn(self):
        self.claim["busy"] = False
        self.messages.append(message("msg_reply", "assistant", content=[{"type": "text", "text": "Balanced."}]))
        self.messages.append(message("msg_idle", "idle", outcome="succeeded"))


def message(name, kind, **fields):
    return {"id": name, "type": kind, "time": {"created": time.time() * 1000}} | fields


class Desk:
    def __init__(self, engine):
        self.engine, self.messages = engine, []
        self.id = engine.records.add(Job(kind=Kind.FOLLOW_UP, directory=FOLDER, session=SESSION)).id

    @property
    def job(self):
        return self.engine.records.get(self.id)

    def open(self, **options):
        return Plugin(self.engine, self.messages, **options)

    def deliver(self, **options):
        return asyncio.create_task(delivery.deliver(self.engine, self.id, "check them", **options))

    async def until(self, condition):
        async with asyncio.timeout(10):
            while not condition():  # noqa: ASYNC110
                await asyncio.sleep(0.001)

    async def running(self):
        """A delivery whose turn has begun and goes on, and the plugin that has it."""
        plugin = self.open(used=1)
        plugin.ends_turns = False
        task = self.deliver()
        await self.until(lambda: self.job.state == State.RUNNING)
        return plugin, task


@pytest.fixture
def ledger(monkeypatch):
    """Stands in for the proxy's ledger: the dollars of each session."""
    spent = {}

    async def cost_of(engine, session):
        return spent.get(session)

    monkeypatch.setattr(delivery, "cost_of", cost_of)
    return spent


@pytest.fixture
def play(tmp_path, monkeypatch, ledger):
    monkeypatch.setattr(bridge, "GATHERING", 0.005)
    monkeypatch.setattr(delivery, "POLL", 0.001)
    monkeypatch.setattr(plugin_connection, "USUAL_GAP", 0.02)
    monkeypatch.setattr(plugin_connection, "CLAIM_PATIENCE", 0.1)
    with bare_engine(tmp_path) as engine:
        yield lambda scene: asyncio.run(asyncio.wait_for(scene(Desk(engine)), 20))


@pytest.mark.parametrize(
    ("owner", "rival"),
    [
        ({"shown": True}, {"used": 9}),
        ({"used": 2}, {"used": 1, "terminal": True}),
        ({"used": 1}, {"terminal": True, "started": 9}),
        ({"terminal": True, "started": 2}, {"terminal": True, "started": 1}),
        ({"terminal": True}, {"used": 9, "unattended": True}),
    ],
)
def test_the_opencode_with_the_best_right_gets_the_prompt(owner, rival, play):
    async def scene(desk):
        plugins = [desk.open(**rival), desk.open(**owner)]
        job = await desk.deliver()
        assert [plugin.sent for plugin in plugins] == [[], ["prompt"]]
        assert (job.state, job.result.text, job.result.reason) == (State.DONE, "Balanced.", "")

    play(scene)


@pytest.mark.parametrize("stranger", [{}, {"terminal": True, "directory": "/other"}], ids=["headless", "elsewhere"])
def test_a_job_waits_for_a_fitting_opencode_and_says_so(stranger, play):
    async def scene(desk):
        unfit = desk.open(**stranger)
        task = desk.deliver()
        await desk.until(lambda: desk.job.result.reason == f"waiting for OpenCode to be opened in {FOLDER}")
        desk.open(terminal=True)
        assert (await task).state == State.DONE
        assert unfit.sent == []

    play(scene)


def test_a_turn_in_any_opencode_holds_the_prompt_back(play):
    async def scene(desk):
        showing, working = desk.open(shown=True), desk.open(busy=True)
        task = desk.deliver()
        await desk.until(lambda: desk.job.result.reason == delivery.BUSY)
        assert showing.sent == working.sent == []
        working.claim["busy"] = False
        assert (await task).state == State.DONE

    play(scene)


@pytest.mark.parametrize(("ago", "state", "sent"), [(60, State.SKIPPED, []), (-60, State.DONE, ["synthetic"])])
def test_a_note_is_dropped_only_if_the_user_has_spoken_since(ago, state, sent, play):
    async def scene(desk):
        desk.messages.append(message("msg_user", "user"))
        plugin = desk.open(used=1)
        job = await desk.deliver(synthetic=True, unless_spoken_since=time.time() - ago)
        assert (job.state, plugin.sent) == (state, sent)

    play(scene)


def test_a_crash_between_sending_and_recording_sends_nothing_twice(play):
    async def scene(desk):
        plugin, task = await desk.running()
        task.cancel()
        desk.engine.records.update(desk.id, state=State.PENDING)
        plugin.end_turn()
        assert (await desk.deliver()).state == State.DONE
        assert plugin.sent == ["prompt"]

    play(scene)


@pytest.mark.parametrize(("before", "cost"), [(2.0, 0.5), (None, None)])
def test_the_cost_is_that_of_the_jobs_turn_alone_even_after_a_crash(before, cost, ledger, play):
    async def scene(desk):
        ledger[SESSION] = before
        plugin, task = await desk.running()
        task.cancel()
        desk.engine.records.update(desk.id, state=State.PENDING)
        ledger[SESSION] = 2.5
        plugin.end_turn()
        assert (await desk.deliver()).result.cost == cost

    play(scene)


def test_a_follow_up_whose_session_was_deleted_fails(play, monkeypatch):
    monkeypatch.setattr(follow_ups, "open_history", lambda _: nullcontext(SimpleNamespace(sessions=[])))

    async def scene(desk):
        await follow_ups._deliver(desk.id)
        assert (desk.job.state, desk.job.result.reason) == (State.FAILED, "its session has been deleted")

    play(scene)


def test_a_job_fails_if_opencode_goes_in_the_middle_of_its_turn(play):
    async def scene(desk):
        plugin, task = await desk.running()
        plugin.task.cancel()
        job = await task
        assert (job.state, job.result.reason) == (State.FAILED, delivery.CLOSED)

    play(scene)


def test_a_suspended_opencode_keeps_its_session(play):
    async def scene(desk):
        plugin, task = await desk.running()
        plugin.awake.clear()
        await desk.until(lambda: desk.engine.shared(bridge.Bridge).has_silent(Path(FOLDER)))
        desk.open(terminal=True)
        await asyncio.sleep(0)
        assert await desk.engine.shared(bridge.Bridge).owner(SESSION, Path(FOLDER)) is None
        plugin.end_turn()
        plugin.awake.set()
        assert (await task).state == State.DONE

    play(scene)


def test_a_job_whose_prompt_was_undone_does_not_stay_running(play):
    async def scene(desk):
        plugin, task = await desk.running()
        desk.messages.clear()
        plugin.claim["busy"] = False
        assert (await task).result.reason == delivery.REMOVED

    play(scene)


@pytest.mark.parametrize(("user_speaks", "sent"), [(False, ["prompt", "interrupt"]), (True, ["prompt"])])
def test_a_cancel_stops_the_jobs_turn_but_not_the_users(user_speaks, sent, play):
    async def scene(desk):
        plugin, task = await desk.running()
        if user_speaks:
            desk.messages.append(message("msg_user", "user"))
        await delivery.stop_turn(desk.engine, await desk.engine.cancel(desk.id))
        assert (await task).state == State.CANCELLED
        assert plugin.sent == sent

    play(scene)
