"""Whether this process was started by OpenCode's shell tool, which may not create jobs.

Both versions mark the tool's environment, but a command can unset the marks. So the process's ancestors count too.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import PurePath
from typing import NamedTuple

from ..core.errors import TokenweirError

_OPENCODE = re.compile(r"\.?opencode(2|-cli)?(\.exe)?", re.IGNORECASE)
_NO_TERMINAL = ("?", "??", "-")


class Process(NamedTuple):
    """One line of `ps`."""

    parent: int
    terminal: str
    program: str


def refuse_in_agent_shell(command: str, tool: str) -> None:
    """Raises if the agent started `command`. `tool` is the way that asks the user first."""
    if is_agent_shell(os.environ, _processes(), os.getpid()):
        raise TokenweirError(
            f"`{command}` does not run in OpenCode's shell, since a job needs the user's permission. "
            f"Use the {tool} tool (setting `jobs.tools: true`), or ask the user to run this in a terminal."
        )


def is_agent_shell(variables: Mapping[str, str], processes: Mapping[int, Process], pid: int) -> bool:
    """A terminal that the user opened inside OpenCode has a device of its own, which the shell tool has not."""
    if variables.get("OPENCODE_SESSION_ID"):  # only version 2's shell tool sets it
        return True
    child = _started_by_opencode(processes, pid)
    if child:
        return child.terminal in (*_NO_TERMINAL, processes[child.parent].terminal)
    # A command that went to the background has lost its ancestors.
    return "OPENCODE_PID" in variables and "OPENCODE_TERMINAL" not in variables


def _started_by_opencode(processes: Mapping[int, Process], pid: int) -> Process | None:
    """The process or ancestor whose parent is the nearest OpenCode."""
    unseen = dict(processes)
    child = unseen.pop(pid, None)
    while child:
        parent = unseen.pop(child.parent, None)
        if parent and _OPENCODE.fullmatch(PurePath(parent.program).name):
            return child
        child = parent
    return None


def _processes() -> dict[int, Process]:
    """Empty on a system with no `ps`."""
    program = shutil.which("ps", path=os.defpath)
    if not program:
        return {}
    columns = ["-o", "pid=", "-o", "ppid=", "-o", "tty=", "-o", "comm="]
    listing = subprocess.run([program, "-A", *columns], capture_output=True, text=True, errors="replace", env={})
    rows = [line.split(maxsplit=3) for line in listing.stdout.splitlines()]
    return {int(row[0]): Process(int(row[1]), row[2], row[3]) for row in rows if len(row) == len(Process._fields) + 1}
