"""`tokenweir ab`: says what a comparison will cost, asks, makes its runs, and prints the report."""

import math
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import typer

from ..ab import plan as planning
from ..ab.agent import Agent
from ..ab.arms import read_arms
from ..ab.drafting import draft_from_git
from ..ab.model import choose_model, has_price
from ..ab.plan import Estimate, Plan
from ..ab.report import json_report, text_report
from ..ab.results import Results
from ..ab.runner import Limits
from ..ab.series import details, make_runs, remaining, write_reports
from ..ab.tasks import load_tasks, save_tasks, shipped_tasks
from ..config.files import expanded
from ..config.loading import Sources
from ..config.paths import data_dir
from ..core.counts import counted
from ..core.errors import ConfigError, TokenweirError
from ..core.money import dollars
from ..opencode.launch import find_opencode
from ..routing.floor import training_notice
from .ab_progress import Progress, say
from .output import printable

INTERRUPTED = 130


@dataclass(frozen=True)
class Options:
    """The command's options, as they were given."""

    tasks_file: Path | None
    arms: list[str]
    model: str | None
    opencode: str
    repeats: int
    timeout: float
    limits: Limits
    approve: bool
    out: Path | None
    yes: bool
    as_json: bool


def draft(file: Path | None, count: int | None, test_command: str | None, setup: str | None) -> None:
    """Writes tasks from this repository's history. It runs none, since their prompts need a review first."""
    if count is None:
        raise ConfigError("--test-command and --setup-command go with --from-git")
    if file is None:
        raise ConfigError(f"name the file to write, as in `tokenweir ab --from-git {count} tasks.yml`")
    if file.exists():
        raise ConfigError(f"{file} already exists; name a new file")
    tasks = draft_from_git(Path.cwd(), count, test_command, setup, progress=say)
    save_tasks(tasks, file)
    print(printable(f"Wrote {counted(len(tasks), 'task')}. Review the prompts, then run: tokenweir ab {file}"))


def compare(user: Sources, options: Options) -> int:
    """Runs or resumes the comparison. Returns 0 if no run is left to make."""
    plan = _plan(user, options)
    identity = plan.identity()
    folder = options.out or data_dir() / "ab" / planning.digest(identity)
    try:
        results = Results(expanded(folder).resolve(), identity)
        waiting = remaining(plan, options.repeats, results)
        if waiting:
            _announce(plan, options, results, len(waiting))
            _ask(options.yes)
        with results.in_use():
            exit_code = _run(plan, options, results)
            _report(plan, results, options.as_json)
    except OSError as error:
        raise TokenweirError(f"{error.filename or folder}: {error.strerror}") from None
    return exit_code


def _plan(user: Sources, options: Options) -> Plan:
    for name, value in (("--timeout", options.timeout), ("--max-dollars", options.limits.dollars)):
        if value is not None and not 0 < value < math.inf:
            raise ConfigError(f"{name} must be a number above 0")
    tasks = load_tasks(options.tasks_file) if options.tasks_file else shipped_tasks()
    arms = read_arms(options.arms)
    route = choose_model(options.model, arms, user)
    if options.limits.dollars is not None and not has_price(route):
        raise ConfigError(f"--max-dollars: {route.id} has no known price; use --max-requests, or give it a `cost`")
    agent = Agent(find_opencode(options.opencode, []), route, options.approve)
    plan = Plan(tasks, arms, agent, user, options.timeout)
    for arm in arms:
        agent.invocation(plan.sources(arm), None)  # fails now, and not after the question
    return plan


def _announce(plan: Plan, options: Options, results: Results, waiting: int) -> None:
    route = plan.agent.route
    total = len(plan.tasks) * len(plan.arms) * options.repeats
    say(f"Model: {route.key} ({route.retention} terms), through OpenCode {plan.agent.launch.version}")
    say(f"Arms: {', '.join(arm.name for arm in plan.arms)}. The first is the baseline.")
    say(f"Runs: {total}, for {counted(len(plan.tasks), 'task')} and {counted(options.repeats, 'repeat')}")
    if waiting < total:
        say(f"Resuming: {total - waiting} done, {waiting} to go")
    say(f"Likely cost: {_in_words(plan.estimate(waiting, results.runs()))}")
    say(f"Limit: {_limits_in_words(options.limits)}")
    say("The agent works unattended in a copy, which is no sandbox: its commands run as you.")
    notice = training_notice(route, plan.user.load().privacy)
    if notice:
        say(notice)


def _in_words(estimate: Estimate) -> str:
    requests = f"about {counted(estimate.requests, 'request')}"
    if estimate.dollars is None:
        cost = f"{requests}, at no known price"
    elif not any(estimate.dollars):
        cost = f"{requests}, free of charge"
    else:
        cost = f"{requests}, {dollars(estimate.dollars[0])} to {dollars(estimate.dollars[1])}"
    if estimate.measured_runs:
        return f"{cost}, going by {counted(estimate.measured_runs, 'run')} so far"
    return f"{cost}, if a run takes {planning.ASSUMED_REQUESTS} requests of {planning.ASSUMED_INPUT:,} tokens"


def _limits_in_words(limits: Limits) -> str:
    parts: list[str] = []
    if limits.dollars is not None:
        parts.append(f"${limits.dollars:g}")
    if limits.requests is not None:
        parts.append(counted(limits.requests, "request"))
    return " or ".join(parts) or "none; --max-dollars or --max-requests sets one"


def _ask(yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise TokenweirError("nothing was run, since there is no terminal to ask at; --yes goes ahead")
    if not typer.confirm("Go ahead?", err=True):
        raise TokenweirError("nothing was run")


def _run(plan: Plan, options: Options, results: Results) -> int:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(number, signal.default_int_handler)
    progress = Progress(len(remaining(plan, options.repeats, results)))
    exit_code = 1
    try:
        reason = make_runs(plan, options.repeats, results, options.limits, progress)
    except TokenweirError as error:
        reason = str(error)
    except KeyboardInterrupt:
        reason = "interrupted"
        exit_code = INTERRUPTED
    left = len(remaining(plan, options.repeats, results))
    if not left:
        return 0
    if reason:
        say(f"Stopped: {reason}")
    say(f"{counted(left, 'run')} to go. The same command resumes.")
    return exit_code


def _report(plan: Plan, results: Results, as_json: bool) -> None:
    write_reports(plan, results)
    render = json_report if as_json else text_report
    report = render(results.runs(), [arm.name for arm in plan.arms], details(plan, results))
    print(report if as_json else printable(f"\n{report}"), flush=True)
    say(f"Saved: {results.folder / 'report.html'}, and report.json beside it")
