"""Reading the files that people edit."""

import json
import os
import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from ..core.errors import ConfigError
from .jsonc import value_of

# To YAML these are letters, so that `deny: [“git push”]` would forbid nothing. A comma may have split the pair.
_CURLY_QUOTED = re.compile("[\u2018\u201c\u201e](?:[^\u2019\u201c\u201d]*|.*[\u2019\u201c\u201d])", re.DOTALL)
_NO_BREAK_SPACE = "\u00a0"
# What the YAML library says of a common slip, and what to do about it.
_ADVICE = {
    "alias": "put quotes around a value that begins with `*`",
    "character '\\t'": "it has a tab; use spaces",
    "escape": "inside double quotes, a backslash begins an escape; use single quotes, or forward slashes in a path",
    "character '`'": "remove any ``` lines, and put quotes around a value that begins with a backtick",
}


def decoded(content: bytes, source: object, errors: str = "strict") -> str:
    """The text of UTF-8, or of the UTF-16 that PowerShell writes, without its byte order mark."""
    try:
        return content.decode(json.detect_encoding(content), errors)
    except UnicodeDecodeError:
        raise ConfigError(f"{source}: not UTF-8 text; save it as UTF-8") from None


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}") from None


def read_data(path: Path) -> Any:
    """The value of one of tokenweir's own files, which is JSON or YAML by its name.

    OpenCode's files go through `read_jsonc`, which takes only UTF-8.
    """
    if path.suffix.lower() in (".json", ".jsonc"):
        return value_of(decoded(read_bytes(path), path), path)
    return read_yaml(path)


def expanded(path: Path | str) -> Path:
    """A path as someone typed it, with a leading `~` filled in. As in a shell, an unknown `~user` stays as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111  (pathlib raises for an unknown user)


def read_yaml(path: Path) -> Any:
    """A YAML file's value. Raises `ConfigError`, naming the file and never quoting it."""
    text = decoded(read_bytes(path), path)
    yaml: Any = YAML(typ="safe")
    yaml.Constructor = _CheckingConstructor
    try:
        return yaml.load(text)
    except MarkedYAMLError as error:
        raise ConfigError(f"{path}: {_explained(error, text)}") from None
    except YAMLError as error:
        raise ConfigError(f"{path}: not readable as YAML; save it as UTF-8 ({str(error).splitlines()[0]})") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: not valid YAML: {error}") from None


class _CheckingConstructor(SafeConstructor):
    """Refuses what word processors and web pages leave in pasted text, where it would change the meaning unseen."""

    def construct_scalar(self, node: Any) -> Any:
        is_unquoted = node.id == "scalar" and not node.style
        if is_unquoted and _CURLY_QUOTED.fullmatch(node.value):
            raise ConstructorError(None, None, "it has curly quotes; use straight ones", node.start_mark)
        if is_unquoted and node.value.startswith(_NO_BREAK_SPACE):
            raise ConstructorError(None, None, "it has a no-break space; use plain spaces", node.start_mark)
        base: Any = super()
        return base.construct_scalar(node)


def _explained(error: Any, text: str) -> str:
    """The line and the problem. The library's own text quotes the line, which may hold the token."""
    problem = str(error.problem).split(" with value ")[0]
    advice = (advice for sign, advice in _ADVICE.items() if sign in f"{error.context} {problem}")
    explained = f"line {error.problem_mark.line + 1}: not valid YAML: {next(advice, problem)}"
    if _NO_BREAK_SPACE in text and not isinstance(error, ConstructorError):
        line = text.count("\n", 0, text.index(_NO_BREAK_SPACE)) + 1
        explained += f"; line {line} has a no-break space, which is no space to YAML"
    return explained
