"""The real OpenCode ends the turn on a refusal, and does not ask again."""

import pytest

from tests.support.fleets import chain_of
from tests.support.opencode import VERSIONS
from tests.support.provider import Fail, Say
from tests.support.safety import FAILED, STOP, events
from tests.support.streams import asking
from tests.support.wire import Usage

pytestmark = [pytest.mark.full, pytest.mark.parametrize("version", VERSIONS, ids="v{}".format)]


def test_the_floors_refusal_is_shown_and_not_retried(version, opencode, provider, start_proxy):
    client, proxy = opencode(version), start_proxy({"privacy": {"minimum": "local"}})

    run = client.run("Answer", f"{proxy.url}/opencode/v1", "model-2503", timeout=45)

    assert "privacy: {minimum: local, allow: [" in run.stdout + run.stderr
    assert proxy.log().count("build -> no route answered") == 1
    assert provider.requests == []


@pytest.mark.parametrize(
    "stop",
    [Fail(403, {"error": STOP}), Fail(500, {"error": STOP}), events(FAILED)],
    ids=["status", "retried status", "stream"],
)
def test_a_safety_stop_is_shown_and_not_retried(version, stop, opencode, provider, start_proxy):
    client, proxy = opencode(version), start_proxy(chain_of(provider, provider, each=[{"dialect": "responses"}]))
    provider.script = lambda received: Say("Title") if received.is_title else stop

    run = client.run("Answer", f"{proxy.url}/v1", "a", "responses", timeout=45)

    assert STOP["message"] in run.stdout + run.stderr
    assert [received.model for received in provider.requests if not received.is_title] == ["a"]


def test_a_spending_cap_is_shown_and_not_retried(version, opencode, provider, start_proxy):
    config = chain_of(provider, each=[{"cost": {"input": 0, "output": 1_000_000}}], spend={"day": 500})
    client, proxy = opencode(version), start_proxy(config)
    provider.script = lambda _: Say("ok", usage=Usage(9, 503))  # amounts that look like a status to retry
    proxy.post(asking())

    run = client.run("Answer", f"{proxy.url}/v1", "a", timeout=45)

    shown = (run.stdout + run.stderr).replace("\N{WORD JOINER}", "")
    assert "$503.00 of $500.00 spent today. It resets in" in shown
    assert "set `spend.day` in ~/.config/tokenweir/tokenweir.yml" in shown
    assert proxy.log().count("build -> no route answered") == 1
    assert len(provider.requests) == 1
