import contextlib
import ipaddress
import itertools
import os
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests.support.lab import Lab
from tests.support.opencode import OpenCode, missing
from tests.support.provider import ScriptedProvider
from tests.support.proxy import Proxy
from tests.support.scratch import home_variables, refusing_server

settings.register_profile(
    "quick", max_examples=50, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_sessionstart():
    """A shell makes its background jobs ignore Ctrl-C, and every process that a test starts would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def _is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in ("localhost", None)


def _refuse_other_hosts(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0].decode() if isinstance(arguments[0], bytes) else arguments[0]
    else:
        return
    if not _is_loopback(host):
        raise RuntimeError(f"the tests reach only loopback, not {host}")


sys.addaudithook(_refuse_other_hosts)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A scratch home for code that runs in the test process, with none of the user's keys, proxies or settings."""
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(("TOKENWEIR_", "OPENCODE_")) or name.upper().endswith(("_API_KEY", "_PROXY")):
            monkeypatch.delenv(name)
    for name, value in (home_variables(folder) | {"TOKENWEIR_OFFLINE": "1"}).items():
        monkeypatch.setenv(name, value)
    return folder


@pytest.fixture
def make_provider():
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(contextlib.closing(ScriptedProvider()))


@pytest.fixture
def provider(make_provider):
    return make_provider()


@pytest.fixture
def start_proxy(tmp_path_factory, provider):
    """Starts a proxy whose Zen is the `provider` fixture, unless the config says otherwise."""
    with contextlib.ExitStack() as stack:

        def start(config=None, args=(), env=None, files=None, fresh=False):
            folder = tmp_path_factory.mktemp("proxy")
            proxy = Proxy(folder, config, args, env, files, zen_url=provider.url, fresh=fresh)
            stack.enter_context(proxy)
            stack.callback(lambda: proxy.process.kill())  # the test is over, and an orderly stop takes 0.2 s
            stack.callback(lambda: print(proxy.log()))  # shown when the test fails
            return proxy

        yield start


@pytest.fixture(scope="module")
def _module_zen(tmp_path_factory):
    with (
        contextlib.closing(ScriptedProvider()) as provider,
        Proxy(tmp_path_factory.mktemp("zen"), zen_url=provider.url) as proxy,
    ):
        yield Lab(proxy, provider)


@pytest.fixture
def zen(_module_zen):
    """A proxy with no config, shared by a module's tests. For tests that leave every route healthy."""
    _module_zen.provider.requests.clear()
    return _module_zen


@pytest.fixture
def opencode(tmp_path):
    numbers = itertools.count()
    with contextlib.closing(refusing_server()) as refuser:

        def make(version):
            if reason := missing(version):
                (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
            return OpenCode(version, tmp_path / f"opencode{next(numbers)}", refuser)

        yield make
