"""Reading the files that people edit."""

import os
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from ..core.errors import ConfigError


def expanded(path: Path | str) -> Path:
    """A path as someone typed it, with a leading `~` filled in. As in a shell, an unknown `~user` stays as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111  (pathlib raises for an unknown user)


def read_yaml(path: Path) -> Any:
    """A YAML file's value. Raises `ConfigError`, naming the file and never quoting it."""
    try:
        return YAML(typ="safe").load(path.read_bytes())  # pyright: ignore[reportUnknownMemberType, reportUnknownVariableType]
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}") from None
    except MarkedYAMLError as error:
        # The library's own text quotes the line, which may hold the token.
        detail: Any = error
        problem = str(detail.problem).split(" with value ")[0]
        if "alias" in f"{detail.context} {problem}":
            problem = "put quotes around a value that begins with `*`"
        raise ConfigError(f"{path}: line {detail.problem_mark.line + 1}: not valid YAML: {problem}") from None
    except YAMLError as error:
        raise ConfigError(f"{path}: not readable as YAML; save it as UTF-8 ({str(error).splitlines()[0]})") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: not valid YAML: {error}") from None
