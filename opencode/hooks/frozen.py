"""What a session's start added to its context, kept so that every later request has the same prefix."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

from ...config.paths import data_dir, write_atomically

KEPT_FOR = 30 * 24 * 3600  # seconds since OpenCode last asked for it


def recall(session: str) -> str | None:
    file = _file_of(session)
    try:
        context = file.read_bytes().decode(errors="replace")
    except FileNotFoundError:
        return None
    file.touch()
    return context


def keep(session: str, context: str) -> None:
    write_atomically(_file_of(session), context.encode())


def forget(session: str) -> None:
    _file_of(session).unlink(missing_ok=True)


def forget_unused() -> None:
    for file in _folder().glob("*.txt"):
        with suppress(FileNotFoundError):  # another OpenCode is doing the same
            if file.stat().st_mtime < time.time() - KEPT_FOR:
                file.unlink()


def _folder() -> Path:
    return data_dir() / "hooks"


def _file_of(session: str) -> Path:
    digest = hashlib.sha256(session.encode(errors="replace")).hexdigest()
    return _folder() / f"{digest[:32]}.txt"
