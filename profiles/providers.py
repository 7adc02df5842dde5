"""Providers: the catalogue's entry, under a built-in preset, under the user's settings."""

import ipaddress
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from ..config.settings import ProviderSettings, Settings, Timeouts
from ..core.errors import ConfigError
from ..core.jsonio import Json
from .catalog import Catalog
from .data_files import presets

ZEN = "opencode"
UPSTREAM = "upstream"  # the provider that --upstream makes
RESERVED = ("v1", "status", "healthz", "metrics", "events")
_PRIVATE_SUFFIXES = (".local", ".lan", ".internal", ".home.arpa", ".localhost", ".ts.net")


@dataclass(frozen=True, eq=False)
class Provider:
    """One service or server that has models: its address, its keys and its habits."""

    id: str
    kind: str  # whose quirks, terms and catalogue entry it has
    base_url: str
    dialect: str | None  # None: whichever the client speaks
    other_dialects: tuple[str, ...]
    key_env: tuple[str, ...]
    keyless: bool
    anonymous_key: str | None
    needs_client: str | None
    subscription: bool
    native_url: str  # for paths that name a model; it differs where `base_url` is a compatible copy
    has_compatible_copy: bool  # `other_dialects` serve only the requests that name this provider
    models_url: str
    on_private_network: bool  # on this machine or a private network
    may_be_own: bool  # the user's own server, as far as its address and software tell
    inherited: bool  # its address is from OpenCode's config
    timeouts: Timeouts
    user_settings: ProviderSettings
    is_login: bool = False  # it takes only the token of the request that is addressed to it

    @property
    def dialect_at_base_url(self) -> str | None:
        """The dialect whose headers its other paths expect, such as its list of models."""
        if self.native_url != self.base_url:
            return "chat"
        return self.dialect


def is_nearby(url: str) -> bool:
    """Whether an address is on this machine or a private network."""
    if not url:
        return False
    host = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_PRIVATE_SUFFIXES)


def build_providers(settings: Settings, catalog: Catalog, inherited: dict[str, str]) -> dict[str, Provider]:
    """Every provider that has an address, by id.

    `inherited` holds the base URLs in OpenCode's own global config, which tokenweir's settings outrank.
    """
    configured = _configured(settings, inherited)
    providers: dict[str, Provider] = {}
    plain = ProviderSettings()
    for name in dict.fromkeys([*presets(), *configured, *catalog.providers]):
        is_inherited = name in inherited and not settings.providers.get(name, plain).base_url
        provider = _build(name, configured.get(name, plain), is_inherited, settings, catalog)
        if name in settings.providers and name in RESERVED:
            raise ConfigError(f"providers.{name}: that name is one of the proxy's own paths; choose another")
        if provider.base_url:
            providers[name] = provider
        elif name in settings.providers:
            raise ConfigError(f"providers.{name}.base_url: required, since `{name}` is not a built-in provider")
    return providers


def _configured(settings: Settings, inherited: dict[str, str]) -> dict[str, ProviderSettings]:
    """The user's settings for each provider, with the addresses from OpenCode's config and --upstream filled in."""
    configured = dict(settings.providers)
    for name, base_url in inherited.items():
        own = configured.get(name, ProviderSettings())
        if not own.base_url:
            configured[name] = own.model_copy(update={"base_url": base_url})
    if settings.upstream:
        own = configured.get(UPSTREAM, ProviderSettings())
        configured[UPSTREAM] = own.model_copy(update={"base_url": settings.upstream})
    return configured


def _defaults_of(kind: str, catalog: Catalog) -> Json:
    """A kind of provider's preset, over its entry in the catalogue. Empty if it has neither."""
    listing = catalog.providers.get(kind)
    if listing is None and kind not in presets():
        return {}
    defaults: Json = {"dialect": "chat", "subscription": "plan" in kind}
    if listing:
        defaults |= {"base_url": listing.base_url, "dialect": listing.dialect, "key_env": listing.key_env}
    return defaults | presets().get(kind, {})


def _kind_named(name: str, catalog: Catalog) -> str:
    """Local software goes by many spellings, such as `llama.cpp` and `LM-Studio`."""
    bare = re.sub(r"[\W_]", "", name.lower())
    if name not in catalog.providers and is_nearby(presets().get(bare, {}).get("base_url", "")):
        return bare
    return name


def _build(name: str, own: ProviderSettings, inherited: bool, settings: Settings, catalog: Catalog) -> Provider:
    kind = _kind_named(own.like or name, catalog)
    defaults = _defaults_of(kind, catalog)
    if own.like and not defaults:
        raise ConfigError(f"providers.{name}.like: unknown provider `{kind}`; use one of: {', '.join(presets())}")
    usual_url = defaults.get("base_url", "")
    base_url = own.base_url or usual_url
    key_env = _key_variables(name, own, defaults)
    return Provider(
        id=name,
        kind=kind,
        base_url=base_url,
        dialect=own.dialect or _usual_dialect(own, defaults),
        other_dialects=() if own.dialect else tuple(defaults.get("any_dialect", ())),
        key_env=key_env,
        keyless=_is_keyless(own, defaults, key_env),
        anonymous_key=defaults.get("anonymous_key"),
        needs_client=defaults.get("needs_client"),
        subscription=defaults.get("subscription", False),
        native_url=own.base_url or defaults.get("native_url", base_url),
        has_compatible_copy="native_url" in defaults,
        models_url=_models_url(own, defaults, base_url),
        on_private_network=is_nearby(base_url),
        may_be_own=_may_be_own(base_url, usual_url, inherited),
        inherited=inherited,
        timeouts=_timeouts(own, settings),
        user_settings=own,
    )


def _usual_dialect(own: ProviderSettings, defaults: Json) -> str | None:
    """Where a provider has two APIs, an address from the user is the compatible one unless it ends as the other."""
    native_url = defaults.get("native_url")
    if native_url and own.base_url and own.base_url.rpartition("/")[2] != native_url.rpartition("/")[2]:
        return "chat"
    return defaults.get("dialect")


def _key_variables(name: str, own: ProviderSettings, defaults: Json) -> tuple[str, ...]:
    if own.api_key_env:
        return (own.api_key_env,)
    # A provider that only resembles another is another host, and gets none of its keys.
    if own.like and own.like != name:
        return ()
    return defaults.get("key_env", ())


def _is_keyless(own: ProviderSettings, defaults: Json, key_env: tuple[str, ...]) -> bool:
    if own.api_key_env:
        return False
    return defaults.get("keyless", False) or not key_env


def _models_url(own: ProviderSettings, defaults: Json, base_url: str) -> str:
    if "models_url" in defaults and not own.base_url:
        return defaults["models_url"]
    return f"{base_url}/models"


def _may_be_own(base_url: str, usual_url: str, inherited: bool) -> bool:
    is_local_software = is_nearby(usual_url)
    if is_local_software:
        return True
    return is_nearby(base_url) and (inherited or not usual_url)


def _timeouts(own: ProviderSettings, settings: Settings) -> Timeouts:
    if not own.timeouts.model_fields_set:
        return settings.timeouts
    return Timeouts.model_validate(settings.timeouts.model_dump() | own.timeouts.model_dump(exclude_unset=True))
