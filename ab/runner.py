"""Makes one run: a fresh copy, a proxy, OpenCode, and then the grade."""

import secrets
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ..client.running import free_port
from ..config.trial import Trial
from ..core.errors import TokenweirError
from .agent import REFUSED_PROMPT
from .data_folder import with_fresh_data
from .ledger import Ledger
from .model import has_price
from .own_proxy import Orders, own_proxy
from .plan import Plan, Slot
from .results import Try
from .runs import Outcome, Run
from .tree import RUN_VARIABLE, end_tree
from .workspace import create_workspace, grade, workspace_environment

_LOOK_EVERY = 0.5  # seconds
_LAST_WORDS = 600  # bytes of OpenCode's own error

Watcher = Callable[[Ledger], None]
"""Is shown the ledger again and again while the agent works."""


@dataclass(frozen=True)
class Limits:
    """The most that may be spent. None is no limit."""

    requests: int | None = None
    dollars: float | None = None


@dataclass(frozen=True)
class _Work:
    """How the agent's work went."""

    seconds: float
    timed_out: bool
    exit_code: int | None  # None if it had to be ended
    errors: bytes


def make_run(plan: Plan, slot: Slot, folder: Path, limits: Limits, watch: Watcher) -> Try:
    """Makes the run, keeping its ledger in `folder`. Raises `TokenweirError` if OpenCode or the proxy breaks."""
    run_id = secrets.token_hex(8)
    trial = Trial(plan.agent.route.id, f"[{run_id}]\n", folder, limits.requests, limits.dollars)
    with tempfile.TemporaryDirectory(prefix="tokenweir-ab-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        workspace = scratch / "project"
        create_workspace(slot.task, workspace)

        sources = plan.sources(slot.arm)
        sources = replace(sources, flags=sources.flags | {"port": free_port()}, trial=trial)
        command, variables = plan.agent.invocation(sources, workspace)
        variables = workspace_environment(slot.task, workspace) | variables | {RUN_VARIABLE: run_id}
        with (
            own_proxy(Orders(sources, run_id, scratch), folder / "proxy.log") as proxy,
            tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as data,
        ):
            try:
                variables = with_fresh_data(plan.agent.launch, variables, Path(data))
                work = _let_work(command, variables, slot.task.prompt, plan.timeout, trial, watch)
            finally:
                end_tree(run_id)
            if proxy.poll() is not None:
                raise TokenweirError(f"the run's proxy stopped; see {folder / 'proxy.log'}")

        ledger = Ledger.read(trial.ledger)
        ended = _judge(_measure(plan, slot, ledger, work), ledger, work, trial)
        if ended.run.outcome.graded and grade(slot.task, workspace).passed:
            ended = replace(ended, run=replace(ended.run, outcome=Outcome.SOLVED))
        return replace(ended, refused_prompts=work.errors.count(REFUSED_PROMPT))


def _let_work(
    command: list[str], variables: dict[str, str], prompt: str, timeout: float, trial: Trial, watch: Watcher
) -> _Work:
    """Runs OpenCode in the folder that `PWD` names. However this ends, none of its processes is left."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as errors:
        given.write(prompt.encode())
        given.seek(0)
        began = time.monotonic()
        with subprocess.Popen(
            command,
            cwd=variables["PWD"],
            env=variables,
            stdin=given,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            start_new_session=True,
        ) as opencode:
            try:
                timed_out = _wait(opencode, began + timeout, trial, watch)
                seconds = time.monotonic() - began
                exit_code = opencode.poll()
            finally:
                end_tree(variables[RUN_VARIABLE])
                opencode.kill()
        errors.seek(0)
        return _Work(seconds, timed_out, exit_code, errors.read())


def _wait(opencode: subprocess.Popen[bytes], deadline: float, trial: Trial, watch: Watcher) -> bool:
    """Waits until OpenCode ends or cannot go on, and says whether its time ran out first.

    After a spent quota, OpenCode 1 would wait in silence until the quota is back.
    """
    while time.monotonic() < deadline:
        try:
            opencode.wait(min(_LOOK_EVERY, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            ledger = Ledger.read(trial.ledger)
        else:
            return False
        watch(ledger)
        trouble = ledger.trouble
        if trial.limit_file.exists() or (trouble and trouble.lasts):
            return False
    return True


def _measure(plan: Plan, slot: Slot, ledger: Ledger, work: _Work) -> Run:
    """The run's figures. It stands as failed until it is graded."""
    return Run(
        *slot.key,
        outcome=Outcome.FAILED,
        input_tokens=ledger.total("fresh", "cached", "written"),
        cached_tokens=ledger.total("cached"),
        output_tokens=ledger.total("output"),
        cost=ledger.dollars if has_price(plan.agent.route) else None,
        requests=ledger.requests,
        recalls=ledger.total("recalls"),
        cuts=ledger.cuts,
        seconds=round(work.seconds, 2),
    )


def _judge(run: Run, ledger: Ledger, work: _Work, trial: Trial) -> Try:
    """Sets apart a run in which the agent did not get to finish. OpenCode's exit code does not tell."""
    if trial.limit_file.exists():
        reason = trial.limit_file.read_text()
        return Try(replace(run, outcome=Outcome.LIMIT_REACHED), reason=reason, blocks_others=True)
    trouble = ledger.trouble
    if trouble:
        outcome = Outcome.QUOTA_SPENT if trouble.is_quota else Outcome.PROVIDER_ERROR
        return Try(replace(run, outcome=outcome), reason=trouble.reason, blocks_others=trouble.lasts)
    if work.timed_out:
        return Try(replace(run, outcome=Outcome.TIMED_OUT))
    if not ledger.requests:
        last_words = work.errors[-_LAST_WORDS:].decode(errors="replace").strip()
        raise TokenweirError(f"OpenCode ended before the model was asked anything. It said: {last_words or 'nothing'}")
    if work.exit_code is None or work.exit_code < 0:
        raise TokenweirError("OpenCode was killed in the middle of a run, so that run does not count")
    return Try(run)
