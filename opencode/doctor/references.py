"""What OpenCode's config points at and this machine lacks."""

import os
import re
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path
from urllib.parse import unquote

from ...config.jsonc import REFERENCE
from ...config.paths import portable_name
from ...core.jsonio import Json, as_list, as_object, as_text, dig
from ...profiles.registry import Registry
from ..install.plan import plugin_files
from ..install.record import fingerprint, read_record
from ..wiring import files, installation
from ..wiring.addresses import provider_entries
from .layers import Finding, Layer, Layers, is_off


def reference_findings(layers: Layers, registry: Registry, built_in_agents: Collection[str]) -> Iterator[Finding]:
    agents = {*built_in_agents, *layers.agents()}
    for layer in layers:
        for key, thing, fix in (*_substitutions(layer), *_paths(layer), *_programs(layer), *_agents(layer, agents)):
            yield Finding("references", f"{layer.source}: {key} names {thing}", f"{fix}, or remove the setting")
    yield from _models(layers, registry)
    yield from _plugin()


def plugins_in(config: Json) -> list[str]:
    """An entry is a name, a [name, options] pair or, in OpenCode 2, an object."""
    entries = [*as_list(config.get("plugin")), *as_list(config.get("plugins"))]
    return [as_text(next(iter(as_list(entry)), None) or dig(entry, "package") or entry) for entry in entries]


def _texts(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    if not is_off(as_object(value)):
        for name, child in (*as_object(value).items(), *enumerate(as_list(value))):
            yield from _texts(child, f"{key}.{name}".lstrip("."))
        yield key, as_text(value)


def _absent(path: str, folder: Path) -> bool:
    return not os.path.exists(folder / os.path.expanduser(path))  # noqa: PTH110, PTH111  (pathlib raises on odd paths)


def _substitutions(layer: Layer) -> Iterator[tuple[str, str, str]]:
    for key, text in _texts(layer.config):
        for kind, name in REFERENCE.findall(files.expanded(text) if text.startswith("{file:") else text):
            if kind == "env" and not os.environ.get(name):
                yield key, f"the variable {name}, which is not set", f"export {name}"
            elif kind == "file" and _absent(name, layer.folder):
                yield key, f"the file {name}, which does not exist", "create it"


def _paths(layer: Layer) -> Iterator[tuple[str, str, str]]:
    for plugin in plugins_in(layer.config):
        path = unquote(plugin.removeprefix("file://"))
        if path.startswith((".", "/", "~")) and _absent(path, layer.folder):
            yield "plugin", f"{path}, which does not exist", "restore it"
    for path in map(as_text, as_list(layer.config.get("instructions"))):
        # A relative path in the global config applies to whichever projects have such a file.
        checkable = not re.search(r"[*?\[{]|://", path) and (path.startswith(("/", "~")) or not layer.is_global)
        if checkable and _absent(path, layer.folder) and _absent(path, layer.folder.parent):
            yield "instructions", f"{path}, which does not exist", "restore it"


def _programs(layer: Layer) -> Iterator[tuple[str, str, str]]:
    servers = as_object(layer.config.get("mcp")) | as_object(dig(layer.config, "mcp.servers"))
    for name, server in servers.items():
        program = files.expanded(next(iter(as_list(dig(server, "command"))), ""))
        if program and not is_off(as_object(server)) and not shutil.which(program) and _absent(program, layer.folder):
            yield f"mcp.{name}", f"the program {program}, which is not on PATH", "install it"


def _agents(layer: Layer, known: Collection[str]) -> Iterator[tuple[str, str, str]]:
    commands = as_object(layer.config.get("command"))
    named = {f"command.{name}.agent": dig(command, "agent") for name, command in commands.items()}
    for key, agent in (named | {"default_agent": layer.config.get("default_agent")}).items():
        if as_text(agent) and agent not in known:
            yield key, f"the agent `{agent}`, which is not defined", "define it"


def _models(layers: Layers, registry: Registry) -> Iterator[Finding]:
    config = layers.combined()
    for who, (provider, model) in layers.pinned_models().items():
        entries = provider_entries(config, provider)
        declared = any(model in as_object(dig(entry, "models")) for entry in entries)
        listed = registry.catalog.models(provider)
        checkable = listed or provider not in registry.catalog.providers
        if checkable and not declared and model not in listed:
            problem = f"{who} names {provider}/{model}, which neither the catalogue nor OpenCode's config lists"
            yield Finding("references", problem, f"correct it, or declare it under provider.{provider}.models")


def _plugin() -> Iterator[Finding]:
    written = read_record().files
    current = {portable_name(file): fingerprint(text) for file, text in plugin_files().items()}
    del current[portable_name(installation.copy_file())]  # it differs with `--config`
    if current.keys() & written.keys() and not current.items() <= written.items():
        yield Finding(
            "references", "the plugin is from another version of tokenweir", "run `tokenweir setup`", fails=False
        )
