"""The logins of OpenCode's that may pass through the proxy, and the fixed address of each."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator

from ..core.jsonio import loads
from .paths import PACKAGE
from .schema import BaseUrl, Name, listed

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_LEFT_ALONE = {"anthropic": "Anthropic", "claude": "Anthropic", "google": "Google", "gemini": "Google"}


@dataclass(frozen=True, slots=True)
class LoginHost:
    """One address of a login. Its requests come to /login/NAME/."""

    name: str
    login: str  # as the `logins` setting names it
    provider: str  # OpenCode's id
    upstream: str | None  # None: only `login_urls` can say


@cache
def login_hosts() -> dict[str, LoginHost]:
    """The table that the plugin reads too, by name."""
    table = loads((PACKAGE / "opencode" / "plugin" / "logins.json").read_bytes())
    return {name: LoginHost(name, row["login"], row["provider"], row["upstream"]) for name, row in table.items()}


def _known_login(name: str) -> str:
    if name in _LEFT_ALONE:
        vendor = _LEFT_ALONE[name]
        raise ValueError(f"{vendor}'s terms forbid other software to carry its login; remove it. An API key is fine")
    known = dict.fromkeys(host.login for host in login_hosts().values())
    if name not in known:
        raise ValueError(f"unknown login `{name}`; use one of: {', '.join(known)}")
    return name


def _safe_for_tokens(urls: dict[str, str]) -> dict[str, str]:
    """A vendor's token goes to the vendor, or stays on this machine."""
    for name, url in urls.items():
        host = login_hosts().get(name)
        if host is None:
            raise ValueError(f"unknown name `{name}`; use one of: {', '.join(login_hosts())}")
        address = urlsplit(url)
        if address.hostname in _LOOPBACK:
            continue
        if host.upstream:
            raise ValueError(f"`{name}` goes to {host.upstream}, and may be moved only to 127.0.0.1")
        if address.scheme != "https":
            raise ValueError(f"`{name}` carries a token, so its address must begin with https://")
    return urls


Logins = Annotated[list[Annotated[Name, AfterValidator(_known_login)]], BeforeValidator(listed)]
LoginUrls = Annotated[dict[Name, BaseUrl], AfterValidator(_safe_for_tokens)]


def served_hosts(logins: list[str], urls: dict[str, str]) -> list[LoginHost]:
    """The hosts of the listed logins that have an address."""
    return [host for host in login_hosts().values() if host.login in logins and (host.upstream or host.name in urls)]
