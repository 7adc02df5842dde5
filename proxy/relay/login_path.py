"""Reads /login/NAME/PATH, under which the plugin sends the requests of OpenCode's logins."""

import re
from urllib.parse import unquote

from ...config.logins import login_hosts
from ...core.errors import RequestError
from ...profiles.logins import ID_PREFIX
from ...profiles.providers import Provider
from ...profiles.registry import Registry

_ADDRESS = re.compile(r"/login/(?!v1/)([^/]+)/(.*)")  # /login/v1 is a provider that the user called `login`
_SEGMENT = re.compile(r"(?!\.+\Z)[\w.:@~-]+", re.ASCII)


def login_at(whole_path: str, registry: Registry) -> tuple[Provider, str] | None:
    """The login that a path names, and the path under its upstream. None for any other path."""
    address = _ADDRESS.fullmatch(whole_path)
    if address is None:
        return None
    name, path = address.groups()
    login = registry.logins.get(ID_PREFIX + name)
    if login is None:
        raise RequestError(f"tokenweir: nothing was sent; {_why_not_served(name, registry)}", 404, "unknown_login")
    # Servers differ in what they read as a step upwards, so only plain names go.
    if not all(map(_SEGMENT.fullmatch, unquote(path).removesuffix("/").split("/"))):
        raise RequestError("a login's path may hold only plain names, with no `..`")
    return login, path


def _why_not_served(name: str, registry: Registry) -> str:
    host = login_hosts().get(name)
    if host is None:
        return f"the name after /login/ must be one of: {', '.join(login_hosts())}"
    if host.login not in registry.settings.logins:
        return f"add `{host.login}` to `logins` in tokenweir.yml"
    return f"give `{name}` an address under `login_urls` in tokenweir.yml"
