"""Whether the logins that OpenCode has reach the proxy. One that does not still works, but directly."""

import os
from collections.abc import Iterator
from pathlib import Path

from ...config.settings import Settings
from ..wiring.addresses import PLUGIN_NAME
from ..wiring.files import enabled_among
from ..wiring.logins import found_logins, has_outdated_plugin
from .layers import Finding, Layers
from .references import plugins_in


def login_findings(
    layers: Layers, settings: Settings, served: list[str] | None, only_by_run: bool
) -> Iterator[Finding]:
    """`served` is what the proxy lists, or None if there is none. `run` brings a plugin of its own."""
    found = found_logins()
    for login in dict.fromkeys(settings.logins):
        if login not in found.values():
            yield Finding("logins", f"`logins` lists `{login}`, but OpenCode has no such login", fails=False)
    for provider, login in found.items():
        direct = f"the `{login}` login goes directly to its vendor"
        if login not in settings.logins and _escapes_a_local_floor(provider, layers, settings):
            fix = f"add `{provider}` to `disabled_providers` in OpenCode's config"
            yield Finding("logins", f"{direct}, so your privacy.minimum (local) cannot refuse its models", fix)
            continue
        if login not in settings.logins:
            yield Finding("logins", direct, f"to change that, add `{login}` to `logins` in tokenweir.yml", fails=False)
            continue
        for cause, fix in _obstacles(provider, login, only_by_run or _has_current_plugin(layers), served):
            yield Finding("logins", f"{direct}: {cause}", fix)


def _escapes_a_local_floor(provider: str, layers: Layers, settings: Settings) -> bool:
    return settings.privacy.minimum == "local" and bool(enabled_among([provider], layers.combined()))


def _obstacles(provider: str, login: str, has_plugin: bool, served: list[str] | None) -> Iterator[tuple[str, str]]:
    """Each cause, with its fix."""
    if served is None:
        yield "no proxy answers", "start the proxy"
    elif login not in served:
        yield "the running proxy does not list it", "restart the proxy, with the same tokenweir.yml"
    if not has_plugin:
        fix = "run `tokenweir setup`, or start OpenCode with `tokenweir run`"
        yield "OpenCode's config has no plugin of ours that knows logins", fix
    note = _plugins_note(provider)
    if note.is_file():
        fix = "see docs/logins.md; this clears when a request gets through"
        yield f"when it was last used, {note.read_text(errors='replace')}", fix


def _has_current_plugin(layers: Layers) -> bool:
    listed = any(PLUGIN_NAME in plugins_in(layer.config) for layer in layers)
    return listed and not has_outdated_plugin()


def _plugins_note(provider: str) -> Path:
    """Where the plugin's logins.js says why it let a request go directly."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    return Path(state) / "tokenweir" / f"direct-{provider}.txt"
