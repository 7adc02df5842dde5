"""Keeping a proxy at hand for as long as a command needs it."""

import http.client
import subprocess
import sys
import time
from collections.abc import Generator
from contextlib import closing, contextmanager
from pathlib import Path

from ..config.errors import TokenweirError
from ..config.loading import Sources
from ..config.paths import data_dir
from ..config.settings import Settings
from ..dialects.jsonio import Json, as_object, dig, parsed
from .running import connect, is_running, token_header

START_PATIENCE = 60  # seconds
LARGEST_LOG = 5_000_000  # bytes; a larger one is set aside when a proxy starts


def log_file() -> Path:
    return data_dir() / "run.log"


@contextmanager
def leased_proxy(sources: Sources, settings: Settings) -> Generator[Json]:
    """Uses the running proxy, or starts one that stops with its last user. Yields its upstreams by provider."""
    started: subprocess.Popen[bytes] | None = None
    deadline = time.monotonic() + START_PATIENCE
    while time.monotonic() < deadline:
        has_exited = started is not None and started.poll() is not None
        with closing(connect(settings)) as connection:
            try:
                listening = is_running(settings)
                response = _ask_for_lease(connection, settings) if listening else None
            except (OSError, http.client.HTTPException):  # it stopped between the two requests
                listening, response = True, None
            if response:
                with closing(response):
                    yield as_object(dig(parsed(response.readline()), "upstreams"))
                return
        if not listening and has_exited:
            last_words = log_file().read_text(errors="replace").strip().rpartition("\n")[2]
            raise TokenweirError(f"the proxy did not start: {last_words.removeprefix('tokenweir: ')} ({log_file()})")
        if not listening and started is None:
            started = _start(sources, settings)
        time.sleep(0.05)
    raise TokenweirError(f"no proxy answered at {settings.origin} within {START_PATIENCE} s; see {log_file()}")


def _ask_for_lease(connection: http.client.HTTPConnection, settings: Settings) -> http.client.HTTPResponse | None:
    """None while the proxy is on its way out."""
    connection.request("POST", "/status/lease", headers=token_header(settings))
    response = connection.getresponse()
    if response.status not in (200, 503):
        message = dig(parsed(response.read()), "error.message")
        raise TokenweirError(f"the proxy at {settings.origin} refused: {message}")
    return response if response.status == 200 else None


def _start(sources: Sources, settings: Settings) -> subprocess.Popen[bytes]:
    # -P: a project's own `tokenweir` folder must not be imported in place of the package.
    command = [sys.executable, "-P", "-m", "tokenweir.cli.main", "serve", "--while-leased", f"--port={settings.port}"]
    command += [f"--config={sources.named_file}"] if sources.named_file else []
    log = log_file()
    try:
        log.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        if log.exists() and log.stat().st_size > LARGEST_LOG:
            log.replace(log.with_suffix(".log.1"))
        with log.open("ab") as output:
            # In a session of its own, it gets neither the terminal's Ctrl-C nor its hang-up.
            return subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
    except OSError as error:
        raise TokenweirError(f"cannot start the proxy: {error.filename}: {error.strerror}") from None
