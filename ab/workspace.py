"""A fresh copy of a task's repository for one run, and the grading of what the agent left in it."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import TokenweirError
from .dependencies import copy_dependencies, is_environment
from .git import environment, git, holds, listed, resolve
from .tasks import Task

HISTORY_DEPTH = 50
_OUTPUT_BYTES = 4000
_AUTHOR = ("-c", "user.name=tokenweir", "-c", "user.email=tokenweir@localhost", "-c", "commit.gpgSign=false")


class WorkspaceError(TokenweirError):
    """A task's copy could not be made or set up, so no run of it says anything about the agent."""


@dataclass(frozen=True, slots=True)
class Grade:
    """How a command ended."""

    passed: bool
    timed_out: bool
    output: str  # the end of what it printed


def create_workspace(task: Task, folder: Path) -> None:
    """Fills a new or empty folder with the task's starting point, and runs its setup. The caller removes the folder.

    The copy is a repository of its own, with no remote and nothing later than the task's commit.
    Raises `WorkspaceError` or `GitError`.
    """
    folder = folder.resolve()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise WorkspaceError(f"{task.name}: {folder} is not empty; remove it, or give another --out")
        _fill(task, folder)
    except OSError as error:
        raise WorkspaceError(f"{task.name}: cannot make a copy in {folder}: {error}") from None
    if task.setup is None:
        return
    result = _run(task.setup, task, folder)
    if result.timed_out:
        raise WorkspaceError(f"{task.name}: setup took more than {task.grade_seconds:g} seconds; raise `grade_seconds`")
    if not result.passed:
        raise WorkspaceError(f"{task.name}: setup failed:\n{result.output}")


def grade(task: Task, folder: Path) -> Grade:
    """Restores the task's tests, and runs its grading command within `task.grade_seconds`."""
    folder = folder.resolve()
    try:
        _write(task.grading_files, folder)
        if task.repository is not None and task.restore:
            _restore(task, task.repository, folder)
    except OSError as error:
        raise WorkspaceError(f"{task.name}: cannot restore the tests in {folder}: {error}") from None
    return _run(task.grade, task, folder)


def workspace_environment(task: Task, folder: Path) -> dict[str, str]:
    """The environment for commands in a copy, the agent's included: the copy's tools instead of the checkout's."""
    variables = environment()
    variables["PWD"] = str(folder)
    variables.pop("OLDPWD", None)
    tools: list[str] = []
    for name in task.dependencies:
        if is_environment(folder / name) and "/" not in name:
            variables["VIRTUAL_ENV"] = str(folder / name)
            tools.insert(0, str(folder / name / "bin"))
    variables["PATH"] = os.pathsep.join([*tools, variables.get("PATH", os.defpath)])
    if task.repository is not None and "PYTHONPATH" in variables:
        entries = [Path(entry) for entry in variables["PYTHONPATH"].split(os.pathsep)]
        moved = [str(_moved(entry, task.repository, folder)) for entry in entries]
        variables["PYTHONPATH"] = os.pathsep.join(moved)
    return variables


def _moved(path: Path, repository: Path, folder: Path) -> Path:
    if path.is_relative_to(repository):
        return folder / path.relative_to(repository)
    return path


def _fill(task: Task, folder: Path) -> None:
    if task.repository is None:
        _start_repository(folder)
        _write(task.files, folder)
        git(folder, "add", "--all", "--force")
        git(folder, *_AUTHOR, "commit", "--quiet", "--message", "Start")
        return
    _check_out(task.repository, resolve(task.repository, task.ref), folder)
    for name in task.dependencies:
        place = folder / name
        parent = Path(os.path.realpath(place.parent))
        if not parent.is_relative_to(folder):
            raise WorkspaceError(f"{task.name}: `dependencies`: {name} is behind a link that leads out of the copy")
        parent.mkdir(parents=True, exist_ok=True)
        _clear(parent, place.name)  # the commit may have a link there, which copying would write through
        copy_dependencies(task.repository, name, folder)


def _start_repository(folder: Path, *options: str) -> None:
    git(folder, "init", "--quiet", "--template=", "--initial-branch=main", *options)


def _fetch(repository: Path, commit: str, folder: Path, depth: int) -> None:
    """Starts a repository with one commit and its past. A clone or a worktree would hold later commits too."""
    _start_repository(folder, "--object-format=" + git(repository, "rev-parse", "--show-object-format").strip())
    options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", f"--depth={depth}")
    git(folder, "-c", "protocol.version=2", "fetch", *options, "--", str(repository.resolve()), commit)


def _check_out(repository: Path, commit: str, folder: Path) -> None:
    _fetch(repository, commit, folder, HISTORY_DEPTH)
    git(folder, "reset", "--quiet", "--hard", "--no-recurse-submodules", commit)
    for entry in listed(folder, "ls-files", "-z", "--stage"):
        details, name = entry.split("\t", 1)
        mode, inner_commit, _ = details.split()
        if mode == "160000" and (repository / name / ".git").exists():  # a submodule that the user has fetched
            _check_out(repository / name, inner_commit, folder / name)


def _restore(task: Task, repository: Path, folder: Path) -> None:
    """Makes each path as it is in the other commit, which removes one that is not there.

    The files come by way of a scratch repository, since the agent may have broken or removed the copy's own.
    """
    commit = resolve(repository, task.restore_from or task.ref)
    with tempfile.TemporaryDirectory(prefix="tokenweir-tests-") as scratch:
        source = Path(scratch)
        _fetch(repository, commit, source, depth=1)
        paths = set(map(Path, task.restore))
        names = [str(path) for path in paths if paths.isdisjoint(path.parents)]  # a folder brings what is in it
        present = [name for name in names if holds(source, commit, name)]
        if present:
            git(source, "checkout", "--quiet", commit, "--", *present)
        for name in names:
            place = _clear(folder, name)
            if name in present:
                shutil.move(source / name, place)


def _clear(folder: Path, name: str) -> Path:
    """Makes room for a path. It follows no link, which could lead out of the copy."""
    path = folder
    for part in Path(name).parts:
        path.mkdir(exist_ok=True)
        path /= part
        if path.is_symlink() or path.is_file():
            path.unlink()
    if path.is_dir():
        shutil.rmtree(path)
    return path


def _write(files: Mapping[str, str], folder: Path) -> None:
    for name, text in files.items():
        _clear(folder, name).write_text(text, encoding="utf-8")


def _run(command: str, task: Task, folder: Path) -> Grade:
    """Runs a shell command, and ends whatever it started. Output goes to a file, as a child could hold a pipe open."""
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command,
            shell=True,
            cwd=folder,
            env=workspace_environment(task, folder) | {"CI": "1"},  # or some test runners watch for ever
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        timed_out = False
        try:
            process.wait(task.grade_seconds)
        except subprocess.TimeoutExpired:
            timed_out = True
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_BYTES))
        return Grade(process.returncode == 0, timed_out, output.read().decode(errors="replace"))
