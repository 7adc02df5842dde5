"""Finds what in OpenCode's config does not do what it seems to."""

import difflib
from collections.abc import Iterator

from ...config.paths import PACKAGE
from ...config.settings import Settings
from ...config.shipped import read_shipped
from ...core.jsonio import Json, as_object, dig
from ...profiles.registry import Registry
from ..wiring import files
from .layers import Finding, Layers, is_off
from .references import plugins_in, reference_findings
from .routing import routing_findings

_KEYS_BY_ROLE = ("roles", "budgets", "step_caps", "hide_tools", "read_only_roles")


def audit(layers: Layers, registry: Registry, only_by_run: bool = False) -> Iterator[Finding]:
    """`only_by_run`: OpenCode is expected to reach the proxy through `tokenweir run` alone."""
    known = as_object(read_shipped(PACKAGE / "opencode" / "doctor" / "checks.yml"))
    yield from routing_findings(layers, registry, only_by_run)
    built_in = [*known["read_only_agents"], *known["other_built_in_agents"]]
    yield from reference_findings(layers, registry, built_in)
    yield from _unknown_roles(registry.settings, [*built_in, *known["other_roles"], *layers.agents()])
    yield from _dropped_keys(layers)
    yield from _unlocked_agents(layers, known["read_only_agents"])
    if registry.settings.prune.mode not in ("off", "watch"):
        yield from _other_pruners(layers, known["pruning_plugins"])


def _unknown_roles(settings: Settings, agents: list[str]) -> Iterator[Finding]:
    """Only a near miss fails, since another project or a plugin may define an agent that this folder lacks."""
    known = [agent.lower() for agent in agents]
    for key, roles in _named_roles(settings.model_dump(exclude_unset=True, by_alias=True)):
        for role in roles:
            if role.lower() in known or "*" in role:
                continue
            problem = f"tokenweir's `{key}` names `{role}`, which is no agent of OpenCode's in this folder"
            close = difflib.get_close_matches(role.lower(), known, 1, 0.75)
            if close:
                yield Finding("references", problem, f"did you mean `{close[0]}`?")
            else:
                yield Finding("references", problem, "remove it, unless it is defined elsewhere", fails=False)


def _named_roles(section: Json, above: str = "") -> Iterator[tuple[str, list[str]]]:
    for key, value in section.items():
        if key in _KEYS_BY_ROLE:
            yield f"{above}{key}", list(value or ())
        else:
            yield from _named_roles(as_object(value), f"{above}{key}.")


def _dropped_keys(layers: Layers) -> Iterator[Finding]:
    for layer in layers:
        if "variant" in layer.config:
            fix = "remove it; set the effort with a profile's `roles`, or with an agent's `model` and `variant`"
            yield Finding("ignored keys", f"{layer.source}: OpenCode drops a top-level `variant`", fix)
    for name, agent in layers.agents().items():
        if agent.get("variant") and not agent.get("model") and not is_off(agent):
            problem = f"agent `{name}` has a `variant` and no `model`, so OpenCode drops the variant"
            yield Finding("ignored keys", problem, f"give it a `model`, or set `roles.{name}` in the profile instead")


def _edit_rule(holder: Json) -> object:
    """The last rule that matches wins."""
    permission = holder.get("permission")
    rules = [rule for tool, rule in as_object(permission).items() if tool in ("*", "edit")]
    if rules:
        return rules[-1]
    return permission if isinstance(permission, str) else None


def _unlocked_agents(layers: Layers, read_only: list[str]) -> Iterator[Finding]:
    rule = _edit_rule(layers.combined())
    if not any(action in ("allow", "ask") for action in as_object(rule).values() or [rule]):
        return
    source = next(layer.source for layer in reversed(layers) if _edit_rule(layer.config))
    for name in read_only:
        agent = layers.agents().get(name, {})
        if _edit_rule(agent) is None and not is_off(agent):
            problem = f"{source}: the top-level `permission` for edits also unlocks the read-only agent `{name}`"
            yield Finding("permissions", problem, f'set agent.{name}.permission.edit to "deny"')


def _other_pruners(layers: Layers, names: list[str]) -> Iterator[Finding]:
    instead = "or set tokenweir's `prune.mode` to off; each pruner breaks the prompt cache that the other keeps"
    if dig(layers.combined(), "compaction.prune") is True:
        yield Finding("pruners", "OpenCode's own `compaction.prune` is on", f"set it to false, {instead}")
    plugins = [(layer.source, plugin) for layer in layers for plugin in plugins_in(layer.config)]
    plugins += [(str(file.parent), file.name) for file in files.config_dir().glob("plugin*/*")]
    for source, plugin in plugins:
        if not plugin.startswith("-") and any(name in plugin.lower() for name in names):
            yield Finding("pruners", f"{source}: the plugin {plugin} prunes as well", f"remove it, {instead}")
