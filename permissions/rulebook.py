"""The shell rules that OpenCode would apply to a call: global, then the project's, then the agent's."""

from pathlib import Path

from ..config.jsonc import value_of
from ..core.jsonio import Json, as_object
from ..opencode.doctor.layers import Layer, Layers, read_layers
from ..opencode.wiring.shell_rules import ShellRule, effect_on, shell_rules_in
from .history import ShellCall


class Rulebook:
    """Judges commands by today's config files, with `global_texts` standing in for the global ones."""

    def __init__(self, global_texts: dict[Path, str]) -> None:
        self._global = [
            Layer(str(file), file.parent, as_object(value_of(text, file))) for file, text in global_texts.items()
        ]
        self._rules: dict[tuple[int, str, str], list[ShellRule]] = {}

    def rules_for(self, call: ShellCall) -> list[ShellRule]:
        key = (call.version, call.folder, call.agent)
        if key not in self._rules:
            self._rules[key] = self._read(call)
        return self._rules[key]

    def effects(self, call: ShellCall, commands: list[str]) -> list[str]:
        rules = self.rules_for(call)
        return [effect_on(command, rules) for command in commands]

    def asks_by_default(self, call: ShellCall) -> bool:
        """If a project or an agent allows or denies by default, global rules make no difference there."""
        defaults = [rule.effect for rule in self.rules_for(call) if rule.is_catch_all]
        return defaults[-1:] == ["ask"]

    def _read(self, call: ShellCall) -> list[ShellRule]:
        others = [layer for layer in read_layers(Path(call.folder).absolute()) if not layer.is_global]
        layers = Layers([*self._global, *others])
        configs = [layer.config for layer in layers]
        if call.version == 1:  # it merges the files key by key, where version 2 joins their rules end to end
            configs = [layers.combined()]
        agents: list[Json] = []
        for config in configs:
            agents += (as_object(as_object(config.get(key)).get(call.agent)) for key in ("agent", "agents"))
        return [rule for config in (*configs, *agents) for rule in shell_rules_in(config, call.version)]
