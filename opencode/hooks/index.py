"""The built-in hook: a short index of the repository, made of names alone. No file is opened."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from .process import run_bounded

LONGEST_INDEX = 4000  # characters
_SECONDS = 2  # for each of three listings
_LISTING_BYTES = 4_000_000
_DEPTHS = (3, 2, 1)
_NAMES_SHOWN = (40, 12, 4, 0)
# A repository's own config can name a program as its file monitor.
_LIST_FILES = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--exclude-standard"]
_SECRET = re.compile(
    r"(?:^|/)(?:\.env[^/]*|\.(?:ssh|aws|gnupg|netrc|npmrc|pypirc)|id_(?:rsa|dsa|ecdsa|ed25519)[^/]*"
    r"|\.?(?:secrets?|credentials?)(?:\.[^/]*)?)(?:/|$)|\.(?:env|pem|key|p12|pfx|jks|keystore|tfstate|tfvars)$",
    re.IGNORECASE,
)


def repository_index(folder: Path, variables: Mapping[str, str]) -> str:
    """Empty outside a git repository, where nothing says which files belong to the project."""
    tracked, has_all_tracked = _listed(["--cached"], folder, variables)
    new, has_all_new = _listed(["--others"], folder, variables)
    ignored, _ = _listed(["--cached", "--ignored"], folder, variables)
    paths = sorted(path for path in (tracked | new) - ignored if path.isprintable() and not _SECRET.search(path))
    if not paths:
        return ""
    count = str(len(paths))
    if not (has_all_tracked and has_all_new):
        count = f"the first {count}"
    return f"Index of the repository when this session began ({count} files):\n{_fitting_outline(paths)}"


def _listed(options: list[str], folder: Path, variables: Mapping[str, str]) -> tuple[set[str], bool]:
    """The paths that git lists within the limits, and whether those are all."""
    ran = run_bounded([*_LIST_FILES, *options], folder, variables, _SECONDS, _LISTING_BYTES)
    *whole, _unfinished = ran.output.decode(errors="replace").split("\0")
    return set(whole), ran.status is not None and not ran.is_cut


def _fitting_outline(paths: list[str]) -> str:
    """The most detailed outline that fits."""
    outline = ""
    for depth in _DEPTHS:
        folders = _by_folder(paths, depth)
        for shown in _NAMES_SHOWN:
            outline = "\n".join(_line(folder, names, shown) for folder, names in sorted(folders.items()))
            if len(outline) <= LONGEST_INDEX:
                return outline
    return outline[:LONGEST_INDEX].rpartition("\n")[0] + "\n(more folders follow)"


def _by_folder(paths: list[str], depth: int) -> dict[str, list[str]]:
    """Each folder down to `depth`, with the rest of the paths below it."""
    folders: defaultdict[str, list[str]] = defaultdict(list)
    for path in paths:
        *parents, rest = path.split("/", depth)
        folders["/".join(parents) or "."].append(rest)
    return folders


def _line(folder: str, names: list[str], shown: int) -> str:
    if folder == ".":  # the top's files tell most about a project
        shown = _NAMES_SHOWN[0]
    if not shown:
        return f"{folder}/ ({len(names)})"
    line = f"{folder}/: {', '.join(names[:shown])}"
    if len(names) > shown:
        line += f" and {len(names) - shown} more"
    return line
