"""Replays shell calls against the user's rules, and again with the allow rules that would spare them prompts."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from ..opencode.install.permissions import (
    NoPlaceForRulesError,
    file_for_rules,
    unseen_effects,
    users_own_texts,
    with_rules,
)
from ..opencode.install.read_only import allow_list, entry_for
from ..opencode.install.record import read_record
from ..opencode.wiring.shell_rules import EFFECTS
from .history import ShellCall
from .rulebook import Rulebook
from .splitting import checked_commands


@dataclass
class Replay:
    """What the replay found. It holds no text from the history but what the allow-list spells out."""

    before: Counter[str] = field(default_factory=Counter[str])  # calls by effect, under the user's own rules
    after: Counter[str] = field(default_factory=Counter[str])
    entries: Counter[str] = field(default_factory=Counter[str])  # of the allow-list, by the prompts they help spare
    rules: dict[str, str] = field(default_factory=dict[str, str])
    left_out: Counter[str] = field(default_factory=Counter[str])  # programs of the list's `left_out`, by prompts
    installed: bool = False  # whether `setup` has written these very rules
    why_nothing: str = ""


@dataclass(slots=True)
class _Judged:
    call: ShellCall
    times: int
    effect: str  # under the user's own rules
    commands: list[str]
    entries: set[str]  # of the allow-list, for the commands that prompt
    unlisted: set[str]  # the programs of the other commands that prompt


def replay(calls: Counter[ShellCall]) -> Replay:
    """Judges the calls, and proposes rules if any would help."""
    result = Replay()
    texts = users_own_texts()
    rulebook = Rulebook(texts)
    judged = [_judge(call, times, rulebook) for call, times in calls.items()]
    for one in judged:
        result.before[one.effect] += one.times
        result.left_out.update(dict.fromkeys(one.unlisted.intersection(allow_list()["left_out"]), one.times))
    result.after = result.before
    if not calls:
        result.why_nothing = "The history holds no shell calls yet. Work in OpenCode, then run this again."
    elif not result.before["ask"]:
        result.why_nothing = "Your rules prompt for none of these calls."
    else:
        try:
            _propose(judged, texts, result)
        except NoPlaceForRulesError as error:
            result.why_nothing = str(error)
    return result


def _judge(call: ShellCall, times: int, rulebook: Rulebook) -> _Judged:
    commands = checked_commands(call.line, call.version)
    effects = rulebook.effects(call, commands)
    judged = _Judged(call, times, _strictest(effects), commands, set(), set())
    if judged.effect != "ask":
        return judged
    for command, effect in zip(commands, effects, strict=True):
        if effect == "ask":
            entry = entry_for(command)
            if entry:
                judged.entries.add(entry)
            else:
                judged.unlisted.add(command.partition(" ")[0])
    return judged


def _propose(judged: list[_Judged], texts: dict[Path, str], result: Replay) -> None:
    """Tries every entry that the calls need, and keeps those that spare a prompt."""
    file = file_for_rules(texts)
    candidates = [one for one in judged if one.entries and not one.unlisted]
    needed = {entry for one in candidates for entry in one.entries}
    text, _ = with_rules(texts[file], file, needed)
    trial = Rulebook(texts | {file: text})
    for one in candidates:
        if _effect_after(one, trial) == "allow":
            result.entries.update(dict.fromkeys(one.entries, one.times))
    if not result.entries:
        result.why_nothing = "No prompt can be spared safely without overriding a rule of yours."
        return

    text, added = with_rules(texts[file], file, result.entries)
    proposed = Rulebook(texts | {file: text})
    result.after = Counter()
    for one in judged:
        result.after[_effect_after(one, proposed)] += one.times
    result.rules = added.rules
    written = read_record().shell_rules
    result.installed = written is not None and written.rules == added.rules


def _effect_after(judged: _Judged, rulebook: Rulebook) -> str:
    """The effect with rules of ours in place, when the plugin marks the lines that they cannot judge."""
    if judged.unlisted or not rulebook.asks_by_default(judged.call):
        return judged.effect
    unseen = unseen_effects()
    commands = judged.commands
    if re.search(unseen[f"version{judged.call.version}"], judged.call.line):
        commands = [unseen["marker"], *commands]
    return _strictest(rulebook.effects(judged.call, commands))


def _strictest(effects: list[str]) -> str:
    return min(effects, key=EFFECTS.index, default="allow")
