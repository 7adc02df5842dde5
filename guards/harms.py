"""What a command does that cannot be undone, or that leaves the machine."""

import posixpath
import re
from fnmatch import fnmatchcase

from .changes import dd_targets
from .places import SOME, Places
from .rehearsals import only_rehearses
from .shell.run import Run

_DEVICE = re.compile(r"/dev/(sd[a-z]|hd[a-z]|vd[a-z]|xvd[a-z]|nvme\d|mmcblk\d|r?disk|md\d|dm-\d|mapper/)")
_A_HOME = re.compile(r"/(root|home|Users)|/(home|Users)/[^/]+")
_SYSTEM_FOLDERS = ("/bin", "/boot", "/etc", "/lib", "/usr", "/var")
_EVERYTHING = ("*", "**", ".*", "?*")
_HISTORY_FOLDERS = ("objects", "refs", "refs/heads", "refs/tags", "modules")
_HISTORY_FILES = ("HEAD", "packed-refs")
_GIT_LEFTOVER = re.compile(rf"\.lock$|tmp_|/info\b|{SOME}|\$")
_RSYNC_DELETES = re.compile(r"--del(ete(-\w+)?)?")
_RSYNC_WITH_VALUE = ("-e", "-f", "--rsh", "--filter", "--exclude", "--include", "--exclude-from", "--include-from")
_WRITES_NOTHING = re.compile(r"""(^|[;&\n] ?)(:|true|cat /dev/null|(echo|printf)( -n)?( ""| '')?)? ?>(?!>)""")
_FORCE_FLAGS = ("-f", "--force", "--discard-changes")  # of git's commands that change the working tree
_DOWNLOADERS = ("curl", "wget")
_DISK_TOOLS = ("mkfs", "mke2fs", "mkswap", "shred", "wipefs", "blkdiscard", "tee")
_PUBLISHES = re.compile(
    r"git (push|stash(?! (list|show)\b))|(npm|pnpm|yarn|bun|cargo|poetry|uv|hatch|flit) publish|twine upload"
    r"|(docker|podman|gem|helm) push|gh (release (create|upload)|pr (create|merge))"
)


def irreversible(run: Run, places: Places) -> str | None:
    """The harm, in words for the model and the user."""
    if only_rehearses(run):
        return None
    lost = _vital_loss(run, places)
    if lost:
        return f"deletes {lost}"
    if run.program == "git" and not places.is_scratch(run.folder) and _discards_work(run, places):
        return "discards all uncommitted work"
    if run.words[:2] == ["git", "update-ref"] and run.has("-d") and "HEAD" in run.operands:
        return "deletes the current branch with its history"
    if run.words[:2] == ["git", "push"] and _is_forced(run):
        return "overwrites the remote's history (--force-with-lease is allowed)"
    if set(run.script_from).intersection(_DOWNLOADERS):
        return "runs a download unseen"
    if any(map(_DEVICE.match, _device_targets(run))):
        return "writes to a disk device"
    return None


def publishes(run: Run) -> str | None:
    if _PUBLISHES.match(" ".join(run.words[:3])) and not only_rehearses(run):
        return "pushes, publishes or stashes work"
    return None


def _vital_loss(run: Run, places: Places) -> str | None:
    words, is_recursive = _destroyed(run)
    for word in filter(None, words):
        path = places.resolve(word, run.folder)
        if is_recursive or path.endswith("/**"):
            lost = _vital_folder(_emptied_folder(path), places)
            if lost:
                return lost
        if _is_history_file(path, places):
            return "the project's history"
    return None


def _destroyed(run: Run) -> tuple[list[str], bool]:
    """The paths that a command removes or empties, and whether folders among them go too."""
    match run.program:
        case "rm" | "unlink" | "shred":
            return run.operands, run.has("-r", "-R", "--recursive")
        case "rimraf":
            return run.operands, True
        case "rsync":
            return _mirrored_onto(run), True
        case "mv" if run.operands[-1:] == ["/dev/null"]:
            return run.operands[:-1], True
        case "cp" if run.operands[:1] == ["/dev/null"]:
            return run.operands[1:], False
        case "truncate":
            return run.operands_besides("-r", "-s"), False
        case _:  # to write something into HEAD is how a broken repository is mended
            return run.writes if _WRITES_NOTHING.search(run.source) else [], False


def _mirrored_onto(rsync: Run) -> list[str]:
    """The local folder in which `rsync` deletes whatever its source lacks."""
    paths = rsync.operands_besides(*_RSYNC_WITH_VALUE)
    if len(paths) < 2 or not any(map(_RSYNC_DELETES.fullmatch, rsync.words)):
        return []
    *sources, target = paths
    # Without the slash, a source becomes a folder inside the target, and only that one is mirrored.
    copies_contents = any(source == "." or source.endswith(("/", "/.")) for source in sources)
    return [target] if copies_contents and ":" not in target else []


def _emptied_folder(path: str) -> str:
    """To delete all that a folder holds is to delete the folder."""
    names = path.split("/")
    while names[-1] in _EVERYTHING:
        names.pop()
    return "/".join(names) or "/"


def _vital_folder(path: str, places: Places) -> str | None:
    if path == "/":
        return "the whole file system"
    if path == places.home or _A_HOME.fullmatch(path):
        return "the home folder"
    if _covers(path, places.project) or _covers(path, places.start):
        return "the whole project"
    if any(_covers(path, f"{places.project}/.git/{name}") for name in _HISTORY_FOLDERS):
        return "the project's history"
    if path in _SYSTEM_FOLDERS:
        return "a system folder"
    return None


def _is_history_file(path: str, places: Places) -> bool:
    git = f"{places.project}/.git"
    if path.startswith(f"{git}/objects/"):
        return not _GIT_LEFTOVER.search(path.removeprefix(git))
    if path == f"{git}/refs/heads/*":
        return True
    return posixpath.dirname(path) == git and any(_covers(path, f"{git}/{name}") for name in _HISTORY_FILES)


def _covers(pattern: str, path: str) -> bool:
    """Whether a shell pattern matches the path, or a folder above it."""
    wanted = pattern.split("/")
    names = path.split("/")
    return len(wanted) <= len(names) and all(map(_matches, wanted, names))


def _matches(pattern: str, name: str) -> bool:
    if name.startswith(".") and not pattern.startswith("."):  # a wildcard skips hidden names
        return False
    return pattern == name or (len(pattern) < 256 and fnmatchcase(name, pattern.replace("[^", "[!")))


def _discards_work(git: Run, places: Places) -> bool:
    action, *paths = git.operands_besides("-e", "--exclude", "-s", "--source") or [""]
    if action == "clean" and not paths:
        paths = ["."]
    if _discards_whatever_the_paths(git, action):
        return True
    whole_tree = any(_is_whole_tree(path, git.folder, places) for path in paths)
    return whole_tree and _discards_named_paths(git, action)


def _discards_whatever_the_paths(git: Run, action: str) -> bool:
    match action:
        case "reset":
            return git.has("--hard")
        case "checkout" | "switch":
            return git.has(*_FORCE_FLAGS) and "--" not in git.words[:-1]
        case "checkout-index":
            return git.has(*_FORCE_FLAGS) and git.has("-a", "--all") and not git.values_of("--prefix")
        case "read-tree":
            return git.has("--reset") and git.has("-u")
        case _:
            return False


def _discards_named_paths(git: Run, action: str) -> bool:
    is_selective = git.has("-p", "--patch", "--ours", "--theirs")
    match action:
        case "clean":
            return git.has(*_FORCE_FLAGS) and not git.has("-X")  # which takes only ignored files
        case "rm":
            return git.has(*_FORCE_FLAGS) and not git.has("--cached")
        case "restore":
            only_unstages = git.has("-S", "--staged") and not git.has("-W", "--worktree")
            return not is_selective and not only_unstages
        case "checkout" | "switch":
            return not is_selective
        case _:
            return False


def _is_whole_tree(pathspec: str, folder: str, places: Places) -> bool:
    if pathspec in (":/", ":/*", ":/.", ":(top)"):
        return True
    if pathspec.startswith(("$", "`")):
        return False
    path = _emptied_folder(places.resolve(pathspec, folder))
    if path == places.project:
        return True
    return path == _emptied_folder(folder) and not places.is_build_output(path)


def _is_forced(push: Run) -> bool:
    return push.has("-f", "--force", "--mirror") or any(operand.startswith("+") for operand in push.operands)


def _device_targets(run: Run) -> list[str]:
    if run.program.partition(".")[0] in _DISK_TOOLS:
        return run.operands
    if run.program == "cp":
        return run.operands[-1:]
    return [*run.writes, *dd_targets(run)]
