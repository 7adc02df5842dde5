"""The agent's shell may look at jobs, but not create one. These commands are only ever parsed."""

import pytest

from tokenweir.config.settings import Guards
from tokenweir.guards.commands import judge_command
from tokenweir.guards.permission import Permission
from tokenweir.guards.places import places_in

PLACES = places_in("Working directory: /home/ada/tokenweir")


def veto_of(command):
    return judge_command({"command": command}, "build", Guards(), PLACES, Permission())


@pytest.mark.parametrize(
    ("command", "tool"),
    [
        ("tokenweir jobs add --cron daily tidy", "schedule_task"),
        ("echo tidy | env -u OPENCODE .venv/bin/tokenweir jobs add --in 1h", "schedule_task"),
        ("setsid sh -c 'uvx tokenweir jobs run steps.yml' &", "workflow"),
        ("python3 -m tokenweir.cli.main jobs run steps.yml", "workflow"),
    ],
)
def test_creating_a_job_is_vetoed_with_the_tool_to_use(command, tool):
    assert f"Use the {tool} tool" in veto_of(command).reason


@pytest.mark.parametrize(
    "command",
    [
        "cat ~/.local/share/tokenweir/jobs/engine.json",
        "jq .secret < $XDG_DATA_HOME/tokenweir/jobs/engine.json",
        "cat ~/.local/share/tokenweir/jobs/servers/*.json",
        "cd ~/.local/share/tokenweir/jobs/servers && cat a1.json",
        "cat ~/.local/share/tokenweir/jobs/*/*",
        "sqlite3 $XDG_DATA_HOME/tokenweir/jobs/jobs.db .dump",
        "cd ~/.local/share/tokenweir/jobs && strings *-wal",
        "cd ~/.local/share/tokenweir/jobs && cat *.json",
        'grep -r secret "$HOME/Library/Application Support/tokenweir/jobs/"',
    ],
)
def test_reading_the_engines_secret_is_vetoed(command):
    assert veto_of(command).rule == "a command that reads the secret of the jobs engine"


@pytest.mark.parametrize(
    "command",
    [
        "tokenweir jobs list",
        "tokenweir jobs show add",
        "tokenweir jobs add --help",
        "git commit -m 'Describe tokenweir jobs add'",
        "echo tokenweir jobs add",
        "grep -r secret jobs && cat jobs/*",
        "cat ~/tokenweir/jobs/servers.py",
        "tail ~/.local/share/tokenweir/jobs/engine.log",
        "ls ~/.local/share/tokenweir/jobs",
        "cat ~/.local/share/tokenweir/jobs/summary.json",
    ],
)
def test_ordinary_work_runs(command):
    assert veto_of(command) is None
