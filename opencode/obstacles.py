"""Why a provider must keep talking directly to its host."""

import re
from urllib.parse import urlsplit

from ..config.schema import merged
from ..dialects.jsonio import Json, as_object, as_text, dig
from ..profiles.registry import Registry
from ..profiles.shipped import presets
from . import files
from .wiring import UNKNOWN_ADDRESS, as_upstream, base_url, fits_in_a_path, points_at_proxy, provider_entry

_OWN_SIGN_IN = ("github-copilot",)
_SERVED_PACKAGE = re.compile(
    r".*/(openai-compatible|openai|anthropic|google|groq|cerebras|mistral|xai|openrouter)(/\w+)?(@.*)?|@openrouter/.*"
)


def obstacle(name: str, registry: Registry, config: Json, project_config: Json, login: Json) -> str | None:
    settings, entry = registry.settings, merged(provider_entry(config, name), provider_entry(project_config, name))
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
    if not fits_in_a_path(name):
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
    if address and not outranked and as_upstream(files.expanded(address)) != provider.base_url:
        return "its baseURL is set outside the global config"
    return None


def _is_wired_by_hand(name: str, url: str) -> bool:
    return urlsplit(files.expanded(url)).path.strip("/") != f"{name}/v1"
