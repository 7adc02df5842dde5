"""Turning a login on in tokenweir.yml, and remembering what the user answered when it was offered."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Literal

from ...config.jsonc import read_jsonc
from ...config.loading import Sources
from ...config.paths import data_dir, write_atomically
from ...config.settings import Settings
from ...config.yaml_edit import edit_file, with_setting, without_items
from ...core.errors import ConfigError
from ...core.jsonio import Json, as_object
from ..wiring.logins import found_logins
from .plan import FileChange, text_if_present

Answer = Literal["no", "yes to run", "yes to setup"]
_SETTING = ("logins",)


def logins_to_offer(settings: Settings) -> list[str]:
    """Those that OpenCode has, that are not listed, and that were never offered."""
    answered = _answers()
    return [login for login in found_logins().values() if login not in settings.logins and login not in answered]


def save_answer(login: str, answer: Answer, sources: Sources) -> None:
    """Lists the login after a yes. Either way it is not offered again."""
    if answer != "no":
        edit_file(sources.file, lambda text: with_setting(text, _SETTING, [login]))
    _remember(_answers() | {login: answer})


def undo_changes(sources: Sources) -> list[FileChange]:
    """Takes the logins that `setup` listed out of tokenweir.yml. Any other stays."""
    added = _added_by_setup()
    if not added:
        return []
    text = text_if_present(sources.file) or ""
    edited = without_items(text, _SETTING, added)
    if edited == text:
        return []
    return [FileChange(sources.file, edited, {_SETTING: f"- logins: {', '.join(added)}"}, text)]


def forget_setups_answers() -> None:
    """After an undo, `run` and `setup` may offer those logins anew."""
    added = _added_by_setup()
    if added:
        _remember({login: answer for login, answer in _answers().items() if login not in added})


def _added_by_setup() -> list[str]:
    return [login for login, answer in _answers().items() if answer == "yes to setup"]


def _answers_file() -> Path:
    return data_dir() / "logins-offered.json"


def _answers() -> Json:
    with suppress(ConfigError):
        return as_object(read_jsonc(_answers_file()))
    return {}


def _remember(answers: Json) -> None:
    with suppress(OSError):  # at worst, the offer comes again
        write_atomically(_answers_file(), json.dumps(answers).encode())
