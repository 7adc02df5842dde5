"""OpenCode's permission rules for the shell: how a config spells them, and how they match."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ...core.jsonio import Json, as_list, as_object, as_text

Place = tuple[str | int, ...]

EFFECTS = ("deny", "ask", "allow")  # strictest first
_SHELL_NAMES = {1: ("bash",), 2: ("bash", "shell")}
_EVERYTHING = re.compile(r"\*+( \*)?")


@dataclass(frozen=True, slots=True)
class ShellRule:
    """What happens to the commands that match a pattern. The last rule that matches wins."""

    pattern: str
    effect: str
    place: Place = ()  # where it stands in its config

    @property
    def is_catch_all(self) -> bool:
        return bool(_EVERYTHING.fullmatch(self.pattern))


def matches(pattern: str, text: str) -> bool:
    """As OpenCode matches: `[` is plain text, a backslash is a slash, and `git *` also matches `git`."""
    glob = pattern.replace("\\", "/").replace("[", "[[]")
    text = text.replace("\\", "/")
    if pattern.endswith(" *") and fnmatchcase(text, glob.removesuffix(" *")):
        return True
    return fnmatchcase(text, glob)


def effect_on(command: str, rules: Sequence[ShellRule]) -> str:
    """Where no rule matches, OpenCode allows."""
    for rule in reversed(rules):
        if matches(rule.pattern, command):
            return rule.effect
    return "allow"


def shell_rules_in(config: Json, version: int) -> list[ShellRule]:
    """The rules of one config or agent, in order. Version 2 reads version 1's format too."""
    rules: list[ShellRule] = []
    for tool, rule in _all_rules(config, version):
        if rule.effect in EFFECTS and any(matches(tool, name) for name in _SHELL_NAMES[version]):
            rules.append(rule)
    return rules


def _all_rules(config: Json, version: int) -> Iterator[tuple[str, ShellRule]]:
    for tool, is_on in as_object(config.get("tools")).items():
        yield tool, ShellRule("*", "allow" if is_on else "deny", ("tools", tool))
    permission = config.get("permission")
    yield "*", ShellRule("*", as_text(permission), ("permission",))
    for tool, setting in as_object(permission).items():
        yield tool, ShellRule("*", as_text(setting), ("permission", tool))
        for pattern, effect in as_object(setting).items():
            yield tool, ShellRule(pattern, as_text(effect), ("permission", tool, pattern))
    if version == 2:
        for index, entry in enumerate(map(as_object, as_list(config.get("permissions")))):
            rule = ShellRule(as_text(entry.get("resource")), as_text(entry.get("effect")), ("permissions", index))
            yield as_text(entry.get("action")), rule
