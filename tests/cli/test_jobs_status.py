"""The Jobs section of `tokenweir status`."""

import json
import re

import pytest
from typer.testing import CliRunner

from tests.support.scratch import free_port, write_files
from tokenweir.cli.main import app
from tokenweir.config.paths import data_dir
from tokenweir.jobs.job import Job, Kind, State


def status(*arguments):
    return CliRunner().invoke(app, ["status", "--port", str(free_port()), *arguments]).stdout


def test_the_status_has_names_and_outcomes_only():
    job = Job(kind=Kind.FIRING, name="tidy", directory="/", state=State.DONE, ended=9, spec={"prompt": "confidential"})
    write_files(data_dir(), {"jobs/summary.json": {"open": 0, "jobs": [job.model_dump(mode="json") | {"cost": 0.25}]}})
    assert re.search(r"tidy +run +done .*\$0.25", status())
    assert "confidential" not in status("--json")


@pytest.mark.parametrize("summary", ['{"open": 0, "jobs": []}', '{"jobs": [3]}'])
def test_it_leaves_out_an_empty_or_damaged_summary(summary):
    write_files(data_dir(), {"jobs/summary.json": summary})
    assert json.loads(status("--json"))["jobs"] is None
