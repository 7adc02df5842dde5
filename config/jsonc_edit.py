"""Edits to a JSONC document that leave its comments, order, indentation and line endings alone."""

import json
import re
from collections.abc import Sequence

from ..core.errors import ConfigError
from .jsonc import Node, parse

KeyPath = Sequence[str | int]

_REST_OF_LINE = re.compile(r"(?:[ \t]+|//[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_BREAK_AT_END = re.compile(r"(?:\r\n|\r|\n)([ \t]*)\Z")


def find(text: str, path: KeyPath) -> Node | None:
    """The node at `path`, if there is one."""
    nodes = trail(text, path)
    if len(nodes) <= len(path):
        return None
    return nodes[-1]


def trail(text: str, path: KeyPath) -> list[Node]:
    """The root, then each node along `path` for as far as it exists. Of repeated keys, the last counts."""
    nodes = [parse(text)]
    for step in path:
        named = {index if child.key is None else child.key: child for index, child in enumerate(nodes[-1].children)}
        if step not in named:
            break
        nodes.append(named[step])
    return nodes


def replace(text: str, node: Node, source: str) -> str:
    """Puts JSON text in the place of a node."""
    return text[: node.start] + source + text[node.end :]


def assign(text: str, path: KeyPath, value: object) -> str:
    """Sets a value, making the objects that lead to it."""
    nodes = trail(text, path)
    reached = len(nodes) - 1
    if reached == len(path):
        return replace(text, nodes[-1], json.dumps(value))
    if type(nodes[-1].value) is not dict:
        raise ConfigError(f"{_dotted(path[:reached])}: should be an object, in braces")
    for key in reversed(path[reached + 1 :]):
        value = {key: value}
    return _insert(text, nodes[-1], json.dumps(path[reached]) + ": ", value)


def append(text: str, path: KeyPath, item: object) -> str:
    """Adds an item to a list, making the list if need be."""
    node = find(text, path)
    if node is None:
        return assign(text, path, [item])
    if type(node.value) is not list:
        raise ConfigError(f"{_dotted(path)}: should be a list, in square brackets")
    return _insert(text, node, "", item)


def insert(text: str, path: KeyPath, index: int, key: str | None, value: object) -> str:
    """Adds an entry at `index` of the object or list at `path`. A list's entry has no key."""
    parent = trail(text, path)[-1]
    label = ""
    if key is not None:
        label = json.dumps(key) + ": "
    if index >= len(parent.children):
        return _insert(text, parent, label, value)
    entry = f"{label}{json.dumps(value)},"
    anchor = parent.start + 1
    if index > 0:
        anchor = (parent.children[index - 1].comma or 0) + 1
    rest = _REST_OF_LINE.match(text, anchor)
    if rest and _LINE_BREAK.match(text, rest.end()):
        return text[: rest.end()] + _newline_of(text) + _indent_within(text, parent) + entry + text[rest.end() :]
    if index > 0:
        entry = " " + entry
    return text[:anchor] + entry + text[anchor:]


def remove(text: str, path: KeyPath) -> str:
    """Takes out an entry, if it is there. Comments beside it stay."""
    nodes = trail(text, path)
    if not 0 < len(path) < len(nodes):
        return text
    parent, node = nodes[-2:]
    after = text[node.end :]
    if node.comma is not None:
        after = text[node.end : node.comma].strip(" \t") + text[node.comma + 1 :]
    before = text[: node.entry_start]
    own_line = _BREAK_AT_END.search(before)
    if own_line:
        # Joining the lines would put whatever follows into a comment on the line above.
        if _LINE_BREAK.match(after.lstrip(" \t")):
            before = before[: own_line.start()]
    elif node is not parent.children[0]:
        before = before.removesuffix(" ")
    if node.comma is None and len(parent.children) > 1:
        comma = parent.children[-2].comma  # it would become a trailing one
        if comma is not None:
            before = before[:comma] + before[comma + 1 :]
    return before + after


def _dotted(path: KeyPath) -> str:
    return ".".join(map(str, path)) or "top level"


def _insert(text: str, parent: Node, label: str, value: object) -> str:
    """Adds a last entry to an object or a list. It gets a trailing comma only if the one before had one."""
    anchor = parent.start + 1
    comma_before = ""
    comma_after = ""
    if parent.children:
        last = parent.children[-1]
        if last.comma is None:
            anchor = last.end
            comma_before = ","
        else:
            anchor = last.comma + 1
            comma_after = ","
    rest = _REST_OF_LINE.match(text, anchor)
    line_end = rest.end() if rest else anchor
    closer_is_below = _LINE_BREAK.match(text, line_end)
    if parent.children and not closer_is_below:
        return f"{text[:anchor]}{comma_before} {label}{json.dumps(value)}{comma_after}{text[anchor:]}"

    newline = _newline_of(text)
    lines = f"\n{label}{json.dumps(value, indent=_indent_unit(text))}"
    entry = lines.replace("\n", newline + _indent_within(text, parent)) + comma_after
    if not closer_is_below:
        entry += newline + _indent_at(text, parent.start)
    return text[:anchor] + comma_before + text[anchor:line_end] + entry + text[line_end:]


def _newline_of(text: str) -> str:
    found = _LINE_BREAK.search(text)
    return found[0] if found else "\n"


def _indent_within(text: str, parent: Node) -> str:
    """The indent for a new entry: that of the last one if it starts a line, or else one level in."""
    if parent.children:
        sibling = _BREAK_AT_END.search(text, 0, parent.children[-1].entry_start)
        if sibling:
            return sibling[1]
    return _indent_at(text, parent.start) + _indent_unit(text)


def _indent_at(text: str, position: int) -> str:
    line = _LINE_BREAK.split(text[:position])[-1]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _indent_unit(text: str) -> str:
    indented = re.search(r'[\r\n]([ \t]+)"', text)
    return indented[1] if indented else "  "
