"""What a command does that a rule may object to."""

import re

from .shell import Places, Run

_DEVICE = re.compile(r"/dev/(sd[a-z]|hd[a-z]|vd[a-z]|xvd[a-z]|nvme\d|mmcblk\d|r?disk|md\d|dm-\d|mapper/)")
_A_HOME = re.compile(r"/(root|home|Users)|/(home|Users)/[^/]+")
_EVERYTHING_IN = re.compile(r"(^|/)(\*+|\.\*|\{[*.,]+\})/?$")
_WHOLE_TREE = (".", "./", "*", ":/", ":/*", "./*")
_FIND_WITHOUT_FILTER = {"-delete", "-depth", "-mindepth", "-type", "-xdev", "-print"}
_DOWNLOADERS = ("curl", "wget")
_DISK_TOOLS = ("mkfs", "mke2fs", "mkswap", "shred", "wipefs", "blkdiscard", "tee")
_PUBLISHES = re.compile(
    r"git (push|stash(?! (list|show)\b))|(npm|pnpm|yarn|bun|cargo|poetry|uv|hatch|flit) publish|twine upload"
    r"|(docker|podman|gem|helm) push|gh (release (create|upload)|pr (create|merge))"
)
_CHANGES_FILES = {"rm", "rmdir", "mv", "touch", "mkdir", "tee", "truncate", "shred", "unlink", "patch"}
_CHANGES_LAST_OPERAND = {"cp", "ln", "install", "rsync", "chmod", "chown", "chgrp"}
_CHANGES_THE_PROJECT = re.compile(
    r"git (add|am|apply(?! --(check|stat))|checkout|cherry-pick|clean(?! -\w*n)|commit|init|merge|mv|pull|push|rebase"
    r"|reset|restore|revert|rm|stash(?! (list|show)\b)|switch|(branch|tag) -[dDmM])(?![\w-])"
    r"|(npm|pnpm|yarn|bun|pip3?|uv|poetry|cargo|gem|brew|apt|apt-get)"
    r" (i|install|add|remove|uninstall|update|upgrade)(?![\w-])"
)
_SCRATCH = ("/dev/", "/tmp/", "/var/tmp/", "/private/tmp/", "/var/folders/", "/$unknown/")


def irreversible(run: Run, places: Places) -> str | None:
    if lost := next(filter(None, (_vital(path, run, places) for path in _deleted_trees(run))), None):
        return f"deletes {lost}"
    if run.program == "git" and _discards_work(run):
        return "discards all uncommitted work"
    if run.words[:2] == ["git", "push"] and not run.has("-n", "--dry-run") and _is_forced(run):
        return "overwrites the remote's history (--force-with-lease is allowed)"
    if any(program in _DOWNLOADERS for program in run.script_from):
        return "runs a download unseen"
    return "writes to a disk device" if any(map(_DEVICE.match, _device_targets(run))) else None


def publishes(run: Run) -> str | None:
    found = _PUBLISHES.match(" ".join(run.words[:3])) and not run.has("--dry-run")
    return "pushes, publishes or stashes work" if found else None


def mutates(run: Run, places: Places) -> bool:
    """Plainly changes something, other than scratch files."""
    if _CHANGES_THE_PROJECT.match(" ".join(run.words[:3])) and not run.has("--dry-run"):
        return True
    in_place = run.program in ("sed", "perl") and any(re.match(r"-[nprEe]*i|--in-place", word) for word in run.words)
    targets = [*run.writes, *_dd_targets(run)]
    if run.program in _CHANGES_FILES:
        targets += run.operands or ([] if run.program == "tee" else ["."])
    elif run.program in _CHANGES_LAST_OPERAND or in_place:
        targets += run.operands[-1:]
    elif run.program == "find" and "-delete" in run.words:
        targets += run.operands[:1] or ["."]
    paths = (places.resolve(target, run.folder) + "/" for target in targets)
    return any(path.startswith(places.project + "/") or not path.startswith(_SCRATCH) for path in paths)


def _deleted_trees(run: Run) -> list[str]:
    if run.program == "rm" and run.has("-r", "-R", "--recursive"):
        return [operand for operand in run.operands if operand]
    options = {word for word in run.words if word.startswith("-")}
    spares_files = "-type" in options and "f" not in run.words
    if run.program == "find" and "-delete" in options and options <= _FIND_WITHOUT_FILTER and not spares_files:
        return run.words[1:2] if run.words[1] not in options else ["."]
    return []


def _vital(word: str, run: Run, places: Places) -> str | None:
    path = places.resolve(_EVERYTHING_IN.sub(r"\1", word) or ".", run.folder)
    if path == "/":
        return "the whole file system"
    if path == places.home or _A_HOME.fullmatch(path):
        return "the home folder"
    return "the whole project" if (places.project + "/").startswith(path + "/") else None


def _discards_work(run: Run) -> bool:
    action, *paths = run.operands or [""]
    whole_tree = any(path in _WHOLE_TREE for path in paths)
    if action == "clean":
        excluded = {run.words[at + 1] for at, word in enumerate(run.words[:-1]) if word in ("-e", "--exclude")}
        return run.has("-f", "--force") and not run.has("-n", "--dry-run") and (whole_tree or set(paths) <= excluded)
    if action == "restore":
        return whole_tree and (run.has("-W", "--worktree") or not run.has("-S", "--staged", "-p"))
    if action in ("checkout", "switch"):
        forced = run.has("-f", "--force", "--discard-changes") and "--" not in run.words
        return forced or (whole_tree and not run.has("-p", "--ours", "--theirs"))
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
