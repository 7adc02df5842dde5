"""`cache.keep_warm`, with the real OpenCode under `tokenweir run`, on a proxy that outlives it."""

import json
import time

import pytest

from tests.support.expiring import ExpiringCache, is_refused
from tests.support.launch import Launcher
from tests.support.opencode import VERSIONS
from tests.support.provider import Fail, Say
from tests.support.proxy import Proxy

LIFETIME = 8
MODEL = "claude-sonnet-5-5"
# Few pauses end within any 6 seconds, so a ping must be very cheap to be worth sending.
PRICES = {"input": 4, "output": 20, "cache_read": 0.001, "cache_write": 5}


@pytest.mark.full
@pytest.mark.parametrize("version", VERSIONS, ids="v{}".format)
def test_the_cache_outlasts_a_long_tool_and_no_ping_follows_the_run(version, opencode, provider):
    client = opencode(version)
    cache = ExpiringCache(LIFETIME, time.monotonic)

    def script(received):
        if is_refused(received.body):
            return Fail(400, {"type": "error", "error": {"type": "invalid_request_error", "message": "max_tokens"}})
        usage = cache.bill(received.body, 10_000)
        if not received.body["max_tokens"]:
            return Say(finish="length", usage=usage)
        if received.is_title or received.results:
            return Say("Done.", usage=usage)
        return Say(calls=[client.shell(f"sleep {2 * LIFETIME}")], usage=usage)

    provider.script = script
    launcher = Launcher.of(client, provider.url)
    launcher.env["ANTHROPIC_API_KEY"] = "their-key"
    quirks = {"cache_renewal": "max_tokens", "cache_lifetime": LIFETIME}
    launcher.configure(
        {
            "cache": {"keep_warm": True},
            "privacy": {"minimum": "unknown"},
            "providers": {"anthropic": {"base_url": provider.url, "quirks": quirks}},
            "profiles": {"coder": {"provider": "anthropic", "model": MODEL, "cost": PRICES}},
        }
    )
    settings = json.loads((launcher.home / ".config/tokenweir/tokenweir.yml").read_text())
    with Proxy(launcher.home, settings, port=launcher.port) as proxy:
        run = launcher.run("run", "-m", f"anthropic/{MODEL}", "Wait a while")
        assert run.returncode == 0, run.stdout + run.stderr
        time.sleep(LIFETIME)
        told = proxy.cli("status").stdout

    first, *pings, last = [each for each in provider.requests if each.dialect and not each.is_title]
    assert len(pings) >= 2
    assert all(ping.body | {"stream": True} == first.body | {"max_tokens": 0} for ping in pings)
    assert last.results
    assert last.usage.cached
    assert "cache.keep_warm has saved" in told
