"""The user's hooks: their limits, their frozen context, and the built-in index."""

import os
import subprocess
import time

import pytest

from tests.support.scratch import write_files
from tests.support.waiting import eventually
from tokenweir.config.hooks import Hooks
from tokenweir.config.loading import global_hooks, usual_file
from tokenweir.config.paths import data_dir
from tokenweir.config.schema import validated
from tokenweir.core.errors import ConfigError
from tokenweir.opencode.hooks import frozen
from tokenweir.opencode.hooks.index import LONGEST_INDEX, repository_index
from tokenweir.opencode.hooks.moments import MOST_OUTPUT, start_session


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    return folder


def start(project, *hooks, session="ses_1"):
    return start_session(validated(Hooks, {"session_start": list(hooks)}, "test"), session, project)


def saying(command, **more):
    return {"run": command, "context": True, **more}


def test_only_output_that_was_asked_for_joins_the_context(project):
    report = start(project, "echo unasked", saying("echo half; exit 3"), saying("pwd; echo noise >&2"))

    assert report.context == str(project)
    assert report.failures == ["hooks.session_start: command 2 ended with status 3"]


def test_the_time_limit_ends_the_whole_group(project):
    report = start(project, saying("sleep 60 & echo $! > child; wait", timeout=0.2))

    assert report.failures == ["hooks.session_start: command 1 was stopped after 0.2 s"]
    asking = ["ps", "-o", "stat=", "-p", (project / "child").read_text().strip()]
    eventually(lambda: subprocess.run(asking, capture_output=True, text=True).stdout.strip()[:1] in ("", "Z"))


def test_a_hook_is_over_although_its_child_holds_its_output(project):
    report = start(project, saying("sleep 2 & echo started", timeout=1))

    assert (report.context, report.failures) == ("started", [])


def test_long_output_is_cut(project):
    context = start(project, saying("yes | head -c 3000000")).context

    assert context.endswith(f"(cut at {MOST_OUTPUT} bytes)")
    assert len(context) < MOST_OUTPUT + 50


def test_the_session_comes_as_text(project):
    assert start(project, saying('echo "$TOKENWEIR_SESSION"'), session="$(echo x)/..").context == "$(echo x)/.."


@pytest.mark.parametrize("name", ["TOKENWEIR_TOKEN", "OPENCODE_CONFIG_CONTENT", "OPENCODE_SERVER_PASSWORD"])
def test_no_secret_of_ours_reaches_a_hook(project, monkeypatch, name):
    monkeypatch.setenv(name, "sesame")

    assert start(project, saying(f'echo "[${name}]"')).context == "[]"


def test_a_session_keeps_its_first_context_in_a_private_file(project):
    start(project, saying("echo first"))

    assert start(project, saying("echo second")).context == "first"
    [file] = (data_dir() / "hooks").iterdir()
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_an_unused_context_is_removed(project):
    start(project, saying("echo first"))
    [file] = (data_dir() / "hooks").iterdir()
    os.utime(file, (0, time.time() - frozen.KEPT_FOR - 1))
    start(project, session="ses_2")

    assert not file.exists()


def test_hooks_come_from_the_global_file_alone(project, monkeypatch):
    write_files(usual_file().parent, {"tokenweir.yml": {"hooks": {"idle": "echo a, b"}}})
    write_files(project, {"tokenweir.yml": {"hooks": {"idle": "echo project"}}})
    monkeypatch.chdir(project)
    monkeypatch.setenv("TOKENWEIR_CONFIG", "tokenweir.yml")
    monkeypatch.setenv("TOKENWEIR_HOOKS__IDLE", "echo variable")

    assert [hook.run for hook in global_hooks().idle] == ["echo a, b"]


def test_an_idle_hook_cannot_add_context():
    with pytest.raises(ConfigError, match="the turn is over"):
        validated(Hooks, {"idle": saying("true")}, "test")


def index_of(project, files):
    write_files(project, files)
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    return repository_index(project, os.environ)


def test_the_index_leaves_out_ignored_files_and_secrets(project):
    hidden = dict.fromkeys(["out/a.js", ".env.local", "deploy/site.pem", "secrets/db.yml"], "")
    index = index_of(project, {".gitignore": "out/", "src/a.py": "", "src/b.py": ""} | hidden)

    assert index.splitlines()[1:] == ["./: .gitignore", "src/: a.py, b.py"]


def test_the_index_of_a_wide_repository_is_short(project):
    index = index_of(project, {f"{'folder' * 8}{number}/a.py": "" for number in range(100)})

    assert len(index) < LONGEST_INDEX + 100
    assert index.endswith("(more folders follow)")


def test_there_is_no_index_outside_a_repository(project):
    write_files(project, {"a.py": ""})

    assert repository_index(project, os.environ) == ""
