"""Profiles from the package, the user's folders and the config file, each laid over the one before."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from ..config.file_names import as_named, check_name
from ..config.files import read_data
from ..config.jsonc import read_jsonc
from ..config.loading import Sources
from ..config.paths import PACKAGE
from ..config.schema import merged, validated
from ..config.settings import Settings
from ..core.errors import ConfigError
from ..core.jsonio import Json, as_object
from .schema import Profile

INDEX = PACKAGE / "profiles" / "index.json"
NOT_PROFILES = ("index.json", "schema.json")


@dataclass(frozen=True)
class Loaded:
    """A profile, and where it came from."""

    profile: Profile
    source: str
    shipped: bool  # it has a file in the package, and still points at that model
    own_fallback: bool  # the user wrote its chain


def shipped_order() -> list[str]:
    """The ids of the shipped profiles, best first."""
    return as_object(read_jsonc(INDEX))["profiles"]


def load_profiles(settings: Settings, sources: Sources) -> dict[str, Loaded]:
    """Every profile, by id."""
    profiles: dict[str, Loaded] = {}
    for name in shipped_order():
        profile = validated(Profile, read_jsonc(PACKAGE / "profiles" / f"{name}.json"), "tokenweir", ())
        profiles[name] = Loaded(profile, "tokenweir", shipped=True, own_fallback=False)
    for folder in sources.folders:
        for name, given, path in _read_folder(folder):
            name = _shipped_spelling(name, profiles)
            profiles[name] = _laid_over(profiles.get(name), given, str(path))
    for name, given in settings.profiles.items():
        name = _shipped_spelling(name, profiles)
        profiles[name] = _laid_over(profiles.get(name), given, str(sources.file), ("profiles", name))
    return profiles


def _shipped_spelling(name: str, profiles: dict[str, Loaded]) -> str:
    """Shipped ids are in lower case, and a user's profile changes one of them in whichever case it is typed."""
    if name.lower() in profiles:
        return name.lower()
    return name


def _read_folder(folder: Path) -> Iterator[tuple[str, object, Path]]:
    """The id, content and path of each profile file. A file that states no id takes its own name."""
    check_name(folder / "profiles")
    named_in: dict[str, Path] = {}
    for path in profile_files(folder):
        given = read_data(path)
        ids = (value for key, value in as_object(given).items() if key.lower() == "id" and value)
        name = str(next(ids, path.stem)).strip()
        if name in named_in:
            raise ConfigError(f"{path}: id: `{name}` is also the id of {named_in[name]}; change one")
        named_in[name] = path
        yield name, given, path


def _laid_over(below: Loaded | None, given: object, source: str, within: tuple[str, ...] = ()) -> Loaded:
    """A user's profile, over the earlier one of its id. Another model inherits nothing, least of all its terms."""
    if below and isinstance(given, dict):
        given = _with_target(cast(Json, given), below.profile)
    profile = validated(Profile, given, source, within)
    own_fallback = profile.fallback is not None
    if below is None or (profile.provider, profile.model) != (below.profile.provider, below.profile.model):
        return Loaded(profile, source, shipped=False, own_fallback=own_fallback)
    fields = merged(below.profile.model_dump(exclude_unset=True), profile.model_dump(exclude_unset=True))
    profile = validated(Profile, fields, source, within)
    return Loaded(profile, source, below.shipped, below.own_fallback or own_fallback)


def _with_target(given: Json, below: Profile) -> Json:
    """The given fields, with the provider and model of the profile below where they state none."""
    stated = {str(key).lower() for key in given}
    return {key: getattr(below, key) for key in ("provider", "model") if key not in stated} | given


def profile_files(folder: Path) -> list[Path]:
    """The profile files in a config folder. Editors keep their copies in hidden files and folders."""
    home = as_named(folder / "profiles")
    return sorted(
        path
        for path in home.rglob("*")
        if path.suffix.lower() in (".json", ".jsonc", ".yml", ".yaml")
        and path.name.lower() not in NOT_PROFILES
        and not any(name.startswith(".") for name in path.relative_to(home).parts)
    )
