"""Why a provider must keep talking directly to its host."""

import os
import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from ...config.schema import merged
from ...config.token import known_token
from ...core.jsonio import Json, as_object, as_text, dig
from ...profiles.data_files import presets
from ...profiles.registry import Registry
from . import files
from .addresses import UNKNOWN_ADDRESS, as_upstream, base_url, fits_in_a_path, points_at_proxy, provider_entry
from .logins import login_reason

_OWN_SIGN_IN = ("github-copilot",)
_ADDRESS_VARIABLES = {"anthropic": "ANTHROPIC_BASE_URL", "openai": "OPENAI_BASE_URL"}  # OpenCode 1 obeys them
_ASKED_FOR_MODELS = ("ollama", "lmstudio", "vllm")  # by OpenCode 2, with none of the config's headers
_SERVED_PACKAGE = re.compile(
    r".*/(openai-compatible|openai|anthropic|google|groq|cerebras|mistral|xai|openrouter)(/\w+)?(@.*)?|@openrouter/.*"
)


def why_not_routed(
    name: str, registry: Registry, config: Json, project_config: Json, logins: dict[str, Json]
) -> str | None:
    """Why the provider cannot go through the proxy, or None if it can. The first reason found is given."""
    entry = merged(provider_entry(config, name), provider_entry(project_config, name))
    project_url = base_url(project_config, name)
    if project_url and not points_at_proxy(project_url, registry.settings):
        return "a project file redirects it"
    if dig(logins.get(name), "type") == "oauth" or name in _OWN_SIGN_IN:
        return login_reason(name, registry.settings)
    if _has_model_addresses(entry):
        return "its models have addresses of their own"
    address = project_url or base_url(config, name)
    if _is_already_routed(name, address, registry):
        return None
    return _why_not_served(name, entry, registry) or _why_address_is_in_doubt(name, address, registry, logins)


def _has_model_addresses(entry: Json) -> bool:
    """If so, a new `baseURL` would not move all of the provider's requests."""
    models = as_object(entry.get("models")).values()
    return any(dig(model, "provider.api") or dig(model, "settings.baseURL") for model in models)


def _is_already_routed(name: str, address: str, registry: Registry) -> bool:
    if not points_at_proxy(address, registry.settings):
        return False
    return name in registry.providers or _is_wired_by_hand(name, address)


def _why_not_served(name: str, entry: Json, registry: Registry) -> str | None:
    """Why the proxy could not answer for the provider."""
    if not fits_in_a_path(name):
        return "its name is reserved, or not in lower case"
    if not _has_known_format(name, entry, registry):
        return "tokenweir does not know its format"
    provider = registry.providers.get(name)
    if provider is None or provider.base_url == UNKNOWN_ADDRESS:
        return "tokenweir has no usable address for it"
    lists_models = bool(as_object(entry.get("models")))
    if name in _ASKED_FOR_MODELS and not lists_models and known_token(registry.settings):
        return "OpenCode would ask it for its models without the proxy's token; list them in the config"
    return None


def _has_known_format(name: str, entry: Json, registry: Registry) -> bool:
    package = as_text(entry.get("package") or entry.get("npm"))
    if package:
        return bool(_SERVED_PACKAGE.fullmatch(package))
    if name in presets() or name in registry.settings.providers:
        return True
    # The catalogue gives no address for a provider that has a protocol of its own.
    listing = registry.catalog.providers.get(name)
    return listing is None or bool(listing.base_url)


def _why_address_is_in_doubt(name: str, address: str, registry: Registry, logins: dict[str, Json]) -> str | None:
    """Why the proxy might send the provider's requests to another host than OpenCode would."""
    declared = registry.settings.providers.get(name)
    if declared and declared.base_url:
        return None
    if address:
        if as_upstream(files.expanded(address)) == registry.providers[name].base_url:
            return None
        return "its baseURL is set outside the global config"
    variable = redirecting_variable(name, registry)
    if variable:
        return f"{variable} redirects it"
    if any(map(is_organisation, logins.values())):
        return "your organisation's config may redirect it"
    return None


def redirecting_variable(name: str, registry: Registry) -> str | None:
    """The variable that names an address for the provider, if the proxy was told of none."""
    variable = _ADDRESS_VARIABLES.get(name)
    provider = registry.providers.get(name)
    if variable is None or provider is None or provider.user_settings.base_url:
        return None
    url = os.environ.get(variable)
    if not url or points_at_proxy(url, registry.settings):
        return None
    if as_upstream(url).removesuffix("/v1") == provider.base_url.removesuffix("/v1"):
        return None
    return variable


def overridden_variables(routed: Iterable[str], registry: Registry) -> Json:
    """For the plugin: each address variable that our `baseURL` would silence if it were set after `setup`."""
    providers = (registry.providers[name] for name in routed if name in _ADDRESS_VARIABLES)
    return {
        provider.id: {"variable": _ADDRESS_VARIABLES[provider.id], "usual": provider.base_url}
        for provider in providers
        if not provider.user_settings.base_url
    }


def is_organisation(login: Json) -> bool:
    """Whether the login is an organisation's: an address from which OpenCode fetches a config at each start."""
    return login.get("type") == "wellknown"


def _is_wired_by_hand(name: str, url: str) -> bool:
    return urlsplit(files.expanded(url)).path.strip("/") != f"{name}/v1"
