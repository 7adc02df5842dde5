"""`tokenweir report --permissions` and `setup --permissions`: fewer prompts for commands that only read."""

from pathlib import Path

from ..core.counts import counted
from ..core.jsonio import Json
from ..opencode.history.reader import open_history
from ..opencode.install.permissions import add_rules
from ..opencode.install.plan import Plan
from ..opencode.install.read_only import allow_list
from ..opencode.wiring.files import database_file
from ..opencode.wiring.shell_rules import EFFECTS
from ..permissions.history import shell_calls
from ..permissions.replay import Replay, replay
from .output import print_result, print_table, printable, with_progress

_OUTCOMES = {"ask": "Prompt", "allow": "Run at once", "deny": "Are denied"}


def show_permissions(db: Path | None, as_json: bool) -> None:
    """Prints the share of shell calls that prompt, and the rules that would lower it."""
    path = db or database_file()
    result = _replay_history(path)
    reasons = allow_list()["left_out"]
    figures: Json = {
        "source": str(path),
        "shell_calls": result.before.total(),
        "before": {effect: result.before[effect] for effect in EFFECTS},
        "after": {effect: result.after[effect] for effect in EFFECTS},
        "commands": dict(result.entries.most_common()),
        "rules": result.rules,
        "installed": result.installed,
        "left_out": [
            {"program": name, "prompts": count, "why": reasons[name]} for name, count in result.left_out.most_common()
        ],
        "why_nothing": result.why_nothing or None,
    }
    print_result(figures, _show, as_json)


def plan_permissions(plan: Plan) -> None:
    """Adds the proposed rules to a plan of `setup`, or a note on why there are none."""
    if not database_file().exists():
        plan.notes.append("No permission rules to add: OpenCode has no history yet. Work in it, then run this again.")
        return
    result = _replay_history(database_file())
    if not result.entries:
        plan.notes.append(f"No permission rules to add. {result.why_nothing}")
        return
    add_rules(plan, result.entries)
    calls = counted(result.before.total(), "past shell call")
    plan.notes.append(f"Of {calls}, {result.after['ask']:,} prompt with these rules, {result.before['ask']:,} without.")


def _replay_history(path: Path) -> Replay:
    with open_history(path) as history:
        sessions = with_progress(history.sessions, len(history.sessions), "Reading sessions")
        return replay(shell_calls(history, sessions))


def _show(figures: Json) -> None:
    total = figures["shell_calls"]
    print(f"{printable(figures['source'])}: {counted(total, 'shell call')}\n")
    if total:
        columns = {"Your rules": figures["before"]}
        if figures["rules"]:
            columns["With the proposal"] = figures["after"]
        rows = [
            (label, *(f"{counts[effect]:,} {counts[effect] / total:6.1%}" for counts in columns.values()))
            for effect, label in _OUTCOMES.items()
        ]
        print_table(("Calls that", *columns), rows, right=columns)
        print()
    if figures["why_nothing"]:
        print(f"Nothing to propose. {printable(figures['why_nothing'])}")
    else:
        _show_proposal(figures)


def _show_proposal(figures: Json) -> None:
    rows = [(command, f"{count:,}") for command, count in figures["commands"].items()]
    print_table(("Command to allow", "Calls"), rows, right=["Calls"])
    if figures["left_out"]:
        print()
        rows = [(left["program"], f"{left['prompts']:,}", left["why"]) for left in figures["left_out"]]
        print_table(("Still prompts", "Calls", "Why"), rows, right=["Calls"])
    if figures["installed"]:
        print("\nThese rules are in your config already. `tokenweir setup --undo` takes them back.")
    else:
        print("\nSee the rules and their exceptions: tokenweir setup --permissions --print")
        print("Write them: tokenweir setup --permissions")
