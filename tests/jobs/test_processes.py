"""Ending what a server left running."""

import os
import secrets
import signal
import subprocess

from tests.support.waiting import eventually
from tokenweir.jobs.unattended.processes import MARK, end_marked, marked


def sleeper(mark):
    return subprocess.Popen(["sleep", "60"], env=os.environ | {MARK: mark}, start_new_session=True)


def test_only_processes_that_bear_the_mark_are_ended():
    mark = secrets.token_hex(16)
    with sleeper(mark) as ours, sleeper(secrets.token_hex(16)) as other:
        eventually(lambda: marked(mark))
        end_marked(mark)
        is_spared = other.poll() is None
        other.kill()
    assert (ours.returncode, is_spared) == (-signal.SIGKILL, True)
