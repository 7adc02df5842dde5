"""`tokenweir setup`: shows a plan, asks, and has it carried out."""

import sys
from collections import Counter
from pathlib import Path

import typer

from ..config.loading import Sources
from ..config.settings import Settings
from ..core.counts import counted
from ..core.errors import ConfigError, TokenweirError
from ..opencode.install.apply import carry_out
from ..opencode.install.extras import is_installed, plan_with_extras
from ..opencode.install.logins import forget_setups_answers, undo_changes
from ..opencode.install.permissions import take_rules_back
from ..opencode.install.plan import FileChange, Plan, plan_undo
from ..opencode.install.record import read_record
from ..opencode.install.service import Service, service_manager
from ..opencode.wiring.addresses import PLUGIN_NAME
from ..opencode.wiring.logins import carried_providers
from ..snapshot.snapshot import load_snapshot
from .fallback import offer_once
from .logins import offer_logins
from .output import printable
from .permissions import plan_permissions


def set_up_or_undo(
    sources: Sources, *, undo: bool, agents: bool, service: bool, permissions: bool, only_print: bool, yes: bool
) -> None:
    """Points OpenCode's config at the proxy, or takes that back."""
    if undo and (agents or service or permissions):
        raise TokenweirError("--undo takes back everything, agents, service and permissions included; give it alone")
    if undo:
        _undo(sources, only_print, yes)
        return
    _set_up(sources, agents, service, permissions, only_print, yes)
    if sys.stdin.isatty() and not (yes or only_print):
        offer_logins(sources, "yes to setup")
        offer_once(sources)


def _set_up(
    sources: Sources, agents: bool, asked_for_service: bool, permissions: bool, only_print: bool, yes: bool
) -> None:
    snapshot = load_snapshot(sources)
    service = _wanted_service(asked_for_service, may_ask=not (yes or only_print))
    plan = plan_with_extras(snapshot.registry, sources, agents, service)
    if permissions:
        plan_permissions(plan)
    _show(plan, in_full=only_print)
    if only_print:
        return
    _confirm(plan, yes)
    _write(plan)
    changed_files = [change.file for change in plan.changes]
    if service and (asked_for_service or service.file in changed_files):
        _start(service)
    routed = ", ".join([*plan.routed, *carried_providers(snapshot.settings)])
    print(f"Through tokenweir at {snapshot.settings.origin}: {printable(routed) or 'no provider'}.")
    if not service:
        print("OpenCode starts the proxy when it needs it. To keep it running, use `tokenweir setup --service`.")
    print("Restart OpenCode, then check with `tokenweir doctor`. `tokenweir setup --undo` takes this back.")


def _wanted_service(asked_for: bool, may_ask: bool) -> Service | None:
    """The service to install or keep, if the user asked for it, has it already, or accepts the offer."""
    service = service_manager()
    if service is None:
        if asked_for:
            raise TokenweirError("--service needs systemd or launchd; start `tokenweir serve` some other way")
        return None
    if asked_for or is_installed(service.file):
        return service
    if may_ask and sys.stdin.isatty() and typer.confirm("Start the proxy at each login, as a user service?"):
        return service
    return None


def _start(service: Service) -> None:
    try:
        service.start()
    except TokenweirError as error:
        raise TokenweirError(f"OpenCode is set up, but the service did not start: {error}") from None


def _undo(sources: Sources, only_print: bool, yes: bool) -> None:
    try:
        settings = sources.load()
    except ConfigError:  # broken settings must not bar the way out
        settings = Settings()
    plan = plan_undo(settings)
    take_rules_back(plan)
    if settings.logins:
        try:
            plan.changes += undo_changes(sources)
        except ConfigError as error:
            plan.notes.append(f"`logins` stays in {sources.file}: {error}")
    _show(plan, in_full=only_print)
    if only_print:
        return
    _confirm(plan, yes)
    service = service_manager()
    if service and read_record().installed(service.file):
        try:
            service.stop()
        except TokenweirError as error:
            print(f"Note: the service may still be running: {printable(error)}")
    _write(plan)
    forget_setups_answers()
    if plan.changes:
        print("Undone. Restart OpenCode.")


def _show(plan: Plan, in_full: bool) -> None:
    """Unless in full, the plugin's files are only counted: a list would push the config's changes off the screen."""
    plugin_files: Counter[tuple[str, Path]] = Counter()
    for change in plan.changes:
        if change.file.parent.name == Path(PLUGIN_NAME).name and not in_full:
            plugin_files[_verb(change), change.file.parent] += 1
            continue
        lines = change.lines.values() if in_full else change.brief_lines()
        print(printable("\n  ".join([f"{_verb(change)} {change.file}", *lines])))
    for (verb, folder), files in plugin_files.items():
        print(printable(f"{verb} {counted(files, 'file')} in {folder}"))
    if not plan.changes:
        print("Nothing to change.")
    for note in plan.notes:
        print(f"Note: {printable(note)}")


def _verb(change: FileChange) -> str:
    if change.text is None:
        return "Delete"
    if change.file.exists():
        return "Change"
    return "Create"


def _confirm(plan: Plan, yes: bool) -> None:
    try:
        if plan.changes and not yes:
            typer.confirm("Go ahead?", default=True, abort=True)
    except typer.Abort:
        raise TokenweirError("nothing was changed; --yes goes ahead without asking") from None


def _write(plan: Plan) -> None:
    for backup in carry_out(plan):
        print(f"Backup: {backup}")
