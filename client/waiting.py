"""What `tokenweir run` does so that a turn can wait for hours: it keeps a proxy running, and says what is going on."""

import tempfile
import threading
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, contextmanager, suppress

from ..config.loading import Sources
from ..config.settings import Settings
from ..core.errors import TokenweirError
from .engine import address_file
from .lease import leased_proxy
from .running import is_running

LOOK_AGAIN = 1  # seconds
RESTART_PATIENCE = 8


def allow_for_restart(settings: Settings) -> None:
    """Waits a moment if no proxy answers. One that we started in a hurry would take a restarting service's port."""
    deadline = time.monotonic() + RESTART_PATIENCE
    while not is_running(settings) and time.monotonic() < deadline:
        time.sleep(0.2)


@contextmanager
def keeping_proxy(sources: Sources, settings: Settings, may_wait: bool) -> Generator[None]:
    """Replaces a proxy that dies while a turn may be waiting, by itself or in the jobs engine."""
    with ExitStack() as held:

        def renew() -> None:
            # The proxy may be a new one that the engine started, and would stop with the engine's lease.
            if may_wait or address_file().exists():
                allow_for_restart(settings)
                with held.pop_all():
                    held.enter_context(leased_proxy(sources, settings))

        with _repeating(renew):
            yield


@contextmanager
def showing_notices(say: Callable[[str], None]) -> Generator[str]:
    """Yields the name of a file. Each line that the plugin adds to it goes to `say`."""
    with tempfile.NamedTemporaryFile("r", encoding="utf-8", prefix="tokenweir-") as notices:

        def pass_on() -> None:
            for line in notices.read().splitlines():
                say(line)

        with _repeating(pass_on):
            yield notices.name
        with suppress(OSError):  # the terminal may be gone
            pass_on()


@contextmanager
def _repeating(work: Callable[[], None]) -> Generator[None]:
    stopped = threading.Event()

    def repeat() -> None:
        while not stopped.wait(LOOK_AGAIN):
            with suppress(TokenweirError, OSError):  # the next round tries again
                work()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
