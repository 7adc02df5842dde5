"""Where tokenweir keeps its files. The working directory is never one of these places."""

import os
import tempfile
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).parents[1]


def config_dir() -> Path:
    return platformdirs.user_config_path("tokenweir", appauthor=False)


def data_dir() -> Path:
    return platformdirs.user_data_path("tokenweir", appauthor=False)


def cache_dir() -> Path:
    return platformdirs.user_cache_path("tokenweir", appauthor=False)


def portable_name(file: Path) -> str:
    """The path with `~` for the home folder."""
    if file.is_relative_to(Path.home()):
        return f"~/{file.relative_to(Path.home()).as_posix()}"
    return str(file)


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file in one step, keeping its mode and any symlink to it. A new file is private.

    A file with hard links is overwritten instead, since its other names would keep the old text.
    """
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as handle:
            handle.write(content)
        if target.exists() and target.stat().st_nlink > 1:
            draft.unlink()  # it has shown that the disk has room
            target.write_bytes(content)
            return
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)  # half a config, keys included, must not stay behind on a full disk
