"""Running git. Arguments never pass through a shell, and paths are never patterns."""

import os
import subprocess
from pathlib import Path

from ..core.errors import TokenweirError

# Set inside hooks and rebases. They would point a command that is meant for a copy at the user's repository.
_REDIRECTS = {
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
}
_SETTINGS = (f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false")


class GitError(TokenweirError):
    """Git is missing, or refused a command."""


def environment() -> dict[str, str]:
    """This process's environment, less the variables that would send git to another repository."""
    return {name: value for name, value in os.environ.items() if name not in _REDIRECTS}


def git(folder: Path, *arguments: str) -> str:
    """What a git command prints. Raises `GitError` with git's own complaint."""
    command = ["git", "--literal-pathspecs", "--no-optional-locks", "-C", str(folder)]
    for setting in _SETTINGS:
        command += ["-c", setting]
    try:
        done = subprocess.run([*command, *arguments], env=environment(), stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise GitError(f"git cannot be run: {error.strerror}; install it, or put it on your PATH") from None
    if done.returncode:
        raise GitError(f"git, in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout)


def listed(folder: Path, *arguments: str) -> list[str]:
    """The entries that a command given `-z` prints."""
    return [entry for entry in git(folder, *arguments).split("\0") if entry]


def top_folder(folder: Path) -> Path:
    """The top of the checkout that holds a folder."""
    return Path(git(folder, "rev-parse", "--show-toplevel").removesuffix("\n"))


def resolve(repository: Path, ref: str) -> str:
    """The full id of the commit that a ref names."""
    try:
        return git(repository, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").strip()
    except GitError:
        raise GitError(f"{repository} has no commit named {ref}; fetch it, or name another") from None


def holds(repository: Path, commit: str, name: str) -> bool:
    """Whether a commit has a file or folder at a path."""
    return bool(git(repository, "ls-tree", commit, "--", name))
