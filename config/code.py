"""Tells whether a long-lived process still runs the code that is installed.

The version number cannot, since it stays the same across upgrades from git. The files' times and sizes can.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from .paths import PACKAGE

_CODE = (".py", ".js", ".json", ".yml", ".sql", ".html", ".css")
_NOT_SHIPPED = ("tests", "benchmarks", "docs", "build", "dist", "node_modules", "__pycache__")  # a checkout has them


def installed_code() -> str:
    """A mark for the code that is on disk now: a digest, and its folder."""
    digest = hashlib.sha256()
    for folder, subfolders, names in os.walk(PACKAGE):
        subfolders[:] = sorted(name for name in subfolders if _is_shipped(Path(folder, name)))
        for name in sorted(names):
            if name.endswith(_CODE):
                with suppress(OSError):  # an upgrade may be under way
                    facts = Path(folder, name).stat()
                    digest.update(f"{facts.st_mtime_ns} {facts.st_size};".encode())
    return f"{digest.hexdigest()[:16]} {PACKAGE}"


def _is_shipped(folder: Path) -> bool:
    if folder.name in _NOT_SHIPPED or folder.name.startswith("."):
        return False
    return folder.parent != PACKAGE or (folder / "__init__.py").exists()


def is_superseded(mark: str) -> bool:
    """Whether the code of an earlier `installed_code` has since been replaced or removed.

    Another installation that is still there does not count, so that two never push out each other's processes.
    """
    folder = mark.partition(" ")[2]
    if folder == str(PACKAGE):
        return mark != installed_code()
    return not folder or not Path(folder).exists()
