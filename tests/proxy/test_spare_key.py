"""Zen is spent, and the user has a key elsewhere or none."""

import re

import pytest

from tests.support.asking import ask
from tests.support.fleets import answered_by
from tests.support.provider import Fail, quota
from tests.support.requests import DIALECTS
from tests.support.waiting import eventually

pytestmark = pytest.mark.full

OPENCODE = {"user-agent": "opencode/1.19.5", "x-opencode-client": "cli", "x-opencode-session": "ses_1"}
ENFORCED = {"data_collection": "deny", "zdr": True}
NO_PRIVATE_HOST = Fail(404, {"error": {"message": "No endpoints found matching your data policy", "code": 404}})


@pytest.fixture
def with_key(start_proxy, provider, make_provider):
    """Starts a proxy whose Zen is spent, with a key for one other provider. Gives both."""

    def start(name, **settings):
        provider.script = lambda received: quota(30_000)
        other = make_provider()
        config = {"providers": {name: {"base_url": other.url}}} | settings
        return start_proxy(config, env={f"{name.upper()}_API_KEY": "spare-key"}), other

    return start


def message_of(response):
    return response.json()["error"]["message"]


def test_auto_without_a_key_gives_another_client_the_reason_and_the_fix(start_proxy):
    message = message_of(ask(start_proxy(), "auto", session=None))
    assert "Zen's free models admit only OpenCode" in message
    assert "`tokenweir fallback add`" in message


def test_the_all_spent_message_names_one_command_and_no_model_of_the_spent_quota(with_key):
    proxy, groq = with_key("groq")
    message = message_of(ask(proxy, "auto", headers=OPENCODE))
    (command,) = re.findall("`(.*?)`", message)
    assert command.startswith("tokenweir fallback add groq/")
    assert "big-pickle" not in message
    assert groq.requests == []


def test_the_all_spent_message_advises_no_paid_model_while_the_cap_is_reached(with_key):
    proxy, _ = with_key("groq", spend={"day": 0})
    message = message_of(ask(proxy, "auto", headers=OPENCODE))
    assert "groq/" not in message
    assert "The daily spending cap (`spend.day`) is reached" in message


@pytest.mark.parametrize("dialect", DIALECTS)
def test_openrouter_takes_over_and_is_told_to_enforce_the_floor(with_key, dialect):
    proxy, router = with_key("openrouter")
    assert answered_by(ask(proxy, "auto", dialect, headers=OPENCODE)).startswith("openrouter/")
    assert [received.body["provider"] for received in router.requests] == [ENFORCED]


def test_the_list_is_reached_however_many_free_models_fail_first(with_key):
    spare = "openrouter/vendor/paid"
    proxy, router = with_key("openrouter", fallback=[spare], auto={"fallback_depth": 2})
    router.queue(NO_PRIVATE_HOST)
    assert answered_by(ask(proxy, "auto", headers=OPENCODE)) == spare


def test_a_running_proxy_takes_up_the_suggested_command(with_key):
    proxy, _ = with_key("groq")
    (command,) = re.findall("`tokenweir (.*?)`", message_of(ask(proxy, "auto", headers=OPENCODE)))
    assert proxy.cli(*command.split(), "--yes").returncode == 0
    eventually(lambda: "reloaded" in proxy.log())
    assert answered_by(ask(proxy, "auto", headers=OPENCODE)) == command.split()[-1]
