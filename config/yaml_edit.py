"""Edits to a YAML document that leave its comments, order, indentation and line endings alone."""

import json
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_snake
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.reader import Reader, ReaderError

from ..core.errors import ConfigError
from .files import read_bytes
from .paths import write_atomically
from .schema import listed

_PLAIN = re.compile(r"[A-Za-z][\w./@-]*")
_COMMA = re.compile(r"[ \t]*,[ \t]*")
_UP_TO_COLON = re.compile(r"[ \t]*:")


def edit_file(file: Path, edit: Callable[[str], str]) -> None:
    """Saves what `edit` makes of a file's text, in the same encoding. A missing file counts as empty."""
    content = read_bytes(file) if file.exists() else b""
    try:
        reader: Any = Reader(content)
        encoding: str = reader.encoding  # names the byte order, and leaves its mark in the text
        write_atomically(file, edit(content.decode(encoding)).encode(encoding))
    except (ReaderError, UnicodeDecodeError):
        raise ConfigError(f"{file}: not UTF-8 text; save it as UTF-8") from None
    except ConfigError as error:
        raise ConfigError(f"{file}: {error}") from None
    except OSError as error:
        raise ConfigError(f"{file}: cannot be written: {error.strerror}") from None


def with_setting(text: str, path: Sequence[str], value: str | list[str]) -> str:
    """Sets a key, in whichever case style it is typed. A list is added to the end of the one that is there."""
    expected = _changed(_parser().load(text), path, value)
    edited = _spliced(text, *_edit(text, _parser().compose(text), path, value))
    return _checked(edited, expected, f"set `{'.'.join(path)}` to include {_written(value)}")


def without_items(text: str, path: Sequence[str], unwanted: Collection[str]) -> str:
    """Takes items out of a list, however often it holds them."""
    for item in unwanted:
        while item in _items_at(_parser().load(text), path):
            text = _without_first(text, path, item)
    return text


def _without_first(text: str, path: Sequence[str], item: str) -> str:
    expected = _parser().load(text)
    items = _items_at(expected, path)
    index = items.index(item)
    rest = items[:index] + items[index + 1 :]
    node = _parser().compose(text)
    for name in path:
        _, node = _entry(node, name)
    edited = text  # stays so, and is refused, if the list was merged in from elsewhere
    remaining: list[str] | None = rest
    if node and node.id == "scalar":
        edited = _spliced(text, *_span(text, node), _written(rest))
    elif node and node.flow_style:
        edited = _without_flow_item(text, node, index)
    elif node:
        edited = _without_block_item(text, node.value[index])
        remaining = rest or None  # a key with nothing under it
    return _checked(edited, _replaced(expected, path, remaining), f"take {_written(item)} out of `{'.'.join(path)}`")


def _parser() -> Any:
    return YAML(typ="safe", pure=True)


def _spliced(text: str, start: int, end: int, replacement: str) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    return text[:start] + replacement.replace("\n", newline) + text[end:]


def _checked(edited: str, expected: object, by_hand: str) -> str:
    """The edited text, if it means what it should. Anchors and aliases can make one edit change two settings."""
    try:
        if _parser().load(edited) == expected:
            return edited
    except YAMLError:
        pass
    raise ConfigError(f"cannot be edited safely; {by_hand} by hand")


def _is_key(typed: object, name: str) -> bool:
    key = str(typed).strip()
    return name in (to_snake(key), key.lower())  # a provider's id keeps its hyphens


def _key_in(mapping: dict[object, object], name: str) -> object:
    return next((typed for typed in mapping if _is_key(typed, name)), name)


def _items_at(parsed: Any, path: Sequence[str]) -> list[str]:
    """The list at a path of a parsed value, as the settings read it."""
    for name in path:
        mapping: dict[object, object] = parsed or {}
        parsed = mapping.get(_key_in(mapping, name))
    return list(listed(parsed or ""))


def _replaced(old: Any, path: Sequence[str], value: object) -> object:
    if not path:
        return value
    mapping: dict[object, object] = old or {}
    key = _key_in(mapping, path[0])
    return mapping | {key: _replaced(mapping.get(key), path[1:], value)}


def _changed(old: Any, path: Sequence[str], value: str | list[str]) -> object:
    """What a parsed value should be after `with_setting`."""
    if isinstance(value, str):
        return _replaced(old, path, value)
    return _replaced(old, path, [*_items_at(old, path), *value])


def _written(value: object) -> str:
    """A value as YAML on one line."""
    if isinstance(value, str):
        is_plain = _PLAIN.fullmatch(value) and value.lower() not in ("true", "false", "null")
        if is_plain:
            return value
        return json.dumps(value)
    items: Any = value
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_written(item)}" for key, item in items.items()) + "}"
    return "[" + ", ".join(map(_written, items)) + "]"


def _entry(mapping: Any, name: str) -> tuple[Any, Any]:
    """The nodes of a key and its value, or None for both."""
    entries: list[Any] = mapping.value if mapping and mapping.id == "mapping" else []
    return next((entry for entry in entries if _is_key(entry[0].value, name)), (None, None))


def _span(text: str, scalar: Any) -> tuple[int, int]:
    start = scalar.start_mark.index
    return start, start + len(text[start : scalar.end_mark.index].rstrip())


def _edit(text: str, mapping: Any, path: Sequence[str], value: str | list[str]) -> tuple[int, int, str]:
    """The span to replace, and what goes there."""
    key, old = _entry(mapping, path[0])
    if key is None or old is None:
        return _new_entry(text, mapping, f"{path[0]}: {_written(_changed(None, path[1:], value))}")
    if old.id == "mapping":
        return _edit(text, old, path[1:], value)
    if old.id == "sequence":
        return _new_items(text, old, value)
    return _replaced_scalar(text, key, old, path[1:], value)


def _replaced_scalar(
    text: str, key: Any, old: Any, path: Sequence[str], value: str | list[str]
) -> tuple[int, int, str]:
    is_null = old.tag.endswith(":null")
    written = _written(_changed(None if is_null else old.value, path, value))
    colon = _UP_TO_COLON.match(text, key.end_mark.index)
    if is_null and not old.value and colon:  # nothing is written after the key
        return colon.end(), colon.end(), f" {written}"
    return *_span(text, old), written


def _new_entry(text: str, mapping: Any, entry: str) -> tuple[int, int, str]:
    """The edit that adds an entry: at the end of the document for a top-level key, or else first in its mapping."""
    end = len(text)
    if mapping and mapping.id == "mapping":
        if mapping.flow_style:
            inside = text.index("{", mapping.start_mark.index) + 1
            if mapping.value:
                entry += ", "
            return inside, inside, entry
        first = mapping.value[0][0].start_mark
        indent = " " * first.column
        if indent:
            return first.index, first.index, f"{entry}\n{indent}"
        end = mapping.end_mark.index
    starts_a_line = text[:end].removeprefix("\ufeff")[-1:] in ("", "\n", "\r")
    if not starts_a_line:
        entry = f"\n{entry}"
    return end, end, f"{entry}\n"


def _new_items(text: str, sequence: Any, items: Sequence[str]) -> tuple[int, int, str]:
    """The edit that puts items at the end of a list."""
    written = ", ".join(map(_written, items))
    if not sequence.value:
        inside = text.index("[", sequence.start_mark.index) + 1
        return inside, inside, written
    start, end = _span(text, sequence.value[-1])
    if sequence.flow_style:
        return end, end, f", {written}"
    dash = text[_line_start(text, start) : start]
    line_end = end + len(_rest_of_line(text, end))
    return line_end, line_end, "".join(f"\n{dash}{_written(item)}" for item in items)


def _without_flow_item(text: str, sequence: Any, index: int) -> str:
    """Removes an item of `[a, b]`, and the comma that goes with it."""
    start, end = _span(text, sequence.value[index])
    comma_after = _COMMA.match(text, end)
    if comma_after:
        end = comma_after.end()
    elif index:
        _, previous_end = _span(text, sequence.value[index - 1])
        if _COMMA.fullmatch(text, previous_end, start):
            start = previous_end
    return _cut(text, start, end)


def _without_block_item(text: str, item: Any) -> str:
    start, end = _span(text, item)
    return _cut(text, text.rindex("-", 0, start), end)


def _cut(text: str, start: int, end: int) -> str:
    """Removes a span, and its line if nothing else is on it. A comment there stays."""
    line_start = _line_start(text, start)
    rest = _rest_of_line(text, end)
    if text[line_start:start].strip():
        return text[:start] + text[end:]
    if rest.strip():
        return text[:start] + text[end:].lstrip(" \t")
    return text[:line_start] + text[end + len(rest) :].removeprefix("\r").removeprefix("\n")


def _line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def _rest_of_line(text: str, position: int) -> str:
    return text[position:].partition("\n")[0].removesuffix("\r")
