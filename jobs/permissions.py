"""Combines two lists of OpenCode's permission rules, so that a job may do only what both allow.

OpenCode gives a session that is made by API its agent's permissions, whatever its maker's. So each one gets session
rules that spell out the overlap. The last matching rule wins, hence two lists cannot just be joined: an `allow` or an
`ask` in the second would lift a `deny` in the first.
"""

import re
from collections.abc import Sequence

from ..opencode.sessions.driver import Effect, Rule
from ..opencode.wiring.shell_rules import matches

_STRICTEST_FIRST: tuple[Effect, ...] = ("deny", "ask", "allow")
_UNMATCHED = Rule("*", "*", "ask")
_WILDCARD = re.compile(r"[*?]")


def overlap(first: Sequence[Rule], second: Sequence[Rule]) -> list[Rule]:
    """Rules that give each action the stricter of its two effects.

    Where two patterns cross in a way that no single pattern can express, the result errs on the strict side.
    """
    inner = _in_force(second)
    return _in_force([rule for outer in _in_force(first) for rule in _within(outer, inner)])


def denies(rules: Sequence[Rule], permission: str, subject: str) -> bool:
    for rule in reversed(rules):
        if matches(rule.permission, permission) and matches(rule.pattern, subject):
            return rule.effect == "deny"
    return False


def may_edit(rules: Sequence[Rule]) -> bool:
    """Whether any file at all may be edited."""
    about_edits = [Rule("edit", rule.pattern, rule.effect) for rule in rules if matches(rule.permission, "edit")]
    return any(rule.effect != "deny" for rule in _unshadowed([Rule("edit", "*", "ask"), *about_edits]))


def _within(outer: Rule, inner: Sequence[Rule]) -> list[Rule]:
    """The inner rules, narrowed to what `outer` matches and no looser than it."""
    rules: list[Rule] = []
    for rule in inner:
        if _apart(outer.permission, rule.permission) or _apart(outer.pattern, rule.pattern):
            continue
        permission = _narrower(outer.permission, rule.permission)
        pattern = _narrower(outer.pattern, rule.pattern)
        effect = _strictest(outer.effect, rule.effect)
        if permission is not None and pattern is not None:
            rules.append(Rule(permission, pattern, effect))
        elif effect != "allow":
            wider = Rule(permission or outer.permission, pattern or outer.pattern, effect)
            rules.append(_lifting_nothing(wider, rules))
    return rules


def _lifting_nothing(rule: Rule, earlier: Sequence[Rule]) -> Rule:
    """For a rule that matches more than it should: as strict as all that it could replace."""
    effect = rule.effect
    for other in _unshadowed(earlier):
        if not _apart(other.permission, rule.permission):
            effect = _strictest(effect, other.effect)
    return Rule(rule.permission, rule.pattern, effect)


def _in_force(rules: Sequence[Rule]) -> list[Rule]:
    return _unshadowed([_UNMATCHED, *rules])


def _unshadowed(rules: Sequence[Rule]) -> list[Rule]:
    """Leaves out each rule that a later one wholly replaces."""
    kept: list[Rule] = []
    for rule in reversed(rules):
        if not any(
            _covers(later.permission, rule.permission) and _covers(later.pattern, rule.pattern) for later in kept
        ):
            kept.append(rule)
    return kept[::-1]


def _strictest(*effects: Effect) -> Effect:
    return min(effects, key=_STRICTEST_FIRST.index)


def _narrower(one: str, other: str) -> str | None:
    if _covers(one, other):
        return other
    if _covers(other, one):
        return one
    return None


def _covers(wide: str, narrow: str) -> bool:
    """Whether `wide` surely matches all that `narrow` does."""
    if wide in ("*", narrow):
        return True
    if "?" in wide and "*" in narrow:
        return False
    return matches(wide, narrow) and matches(wide, narrow.removesuffix(" *"))


def _apart(one: str, other: str) -> bool:
    """Whether surely nothing matches both."""
    if not _WILDCARD.search(one):
        return not matches(other, one)
    if not _WILDCARD.search(other):
        return not matches(one, other)
    starts = sorted((_WILDCARD.split(pattern.removesuffix(" *"))[0] for pattern in (one, other)), key=len)
    ends = sorted((_WILDCARD.split(pattern)[-1] for pattern in (one, other)), key=len)
    return not (starts[1].startswith(starts[0]) and ends[1].endswith(ends[0]))
