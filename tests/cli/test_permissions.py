import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.support.history import Step, write_database, write_export
from tests.support.scratch import write_files
from tokenweir.cli.main import app
from tokenweir.config.jsonc import value_of
from tokenweir.opencode.install.permissions import with_rules
from tokenweir.opencode.install.read_only import allow_list
from tokenweir.opencode.wiring.shell_rules import effect_on, shell_rules_in
from tokenweir.permissions.splitting import checked_commands

SEEN = ["git status", "git log --oneline | head -5", "cd src && ls -la", "cat notes", "TOKEN=hunter2 make"]
ASK = '{"permission": {"bash": "ask"}}'
COMMENTED = """{
  "permission": {
    "bash": {
      "*": "ask", // by default
      // Never.
      "git log*": "deny",
    },
  },
}
"""


def run(*args):
    return CliRunner().invoke(app, [str(arg) for arg in args], catch_exceptions=False).output


def steps(lines):
    return ["Go", Step(calls=[("bash", {"command": line}, "") for line in lines])]


@pytest.fixture
def configure(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def configure(text, version=1, lines=SEEN):
        write_files(home, {".config/opencode/opencode.jsonc": text, ".local/share/opencode/log": ""})
        write_database(home / ".local/share/opencode/opencode.db", version, {"ses": steps(lines)})
        return home / ".config/opencode/opencode.jsonc"

    return configure


def report(*args):
    return json.loads(run("report", "--permissions", "--json", *args))


@pytest.mark.parametrize("version", [1, 2])
def test_the_report_counts_prompts_before_and_after(configure, version):
    configure(ASK, version)
    figures = report()
    assert (figures["before"]["ask"], figures["after"]["ask"]) == (5, 2)
    assert set(figures["commands"]) == {"git status", "git log", "head -5", "ls"}
    assert "hunter2" not in json.dumps(figures) + run("report", "--permissions")


def test_an_export_is_replayed(configure, tmp_path):
    configure(ASK)
    assert report("--db", write_export(tmp_path / "e.json", 2, steps(["pwd"])))["commands"] == {"pwd": 1}


def test_rules_that_allow_everything_get_no_proposal(configure):
    configure("{}")
    assert "Nothing to propose. Your rules prompt for none" in run("report", "--permissions")


@pytest.mark.parametrize(
    "project",
    [{"permission": {"bash": {"ls *": "ask"}}}, {"agent": {"build": {"permission": {"bash": {"ls *": "ask"}}}}}],
)
def test_a_projects_or_an_agents_rule_stands(configure, tmp_path, project):
    configure('{"permission": {"bash": {"*": "ask"}}}')
    write_files(tmp_path, {"opencode.json": project})
    assert set(report()["commands"]) == {"git status", "git log", "head -5"}


def test_a_line_that_the_plugin_marks_still_prompts(configure):
    configure(ASK, lines=["ls", "ls && ls > out", "export PATH=.; ls"])
    assert report()["after"]["ask"] == 2


@pytest.mark.parametrize(
    "text",
    [
        COMMENTED.replace("\n", "\r\n"),
        pytest.param('{"permission": "ask"}', marks=pytest.mark.full),
        pytest.param(
            '{"permissions": [{"action": "shell", "resource": "*", "effect": "ask"}]}', marks=pytest.mark.full
        ),
        pytest.param(ASK, marks=pytest.mark.full),
        pytest.param('{"permission": {"*": "ask", "bash": {"rm *": "deny"}}}', marks=pytest.mark.full),
    ],
)
def test_setup_writes_once_and_undo_gives_the_file_back(configure, text):
    file = configure(text, version=2, lines=["ls"])
    run("setup", "--permissions", "--yes")
    written = file.read_bytes()
    assert effect_on("ls -la", shell_rules_in(value_of(written.decode(), file), 2)) == "allow"
    assert "Nothing to change" in run("setup", "--permissions", "--yes")
    run("setup", "--yes")
    assert file.read_bytes() == written
    run("setup", "--undo", "--yes")
    assert file.read_bytes() == text.encode()


def test_print_shows_the_rules_and_writes_nothing(configure):
    file = configure(ASK, lines=["ls"])
    assert '+ permission.bash: "ls **" = allow' in run("setup", "--permissions", "--print")
    assert file.read_text() == ASK


@pytest.fixture(scope="module")
def every_rule():
    text, _ = with_rules(COMMENTED, Path("opencode.json"), [*allow_list()["commands"], "sort", "git branch"])
    return shell_rules_in(value_of(text, "opencode.json"), 2)


@pytest.mark.parametrize(
    "line",
    [
        *("ls > x", "(ls) > x", "ls $(rm x)", "echo $KEY", "git diff `echo --output=x`", "wc --files0-from=.env"),
        *("git diff --output=x", 'git diff --o""utput=x', r"git diff --o\utput=x", "git show {--o,}utput=x"),
        *("git diff --no-index a b", "git diff /dev/null ~/.netrc", "git show HEAD:.env", "git blame --contents k f"),
        *("git -c core.pager=x diff", "git difftool", "git branch -D x", "sort -o x", "X=1 ls", "lsof", "cat x"),
    ],
)
def test_what_could_write_or_leak_still_prompts(every_rule, line):
    assert "ask" in [effect_on(command, every_rule) for command in checked_commands(line, 2)]


def test_the_users_denial_outranks_the_rules_and_their_exceptions(every_rule):
    assert {effect_on(command, every_rule) for command in ("git log", "git log -5", "git log > x")} == {"deny"}
