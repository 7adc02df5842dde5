"""`tokenweir run`: starts OpenCode through the proxy, and prints a summary when it ends."""

import sys
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

from ..client.engine import ensure_engine
from ..client.routed import through_proxy
from ..client.running import ask_proxy
from ..client.summary import Summary, summary_since
from ..client.unrouted import record_unrouted
from ..client.waiting import keeping_proxy, showing_notices
from ..config.loading import Sources
from ..config.settings import Settings
from ..core.counts import counted
from ..core.errors import TokenweirError
from ..core.jsonio import Json
from ..opencode.launch import Launch, find_opencode
from ..opencode.process import run_in_foreground
from .logins import offer_logins
from .output import printable
from .spending import spending_lines
from .unpruned import not_sent, unpruned_lines, watched_line, worth

_MOVES_SHOWN = 3


def run_opencode(sources: Sources, program: str, arguments: list[str], wait: bool = False) -> int:
    """Runs OpenCode in the foreground, and returns its exit code."""
    settings = sources.load()
    launch = find_opencode(program, arguments)
    if wait:
        _check_can_wait(launch, sources)
    if launch.why_not_routed:
        _say(f"not routed through the proxy: {launch.why_not_routed}")
        return run_in_foreground([launch.program, *launch.arguments], {})

    if not launch.is_headless:
        offer_logins(sources, "yes to run")
        settings = sources.load()
    with through_proxy(launch, sources, settings) as opencode:
        for warning in opencode.warnings:
            _say(warning)
        unrouted = record_unrouted(opencode.left_alone)
        before = ask_proxy(settings, "/status")
        with (
            _ready_to_wait(launch, sources, settings, wait) as for_waiting,
            _showing_hook_failures(launch, settings) as for_hooks,
        ):
            exit_code = run_in_foreground(opencode.command, opencode.variables | for_waiting | for_hooks)
        with suppress(TokenweirError, OSError):  # OpenCode's exit code matters more, and the terminal may be gone
            _show(summary_since(settings, before), unrouted)
            if sys.stderr.isatty() and not launch.is_headless:
                _say("to resume through the proxy, use `tokenweir run -- --continue`, not `opencode -s`")
    return exit_code


@contextmanager
def _ready_to_wait(launch: Launch, sources: Sources, settings: Settings, wait: bool) -> Generator[dict[str, str]]:
    """Attends to turns that wait for a route. Yields the variables that tell the plugin so."""
    may_wait = wait or settings.jobs.resume
    variables: dict[str, str] = {}
    if wait:
        variables["TOKENWEIR_WAIT"] = "1"
    with keeping_proxy(sources, settings, may_wait), ExitStack() as stack:
        if may_wait and launch.is_headless:
            variables["TOKENWEIR_WAIT_NOTICES"] = stack.enter_context(showing_notices(_say))
        yield variables


@contextmanager
def _showing_hook_failures(launch: Launch, settings: Settings) -> Generator[dict[str, str]]:
    """A headless OpenCode shows no toast. Yields the variable that tells the plugin where to write instead."""
    if not launch.is_headless or not settings.hooks.moments:
        yield {}
        return
    with showing_notices(cache(_say)) as file:  # a hook that keeps failing is named once
        yield {"TOKENWEIR_HOOK_FAILURES": file}


def _check_can_wait(launch: Launch, sources: Sources) -> None:
    """Refuses now, rather than when the quota is spent and nobody is there."""
    if launch.why_not_routed:
        raise TokenweirError(f"--wait cannot work, since {launch.why_not_routed}; leave --wait out")
    if "--pure" in launch.arguments:
        raise TokenweirError("--wait needs our plugin, and `--pure` loads none; leave one of the two out")
    if not launch.is_headless:
        ensure_engine(sources)


def _show(summary: Summary | None, unrouted: list[Json]) -> None:
    if summary is None:
        _say("the proxy stopped before OpenCode did, so there is no summary; `tokenweir status` has the totals")
        return
    if summary.requests:
        left_out = not_sent(summary.tokens_not_sent, summary.tokens_before)
        _say(f"{counted(summary.requests, 'request')}; {left_out}, {worth(summary.tokens_saved)}")
    else:
        _say("0 requests were answered through the proxy")
    for line in spending_lines(summary.spent):
        _say(line)
    if summary.watched["requests"]:
        _say(watched_line(summary.watched))
    if summary.awaits_a_cut:
        _say("nothing was cut, since no cut would have paid for the cache that it loses yet; longer sessions get cuts")
    for line in unpruned_lines([*summary.unpruned, *unrouted]):
        _say(line)
    for notice in summary.privacy_notices:
        _say(notice)
    _say(_failover_line(summary))


def _failover_line(summary: Summary) -> str:
    if not summary.failovers:
        return "no failovers"
    moves: list[str] = []
    for (left, tried), count in summary.failovers.most_common(_MOVES_SHOWN):
        move = f"from {left} to {tried}"
        if count > 1:
            move += f" ({count} times)"
        moves.append(move)
    return f"{counted(summary.failovers.total(), 'failover')}: {', '.join(moves)}"


def _say(message: str) -> None:
    """Prints on stderr, since a script may be reading OpenCode's output."""
    print(printable(f"tokenweir: {message}"), file=sys.stderr)
