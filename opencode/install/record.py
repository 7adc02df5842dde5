"""What `setup` has done, kept so that it can be repeated and taken back."""

import hashlib
from pathlib import Path
from typing import Any

from ...config.jsonc import read_jsonc
from ...config.paths import portable_name
from ...config.schema import Section, validated
from ..wiring.addresses import setup_record_file

Keys = tuple[str, ...]


class Edit(Section):
    """One value that `setup` put into a config file."""

    path: Keys
    value: Any
    replaced: str | None = None  # the user's value, as it was written


class EditedFile(Section):
    """All that is needed to give a config file its old text back."""

    edits: list[Edit] = []
    made: list[Keys] = []  # the objects that had to be added; the empty path is the file itself
    hollow: list[tuple[Keys, str]] = []  # the user's empty objects that were filled, as they were written


class AddedRules(Section):
    """The permission rules that `setup --permissions` put into a config file."""

    file: str
    rules: dict[str, str]  # each pattern's effect, in order
    path: Keys = ()  # of the object or list that holds them
    made: bool = False  # that object had to be added
    widened: Keys = ()  # where a plain "ask" had to become {"*": "ask"}


class Record(Section):
    """The content of opencode-setup.json. Files go by `portable_name`, so that it can travel with the user's config."""

    origin: str = ""
    upstreams: dict[str, str] = {}
    configs: dict[str, EditedFile] = {}
    files: dict[str, str] = {}  # each one's `fingerprint` when it was written
    folders: list[str] = []  # those that had to be made
    shell_rules: AddedRules | None = None

    def installed(self, file: Path) -> bool:
        return portable_name(file) in self.files


def read_record() -> Record:
    file = setup_record_file()
    if file.exists():
        return validated(Record, read_jsonc(file), str(file))
    return Record()


def fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
