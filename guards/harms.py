"""What a command does that a rule may object to."""

import re
from dataclasses import replace

from .places import Places, is_within
from .shell import Run

_DEVICE = re.compile(r"/dev/(sd[a-z]|hd[a-z]|vd[a-z]|xvd[a-z]|nvme\d|mmcblk\d|r?disk|md\d|dm-\d|mapper/)")
_A_HOME = re.compile(r"/(root|home|Users)|/(home|Users)/[^/]+")
_SYSTEM_FOLDERS = ("/bin", "/boot", "/etc", "/lib", "/usr", "/var")
_EVERYTHING_IN = re.compile(r"(^|/)(\*+|\.\*|\{[*.,]+\}|\$\(ls( -[1aA]+)?\))/?$")
_WHOLE_TREE = (".", "./", "*", ":/", ":/*", "./*")
_FIND_ACTIONS = ("-delete", "-exec", "-execdir")
_FIND_WITHOUT_FILTER = {"-depth", "-mindepth", "-maxdepth", "-type", "-xdev", "-print"}
_DOWNLOADERS = ("curl", "wget")
_DISK_TOOLS = ("mkfs", "mke2fs", "mkswap", "shred", "wipefs", "blkdiscard", "tee")
_PUBLISHES = re.compile(
    r"git (push|stash(?! (list|show)\b))|(npm|pnpm|yarn|bun|cargo|poetry|uv|hatch|flit) publish|twine upload"
    r"|(docker|podman|gem|helm) push|gh (release (create|upload)|pr (create|merge))"
)
_CHANGES_OPERANDS = {  # with their options that take a value
    "mkdir": ("-m",),
    "touch": ("-d", "-r", "-t"),
    "truncate": ("-r", "-s"),
    **dict.fromkeys(("rm", "rmdir", "mv", "tee", "shred", "unlink", "patch"), ()),
}
_CHANGES_LAST_OPERAND = {"cp", "ln", "install", "rsync", "chmod", "chown", "chgrp"}
_CHANGES_ITS_FOLDER = re.compile(
    r"(git (add|am|apply|checkout|cherry-pick|clean|commit|init|merge|mv|pull|rebase|reset|restore|revert|rm|switch"
    r"|stash(?! (list|show)\b)|(branch|tag) (-[dDmM]|--delete)|worktree remove)"
    r"|(npm|pnpm|yarn|bun|pip3?|uv|uv pip|python3? -m pip|poetry|cargo|gem|brew|apt|apt-get)"
    r" (i|ci|install|add|remove|uninstall|update|upgrade))(?![\w-])"
)
_REHEARSALS = {  # options with which a command only says what it would do, besides --dry-run
    "git apply": ("--check", "--stat", "--numstat", "--summary"),
    "git rebase": ("--show-current-patch",),
    **dict.fromkeys(("git add", "git clean", "git mv", "git push", "git rm", "rsync"), ("-n",)),
}


def irreversible(run: Run, places: Places) -> str | None:
    if _only_rehearses(run):
        return None
    if lost := next(filter(None, (_vital(path, run, places) for path in _deleted_trees(run))), None):
        return f"deletes {lost}"
    if run.program == "git" and not places.is_scratch(run.folder) and _discards_work(run, places):
        return "discards all uncommitted work"
    if run.words[:2] == ["git", "push"] and _is_forced(run):
        return "overwrites the remote's history (--force-with-lease is allowed)"
    if any(program in _DOWNLOADERS for program in run.script_from):
        return "runs a download unseen"
    return "writes to a disk device" if any(map(_DEVICE.match, _device_targets(run))) else None


def publishes(run: Run) -> str | None:
    found = _PUBLISHES.match(" ".join(run.words[:3])) and not _only_rehearses(run)
    return "pushes, publishes or stashes work" if found else None


def changed_paths(run: Run, places: Places) -> list[str]:
    """What it plainly changes."""
    run = _action_of_find(run) or run
    return [] if _only_rehearses(run) else [places.resolve(word, run.folder) for word in _changed_words(run)]


def _changed_words(run: Run) -> list[str]:
    if run.words[:2] == ["git", "push"]:
        return ["/"]  # a remote, from whichever folder
    if _CHANGES_ITS_FOLDER.match(" ".join(run.words[:4])):
        return ["."]
    if run.program in _CHANGES_OPERANDS:
        return run.operands_besides(*_CHANGES_OPERANDS[run.program]) or ([] if run.program == "tee" else ["."])
    if run.program == "cp" and run.has("-t"):
        return run.values_of("-t")
    in_place = run.program in ("sed", "perl") and any(re.match(r"-[0nprEe]*i|--in-place", word) for word in run.words)
    return run.operands[-1:] if run.program in _CHANGES_LAST_OPERAND or in_place else [*run.writes, *_dd_targets(run)]


def _only_rehearses(run: Run) -> bool:
    own = _REHEARSALS.get(" ".join(run.words[:2])) or _REHEARSALS.get(run.program, ())
    return not run.script_from and run.has("--dry-run", "--help", *own)


def _action_of_find(run: Run) -> Run | None:
    """What `find` does to the files that it finds, as a command on `*` if that is all of them."""
    at = next((at for at, word in enumerate(run.words) if word in _FIND_ACTIONS), 0) if run.program == "find" else 0
    if not at:
        return None
    search = replace(run, words=run.words[:at])
    tests = {word for word in search.words if word.startswith("-")}
    root = run.words[1] if at > 1 and run.words[1] not in tests else "."
    unfiltered = tests <= _FIND_WITHOUT_FILTER and search.values_of("-type") in ([], ["f"])
    shallow = "-maxdepth" in tests
    found = f"{root}/{'*' if unfiltered and not (shallow and '-type' in tests) else 'file'}"
    rest = ["rm", "{}"] if run.words[at] == "-delete" else run.words[at + 1 :]
    end = next((end for end, word in enumerate(rest) if word in (";", "+")), None)
    words = [word.replace("{}", found) for word in rest[:end]]
    descends = words[:1] == ["rm"] and not shallow
    return replace(run, words=["rm", "-r", *words[1:]] if descends else words)


def _deleted_trees(run: Run) -> list[str]:
    run = _action_of_find(run) or run
    is_recursive = run.program == "rm" and run.has("-r", "-R", "--recursive")
    return [operand for operand in run.operands if operand] if is_recursive else []


def _vital(word: str, run: Run, places: Places) -> str | None:
    path = places.resolve(_EVERYTHING_IN.sub(r"\1", word) or ".", run.folder)
    if path == "/":
        return "the whole file system"
    if path == places.home or _A_HOME.fullmatch(path):
        return "the home folder"
    if path == f"{places.project}/.git":
        return "the project's history"
    if is_within(places.project, path) or is_within(places.start, path):
        return "the whole project"
    return "a system folder" if path in _SYSTEM_FOLDERS else None


def _discards_work(run: Run, places: Places) -> bool:
    action, *paths = run.operands_besides("-e", "--exclude") or [""]
    whole_tree = any(path in _WHOLE_TREE or places.resolve(path, run.folder) == places.project for path in paths)
    selective = run.has("-p", "--patch", "--ours", "--theirs")
    if action == "clean":
        return run.has("-f", "--force") and (whole_tree or not paths)
    if action == "restore":
        return whole_tree and not selective and (run.has("-W", "--worktree") or not run.has("-S", "--staged"))
    if action in ("checkout", "switch"):
        forced = run.has("-f", "--force", "--discard-changes") and "--" not in run.words
        return forced or (whole_tree and not selective)
    return action == "reset" and run.has("--hard")


def _is_forced(run: Run) -> bool:
    return run.has("-f", "--force", "--mirror") or any(operand.startswith("+") for operand in run.operands)


def _dd_targets(run: Run) -> list[str]:
    return [word[3:] for word in run.words if word.startswith("of=")] if run.program == "dd" else []


def _device_targets(run: Run) -> list[str]:
    operands = (
        run.operands if run.program.partition(".")[0] in _DISK_TOOLS else run.operands[-1:] * (run.program == "cp")
    )
    return [*run.writes, *_dd_targets(run), *operands]
