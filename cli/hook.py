"""`tokenweir hook`, which the plugin runs at each moment that has hooks. It prints a `Report` as JSON."""

import signal
import sys
from dataclasses import asdict
from pathlib import Path

from ..config.hooks import MOMENTS
from ..config.loading import global_hooks, usual_file
from ..core.errors import TokenweirError
from ..core.jsonio import dumps
from ..opencode.hooks import frozen
from ..opencode.hooks.moments import Report, run_hooks, start_session


def run_moment(moment: str, session: str, folder: Path) -> None:
    for ending in (signal.SIGTERM, signal.SIGHUP):  # an exit, unlike death by a signal, ends the running hook too
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    print(dumps(asdict(_report(moment, session, folder))).decode())


def _report(moment: str, session: str, folder: Path) -> Report:
    if moment == "deleted":
        frozen.forget(session)
        return Report()
    if moment not in MOMENTS:
        raise TokenweirError(f"`{moment}` is no moment of a session; use one of {', '.join(MOMENTS)}")
    hooks = global_hooks()
    if moment not in hooks.moments:
        return Report(failures=[f"hooks.{moment} is not set in {usual_file()}, the only place for hooks"])
    if moment == "session_start":
        return start_session(hooks, session, folder)
    return run_hooks(moment, getattr(hooks, moment), session, folder)
