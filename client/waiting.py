"""What `tokenweir run` does so that a turn can wait for hours: it keeps a proxy running, and says what is going on."""

import tempfile
import threading
from collections.abc import Callable, Generator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..config.loading import Sources
from ..config.settings import Settings
from ..core.errors import TokenweirError
from .lease import leased_proxy
from .running import is_running

LOOK_AGAIN = 1  # seconds


@contextmanager
def attending_waits(
    sources: Sources, settings: Settings, say: Callable[[str], None] | None
) -> Generator[dict[str, str]]:
    """Yields the variable by which the plugin's notices reach `say`."""
    stopped = threading.Event()
    with tempfile.TemporaryDirectory(prefix="tokenweir-") as folder, ExitStack() as leases:
        notices = Path(folder) / "notices"
        notices.touch()

        def attend() -> None:
            with notices.open(encoding="utf-8") as lines:
                while not stopped.wait(LOOK_AGAIN):
                    with suppress(TokenweirError, OSError):  # the next round tries again
                        _pass_on(lines.read(), say)
                        if not is_running(settings):
                            leases.enter_context(leased_proxy(sources, settings))

        attendant = threading.Thread(target=attend, daemon=True)
        attendant.start()
        try:
            yield {"TOKENWEIR_WAIT_NOTICES": str(notices)}
        finally:
            stopped.set()
            attendant.join()


def _pass_on(text: str, say: Callable[[str], None] | None) -> None:
    if say:
        for line in text.splitlines():
            say(line)
