"""Picks the driver for a version of OpenCode."""

from pathlib import Path

from .driver import Driver
from .transport import Transport
from .version1 import Version1
from .version2 import Version2


def driver_for(version: int, transport: Transport, directory: Path) -> Driver:
    if version == 1:
        return Version1(transport, directory)
    return Version2(transport, directory)
