"""Puts allow rules into the user's global config, and takes them out again.

They go straight after the user's rule that asks about every command. The last matching rule wins, so every other rule
of the user's still outranks them.
"""

import json
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from pathlib import Path

from ...config import jsonc_edit
from ...config.jsonc import read_jsonc, value_of
from ...config.paths import portable_name
from ...core.errors import TokenweirError
from ...core.jsonio import Json, as_object
from ..wiring import files
from ..wiring.plan import PLUGIN_FOLDER
from ..wiring.shell_rules import ShellRule, shell_rules_in
from .plan import FileChange, Plan, text_if_present
from .read_only import rules_for
from .record import AddedRules, Keys, read_record

_LIST: Keys = ("permissions",)  # version 2's format


class NoPlaceForRulesError(TokenweirError):
    """The global config has no place where allow rules would be both safe and of use."""


@cache
def unseen_effects() -> Json:
    """How the plugin makes OpenCode ask about what its rules cannot see."""
    return as_object(read_jsonc(PLUGIN_FOLDER / "unseen-effects.json"))


def users_own_texts() -> dict[Path, str]:
    """Each global config file, without the rules that an earlier `setup --permissions` added."""
    texts = {file: text for file in files.global_files() if (text := text_if_present(file))}
    added = read_record().shell_rules
    if added and _holder(added) in texts:
        file = _holder(added)
        texts[file] = _without(texts[file], added)
    return texts


def file_for_rules(texts: dict[Path, str]) -> Path:
    """The one global file with shell rules. Across several, OpenCode 1 would not keep the order that they need."""
    holders = [file for file, text in texts.items() if _rules_in(text, file)]
    if len(holders) > 1:
        raise NoPlaceForRulesError(f"Both {holders[0]} and {holders[1]} have shell rules. Move them into one file.")
    if not holders:
        raise NoPlaceForRulesError(
            "Your global config allows every command, so the prompts come from a project or an agent, "
            "whose rules outrank global ones."
        )
    return holders[0]


def with_rules(text: str, file: Path, entries: Collection[str]) -> tuple[str, AddedRules]:
    """The text with rules that allow these entries of the allow-list, and what is needed to take them back."""
    own = _rules_in(text, file)
    catch_all = next((rule for rule in reversed(own) if rule.is_catch_all), None)
    if catch_all is None or catch_all.effect != "ask":
        raise NoPlaceForRulesError(f"{file} has no rule that asks about every command, and your other rules stand.")
    after = own.index(catch_all) + 1
    rules = _new_rules(entries, own, file)

    text, added, index = _make_room(text, catch_all, AddedRules(file=portable_name(file), rules=rules))
    for offset, (pattern, effect) in enumerate(rules.items()):
        if added.path == _LIST:
            text = jsonc_edit.insert(text, added.path, index + offset, None, _list_entry(pattern, effect))
        else:
            text = jsonc_edit.insert(text, added.path, index + offset, pattern, effect)

    written = [(rule.pattern, rule.effect) for rule in _rules_in(text, file)]
    expected = [(rule.pattern, rule.effect) for rule in own]
    expected[after:after] = rules.items()
    if written != expected:
        raise NoPlaceForRulesError(f'In {file}, put `"*": "ask"` first under `permission.bash`, and try again.')
    return text, added


def add_rules(plan: Plan, entries: Collection[str]) -> None:
    """Makes a plan also write rules for these entries, in place of any written earlier."""
    take_rules_back(plan)
    file = file_for_rules(users_own_texts())
    text, added = with_rules(_planned_text(plan, file), file, entries)
    _change(plan, file, text, added, "+")
    plan.record = plan.record.model_copy(update={"shell_rules": added})


def take_rules_back(plan: Plan) -> None:
    """Makes a plan also remove the rules that were added. One that the user has changed stays."""
    added = read_record().shell_rules
    if added and _holder(added).exists():
        file = _holder(added)
        _change(plan, file, _without(_planned_text(plan, file), added), added, "-")


def _new_rules(entries: Collection[str], own: list[ShellRule], file: Path) -> dict[str, str]:
    """Each pattern's effect, without the patterns that the user has written already."""
    wanted = [*rules_for(entries, "ask"), ShellRule(f"{unseen_effects()['marker']}*", "ask")]
    taken = {rule.pattern for rule in own}
    # Our exceptions must follow our allow rules, and a key can stand only once.
    if any(rule.pattern in taken and rule.effect == "ask" for rule in wanted):
        raise NoPlaceForRulesError(f"{file} holds rules copied from tokenweir's. Delete those that end in `**`.")
    return {rule.pattern: rule.effect for rule in wanted if rule.pattern not in taken}


def _rules_in(text: str, file: Path) -> list[ShellRule]:
    return shell_rules_in(as_object(value_of(text, file)), version=2)


def _holder(added: AddedRules) -> Path:
    """The file that holds the rules. The user may have renamed opencode.json to .jsonc."""
    file = Path(added.file).expanduser()
    return next((name for name in (file, file.with_suffix(".jsonc")) if name.exists()), file.with_suffix(".json"))


def _list_entry(pattern: str, effect: str) -> Json:
    return {"action": "shell", "resource": pattern, "effect": effect}


def _make_room(text: str, catch_all: ShellRule, added: AddedRules) -> tuple[str, AddedRules, int]:
    """Sees that there is an object or list for the rules. Also returns the index at which they go."""
    place = catch_all.place
    if place[:1] == _LIST:
        return text, added.model_copy(update={"path": _LIST}), int(place[1]) + 1
    tool = "shell" if place[1:2] == ("shell",) else "bash"
    path = ("permission", tool)
    notes: Json = {"path": path}
    if place in (path, path[:1]):
        text = jsonc_edit.assign(jsonc_edit.assign(text, place, {}), (*place, "*"), "ask")
        notes["widened"] = place
    if jsonc_edit.find(text, path) is None:
        text = jsonc_edit.assign(text, path, {})
        notes["made"] = True
    keys = [child.key for child in jsonc_edit.trail(text, path)[-1].children]
    index = 0
    if catch_all.pattern in keys:
        index = keys.index(catch_all.pattern) + 1
    return text, added.model_copy(update=notes), index


def _without(text: str, added: AddedRules) -> str:
    for pattern, effect in reversed(added.rules.items()):
        holder = jsonc_edit.find(text, added.path)
        for index, child in enumerate(holder.children if holder else ()):
            if (child.key, child.value) in ((pattern, effect), (None, _list_entry(pattern, effect))):
                text = jsonc_edit.remove(text, (*added.path, child.key or index))
                break
    if added.made and _holds_only(text, added.path, "{}"):
        text = jsonc_edit.remove(text, added.path)
    if added.widened and _holds_only(text, added.widened, '{"*":"ask"}'):
        text = jsonc_edit.assign(text, added.widened, "ask")
    return text


def _holds_only(text: str, path: Keys, source: str) -> bool:
    """Compares text rather than values, so that a comment of the user's counts."""
    node = jsonc_edit.find(text, path)
    return node is not None and "".join(text[node.start : node.end].split()) == source


def _planned_text(plan: Plan, file: Path) -> str:
    planned = (change.text for change in plan.changes if change.file == file)
    return next(planned, text_if_present(file)) or ""


def _change(plan: Plan, file: Path, text: str, added: AddedRules, sign: str) -> None:
    original = text_if_present(file)
    change = next((change for change in plan.changes if change.file == file), FileChange(file, original, {}, original))
    if change.text is None or change.text == text:
        return
    lines = dict(change.lines)
    for pattern, effect in added.rules.items():
        key = (*added.path, f"rule {pattern}")
        if lines.pop(key, None) is None:  # a rule that is taken out and put back has not changed
            lines[key] = f"{sign} {'.'.join(added.path)}: {json.dumps(pattern)} = {effect}"
    plan.changes = [other for other in plan.changes if other.file != file]
    if text != original:
        plan.changes.append(replace(change, text=text, lines=lines or {added.path: "~ the shell rules' order"}))
