"""JSON with comments and trailing commas, parsed with positions so that it can be edited in place."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core import limits
from ..core.errors import ConfigError

_BLANK = re.compile(r"(?:[\s\ufeff]+|//[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_CLOSERS = {"{": "}", "[": "]"}
REFERENCE = re.compile(r"\{(env|file):([^}]+)\}")  # OpenCode fills these in before it parses, so they need no quotes
_CURLY_QUOTES = ("\u2018", "\u2019", "\u201c", "\u201d", "\u201e")
_SCALARS = json.JSONDecoder()


@dataclass
class Node:
    """A value, and where it stands in the text."""

    value: Any
    start: int
    end: int
    key: str | None = None
    entry_start: int = 0  # of its key, in an object
    comma: int | None = None  # the position of the comma that follows it
    children: list["Node"] = field(default_factory=list["Node"])


def parse(text: str) -> Node:
    """The document's tree. Raises `json.JSONDecodeError`."""
    root = _value(text, skip_blank(text, 0), 0)
    end = skip_blank(text, root.end)
    if end != len(text):
        raise json.JSONDecodeError("Unexpected text after the end", text, end)
    return root


def skip_blank(text: str, position: int) -> int:
    """The first position from here that is neither white space nor a comment."""
    blank = _BLANK.match(text, position)
    return blank.end() if blank else position


def _value(text: str, start: int, depth: int) -> Node:
    reference = REFERENCE.match(text, start)
    if reference:
        return Node(_referenced(reference), start, reference.end())
    closer = _CLOSERS.get(text[start : start + 1])
    if closer is None:
        value, end = _SCALARS.raw_decode(text, start)
        return Node(value, start, end)
    if depth >= limits.NESTING:
        raise json.JSONDecodeError(f"Nested deeper than {limits.NESTING} levels", text, start)
    children, end = _entries(text, start, closer, depth)
    if closer == "}":
        return Node({child.key: child.value for child in children}, start, end, children=children)
    return Node([child.value for child in children], start, end, children=children)


def _entries(text: str, start: int, closer: str, depth: int) -> tuple[list[Node], int]:
    """The entries of the object or list that opens at `start`, and where it ends."""
    children: list[Node] = []
    position = skip_blank(text, start + 1)
    while not text.startswith(closer, position):
        if children and children[-1].comma is None:
            raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, position)
        key = None
        value_start = position
        if closer == "}":
            key, value_start = _key(text, position)
        child = _value(text, value_start, depth + 1)
        child.key = key
        child.entry_start = position
        children.append(child)
        position = skip_blank(text, child.end)
        if text.startswith(",", position):
            child.comma = position
            position = skip_blank(text, position + 1)
    return children, position + 1


def _referenced(reference: re.Match[str]) -> Any:
    """The number or boolean that an unquoted reference stands for, or else the reference as text."""
    filling = os.environ.get(reference[2], "").strip() if reference[1] == "env" else ""
    if filling[:1] in _CLOSERS:
        problem = f"{reference[0]} stands for an object or a list; write it out"
        raise json.JSONDecodeError(problem, reference.string, reference.start())
    try:
        return json.loads(filling)
    except ValueError:
        return reference[0]


def _key(text: str, start: int) -> tuple[str, int]:
    """An entry's key, and the position of its value."""
    if not text.startswith('"', start):
        raise json.JSONDecodeError("Expecting a key in double quotes", text, start)
    key, end = _SCALARS.raw_decode(text, start)
    colon = skip_blank(text, end)
    if not text.startswith(":", colon):
        raise json.JSONDecodeError("Expecting ':'", text, colon)
    return key, skip_blank(text, colon + 1)


def read_text(path: Path) -> str:
    try:
        return path.read_bytes().decode()
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def value_of(text: str, source: object) -> Any:
    """What a document holds. One with nothing but blanks and comments is an empty object."""
    if skip_blank(text, 0) == len(text):
        return {}
    try:
        return parse(text).value
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise ConfigError(f"{source}: {place}: not valid JSON: {_problem(error)}") from None


def _problem(error: json.JSONDecodeError) -> str:
    if error.doc.startswith(_CURLY_QUOTES, error.pos):
        return "it has curly quotes; use straight ones"
    if "escape" in error.msg:
        return "a backslash begins an escape; double it, or use forward slashes in a path"
    return error.msg


def read_jsonc(path: Path) -> Any:
    return value_of(read_text(path), path)
