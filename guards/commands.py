"""Whether a role may run a shell command or edit a file. A seat belt, not a sandbox."""

import posixpath
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ..config.settings import Commands, Guards
from ..dialects.jsonio import Json, as_text
from ..opencode import tools
from . import harms
from .places import Places, is_unknown
from .shell import Run, TooIntricateError, runs_of

READ_ONLY_ROLES = ("plan", "explore", "reviewer", "locate", "verify")
LONGEST_COMMAND = 1_000_000
_HOW_TO_ALLOW = "The user can allow it once by typing the command in their next message."
_PLAN_FOLDER = re.compile(r"(^|/)(\.opencode/plans?(/|$)|opencode/plans(/[^/]+\.md)?$)")
_NEGATION = re.compile(
    r"\b(not|never|avoid|without|dont|no|stop|instead of)\b([^.!?;,\n]|(?<=`),(?= (or |and )?`))*$", re.IGNORECASE
)
_ENDS_A_COMMAND = r"$|[\s`),;]|[.:!?](\s|$)|\*\*|[^\x00-\x7f]"


@dataclass(frozen=True, slots=True)
class Veto:
    rule: str  # safe to record, unlike the reason, which may quote the call
    reason: str


_TOO_LONG = Veto("a command too long to check", "the command is too long to check. Write it to a file first.")


def is_read_only(role: str, guards: Guards) -> bool:
    return guards.read_only and (role in READ_ONLY_ROLES or role in map(str.lower, guards.read_only_roles))


def judge_edit(arguments: Json, role: str, guards: Guards) -> Veto | None:
    paths = [posixpath.normpath(path.replace("\\", "/")) for path in tools.edited_paths(arguments)]
    if not is_read_only(role, guards) or (paths and all(_is_plan(path, role) for path in paths)):
        return None
    return Veto(f"an edit by the read-only {role} role", f"the {role} role is read-only. Describe the change instead.")


def judge_command(arguments: Json, role: str, guards: Guards, places: Places, user_words: str) -> Veto | None:
    command = tools.command_in(arguments)
    if len(command) > LONGEST_COMMAND:
        return _TOO_LONG
    folder = places.resolve(as_text(arguments.get("workdir")) or ".", places.start)
    try:
        runs = runs_of(command, places, folder)
    except TooIntricateError:
        return _TOO_LONG
    for run in runs:
        harm = _objection(run, role, guards, places)
        if harm and not any(_was_typed(text, user_words) for text in _spellings(run, command)):
            return Veto(f"a command that {harm}", f"`{run.source[:200]}` {harm}. {_HOW_TO_ALLOW}")
    return None


def _objection(run: Run, role: str, guards: Guards, places: Places) -> str | None:
    rules: Commands = guards.commands
    # The narrower list speaks first, and within a list a denial does.
    for lists in filter(None, (rules.roles.get(role), rules)):
        if _is_listed(run, lists.deny):
            return "is denied by the user's rules"
        if _is_listed(run, lists.allow):
            return None
    if rules.preset != "off" and (harm := harms.irreversible(run, places)):
        return f"{harm}, which cannot be undone"
    if rules.preset == "strict" and (harm := harms.publishes(run)):
        return harm
    if is_read_only(role, guards) and not all(_may_change(p, role, places) for p in harms.changed_paths(run, places)):
        return f"changes files, in the read-only {role} role"
    return None


def _may_change(path: str, role: str, places: Places) -> bool:
    return places.is_scratch(path) or is_unknown(path) or _is_plan(path, role)


def _is_plan(path: str, role: str) -> bool:
    return role == "plan" and bool(_PLAN_FOLDER.search(path))


def _is_listed(run: Run, patterns: list[str]) -> bool:
    line = " ".join(run.words)
    return any(fnmatchcase(line, pattern) or fnmatchcase(line, f"{pattern} *") for pattern in patterns)


def _spellings(run: Run, command: str) -> list[str]:
    # The words alone would let "bash" in a message allow any download piped into it.
    if run.script_from or run.writes:
        return [command, run.source]
    plainest = [word for word in run.words if word not in ("--", "HEAD")]
    return [command, run.source, " ".join(run.words), " ".join(plainest)]


def _was_typed(command: str, user_words: str) -> bool:
    """Whole, and not as something to avoid."""
    wanted, said = (
        re.sub(r"[ \t]+", " ", re.sub(r"[\"'\\\u2019]", "", text)).strip() for text in (command, user_words)
    )
    if not wanted or wanted not in said:
        return False
    whole = re.finditer(rf"(?<![\w-]){re.escape(wanted)}(?={_ENDS_A_COMMAND})", said, re.ASCII)
    return any(not _NEGATION.search(said[max(0, found.start() - 60) : found.start()]) for found in whole)
