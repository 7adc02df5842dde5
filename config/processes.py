"""Starting tokenweir's own code as another process."""

import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from ..core.errors import TokenweirError

LARGEST_LOG = 5_000_000  # bytes; a larger one is set aside at a start


def own_command(*arguments: str, module: str = "tokenweir.cli.main") -> list[str]:
    # -P: a project's own `tokenweir` folder must not be imported in place of the package.
    return [sys.executable, "-P", "-m", module, *arguments]


def start_detached(
    name: str, command: list[str], log: Path, cwd: Path | None = None, variables: Mapping[str, str] | None = None
) -> subprocess.Popen[bytes]:
    """Starts a process that gets neither the terminal's Ctrl-C nor its hang-up. `name` is for the error."""
    try:
        log.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        if log.exists() and log.stat().st_size > LARGEST_LOG:
            log.replace(log.with_suffix(".log.1"))
        with log.open("ab") as output:
            return subprocess.Popen(
                command,
                cwd=cwd,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
    except OSError as error:
        raise TokenweirError(f"cannot start {name}: {error.filename}: {error.strerror}") from None
