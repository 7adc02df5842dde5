"""Runs one command with a limit on its time and on the output that is kept."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_POLL = 0.02  # seconds
_READ_SIZE = 65536


@dataclass(frozen=True, slots=True)
class Ran:
    """How a command ended, and the start of what it printed."""

    status: int | None  # None: it ran out of time
    output: bytes
    is_cut: bool


def run_bounded(argv: list[str], folder: Path, variables: Mapping[str, str], seconds: float, most_bytes: int) -> Ran:
    """Unless it ends in time, its whole process group is killed. What it left in the background is not waited for."""
    deadline = time.monotonic() + seconds
    with subprocess.Popen(
        argv,
        cwd=folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        try:
            output = _read(process, deadline, most_bytes + 1)
        finally:
            status = process.poll()
            if status is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    return Ran(status, output[:most_bytes], len(output) > most_bytes)


def _read(process: subprocess.Popen[bytes], deadline: float, most_bytes: int) -> bytes:
    """Reads until the process ends. Output past the limit is read and dropped, so that the process is not held up."""
    assert process.stdout
    output = bytearray()
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        while time.monotonic() < deadline:
            has_ended = process.poll() is not None
            is_readable = bool(selector.select(_POLL))
            if is_readable:
                chunk = os.read(process.stdout.fileno(), _READ_SIZE)
                output += chunk[: most_bytes - len(output)]
                if not chunk:
                    selector.unregister(process.stdout)
            if has_ended and (not is_readable or len(output) == most_bytes):
                break
    return bytes(output)
