"""Whether OpenCode's requests really reach the proxy."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from ...config.settings import Settings
from ...config.token import TOKEN_HEADER, is_loopback
from ...core.jsonio import Json, as_object, dig
from ...profiles.registry import Registry
from ..wiring import files
from ..wiring.addresses import (
    base_url,
    forgotten_providers,
    lost_record_advice,
    points_at_proxy,
    provider_entries,
    provider_ids,
)
from ..wiring.logins import carried_providers, found_logins
from ..wiring.plan import Wiring, plan_wiring, token_reference
from ..wiring.unroutable import redirecting_variable
from .layers import Finding, Layers

_SET_UP = "run `tokenweir setup`"


def routing_findings(layers: Layers, registry: Registry, only_by_run: bool) -> Iterator[Finding]:
    """Finds the providers and pinned models that miss the proxy, and the addresses that it would not answer."""
    settings = registry.settings
    config = layers.combined()
    global_config = Layers(layer for layer in layers if layer.is_global).combined()
    wiring = plan_wiring(registry, global_config, {})
    forgotten = forgotten_providers(settings)
    if forgotten:
        problem = f"the proxy refuses requests for {', '.join(forgotten)}"
        yield Finding("routing", problem, lost_record_advice(forgotten))

    wired: list[str] = []  # some layer sends these to the proxy
    for name in provider_ids(config):
        addresses = _addresses(layers, name)
        if not any(points_at_proxy(url, settings) for _, url in addresses):
            continue
        wired.append(name)
        source, url = addresses[-1]
        if points_at_proxy(url, settings):
            yield from _connection(name, source, url, config, registry)
        else:
            problem = f"{source} overrides the baseURL of `{name}`, so its requests bypass the proxy"
            yield Finding("routing", problem, "remove that baseURL")
    if not wired and only_by_run:
        problem = "OpenCode goes through the proxy only when `tokenweir run` starts it"
        yield Finding("routing", problem, f"for plain `opencode` too, {_SET_UP}", fails=False)
        return
    if not wired:
        fix = f"{_SET_UP}, or start OpenCode with `tokenweir run`"
        yield Finding("routing", "no provider in OpenCode's config goes through the proxy", fix)
        return
    # The `logins` check speaks for the providers that have one.
    yield from _pinned_past_the_proxy(layers, wiring, [*wired, *carried_providers(settings)])
    yield from _providers_not_wired(wiring, [*wired, *found_logins()])


def _addresses(layers: Layers, name: str) -> list[tuple[str, str]]:
    """Each `baseURL` that is set for the provider, after its source. The last one wins."""
    addresses = [(layer.source, base_url(layer.config, name)) for layer in layers]
    return [(source, url) for source, url in addresses if url]


def _pinned_past_the_proxy(layers: Layers, wiring: Wiring, wired: list[str]) -> Iterator[Finding]:
    for who, (name, model) in layers.pinned_models().items():
        if name in wired:
            continue
        problem = f"{who} is pinned to {name}/{model}, which does not go through the proxy"
        if name in wiring.left_alone:
            problem += f": {wiring.left_alone[name]}"
        if name in wiring.routed:
            yield Finding("routing", problem, _SET_UP)
        else:
            yield Finding("routing", problem, "choose a model of a provider that does, or remove the setting")


def _providers_not_wired(wiring: Wiring, wired: list[str]) -> Iterator[Finding]:
    for name in wiring.routed:
        if name not in wired:
            yield Finding("routing", f"`{name}` does not go through the proxy", _SET_UP, fails=False)
    for name, why in wiring.left_alone.items():
        if name not in wired:
            yield Finding("routing", f"`{name}` does not go through the proxy: {why}", fails=False)


def _connection(name: str, source: str, url: str, config: Json, registry: Registry) -> Iterator[Finding]:
    """Finds what would go wrong for a provider that is pointed at the proxy."""
    settings = registry.settings
    address = urlsplit(files.expanded(url))
    if not _is_current(address.hostname or "", address.port, settings):
        problem = f"{source} sends `{name}` to port {address.port}, but the proxy's address is {settings.origin}"
        yield Finding("routing", problem, _SET_UP)
    served_as = address.path.strip("/").partition("/")[0]
    if served_as != "v1" and served_as not in registry.providers:
        fix = "end baseURL in /v1 or /<provider>/v1, and add that provider under `providers` in tokenweir.yml"
        yield Finding(
            "routing", f"{source} sends `{name}` to {address.path or '/'}, which the proxy does not serve", fix
        )
    variable = redirecting_variable(name, registry)
    if variable:
        problem = f"{variable} names an address for `{name}`, but the proxy does not know it"
        fix = f"set providers.{name}.base_url in tokenweir.yml and {_SET_UP}, or unset {variable}"
        yield Finding("routing", problem, fix)
    if token_reference(settings) and not _sends_token(config, name):
        yield Finding("routing", f"the proxy needs its access token, and `{name}` does not send it", _SET_UP)


def _sends_token(config: Json, name: str) -> bool:
    for entry in provider_entries(config, name):
        headers = [*as_object(dig(entry, "options.headers")), *as_object(dig(entry, "headers"))]
        if TOKEN_HEADER in map(str.lower, headers):
            return True
    return False


def _is_current(host: str, port: int | None, settings: Settings) -> bool:
    return port == settings.port and (host == settings.host or is_loopback(host))
