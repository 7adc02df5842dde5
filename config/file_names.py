"""Finds a file in a config folder, however its name was typed.

A file that is passed over in silence takes its privacy settings and caps with it.
"""

from pathlib import Path

from ..core.errors import ConfigError


def as_named(usual: Path) -> Path:
    """The file or folder of this name, in any letter case and with `.yaml` for `.yml`. If there is none, `usual`."""
    return next(iter(_spellings(usual)), usual)


def check_name(usual: Path) -> None:
    """Raises `ConfigError` if it is unclear which file is meant."""
    found = _spellings(usual)
    others = [path for path in found if path.resolve() != found[0].resolve()]
    if others:
        raise ConfigError(f"{found[0]}: {others[0].name} is beside it, and only one can be read; merge them into one")
    as_text = _spellings(usual.with_name(f"{usual.name}.txt"))
    if as_text and not found:
        raise ConfigError(f"{as_text[0]}: rename it to {usual.name} if it is to be read, or else move it away")


def _spellings(usual: Path) -> list[Path]:
    names = (usual.name, usual.name.replace(".yml", ".yaml"))
    return sorted(path for path in usual.parent.glob("*") if path.name.lower() in names and path.exists())
