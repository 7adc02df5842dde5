"""The YAML files that come with the package, read from a copy in JSON.

Parsing them took a fifth of a command's time. After changing one, run `python -m tokenweir.config.shipped`.
Until then the changed file itself is parsed, so an old copy is slower but never wrong.
"""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

from .files import read_yaml
from .paths import PACKAGE

COPY = PACKAGE / "config" / "shipped.json"
_PATTERNS = ("retention.yml", "profiles/data/*.yml", "opencode/*/*.yml")


def read_shipped(path: Path) -> Any:
    """The value of a YAML file of the package, with dates as text. Callers share it, and must not change it."""
    return _copies().get(_digest(path)) or json.loads(_as_json(path))


def fresh_copy() -> str:
    """What the copy should hold: a line for each file, with the hash of its text and its value."""
    files = [file for pattern in _PATTERNS for file in sorted(PACKAGE.glob(pattern))]
    lines = [f'"{_digest(file)}": {_as_json(file)}' for file in files]
    return "{\n" + ",\n".join(lines) + "\n}\n"


@cache
def _copies() -> dict[str, Any]:
    return json.loads(COPY.read_bytes())


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_text(encoding="utf-8").encode()).hexdigest()


def _as_json(path: Path) -> str:
    return json.dumps(read_yaml(path), default=str)


if __name__ == "__main__":
    COPY.write_text(fresh_copy(), encoding="utf-8")
