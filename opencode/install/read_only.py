"""The allow-list in read_only.yml, and the permission rules that it gives."""

import re
from collections.abc import Collection
from functools import cache

from ...config.files import read_yaml
from ...config.paths import PACKAGE
from ...core.jsonio import Json, as_object
from ..wiring.shell_rules import ShellRule, matches


@cache
def allow_list() -> Json:
    return as_object(read_yaml(PACKAGE / "opencode" / "install" / "read_only.yml"))


def entry_for(command: str) -> str | None:
    """The listed command that this one starts with, or the command itself if it is harmless word for word."""
    for name in allow_list()["commands"]:
        if command == name or command.startswith(f"{name} "):
            if any(matches(pattern, command) for pattern in exceptions_for([name])):
                return None
            return name
    if any(re.fullmatch(exact["form"], command) for exact in allow_list()["exact"]):
        return command
    return None


def exceptions_for(entries: Collection[str]) -> list[str]:
    """The patterns that must follow these entries' allow rules."""
    listed = allow_list()
    patterns: list[str] = []
    for name, command in listed["commands"].items():
        if name in entries:
            patterns += listed["exceptions"]["every program"]
            patterns += listed["exceptions"].get(name.split()[0], [])
            patterns += command.get("exceptions", [])
    return list(dict.fromkeys(patterns))


def rules_for(entries: Collection[str], otherwise: str) -> list[ShellRule]:
    """Rules that allow the entries, then give their exceptions the effect `otherwise`.

    A wildcard at the end is doubled. OpenCode 1 merges a project's rule into the place of a global one with the same
    spelling, where the exceptions would come after it and outrank it.
    """
    rules: list[ShellRule] = []
    for entry in sorted(entries):
        rules.append(ShellRule(entry, "allow"))
        if entry in allow_list()["commands"]:
            rules.append(ShellRule(f"{entry} **", "allow"))
    return rules + [ShellRule(f"{pattern}*", otherwise) for pattern in exceptions_for(entries)]
