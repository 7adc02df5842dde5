"""How to start the installed OpenCode so that it reads a config of ours, with none of its files changed."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ..config.jsonc import value_of
from ..config.schema import merged
from ..core.errors import TokenweirError
from ..core.jsonio import Json, as_list, as_object
from .wiring import files
from .wiring.addresses import PLUGIN_NAME
from .wiring.plan import PLUGIN_FOLDER, Wiring
from .wiring.tui_config import tui_variables

CONTENT = "OPENCODE_CONFIG_CONTENT"
_VERSION_PATIENCE = 30  # seconds
_TAKE_A_VALUE = (
    *("--log-level", "--completions", "--prompt", "--session", "-s", "--server"),
    *("--model", "-m", "--agent", "--port", "--hostname", "--mdns-domain", "--cors"),
)
# OpenCode 2's commands that call no model. They may start its background service, which would keep our config for good.
_HOUSEKEEPING = (
    *("upgrade", "update", "uninstall", "debug", "auth", "mcp", "plugin"),
    *("stats", "session", "service", "reload", "pair"),
)
_SERVERS = ("serve", "acp")
_HEADLESS = ("run", "web", "github", *_SERVERS)
_ATTACH_FLAGS = ("--server", "--attach")
# Before it loads any plugin, OpenCode 1 installs a library, and with no network retries for over a minute.
_IMPATIENT_NPM = {"npm_config_fetch_retries": "0", "npm_config_fetch_timeout": "10000"}


@dataclass(frozen=True)
class Launch:
    """An installed OpenCode, its major version, and the arguments that the user gave it."""

    program: str
    version: int
    arguments: list[str]

    @property
    def why_not_routed(self) -> str | None:
        flags = {argument.partition("=")[0] for argument in self._own_arguments}
        if flags.intersection(_ATTACH_FLAGS) or self._words[:1] == ["attach"]:
            return "the OpenCode server that it joins has its own config"
        if self.version > 1 and self._words and self._words[0] in _HOUSEKEEPING:
            return f"`opencode {self._words[0]}` calls no model"
        return None

    @property
    def directory(self) -> Path:
        """The project's folder: the working directory, unless an argument names another."""
        arguments = [part for argument in self._own_arguments for part in argument.split("=", 1)]
        named: list[str] = []
        if "--dir" in arguments:
            named = arguments[arguments.index("--dir") + 1 :]
        elif not self.is_headless:
            named = self._words
        if named and os.path.isdir(named[0]):  # noqa: PTH112  (any text)
            return Path(named[0]).resolve()
        return Path.cwd()

    @property
    def needs_default_model(self) -> bool:
        """Whether OpenCode 1 may choose a model by its config. The TUI has a rule of its own."""
        names_one = any(argument.partition("=")[0] in ("-m", "--model") for argument in self._own_arguments)
        return self.version == 1 and self.is_headless and not names_one

    def command(self) -> list[str]:
        """The command line to run. OpenCode 2 gets its own server: its background service would ignore our config."""
        own = self._own_arguments
        is_server = bool(self._words) and self._words[0] in _SERVERS
        shares_service = self.version > 1 and not is_server and "--standalone" not in own
        if shares_service:
            return [self.program, *own, "--standalone", *self.arguments[len(own) :]]
        return [self.program, *self.arguments]

    def variables(self, wiring: Wiring, origin: str, user_config: Json) -> dict[str, str]:
        """The environment variables that carry our config and our plugin to OpenCode."""
        given = _environment_content()
        ours = wiring.as_config()
        # Ours is a document of its own, so OpenCode 2's format is needed only where the variable already uses it.
        native = {
            name: entry
            for name, entry in ours.pop("providers", {}).items()
            if name in as_object(given.get("providers"))
        }
        if native:
            ours["providers"] = native
        config = merged(given, ours)
        if wiring.starting_model:  # the plugin would choose the same, but `--pure` loads none
            config["model"] = wiring.starting_model
        if not _has_plugin(user_config):
            config["plugin"] = [*as_list(given.get("plugin")), PLUGIN_FOLDER.as_uri()]
        variables = {CONTENT: json.dumps(config), "TOKENWEIR_ORIGIN": origin}
        if self.version == 1:
            taken = {name.lower() for name in os.environ}
            npm = {name: value for name, value in _IMPATIENT_NPM.items() if name not in taken}
            variables |= npm | {"TOKENWEIR_STARTUP_VARIABLES": ",".join(npm)}
        if self.version == 1 and not self.is_headless:
            variables |= tui_variables()
        return variables

    @property
    def is_headless(self) -> bool:
        return bool(self._words) and self._words[0] in _HEADLESS

    @property
    def _own_arguments(self) -> list[str]:
        if "--" in self.arguments:
            return self.arguments[: self.arguments.index("--")]
        return self.arguments

    @property
    def _words(self) -> list[str]:
        own = self._own_arguments
        pairs = zip(["", *own], own, strict=False)
        return [word for before, word in pairs if not word.startswith("-") and before not in _TAKE_A_VALUE]


def find_opencode(name: str, arguments: list[str]) -> Launch:
    """Finds the program on PATH, and asks it for its version."""
    program = shutil.which(name)
    if program is None:
        raise TokenweirError(f"cannot find the program `{name}`; install OpenCode, or name it with --opencode")
    try:
        printed = subprocess.run(
            [program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=_VERSION_PATIENCE
        ).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        raise TokenweirError(f"cannot run {program}: {error}") from None
    version = re.search(rb"(\d+)\.\d+\.\d+", printed)
    if version is None:
        raise TokenweirError(f"`{program} --version` printed no version; check that it is OpenCode and that it runs")
    return Launch(program, max(1, int(version[1])), arguments)


def user_config() -> Json:
    """The global files, then what the environment adds."""
    found = [*files.global_files(), *files.named_files(), *files.extra_files()]
    return merged(files.read_merged(found), _environment_content())


def _environment_content() -> Json:
    return as_object(value_of(os.environ.get(CONTENT, ""), CONTENT))


def _has_plugin(config: Json) -> bool:
    """Whether the config already lists our plugin, or the copy that `setup` made."""
    listed = json.dumps([config.get("plugin"), config.get("plugins")])
    return PLUGIN_FOLDER.as_uri() in listed or json.dumps(PLUGIN_NAME) in listed
