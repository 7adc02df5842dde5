"""Regenerate the shipped extract: `python -m tokenweir.profiles.make_extract < api.json`."""

import sys

from ..dialects.jsonio import loads
from .catalog import EXTRACT, condense
from .shipped import presets

if __name__ == "__main__":
    EXTRACT.write_bytes(condense(loads(sys.stdin.buffer.read()), models_of=presets()))
