"""Which key a route gets, and whether it has one at all."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..profiles.providers import Provider
from ..profiles.route import Route
from .snapshot import ConfigSnapshot

KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
_LOGINS_ACCOUNT_HEADER = "chatgpt-account-id"


@dataclass(frozen=True, slots=True)
class Caller:
    """Who sent a request: its headers, and the provider that they were meant for."""

    headers: Mapping[str, str]
    provider: Provider  # the one in its URL
    key_in_query: str = field(default="", repr=False)

    @property
    def key(self) -> str | None:
        given = next((self.headers[name] for name in KEY_HEADERS if self.headers.get(name)), "")
        return given.removeprefix("Bearer").strip() or self.key_in_query or None


def key_for(provider: Provider, caller: Caller, snapshot: ConfigSnapshot, paid: bool) -> str | None:
    """The key to send to a provider. The client's own goes only to the provider that it was meant for."""
    if provider is not caller.provider:
        return snapshot.own_key(provider) or provider.anonymous_key
    given = caller.key
    if provider.is_login:
        return given
    is_enough = given and not (paid and given == provider.anonymous_key)
    # A variable that the user named outranks the client's key, which is often a placeholder.
    if is_enough and not provider.user_settings.api_key_env:
        return given
    return snapshot.own_key(provider) or given


def account_of(key: str | None) -> str:
    """A fingerprint of a key, safe to store."""
    if not key:
        return "none"
    return hashlib.sha256(key.encode("latin-1")).hexdigest()[:8]


def account_of_login(caller: Caller) -> str:
    """A fingerprint of a login's account. It owes nothing to the token, which changes and is never stored."""
    return account_of(caller.headers.get(_LOGINS_ACCOUNT_HEADER))


def why_unreachable(route: Route, caller: Caller | None, snapshot: ConfigSnapshot, from_opencode: bool) -> str | None:
    """Why a hop to this route cannot work."""
    provider = route.provider
    if route.needs_client and not from_opencode:
        return "it admits only OpenCode"
    if caller and provider is caller.provider and caller.key != provider.anonymous_key:
        return None
    if provider.keyless or (provider.anonymous_key and not route.paid) or snapshot.own_key(provider):
        return None
    return f"no key: set {provider.key_env[0]}"
