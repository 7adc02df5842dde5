"""Telling OpenCode's shell tool from a terminal of the user's."""

import pytest

from tokenweir.client.agent_shell import Process, is_agent_shell

VERSION_1 = {"OPENCODE": "1", "OPENCODE_PID": "2"}
VERSION_2 = {"OPENCODE": "1", "OPENCODE_TERMINAL": "1", "OPENCODE_SESSION_ID": "ses_1"}


def lineage(*lines):
    """Processes from the eldest down, each as "TERMINAL PROGRAM", and the id of the last."""
    return {pid: Process(pid - 1, *line.split(maxsplit=1)) for pid, line in enumerate(lines, 1)}, len(lines)


@pytest.mark.parametrize(
    ("variables", "lines"),
    [
        (VERSION_1, ["pts/0 opencode", "? bash", "? tokenweir"]),
        ({}, ["pts/0 opencode.exe", "? tokenweir"]),
        ({}, ["ttys001 /Users/a b/.opencode/bin/opencode", "?? zsh", "?? python"]),
        ({}, ["pts/0 opencode", "pts/0 bash", "pts/0 tokenweir"]),
        ({"OPENCODE_TERMINAL": "1"}, ["? opencode", "? script", "pts/4 tokenweir"]),
        (VERSION_1, ["? init", "? tokenweir"]),
        (VERSION_2, ["? init", "? tokenweir"]),
    ],
)
def test_the_shell_tool_is_recognised(variables, lines):
    assert is_agent_shell(variables, *lineage(*lines))


@pytest.mark.parametrize(
    ("variables", "lines"),
    [
        ({}, ["? sshd", "pts/0 bash", "pts/0 tokenweir"]),
        ({}, ["? cron", "? opencode-backup", "? tokenweir"]),
        (VERSION_1 | {"OPENCODE_TERMINAL": "1"}, ["pts/0 opencode", "pts/3 bash", "pts/3 tokenweir"]),
        ({"OPENCODE_TERMINAL": "1"}, ["? opencode", "pts/3 bash", "pts/3 tokenweir"]),
        ({}, []),
    ],
)
def test_the_users_own_shell_is_not(variables, lines):
    assert not is_agent_shell(variables, *lineage(*lines))
