"""The rules of `setup --permissions` in the real OpenCode. With nobody to answer, `opencode run` rejects a prompt."""

import pytest

from tests.support.history import Step, write_database
from tests.support.opencode import VERSIONS
from tests.support.provider import Say
from tests.support.scratch import write_files

pytestmark = [pytest.mark.full, pytest.mark.parametrize("version", VERSIONS, ids="v{}".format)]


@pytest.fixture
def client(opencode, version, start_proxy, tmp_path):
    client, proxy = opencode(version), start_proxy()
    write_files(client.home, {".config/opencode/opencode.jsonc": '{"permission": {"bash": "ask"}}'})
    write_files(client.project, {"present.txt": "text"})
    calls = [("bash", {"command": line}, "") for line in ("ls", "echo hi", "git diff")]
    history = write_database(tmp_path / "history.db", version, {"ses": ["Go", Step(calls=calls)]})
    proxy.env |= {name: value for name, value in client.env.items() if name == "HOME" or name.startswith("XDG_")}
    proxy.env["OPENCODE_DB"] = str(history)
    assert proxy.cli("setup", "--permissions", "--yes").returncode == 0
    return client


@pytest.fixture
def attempt(client, provider):
    def attempt(line):
        """Returns all that OpenCode printed."""
        provider.script = lambda got: Say("Done.") if got.is_title or got.results else Say(calls=[client.shell(line)])
        run = client.run("Go.", f"{provider.url}/v1", "a")
        return run.stdout + run.stderr

    return attempt


def test_a_command_that_only_reads_runs_without_a_prompt(attempt):
    printed = attempt("git diff --stat && ls -a")
    assert "present.txt" in printed
    assert "permission requested" not in printed


@pytest.mark.parametrize(
    "line",
    ["ls > made", "ls && echo x > made", "git diff --output=made", "ls $(touch made)", "export PAGER=made; git diff"],
)
def test_its_writing_variants_still_prompt(client, attempt, line):
    assert "permission requested" in attempt(line)
    assert not (client.project / "made").exists()


def test_a_project_that_denies_the_shell_still_does(client, attempt):
    write_files(client.project, {"opencode.json": {"permission": {"bash": {"*": "deny", "pwd": "allow"}}}})
    printed = attempt("ls -a")
    assert "ls -a" in printed
    assert "present.txt" not in printed
