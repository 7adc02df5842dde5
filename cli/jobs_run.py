"""`tokenweir jobs run`: hands a workflow file to the engine, and follows it to its end."""

import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from ..client.agent_shell import refuse_in_agent_shell
from ..client.engine import call
from ..config.files import expanded
from ..config.loading import Sources
from ..config.schema import validated
from ..core.counts import counted
from ..core.errors import ConfigError, RequestError, TokenweirError
from ..core.jsonio import Json
from ..core.money import dollars
from ..jobs.job import new_id
from ..jobs.workflows.file import WorkflowFile, read_workflow
from .output import print_result, printable

_EXIT_CODES = {"done": 0, "failed": 3, "cancelled": 130}  # 1 is a refusal, and 2 a wrong command line
_POLL = 0.25  # seconds
_MOST_FAILURES = 3
_START_PATIENCE = 180  # seconds, in which the engine starts a proxy and OpenCode


def run(sources: Sources, file: Path, folder: Path, cap: str | None, as_json: bool) -> int:
    """Gives the exit code. Progress goes to stderr, and the results to stdout."""
    refuse_in_agent_shell("tokenweir jobs run", "workflow")
    workflow = read_workflow(expanded(file))
    if cap is not None:
        workflow = validated(WorkflowFile, workflow.model_dump() | {"cap": cap}, "--cap")
    folder = expanded(folder).resolve()
    if not folder.is_dir():
        raise ConfigError(f"--dir: {folder} is not a folder; name the project's folder")
    job = {"id": new_id()}  # ours, so that Ctrl-C can name a workflow whose start got no answer
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _call(sources, "/workflows/run", job | {"workflow": workflow.model_dump(), "directory": str(folder)})
        _say(f"Running {workflow.name} ({job['id']}): {counted(len(workflow.steps), 'step')}. Ctrl-C cancels it.")
        _follow(sources, job)
    except KeyboardInterrupt:
        _say("Cancelling.")
        with suppress(RequestError):
            _call(sources, "/jobs/cancel", job)
            print_result(_call(sources, "/workflows/results", job), _show, as_json)
        return _EXIT_CODES["cancelled"]
    results = _call(sources, "/workflows/results", job)
    print_result(results, _show, as_json)
    return _EXIT_CODES[results["state"]]


def _follow(sources: Sources, job: Json) -> None:
    states: dict[str, str] = {}
    while True:
        progress = _call(sources, "/workflows/progress", job)
        for step in progress["steps"]:
            if step["state"] != states.get(step["id"], "pending"):
                _say(f"  {_status(step)}")
            states[step["id"]] = step["state"]
        if progress["state"] in _EXIT_CODES:
            return
        time.sleep(_POLL)


def _call(sources: Sources, path: str, body: Json) -> Json:
    """Outlasts the engine's death, since the next try starts another. A refusal is final."""
    for _ in range(_MOST_FAILURES):
        try:
            return call(sources, path, body, _START_PATIENCE)
        except RequestError:
            raise
        except TokenweirError:
            time.sleep(_POLL)
    return call(sources, path, body, _START_PATIENCE)


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def _status(step: Json) -> str:
    if step["reason"]:
        return f"{step['id']}: {step['state']} ({step['reason']})"
    return f"{step['id']}: {step['state']}"


def _show(results: Json) -> None:
    for step in results["steps"]:
        print(printable(f"\n== {_status(step)}"))
        if step["text"]:
            print(printable(step["text"].expandtabs(4)))
    print(printable(f"\n{_status(results | {'id': results['name']})}"))
    if results["cost"] is not None:
        print(f"Cost: {dollars(results['cost'])}")
    print(f"`tokenweir jobs show {results['id']}` shows what it changed.")
