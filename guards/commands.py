"""Whether a role may run a shell command or edit a file. A seat belt, not a sandbox."""

import posixpath
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

from ..config.settings import Commands, Guards
from ..core.jsonio import Json, as_text
from ..opencode.requests import tools
from . import harms, jobs
from .changes import changed_paths
from .permission import LONGEST_LINE, Permission, line_that_allows
from .places import Places
from .shell.run import Run
from .shell.scope import TooIntricateError
from .shell.walk import runs_of

READ_ONLY_ROLES = ("plan", "explore", "reviewer", "locate", "verify")
LONGEST_COMMAND = 1_000_000
MOST_ALLOWED = 100  # `allow:` lines of one message that are parsed
_PLAN_FOLDER = re.compile(r"(^|/)(\.opencode/plans?(/|$)|opencode/plans(/[^/]+\.md)?$)")


@dataclass(frozen=True, slots=True)
class Veto:
    """Why a call is not run."""

    rule: str  # safe to record, unlike the reason, which may quote the call
    reason: str


_TOO_LONG = Veto("a command too long to check", "the command is too long to check. Write it to a file first.")
UNREADABLE = Veto("a command that could not be read", "the arguments are not a JSON object. Send the call again.")


def is_read_only(role: str, guards: Guards) -> bool:
    return guards.read_only and (role in READ_ONLY_ROLES or role in map(str.lower, guards.read_only_roles))


def judge_edit(arguments: Json, role: str, guards: Guards) -> Veto | None:
    if not is_read_only(role, guards):
        return None
    paths = [posixpath.normpath(path.replace("\\", "/")) for path in tools.edited_paths(arguments)]
    if paths and all(_is_plan(path, role) for path in paths):
        return None
    return Veto(f"an edit by the read-only {role} role", f"the {role} role is read-only. Describe the change instead.")


def judge_command(arguments: Json, role: str, guards: Guards, places: Places, permission: Permission) -> Veto | None:
    command = tools.command_in(arguments)
    if len(command) > LONGEST_COMMAND:
        return _TOO_LONG
    folder = places.resolve(as_text(arguments.get("workdir")) or ".", places.start)
    # The folder is part of what the user agrees to.
    in_full = command if folder == places.start else f"cd {shlex.quote(folder)} && {command}"
    if permission.names(in_full):
        return None
    try:
        runs = runs_of(command, places, folder)
        offences = _offences(runs, role, guards, places)
    except TooIntricateError:
        return _TOO_LONG
    veto = _veto_for_jobs(command, runs, places)
    if veto:
        return veto
    if not offences:
        return None
    allowed = _allowed_offences(permission, role, guards, places)
    for offence, source in offences.items():
        if offence not in allowed:
            how = f"To allow it once, the user can send this line: {line_that_allows(in_full)}"
            return Veto(f"a command that {offence.harm}", f"`{source[:200]}` {offence.harm}. {how}")
    return None


def _veto_for_jobs(command: str, runs: list[Run], places: Places) -> Veto | None:
    for tool in filter(None, map(jobs.tool_instead_of, runs)):
        how = f"Use the {tool} tool, which asks the user. If you have no such tool, give the user the command to run."
        return Veto("a command that creates a job", f"the shell may not create a job. {how}")
    if jobs.reads_the_secret(command, runs, places):
        reason = "the shell may not read the jobs engine's secrets or database. `tokenweir jobs list` shows the jobs."
        return Veto("a command that reads the secret of the jobs engine", reason)
    return None


class _Offence(NamedTuple):
    """A command that a rule objects to. Two spellings of one command are equal."""

    words: tuple[str, ...]
    harm: str


def _offences(runs: list[Run], role: str, guards: Guards, places: Places) -> dict[_Offence, str]:
    """Each with its text as written."""
    offences: dict[_Offence, str] = {}
    for run in runs:
        harm = _objection(run, role, guards, places)
        if not harm:
            continue
        words = [word for word in run.words if word not in ("--", "HEAD")]
        if run.script_from or run.writes:  # by its words alone, one download piped into bash would allow any
            words = run.source.split()
        offences.setdefault(_Offence(tuple(words), harm), run.source)
    return offences


def _allowed_offences(permission: Permission, role: str, guards: Guards, places: Places) -> set[_Offence]:
    """What the user's commands would do, so that the model may spell them otherwise or run them one by one."""
    runs: list[Run] = []
    with suppress(TooIntricateError):
        for command in permission.allowed[:MOST_ALLOWED]:
            if len(command) <= LONGEST_LINE:
                # Words in front of a program may be prose, as in "anything but git push -f".
                runs += [run for run in runs_of(command, places, places.start) if not run.started_by]
        # A bare message counts only if it is the words of one command and no more.
        alone = permission.message.strip()
        if len(alone) <= LONGEST_LINE:
            runs += [run for run in runs_of(alone, places, places.start) if run.words == alone.split()]
    return set(_offences(runs, role, guards, places))


def _objection(run: Run, role: str, guards: Guards, places: Places) -> str | None:
    rules: Commands = guards.commands
    # The narrower list speaks first, and within a list a denial does.
    for lists in filter(None, (rules.roles.get(role), rules)):
        if _is_listed(run, lists.deny):
            return "is denied by the user's rules"
        if _is_listed(run, lists.allow):
            return None
    harm = harms.irreversible(run, places)
    if harm and rules.preset != "off":
        return f"{harm}, which cannot be undone"
    harm = harms.publishes(run)
    if harm and rules.preset == "strict":
        return harm
    if is_read_only(role, guards) and _changes_work(run, role, places):
        return f"changes files, in the read-only {role} role"
    return None


def _changes_work(run: Run, role: str, places: Places) -> bool:
    """Whether it changes anything but scratch files and the role's own plan."""
    return any(not places.is_scratch(path) and not _is_plan(path, role) for path in changed_paths(run, places))


def _is_plan(path: str, role: str) -> bool:
    return role == "plan" and bool(_PLAN_FOLDER.search(path))


def _is_listed(run: Run, patterns: list[str]) -> bool:
    """Whether a rule matches the program, or a wrapper around it."""
    for words in (run.words, *run.started_by):
        for pattern in patterns:
            line = " ".join(words)
            if fnmatchcase(line, pattern) or fnmatchcase(line, f"{pattern} *"):
                return True
    return False
