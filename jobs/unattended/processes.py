"""Finding and ending a server with every command that it started.

OpenCode gives each command a process group of its own, and a stored process id may since have gone to another
program. So processes are known by a random mark, which they inherit in their environment.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

MARK = "TOKENWEIR_UNATTENDED"
_GRACE = 3  # seconds


def marked(mark: str) -> list[int]:
    """The ids of the living processes that bear the mark."""
    wanted = f"{MARK}={mark}".encode()
    return [pid for pid, environment in _environments().items() if wanted in environment and pid != os.getpid()]


def end_marked(mark: str, *, gently: bool = False) -> None:
    if gently:
        _signal(marked(mark), signal.SIGTERM)
        deadline = time.monotonic() + _GRACE
        while marked(mark) and time.monotonic() < deadline:
            time.sleep(0.1)
    deadline = time.monotonic() + _GRACE
    while time.monotonic() < deadline:  # again and again, since one may have forked meanwhile
        left = marked(mark)
        if not left:
            return
        _signal(left, signal.SIGKILL)
        time.sleep(0.05)


def _signal(pids: list[int], number: signal.Signals) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _environments() -> dict[int, bytes]:
    found: dict[int, bytes] = {}
    if sys.platform == "linux":
        for file in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):  # it has ended, or is another user's
                found[int(file.name)] = (file / "environ").read_bytes()
    else:
        listing = subprocess.run(["/bin/ps", "-xEww", "-o", "pid=,command="], capture_output=True).stdout
        for line in listing.splitlines():
            pid, _, environment = line.strip().partition(b" ")
            if pid.isdigit():
                found[int(pid)] = environment
    return found
