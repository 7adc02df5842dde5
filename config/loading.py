"""Settings from the file, then the environment, then flags."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core.errors import ConfigError
from .file_names import as_named, check_name
from .files import expanded, read_yaml
from .hooks import Hooks
from .paths import config_dir
from .schema import merged, validated
from .settings import Settings
from .trial import Trial

_USUAL_NAME = "tokenweir.yml"


@dataclass(frozen=True)
class Sources:
    """Where settings come from; kept so that they can be read again."""

    named_file: Path | None = None
    flags: dict[str, Any] = field(default_factory=dict[str, Any])
    trial: Trial | None = None  # only in a run of `tokenweir ab`

    @property
    def named(self) -> Path | str | None:
        """The file that the user asked for, if any. Unlike the usual one, it must exist."""
        return self.named_file or os.environ.get("TOKENWEIR_CONFIG")

    @property
    def file(self) -> Path:
        if self.named:
            return expanded(self.named)
        return usual_file()

    @property
    def folders(self) -> list[Path]:
        """Where the user's `profiles/` and `retention.yml` may be, weakest first."""
        return list(dict.fromkeys([config_dir(), self.file.parent]))

    def load(self) -> Settings:
        """Read and merge every source. Each is checked alone first, so that an error names the right one."""
        if not self.named:
            check_name(config_dir() / _USUAL_NAME)
        layers = {
            str(self.file): read_yaml(self.file) if self.named or _is_there(self.file) else {},
            "TOKENWEIR_* variables": _environment(),
            "command line": {name: value for name, value in self.flags.items() if value is not None},
        }
        combined: dict[str, Any] = {}
        for source, layer in layers.items():
            combined = merged(combined, validated(Settings, layer, source).model_dump(exclude_unset=True))
        return validated(Settings, combined, str(self.file))


def usual_file() -> Path:
    return as_named(config_dir() / _USUAL_NAME)


def global_hooks() -> Hooks:
    """The hooks of the usual file alone. A project can supply a variable or a named file, and so any command."""
    file = usual_file()
    if not _is_there(file):
        return Hooks()
    return validated(Settings, read_yaml(file), str(file)).hooks


def _is_there(file: Path) -> bool:
    """Whether a file exists. A closed folder is an error, since it may hold stricter settings than the defaults."""
    try:
        file.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        raise ConfigError(f"{file.parent}: cannot be read: {error.strerror}") from None
    return True


def _environment() -> dict[str, Any]:
    starts = tuple(f"TOKENWEIR_{name.upper()}" for name in Settings.model_fields)
    if not any(variable.upper().startswith(starts) for variable in os.environ):
        return {}
    from .variables import settings_in_variables  # slow to load, and few people set any

    return settings_in_variables()
