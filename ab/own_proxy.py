"""A run's own proxy, in a process of its own.

That process also cleans up if the runner is killed: it ends the run's processes and removes its scratch folder,
which holds a copy of the user's keys. It learns of the death when its standard input closes.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from ..client.lease import START_PATIENCE
from ..client.running import is_running
from ..config.loading import Sources
from ..core.errors import TokenweirError
from .tree import end_tree

_STOP_PATIENCE = 15  # seconds


@dataclass(frozen=True)
class Orders:
    """What the proxy's process is told when it starts."""

    sources: Sources
    run_id: str
    scratch: Path


@contextmanager
def own_proxy(orders: Orders, log: Path) -> Generator[subprocess.Popen[bytes]]:
    """Keeps the proxy running for the block. Afterwards its ledger is complete."""
    # -P: a project's own `tokenweir` folder must not be imported in place of the package.
    command = [sys.executable, "-P", "-m", __name__]
    with (
        log.open("wb") as output,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True) as proxy,
    ):
        try:
            assert proxy.stdin
            proxy.stdin.write(TypeAdapter(Orders).dump_json(orders) + b"\n")
            proxy.stdin.flush()
            _wait_until_ready(proxy, orders.sources, log)
            yield proxy
        finally:
            _stop(proxy)


def _wait_until_ready(proxy: subprocess.Popen[bytes], sources: Sources, log: Path) -> None:
    settings = sources.load()
    deadline = time.monotonic() + START_PATIENCE
    while not is_running(settings):
        if proxy.poll() is not None or time.monotonic() > deadline:
            raise TokenweirError(f"the run's proxy did not start; see {log}")
        time.sleep(0.05)


def _stop(proxy: subprocess.Popen[bytes]) -> None:
    proxy.terminate()
    try:
        proxy.wait(_STOP_PATIENCE)
    except subprocess.TimeoutExpired:
        proxy.kill()


def _serve() -> None:
    from ..core.log import start_logging
    from ..proxy.server import serve
    from ..snapshot.snapshot import load_snapshot

    orders = TypeAdapter(Orders).validate_json(sys.stdin.buffer.readline())
    threading.Thread(target=_clean_up_when_orphaned, args=(orders,), daemon=True).start()
    start_logging("text")
    serve(load_snapshot(orders.sources))


def _clean_up_when_orphaned(orders: Orders) -> None:
    os.read(sys.stdin.fileno(), 1)
    end_tree(orders.run_id)
    shutil.rmtree(orders.scratch, ignore_errors=True)
    os.kill(os.getpid(), signal.SIGTERM)  # an orderly stop saves the ledger


if __name__ == "__main__":
    _serve()
