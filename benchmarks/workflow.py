"""A run's start and the time between a workflow's steps, with the real OpenCode: `python -m benchmarks.workflow`."""

import itertools
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from tests.real_opencode.test_workflows import Lab, step
from tests.support.opencode import VERSIONS, OpenCode
from tests.support.provider import Say, ScriptedProvider
from tests.support.scratch import refusing_server

STEPS = 50


def delay_of_run(lab, arrivals):
    """Seconds from a single run's time to its first request, with neither OpenCode nor a proxy running."""
    order = {"prompt": "Say done", "directory": str(lab.client.project), "delay": "1s"}
    job = lab.engine.start().call("/schedules/add", order)["job"]
    assert lab.engine.ended(job["id"])["state"] == "done"
    return arrivals[0] - job["due"]


def run_chain(lab):
    """The steps' records, in order."""
    chain = [step("s0"), *(step(f"s{number}", needs=f"s{number - 1}") for number in range(1, STEPS))]
    process = lab.start(chain)
    _, progress = process.communicate()
    assert process.returncode == 0, progress
    return sorted(lab.engine.call("/jobs/list", {"kinds": ["step"]})["jobs"], key=lambda job: job["started"])


def report(version, folder):
    arrivals = []

    def answer(received):
        arrivals.append(time.time())
        return Say("done")

    with closing(refusing_server()) as refuser, closing(ScriptedProvider()) as provider:
        lab = Lab(OpenCode(version, folder, refuser), provider, folder)
        provider.script = answer
        with lab.engine:
            print(f"OpenCode {version}: a run's first request is {delay_of_run(lab, arrivals):.1f} s after its time")
            arrivals.clear()
            steps = run_chain(lab)
    assert len(arrivals) == STEPS
    gaps = {
        "end to start": [later["started"] - earlier["ended"] for earlier, later in itertools.pairwise(steps)],
        "request to request": [later - earlier for earlier, later in itertools.pairwise(arrivals)],
    }
    for name, found in gaps.items():
        print(f"  {name}: median {median(found):.3f} s, longest {max(found):.3f} s")


def main():
    for version in VERSIONS:
        with tempfile.TemporaryDirectory() as folder:
            report(version, Path(folder))


if __name__ == "__main__":
    main()
