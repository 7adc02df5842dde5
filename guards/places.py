"""Where a path in a command leads, as far as its text tells."""

import posixpath
import re
from dataclasses import dataclass

UNKNOWN_FOLDER = "/$unknown/a/b/c"
_SCRATCH = ("/dev/", "/tmp/", "/var/tmp/", "/private/tmp/", "/var/folders/", "/private/var/folders/")
_WORKING_FOLDER = re.compile(r"Working directory: (/.*)")
_PROJECT_FOLDER = re.compile(r"Workspace root folder: (/.+)")
_HOME_OF = re.compile(r"/(root|(home|Users)/[^/]+)(?=/|$)")
_OPENING = re.compile(
    r"(?:(?P<home>~[a-z]*|\$HOME|\$\{HOME(:?\?[^}]*)?\})"
    r"|(?P<here>\$PWD|\$\{PWD\}|\$\(pwd\)|`pwd`)"
    r"|(?P<project>\$\(git rev-parse --show-toplevel\))"
    r"|(?P<scratch>\$TMPDIR|\$\{TMPDIR\b[^}]*\}|\$\(mktemp\b[^)]*\)))(?=/|$)"
)


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def is_unknown(path: str) -> bool:
    return path.startswith("/$unknown/")


@dataclass(frozen=True, slots=True)
class Places:
    home: str
    project: str
    start: str

    def resolve(self, word: str, folder: str) -> str:
        if found := _OPENING.match(word):
            meanings = {"home": self.home, "here": ".", "project": self.project, "scratch": "/tmp/$scratch"}
            word = meanings[found.lastgroup or ""] + word[found.end() :]
        elif word.startswith(("$", "`")):
            return UNKNOWN_FOLDER
        return "/" + posixpath.normpath(posixpath.join(folder, word)).lstrip("/")

    def is_scratch(self, path: str) -> bool:
        return f"{path}/".startswith(_SCRATCH) and not is_within(path, self.project)


def places_in(system_prompt: str) -> Places:
    """OpenCode states its folders. Without them, stand-ins still catch relative paths."""
    start = found[1].strip() if (found := _WORKING_FOLDER.search(system_prompt)) else "/$home/$project"
    project = found[1].strip() if (found := _PROJECT_FOLDER.search(system_prompt)) else start
    return Places(home[0] if (home := _HOME_OF.match(project)) else "/$home", project, start)
