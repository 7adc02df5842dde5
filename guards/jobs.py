"""Commands by which the agent would give itself a job, without the question that the tools ask the user."""

import re
from fnmatch import fnmatchcase
from itertools import pairwise

from .places import Places
from .shell.run import Run

_TOOL_FOR = {"add": "schedule_task", "run": "workflow"}
_TOKENWEIR = re.compile(r"tokenweir(\.cli\.main|\[[\w,]+\])?(@\S+)?")
_PYTHON = re.compile(r"python[\d.]*")
# The engine's secret, the prompts, and the passwords of its OpenCode servers.
_PRIVATE = ("engine.json", "jobs.db", "jobs.db-wal", "jobs.db-shm", "jobs.db-journal", "servers")
_PRIVATE_PATH = re.compile(r"tokenweir/jobs/(engine\.json|jobs\.db|servers(?![\w.-]))")
# A checkout of tokenweir has a `jobs` folder too, so the data folder's parent must match.
_IN_JOBS_FOLDER = re.compile(r"/(\.local/share|Application Support)/tokenweir/jobs(/(?P<name>[^/]*)|$)")
_ONLY_LIST = ("ls", "stat", "du", "test", "[", "cd")
_LONGEST_NAME = 255


def tool_instead_of(run: Run) -> str | None:
    """The tool that asks the user, if the command creates a job."""
    words = run.words
    if _PYTHON.fullmatch(run.program) and "-m" in words:
        words = words[words.index("-m") + 1 :]
    if not words or not _TOKENWEIR.fullmatch(words[0]) or "--help" in words:
        return None
    for group, command in pairwise(word for word in words[1:4] if word != "--"):
        if group == "jobs":
            return _TOOL_FOR.get(command)
    return None


def reads_the_secret(command: str, runs: list[Run], places: Places) -> bool:
    """Whether the command names a private file of the jobs engine, or a folder that holds one."""
    readers = [run for run in runs if run.program not in _ONLY_LIST]
    if readers and _PRIVATE_PATH.search(command):  # also in a redirection, or inside a script
        return True
    paths = (places.resolve(word, run.folder) for run in readers for word in run.operands)
    return any(map(_covers_the_secret, paths))


def _covers_the_secret(path: str) -> bool:
    found = _IN_JOBS_FOLDER.search(path)
    if not found:
        return bool(_PRIVATE_PATH.search(path))
    name = found["name"] or "*"
    return len(name) <= _LONGEST_NAME and any(fnmatchcase(private, name) for private in _PRIVATE)
