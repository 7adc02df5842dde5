"""Runs the hooks of one moment of a session, and gathers what the model and the user are to see."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from ...config.hooks import Hook, Hooks
from . import frozen
from .index import repository_index
from .process import run_bounded

MOST_OUTPUT = 8000  # bytes of each hook
# The proxy's token is in the first two, and a server's password in the others.
_OUR_VARIABLES = ("TOKENWEIR_", "OPENCODE_CONFIG_CONTENT", "OPENCODE_PASSWORD", "OPENCODE_SERVER_PASSWORD")


@dataclass(slots=True)
class Report:
    """Text for the model's context, and failures for the user. A failure quotes neither command nor output."""

    context: str = ""
    failures: list[str] = field(default_factory=list[str])

    def add_context(self, text: str) -> None:
        self.context = f"{self.context}\n\n{text}".strip()


def start_session(hooks: Hooks, session: str, folder: Path) -> Report:
    """Runs the hooks only for a session that is new. Any other gets the context that it got then."""
    context = frozen.recall(session)
    if context is not None:
        return Report(context)
    report = run_hooks("session_start", hooks.session_start, session, folder)
    if hooks.repository_index:
        try:
            report.add_context(repository_index(folder, _environment()))
        except OSError as error:
            report.failures.append(f"hooks.repository_index could not run git: {error.strerror}")
    try:
        frozen.keep(session, report.context)
        frozen.forget_unused()
    except OSError as error:
        report.failures.append(f"hooks.session_start will run again, as its output was not saved: {error.strerror}")
    return report


def run_hooks(moment: str, hooks: list[Hook], session: str, folder: Path) -> Report:
    """Runs them in order. One that fails adds no context, and the next still runs."""
    ours = {"TOKENWEIR_HOOK": moment, "TOKENWEIR_SESSION": session, "TOKENWEIR_DIRECTORY": str(folder)}
    variables = _environment() | ours | {"PWD": str(folder)}
    report = Report()
    for number, hook in enumerate(hooks, 1):
        failure = _run_hook(hook, folder, variables, report)
        if failure:
            report.failures.append(f"hooks.{moment}: command {number} {failure}")
    return report


def _run_hook(hook: Hook, folder: Path, variables: dict[str, str], report: Report) -> str | None:
    """Adds the hook's output to the report, or says how it failed."""
    try:
        ran = run_bounded(["/bin/sh", "-c", hook.run], folder, variables, hook.timeout, MOST_OUTPUT)
    except OSError as error:
        return f"could not start: {error.strerror}"
    if ran.status is None:
        return f"was stopped after {hook.timeout:g} s"
    if ran.status:
        return f"ended with status {ran.status}"
    if hook.context:
        text = ran.output.decode(errors="replace").replace("\0", "")
        if ran.is_cut:
            text += f"\n(cut at {MOST_OUTPUT} bytes)"
        report.add_context(text)
    return None


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.upper().startswith(_OUR_VARIABLES)}
