"""What OpenCode's config must say for its requests to go through the proxy. Nothing here writes."""

import logging
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import ValidationError

from ..config.errors import ConfigError
from ..config.jsonc import read_jsonc
from ..config.paths import PACKAGE, config_dir
from ..config.schema import merged
from ..config.settings import ProviderSettings, Settings
from ..config.token import TOKEN_HEADER, is_loopback, token_file
from ..dialects.jsonio import Json, as_object, as_text, dig, present
from ..profiles.providers import RESERVED, UPSTREAM, ZEN
from ..profiles.registry import AUTO_NAMES, Registry
from ..profiles.route import Route
from ..profiles.shipped import presets
from . import files

Change = tuple[tuple[str, ...], object]

OWN_PROVIDER = "tokenweir"  # what the picker lists the user's profiles under
PLUGIN_FOLDER = PACKAGE / "opencode" / "plugin"
# Stands for an upstream that was redirected to an address that cannot be read. Nothing can be sent to it.
UNKNOWN_ADDRESS = "unknown://see-the-opencode-config"
LOCAL_PATIENCE_MS = 3_600_000  # a local model may read a long prompt for more than OpenCode's usual 300 s
_USUAL_OUTPUT = 32_000  # what OpenCode asks of a model that states no limit
_PROJECT_NAMES = ("opencode.json", "opencode.jsonc")
_OWN_SIGN_IN = ("github-copilot",)
_SERVED_PACKAGE = re.compile(
    r".*/(openai-compatible|openai|anthropic|google|groq|cerebras|mistral|xai|openrouter)(/\w+)?(@.*)?|@openrouter/.*"
)

log = logging.getLogger("tokenweir")


@dataclass(frozen=True)
class Wiring:
    routed: dict[str, str]  # provider id: its baseURL at the proxy
    left_alone: dict[str, str]  # provider id: why
    changes: list[Change]

    def as_config(self) -> Json:
        config: Json = {}
        for path, value in self.changes:
            for key in reversed(path):
                value = {key: value}
            config = merged(config, as_object(value))
        return config


def plan_wiring(
    registry: Registry, opencode_config: Json, project_config: Json, refused: Mapping[str, str] | None = None
) -> Wiring:
    """`refused` holds providers that the caller has reasons of its own to leave alone."""
    settings, logins = registry.settings, files.logins()
    routed: dict[str, str] = {}
    left_alone: dict[str, str] = {}
    for name in _usable(registry, opencode_config, project_config, logins):
        reason = _obstacle(name, registry, opencode_config, project_config, logins.get(name, {}))
        if reason := reason or (refused or {}).get(name):
            left_alone[name] = reason
        else:
            routed[name] = _proxy_url(name, opencode_config, settings)
    offered = _offered(registry, opencode_config, routed)
    changes: list[Change] = []
    if OWN_PROVIDER in offered and OWN_PROVIDER not in left_alone:
        routed.setdefault(OWN_PROVIDER, f"{settings.origin}/v1")
        changes.append((("provider", OWN_PROVIDER, "npm"), "@ai-sdk/openai-compatible"))
    # Any request may end up at a local profile, by fallback or by role.
    has_local = any(route.self_hosted for route in registry.profiles.values())
    for name, url in routed.items():
        provider = registry.providers.get(name)
        options: Json = {"baseURL": url}
        timeout = _options(opencode_config, name).get("headerTimeout")
        if (has_local or (provider and provider.nearby)) and timeout in (None, LOCAL_PATIENCE_MS):
            options["headerTimeout"] = LOCAL_PATIENCE_MS
        changes += _provider_changes(name, options, token_reference(settings), offered.get(name, {}), opencode_config)
    return Wiring(routed, left_alone, changes)


def project_files(cwd: Path) -> list[Path]:
    """The project's config files that exist, weakest first. Version 2 looks beyond the repository's root."""
    folders = [*reversed(cwd.absolute().parents), cwd.absolute()]
    places = [*folders, *(folder / ".opencode" for folder in folders)]
    found = (place / name for place in places if place != files.config_dir() for name in _PROJECT_NAMES)
    return [file for file in found if os.path.isfile(file)]  # noqa: PTH113  (a folder may be closed to us)


def setup_record_file() -> Path:
    """Its `upstreams` are the base URLs that `setup` replaced; its `origin` is the address that it wrote."""
    return config_dir() / "opencode-setup.json"


def original_upstreams(settings: Settings) -> dict[str, str]:
    """Where the user's global OpenCode config sends, or sent before `setup`, each provider that it redirects."""
    upstreams: dict[str, str] = {}
    try:
        recorded = as_object(dig(_setup_record(), "upstreams"))
        upstreams |= {name: _upstream(files.expanded(url)) for name, url in recorded.items() if url}
    except ConfigError as error:
        upstreams |= _in_doubt(setup_record_file(), "upstreams", error)
    for file in files.global_files():
        try:
            config = files.read_merged([file])
        except ConfigError as error:
            upstreams |= _in_doubt(file, "baseURL", error)
            continue
        addresses = {name: base_url(config, name) for name in provider_ids(config)}
        upstreams |= {
            name: _upstream(files.expanded(url))
            for name, url in addresses.items()
            if url and not points_at_proxy(url, settings)
        }
    return {name: url for name, url in upstreams.items() if _fits_in_a_path(name)}


def provider_ids(config: Json) -> list[str]:
    return list(as_object(config.get("provider")) | as_object(config.get("providers")))


def provider_entries(config: Json, name: str) -> list[Json]:
    """The provider's entry in version 1's format, then in version 2's."""
    return [as_object(as_object(config.get(key)).get(name)) for key in ("provider", "providers")]


def base_url(config: Json, name: str) -> str:
    """As written, in either version's format; empty if the config sets none."""
    return as_text(_options(config, name).get("baseURL") or _entry(config, name).get("api"))


def points_at_proxy(url: str, settings: Settings) -> bool:
    """The usual port and the one that `setup` wrote count too, so that a proxy on another is not chained to them."""
    try:
        address = urlsplit(files.expanded(url))
        host, port = address.hostname or "", address.port
    except ValueError:
        return False
    if port in (settings.port, Settings().port) and (is_loopback(host) or host == settings.host):
        return True
    try:
        return f"{address.scheme}://{address.netloc}" == dig(_setup_record(), "origin")
    except ConfigError:
        return False


def token_reference(settings: Settings) -> str | None:
    """How OpenCode's config names the access token without holding it; None if the proxy needs none."""
    if settings.token:
        return "{env:TOKENWEIR_TOKEN}"
    if is_loopback(settings.host):
        return None
    file = token_file()
    return f"{{file:~/{file.relative_to(Path.home())}}}" if file.is_relative_to(Path.home()) else f"{{file:{file}}}"


def _setup_record() -> object:
    return read_jsonc(setup_record_file()) if setup_record_file().is_file() else {}


def _upstream(url: str) -> str:
    try:
        return ProviderSettings(base_url=url).base_url or UNKNOWN_ADDRESS
    except ValidationError:
        return UNKNOWN_ADDRESS


def _in_doubt(file: Path, marker: str, error: ConfigError) -> dict[str, str]:
    """Each provider that a broken file may redirect, so that none goes to its usual host instead."""
    try:
        text = file.read_text(errors="replace")
    except OSError:
        names = list(presets())
    else:
        names = re.findall(r'"([^"\s]+)"\s*:', text) if marker in text else []
    log.warning(f"{error}. No provider that this file may redirect is served until it is fixed.")
    return dict.fromkeys(names, UNKNOWN_ADDRESS)


def _fits_in_a_path(name: str) -> bool:
    return bool(re.fullmatch(r"[a-z0-9][a-z0-9_.-]*", name)) and name not in (*RESERVED, UPSTREAM, OWN_PROVIDER)


def _entry(config: Json, name: str) -> Json:
    return merged(*provider_entries(config, name))


def _options(config: Json, name: str) -> Json:
    entry = _entry(config, name)
    return as_object(entry.get("options")) | as_object(entry.get("settings"))


def _usable(registry: Registry, config: Json, project_config: Json, logins: dict[str, Json]) -> list[str]:
    listings = registry.catalog.providers.items()
    with_key = [name for name, listing in listings if any(map(os.environ.get, listing.key_env))]
    names = dict.fromkeys([ZEN, *provider_ids(config), *provider_ids(project_config), *logins, *with_key])
    both = merged(config, project_config)
    return files.enabled_among(list(names), both)


def _obstacle(name: str, registry: Registry, config: Json, project_config: Json, login: Json) -> str | None:
    settings, entry = registry.settings, merged(_entry(config, name), _entry(project_config, name))
    if (url := base_url(project_config, name)) and not points_at_proxy(url, settings):
        return "a project file redirects it"
    if login.get("type") in ("oauth", "wellknown") or name in _OWN_SIGN_IN:
        return "it uses an OAuth login"
    models = as_object(entry.get("models")).values()
    if any(dig(model, "provider.api") or dig(model, "settings.baseURL") for model in models):
        return "its models have addresses of their own"
    address = url or base_url(config, name)
    if points_at_proxy(address, settings) and (name in registry.providers or _is_wired_by_hand(name, address)):
        return None
    if not _fits_in_a_path(name):
        return "its name is reserved, or not in lower case"
    provider, listing = registry.providers.get(name), registry.catalog.providers.get(name)
    package = as_text(entry.get("package") or entry.get("npm"))
    declared = name in settings.providers
    has_own_protocol = listing and not listing.base_url and name not in presets() and not declared and not package
    if has_own_protocol or (package and not _SERVED_PACKAGE.fullmatch(package)):
        return "tokenweir does not know its format"
    if provider is None or provider.base_url == UNKNOWN_ADDRESS:
        return "tokenweir has no usable address for it"
    outranked = declared and settings.providers[name].base_url
    if address and not outranked and _upstream(files.expanded(address)) != provider.base_url:
        return "its baseURL is set outside the global config"
    return None


def _is_wired_by_hand(name: str, url: str) -> bool:
    return urlsplit(files.expanded(url)).path.strip("/") != f"{name}/v1"


def _proxy_url(name: str, config: Json, settings: Settings) -> str:
    """A path that the user chose at the proxy stays."""
    url = base_url(config, name)
    path = urlsplit(files.expanded(url)).path if points_at_proxy(url, settings) else f"/{name}/v1"
    return settings.origin + path


def _provider_changes(name: str, options: Json, token: str | None, models: Json, config: Json) -> list[Change]:
    changes: list[Change] = [(("provider", name, "options", key), value) for key, value in options.items()]
    changes += [(("provider", name, "options", "headers", TOKEN_HEADER), token)] if token else []
    changes += [(("provider", name, "models", model), entry) for model, entry in models.items()]
    # Where one file has a provider in both formats, version 2 reads only its own.
    if name in as_object(config.get("providers")):
        changes += [(("providers", name, "settings", key), value) for key, value in options.items()]
        changes += [(("providers", name, "headers", TOKEN_HEADER), token)] if token else []
        changes += [(("providers", name, "models", model), _for_version_2(entry)) for model, entry in models.items()]
    return changes


def _for_version_2(model: Json) -> Json:
    variants = [{"id": level, "settings": values} for level, values in as_object(model.get("variants")).items()]
    return present(name=model["name"], limit=model.get("limit"), variants=variants or None)


def _offered(registry: Registry, config: Json, routed: dict[str, str]) -> dict[str, Json]:
    """Picker entries by provider: the user's own profiles, and the `auto` names."""

    def listed_under(route: Route) -> str:
        # OpenCode sends its identity, and a key from its config, only under the provider's own name.
        name = route.provider.id
        needs_own_name = route.provider.needs_client or _options(config, name).get("apiKey")
        return name if needs_own_name and name in routed else OWN_PROVIDER

    offered: dict[str, Json] = {}
    starts = [registry.default_route] if registry.default_route else registry.shipped
    if narrowest := min(starts, key=lambda route: route.context or 0, default=None):
        offered[listed_under(narrowest)] = {name: _model_entry(f"{name} (tokenweir)", narrowest) for name in AUTO_NAMES}
    for name, route in registry.profiles.items():
        home = listed_under(route)
        if not registry.is_shipped(name) and name not in registry.catalog.models(home):
            offered.setdefault(home, {})[name] = _model_entry(route.profile.title or name, route)
    return offered


def _model_entry(title: str, route: Route) -> Json:
    context = route.context
    limit = context and {"context": context, "output": route.output_limit or min(_USUAL_OUTPUT, context // 4)}
    return present(
        name=title,
        limit=limit,
        modalities={"input": ["text", "image"], "output": ["text"]} if route.images else None,
        variants={level: {"reasoningEffort": level} for level in route.levels or ()} or None,
    )
