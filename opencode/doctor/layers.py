"""Every piece of config that OpenCode would load in a folder, each with where it came from."""

import os
import re
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from ...config.jsonc import read_jsonc, read_text, value_of
from ...config.schema import merged
from ...core.errors import ConfigError
from ...core.jsonio import Json, as_object, as_text
from ..wiring import files

_FRONT_MATTER = re.compile(r"\A\ufeff?---\s*?\n(.*?)^---", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Finding:
    """A problem that one check found, and what to do about it."""

    check: str
    problem: str
    fix: str = ""
    fails: bool = True  # if not, it is only a note


@dataclass(frozen=True, slots=True)
class Layer:
    """One source of OpenCode's config, such as a file or a variable."""

    source: str
    folder: Path  # what its relative paths start from
    config: Json
    is_global: bool = False


class Layers(list[Layer]):
    """All sources of OpenCode's config, the weakest first."""

    def combined(self) -> Json:
        empty: Json = {}
        return reduce(merged, (layer.config for layer in self), empty)

    def agents(self) -> dict[str, Json]:
        config = self.combined()
        both = merged(as_object(config.get("agent")), as_object(config.get("agents")))
        return {name: as_object(agent) for name, agent in both.items()}

    def pinned_models(self) -> dict[str, tuple[str, str]]:
        """The provider and model that each setting names."""
        config = self.combined()
        pins = {f"`{key}`": config.get(key) for key in ("model", "small_model")}
        pins |= {f"agent `{name}`": agent.get("model") for name, agent in self.agents().items() if not is_off(agent)}
        named = {who: files.expanded(as_text(model)).partition("#")[0].partition("/") for who, model in pins.items()}
        return {who: (provider, model) for who, (provider, _, model) in named.items() if model}


def is_off(entry: Json) -> bool:
    return bool(entry.get("disable") or entry.get("disabled")) or entry.get("enabled") is False


def read_layers(cwd: Path) -> Layers:
    layers = Layers(_from_file(file, is_global=True) for file in files.global_files() if file.is_file())
    layers += map(_from_file, [*files.named_files(), *files.project_files(cwd), *files.extra_files()])
    in_project = (parent / ".opencode" for parent in (*reversed(cwd.parents), cwd))
    for folder in dict.fromkeys([files.config_dir(), *in_project, *files.extra_folders()]):
        layers += (_from_agent(file, home) for home in folder.glob("agent*") for file in _markdown_in(home))
    content = os.environ.get("OPENCODE_CONFIG_CONTENT")
    if content:
        layers.append(Layer("OPENCODE_CONFIG_CONTENT", cwd, as_object(value_of(content, "OPENCODE_CONFIG_CONTENT"))))
    return layers


def _from_file(file: Path, is_global: bool = False) -> Layer:
    return Layer(str(file), file.parent, as_object(read_jsonc(file)), is_global)


def _markdown_in(folder: Path) -> list[Path]:
    if folder.name in ("agent", "agents"):
        return sorted(folder.rglob("*.md"))
    return []


def _from_agent(file: Path, home: Path) -> Layer:
    front = _FRONT_MATTER.match(read_text(file))
    # OpenCode forgives a colon in an unquoted description, and no check reads the description.
    text = re.sub(r"(?m)^description:.*\n(?:[ \t].*\n|\r?\n)*", "", front[1]) if front else ""
    yaml: Any = YAML(typ="safe")
    try:
        agent = as_object(yaml.load(text))
    except (YAMLError, ValueError):
        raise ConfigError(f"{file}: what stands between the `---` lines is not valid YAML") from None
    return Layer(str(file), file.parent, {"agent": {file.relative_to(home).with_suffix("").as_posix(): agent}})
