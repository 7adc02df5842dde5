"""The copy of the plugin that `setup` makes can find and run this tokenweir."""

import shutil
import subprocess
from importlib.metadata import version

import pytest

from tokenweir.config.paths import write_atomically
from tokenweir.opencode.install.plan import plugin_files
from tokenweir.store.jobs_folder import jobs_dir

SCRIPT = """
import { Installation } from "./installation.js"
const installation = new Installation()
console.log(installation.jobsFolder)
console.log(await installation.run(["--version"]))
"""


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_the_copy_knows_the_command_and_the_jobs_folder():
    copies = plugin_files()
    for file, text in copies.items():
        write_atomically(file, text.encode())

    command = ["node", "--input-type=module", "--eval", SCRIPT]
    run = subprocess.run(command, cwd=next(iter(copies)).parent, capture_output=True, text=True)

    assert run.stdout.split() == [str(jobs_dir()), version("tokenweir")], run.stderr
