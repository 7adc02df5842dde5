"""Which project a request works on. Only the last two folder names are kept, with a hash of the whole path."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from urllib.parse import unquote

PROJECT_HEADER = "x-tokenweir-project"
LONGEST_NAME = 64
# Both lines must be there, so that a mention in the user's own instructions is not taken for them.
_FOLDERS = re.compile(r"Working directory: (?P<working>.{1,4096})\n *Workspace root folder: (?P<root>.{1,4096})")
_DRIVE = re.compile(r"[A-Za-z]:$")


def project_of(headers: Mapping[str, str], system_prompt: str) -> str:
    """The project's id, such as `work/shop#1f0c9a2b`. Empty if the request does not tell."""
    named = _id_of(unquote(headers.get(PROJECT_HEADER, "")))
    if named:
        return named
    found = _FOLDERS.search(system_prompt)
    if found is None:
        return ""
    # Outside a repository, OpenCode gives the top of the file system as the root.
    return _id_of(found["root"]) or _id_of(found["working"])


def _id_of(path: str) -> str:
    """Empty for the top of a file system, which names no project."""
    printable = "".join(filter(str.isprintable, unicodedata.normalize("NFC", path.strip())))
    folders = [name for name in re.split(r"[/\\]", printable) if name]
    whole = "/".join(folders)
    if folders and _DRIVE.match(folders[0]):
        whole = whole.casefold()  # as Windows compares paths
        del folders[0]
    if not folders:
        return ""
    ending = "/".join(name[:LONGEST_NAME] for name in folders[-2:])
    return f"{ending}#{hashlib.sha256(whole.encode()).hexdigest()[:8]}"


def project_names(ids: Iterable[str]) -> dict[str, str]:
    """For each id, the shortest name that no other shares: `shop`, `work/shop`, or the whole id."""
    choices = {project: _names_for(project) for project in ids}
    uses = Counter(name for names in choices.values() for name in set(names))
    return {project: next((name for name in names if uses[name] == 1), project) for project, names in choices.items()}


def _names_for(project: str) -> tuple[str, str]:
    ending = project.rpartition("#")[0]
    return ending.rpartition("/")[2], ending
