"""Keeping a proxy at hand for as long as a command needs it."""

import http.client
import subprocess
import time
from collections.abc import Generator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ..config.loading import Sources
from ..config.paths import data_dir
from ..config.processes import own_command, start_detached
from ..config.settings import Settings
from ..core.errors import TokenweirError
from ..core.jsonio import Json, as_object, dig, parsed
from ..profiles.registry import Registry
from .running import connect, is_running, token_header

START_PATIENCE = 60  # seconds


@dataclass(frozen=True)
class Lease:
    """What the proxy says of itself. One that was already running may have read other files than this command did."""

    upstreams: Json
    digests: Json
    is_on_demand: bool  # it stops with its last user
    is_outdated: bool | None  # None: it is too old to tell, or to restart by itself

    @property
    def upgrade_advice(self) -> str | None:
        """What to say of a proxy that runs the code from before an upgrade."""
        if self.is_outdated is None:
            return "the running proxy is from an older tokenweir; restart it (a service: `tokenweir setup --service`)"
        if self.is_outdated:
            return (
                "the running proxy has the code from before an upgrade; it restarts if OpenCode starts while it is idle"
            )
        return None

    def other_settings(self, settings: Settings) -> list[str]:
        return [key for key, digest in settings.digests().items() if self.digests.get(key) != digest]

    def ignored_settings(self, settings: Settings) -> set[str]:
        """The settings that differ and that the user set here, as opposed to defaults."""
        return settings.model_fields_set.intersection(self.other_settings(settings))

    def other_addresses(self, registry: Registry) -> list[str]:
        return [
            name
            for name, provider in registry.providers.items()
            if name not in self.upstreams
            or (provider.user_settings.base_url and self.upstreams[name] != provider.base_url)
        ]


def log_file() -> Path:
    return data_dir() / "run.log"


@contextmanager
def leased_proxy(sources: Sources, settings: Settings) -> Generator[Lease]:
    """Uses the running proxy, or starts one that stops with its last user."""
    deadline = time.monotonic() + START_PATIENCE
    while time.monotonic() < deadline:
        await_proxy(sources, settings)
        with closing(connect(settings)) as connection:
            try:
                response = _ask_for_lease(connection, settings, "?upgrade")
            except (OSError, http.client.HTTPException):  # it stopped between the two requests
                response = None
            if response:
                with closing(response):
                    yield _read(response)
                return
        time.sleep(0.05)
    raise _no_answer(settings)


def await_proxy(sources: Sources, settings: Settings) -> None:
    """Returns once a proxy listens, and starts one if need be. That one stops unless a lease soon follows."""
    started: subprocess.Popen[bytes] | None = None
    deadline = time.monotonic() + START_PATIENCE
    while time.monotonic() < deadline:
        has_exited = started is not None and started.poll() is not None
        if is_running(settings):
            return
        if has_exited:
            last_words = log_file().read_text(errors="replace").strip().rpartition("\n")[2]
            raise TokenweirError(f"the proxy did not start: {last_words.removeprefix('tokenweir: ')}; see {log_file()}")
        if started is None:
            started = _start(sources, settings)
        time.sleep(0.05)
    raise _no_answer(settings)


def _no_answer(settings: Settings) -> TokenweirError:
    return TokenweirError(f"no proxy answered at {settings.origin} within {START_PATIENCE} s; see {log_file()}")


def brief_lease(settings: Settings) -> Lease | None:
    """Takes a lease only to learn what the proxy says of itself, and gives it back. None if the proxy is stopping."""
    with suppress(OSError, http.client.HTTPException), closing(connect(settings)) as connection:
        response = _ask_for_lease(connection, settings)
        if response:
            with closing(response):
                return _read(response)
    return None


def _read(response: http.client.HTTPResponse) -> Lease:
    line = as_object(parsed(response.readline()))
    upstreams = as_object(line.get("upstreams"))
    return Lease(upstreams, as_object(line.get("settings")), bool(line.get("on_demand")), line.get("outdated"))


def _ask_for_lease(
    connection: http.client.HTTPConnection, settings: Settings, query: str = ""
) -> http.client.HTTPResponse | None:
    """The open response, which holds the lease until it is closed. None while the proxy is on its way out."""
    connection.request("POST", f"/status/lease{query}", headers=token_header(settings))
    response = connection.getresponse()
    if response.status not in (200, 503):
        message = dig(parsed(response.read()), "error.message")
        raise TokenweirError(f"the proxy at {settings.origin} refused: {message}")
    if response.status == 200:
        return response
    return None


def _start(sources: Sources, settings: Settings) -> subprocess.Popen[bytes]:
    command = own_command("serve", "--while-leased", f"--port={settings.port}")
    if sources.named_file:
        command.append(f"--config={sources.named_file}")
    return start_detached("the proxy", command, log_file())
