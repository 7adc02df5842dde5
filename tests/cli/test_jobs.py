"""What `tokenweir jobs` prints."""

import json

import pytest
from typer.testing import CliRunner

from tokenweir.cli.jobs_text import show_job
from tokenweir.cli.main import app
from tokenweir.jobs.job import Job, Kind, Result, State
from tokenweir.store.jobs_folder import jobs_dir


def jobs(*arguments, **options):
    return CliRunner().invoke(app, ["jobs", *arguments], **options)


def test_with_no_jobs_ever_the_list_starts_nothing():
    assert json.loads(jobs("list", "--json").stdout) == {"jobs": []}
    assert not jobs_dir().exists()


@pytest.mark.parametrize("command", ["show", "cancel"])
def test_nor_does_naming_a_job(command):
    assert "there are no jobs" in str(jobs(command, "tidy").exception)
    assert not jobs_dir().exists()


def test_the_agents_shell_is_pointed_to_the_tool():
    outcome = jobs("add", "--cron", "daily", "tidy", env={"OPENCODE_SESSION_ID": "ses_1"})
    assert "Use the schedule_task tool" in str(outcome.exception)
    assert not jobs_dir().exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_piped_prompt_reads_the_same_however_it_was_saved(encoding, monkeypatch):
    orders = []
    monkeypatch.setattr("tokenweir.cli.jobs_add.call", lambda sources, path, order, patience: orders.append(order))
    jobs("add", "--in", "1h", "--session", "ses_1", "--json", input="Tidy\r\nthe café".encode(encoding))
    assert [order["prompt"] for order in orders] == ["Tidy\nthe café"]


@pytest.mark.parametrize(
    ("piped", "cause"),
    [("café".encode("latin-1"), "not UTF-8"), (b"a" * 1_000_001, "too long")],
    ids=["Latin-1", "long"],
)
def test_a_piped_prompt_that_would_arrive_changed_is_refused(piped, cause):
    assert cause in str(jobs("add", "--in", "1h", input=piped).exception)
    assert not jobs_dir().exists()


def test_a_record_shows_its_outcome_with_escapes_as_text(capsys):
    result = Result(reason="bad\x1b[2J", text="done\x1b]52;c;eA==\x07", diff="+\tx = 1\x9b2J\n", cost=0.25)
    job = Job(kind=Kind.FIRING, directory="/shop", state=State.FAILED, result=result).model_dump(mode="json")
    show_job({"job": job, "children": [job]})
    printed = capsys.readouterr().out
    assert not set(printed).intersection("\x1b\x07\x9b")
    assert r"failed: bad\x1b[2J" in printed
    assert "$0.25" in printed
    assert "Final text:\ndone\\x1b]52;c;eA==\\x07\n\nDiff:\n+\tx = 1\\x9b2J\n" in printed
