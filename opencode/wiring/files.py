"""OpenCode's own files: where they are, and what tokenweir reads from them. Nothing here writes."""

import os
import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from ...config.files import expanded as expanded_path
from ...config.jsonc import read_jsonc, read_text
from ...config.schema import merged
from ...core.errors import ConfigError
from ...core.jsonio import Json, as_list, as_object, as_text, dig, parsed

CONFIG_NAMES = ("config.json", "opencode.json", "opencode.jsonc")  # weakest first
_PROJECT_NAMES = CONFIG_NAMES[1:]
_VARIABLE = re.compile(r"\{env:(\w+)\}")


def _folder(variable: str, usual: str) -> Path:
    """OpenCode follows XDG on every platform."""
    return Path(os.environ.get(variable) or Path.home() / usual) / "opencode"


def config_dir() -> Path:
    return _folder("XDG_CONFIG_HOME", ".config")


def catalogue_file() -> Path:
    return _folder("XDG_CACHE_HOME", ".cache") / "models.json"


def auth_file() -> Path:
    return _folder("XDG_DATA_HOME", ".local/share") / "auth.json"


def picked_models_file() -> Path:
    return _folder("XDG_STATE_HOME", ".local/state") / "model.json"


def database_file() -> Path:
    return auth_file().parent / (os.environ.get("OPENCODE_DB") or "opencode.db")


def global_files() -> list[Path]:
    return [config_dir() / name for name in CONFIG_NAMES]


def tui_files() -> list[Path]:
    """The global config of OpenCode 1's terminal, weakest first."""
    return [config_dir() / "tui.json", config_dir() / "tui.jsonc"]


def named_files() -> list[Path]:
    """What OPENCODE_CONFIG names, which a project's files outrank."""
    return _existing([Path(os.environ.get("OPENCODE_CONFIG", ""))])


def project_files(cwd: Path) -> list[Path]:
    """The project's config files, weakest first. OpenCode 2 looks beyond the repository's root."""
    if os.environ.get("OPENCODE_DISABLE_PROJECT_CONFIG", "").lower() in ("1", "true"):
        return []
    folders = [*reversed(cwd.absolute().parents), cwd.absolute()]
    places = [*folders, *(folder / ".opencode" for folder in folders)]
    return _files_in([place for place in places if place not in (config_dir(), *extra_folders())])


def extra_folders() -> list[Path]:
    """They outrank a project, wherever it is."""
    named = [Path(folder)] if (folder := os.environ.get("OPENCODE_CONFIG_DIR")) else []
    return [folder for folder in (Path.home() / ".opencode", *named) if folder != config_dir()]


def extra_files() -> list[Path]:
    return _files_in(extra_folders())


def _files_in(folders: list[Path]) -> list[Path]:
    return _existing([folder / name for folder in folders for name in _PROJECT_NAMES])


def _existing(files: list[Path]) -> list[Path]:
    return [file for file in files if os.path.isfile(file)]  # noqa: PTH113  (a folder may be closed to us)


def read_merged(files: list[Path]) -> Json:
    config: Json = {}
    for file in files:
        if file.is_file():
            config = merged(config, as_object(read_jsonc(file)))
    return config


def expanded(value: object) -> str:
    return _VARIABLE.sub(lambda match: os.environ.get(match[1], ""), as_text(value))


def open_read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, timeout=2)


def logins() -> dict[str, Json]:
    """Stored credentials by provider: OpenCode 1 keeps them in a file, OpenCode 2 in its database."""
    found: dict[str, Json] = {}
    with suppress(ConfigError):
        found |= {name: as_object(login) for name, login in as_object(read_jsonc(auth_file())).items()}
    with suppress(sqlite3.Error), closing(open_read_only(database_file())) as database:
        rows = database.execute("SELECT integration_id, value FROM credential ORDER BY time_updated")
        found |= {name: as_object(parsed(value)) for name, value in rows}
    return found


def readable_global_config() -> Json:
    with suppress(ConfigError):
        return read_merged(global_files())
    return {}


def configured_keys(config: Json) -> dict[str, str]:
    """In either version's format."""
    return {
        name: key
        for section, path in (("provider", "options.apiKey"), ("providers", "settings.apiKey"))
        for name, provider in as_object(config.get(section)).items()
        if (key := _key_in(expanded(dig(provider, path))))
    }


def _key_in(value: str) -> str:
    reference = re.fullmatch(r"\{file:(.+)\}", value)
    if not reference:
        return value
    with suppress(ConfigError):
        return read_text(config_dir() / expanded_path(reference[1])).strip()
    return ""


def enabled_among(names: list[str], config: Json) -> list[str]:
    enabled = as_list(config.get("enabled_providers"))
    disabled = as_list(config.get("disabled_providers"))
    return [name for name in names if name not in disabled and (not enabled or name in enabled)]


def stored_keys() -> dict[str, str]:
    """API keys only. An OAuth token belongs to the client that obtained it."""
    api_logins = {name: login for name, login in logins().items() if login.get("type") in ("api", "key")}
    return {name: key for name, login in api_logins.items() if (key := as_text(dig(login, "key")))}
