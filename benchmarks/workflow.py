"""The time between a workflow's steps, with the real OpenCode: `python -m benchmarks.workflow`."""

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


def gaps(version, folder):
    """Seconds from one step's request to the next, in a chain whose model answers at once."""
    arrivals = []

    def answer(received):
        arrivals.append(time.monotonic())
        return Say("done")

    with closing(refusing_server()) as refuser, closing(ScriptedProvider()) as provider:
        lab = Lab(OpenCode(version, folder, refuser), provider, folder)
        provider.script = answer
        chain = [step("s0"), *(step(f"s{number}", needs=f"s{number - 1}") for number in range(1, STEPS))]
        with lab.engine:
            process = lab.start(chain)
            _, progress = process.communicate()
    assert (process.returncode, len(arrivals)) == (0, STEPS), progress
    return [later - earlier for earlier, later in itertools.pairwise(arrivals)]


def main():
    for version in VERSIONS:
        with tempfile.TemporaryDirectory() as folder:
            found = gaps(version, Path(folder))
        print(
            f"OpenCode {version}: median {median(found):.2f} s, longest {max(found):.2f} s, {sum(found):.0f} s in all"
        )


if __name__ == "__main__":
    main()
