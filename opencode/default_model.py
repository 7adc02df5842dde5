"""Keeps the model that OpenCode 1 chooses by itself, which routing a provider could change.

Outside the TUI, with no `model` and none picked before, it takes the first provider that has an entry in the config,
or the first of all if none has. Zen comes before custom providers, so an entry for it would take a local model's place.
"""

from contextlib import suppress

from ..config.errors import ConfigError
from ..config.jsonc import read_jsonc
from ..dialects.jsonio import Json, as_object, dig, objects
from . import files
from .wiring import OWN_PROVIDER, provider_entry

WOULD_CHANGE = "routing it could make it OpenCode's default; set `model` in OpenCode's config, or pick one with /models"


def rivals(config: Json, usable: list[str], has_remote_config: bool) -> list[str]:
    """The providers that must not gain an entry."""
    if listed := as_object(config.get("provider")):
        return [name for name in usable if name not in listed]
    return [*usable, OWN_PROVIDER] if has_remote_config else []


def placeholders(config: Json, left_alone: list[str]) -> list[str]:
    """Those that need an empty entry, to stay in the running once others have one."""
    return [name for name in left_alone if not provider_entry(config, name)]


def chooses_by_itself(config: Json, usable: list[str]) -> bool:
    picked: list[Json] = []
    with suppress(ConfigError):
        picked = objects(dig(read_jsonc(files.picked_models_file()), "recent"))
    return not config.get("model") and not any(model.get("providerID") in usable for model in picked)
