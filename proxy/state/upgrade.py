"""After an upgrade, an idle proxy becomes the new code in place.

It keeps its process id and its listening socket. So a service manager notices nothing, no other program can take
the port, and a request that comes meanwhile waits instead of being refused.
"""

import asyncio
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from typing import NoReturn

from ...config.code import installed_code, is_superseded
from ...config.processes import own_command
from ...config.settings import Settings
from ...core.log import log

_LISTENER = "TOKENWEIR_LISTENER"  # the descriptor of the socket that is handed on, and its address
_REHEARSAL = "TOKENWEIR_REHEARSAL"
_REHEARSAL_PATIENCE = 30  # seconds


class Upgrade:
    """Knows the code that this process started with, and restarts it once the new code has shown that it can start."""

    def __init__(self, is_answering: Callable[[], bool], restart: Callable[[], None]) -> None:
        self._started_with = installed_code()
        self._is_answering = is_answering
        self._restart = restart
        self._rehearsals: dict[str, asyncio.Task[bool]] = {}  # by code

    async def is_due(self) -> bool:
        return await asyncio.to_thread(is_superseded, self._started_with)

    async def restart_if_idle(self, is_needed: Callable[[], bool]) -> bool:
        """Whether the restart has begun. `is_needed` tells of users that a restart would cut off."""
        if sys.platform == "win32":  # where a process cannot become another
            return False
        if is_needed() or self._is_answering() or not await self.is_due():
            return False
        code = await asyncio.to_thread(installed_code)
        if code not in self._rehearsals:
            self._rehearsals[code] = asyncio.create_task(asyncio.to_thread(_can_start))
        can_start = await asyncio.shield(self._rehearsals[code])
        if not can_start or is_needed() or self._is_answering():
            return False
        self._restart()
        return True


def _command() -> list[str]:
    return own_command(*sys.argv[1:])


def _can_start() -> bool:
    """Whether the new code loads, and accepts the config. An old proxy that works is better than none."""
    variables = os.environ | {_REHEARSAL: "1"}
    try:
        subprocess.run(_command(), env=variables, capture_output=True, check=True, timeout=_REHEARSAL_PATIENCE)
    except (OSError, subprocess.SubprocessError):
        log.warning("tokenweir was upgraded, but the new code does not start, so the old stays; run `tokenweir doctor`")
        return False
    return True


def is_rehearsal() -> bool:
    """Whether this process was started only to see that it can."""
    return _REHEARSAL in os.environ


def become_new_code(listener: socket.socket, bound_with: Settings) -> NoReturn:
    log.info("tokenweir was upgraded, and restarts into the new code")
    listener.set_inheritable(True)
    handed_on = f"{listener.fileno()} {bound_with.host} {bound_with.port}"
    os.execve(sys.executable, _command(), os.environ | {_LISTENER: handed_on})


def inherited_listener(settings: Settings) -> socket.socket | None:
    """The socket that the old code handed on, unless the settings now name another address."""
    descriptor, _, address = os.environ.pop(_LISTENER, "").partition(" ")
    if not descriptor:
        return None
    listener = socket.socket(fileno=int(descriptor))
    listener.set_inheritable(False)
    if address == f"{settings.host} {settings.port}":
        return listener
    listener.close()
    return None
