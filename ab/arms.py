"""Arms: the sets of settings that are compared. Each is laid over the user's own settings."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..config.files import expanded, read_yaml
from ..config.loading import Sources
from ..config.schema import merged, validated
from ..config.settings import Settings
from ..core.errors import ConfigError
from ..core.jsonio import Json
from ..profiles.route import Route

MODES = ("off", "balanced", "lean")
DEFAULT_ARMS = ("off", "balanced")
# A run listens only here, keeps to the prices that it began with, and is nobody's news.
_IN_EVERY_ARM: Json = {"host": "127.0.0.1", "offline": True, "events": {"webhooks": []}}


@dataclass(frozen=True)
class Arm:
    """A name, and what the arm changes in the user's settings."""

    name: str
    changes: Json
    mode: str | None = None  # of an arm that is named after a pruning mode

    def sources(self, user: Sources, route: Route | None = None) -> Sources:
        """The user's sources with this arm on top. A mode also outranks the one in the route's own profile."""
        flags = merged(merged(user.flags, self.changes), _IN_EVERY_ARM)
        if self.mode and route and (route.profile.prune.mode or not route.profile.prune.enabled):
            profile = {"provider": route.provider.id, "model": route.model}
            flags = merged(flags, {"profiles": {route.id: profile | {"prune": {"enabled": True, "mode": self.mode}}}})
        return Sources(user.named_file, flags)


def read_arms(given: Sequence[str]) -> list[Arm]:
    """The arms that `--arm` names, the baseline first. Raises `ConfigError`."""
    arms = [_read_arm(text) for text in given or DEFAULT_ARMS]
    if len(arms) < 2:
        raise ConfigError("--arm: name two or more, the baseline first, such as `--arm off --arm lean`")
    if len({arm.name for arm in arms}) < len(arms):
        arms = [Arm(text, arm.changes, arm.mode) for text, arm in zip(given, arms, strict=True)]
    if len({arm.name for arm in arms}) < len(arms):
        raise ConfigError("--arm: one is named twice; name each arm once")
    return arms


def _read_arm(text: str) -> Arm:
    mode = text.strip().lower()
    if mode in MODES:
        return Arm(mode, {"prune": {"mode": mode}}, mode)
    file = expanded(text)
    if not file.is_file():
        raise ConfigError(f"--arm: `{text}` is neither a settings file nor one of: {', '.join(MODES)}")
    changes = validated(Settings, read_yaml(file), str(file)).model_dump(exclude_unset=True)
    return Arm(file.stem, changes)
