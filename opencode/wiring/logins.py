"""Which of OpenCode's logins could go through the proxy. The plugin sends them there, so no config changes."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress

from ...config.jsonc import read_jsonc
from ...config.logins import login_hosts
from ...config.settings import Settings
from ...core.errors import ConfigError
from ...core.jsonio import as_object, dig
from . import files
from .addresses import PLUGIN_NAME

USES_A_LOGIN = "it uses an OAuth login"
_KINDS = "SELECT integration_id, json_extract(value, '$.type') FROM credential ORDER BY active, time_updated"


def found_logins() -> dict[str, str]:
    """The logins that OpenCode has and that `logins` could list, by provider."""
    kinds = _kinds()
    return {host.provider: host.login for host in login_hosts().values() if kinds.get(host.provider) == "oauth"}


def _kinds() -> dict[str, object]:
    """The kind of each provider's credential, and nothing else of it."""
    kinds: dict[str, object] = {}
    with suppress(ConfigError):
        kinds |= {name: dig(login, "type") for name, login in as_object(read_jsonc(files.auth_file())).items()}
    with suppress(sqlite3.Error), closing(files.open_read_only(files.database_file())) as database:
        kinds |= dict(database.execute(_KINDS).fetchall())
    return kinds


def carried_providers(settings: Settings) -> list[str]:
    """The providers whose login the plugin sends through the proxy."""
    return [provider for provider, login in found_logins().items() if login in settings.logins]


def still_direct(left_alone: Mapping[str, str], settings: Settings) -> dict[str, str]:
    """Of the providers whose `baseURL` stays, those that the plugin does not bring to the proxy either."""
    carried = carried_providers(settings)
    return {name: reason for name, reason in left_alone.items() if name not in carried}


def has_outdated_plugin() -> bool:
    """Whether the copy of the plugin that `setup` made is from before it could carry a login."""
    copy = files.config_dir() / PLUGIN_NAME
    return copy.is_dir() and not (copy / "logins.js").is_file()


def login_reason(provider: str, settings: Settings) -> str:
    """Why a provider with a login is left alone, with the way to change that if there is one."""
    login = found_logins().get(provider)
    if login is None or login in settings.logins:
        return USES_A_LOGIN
    return f"{USES_A_LOGIN}, and `logins` in tokenweir.yml does not list `{login}`"
