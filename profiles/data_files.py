"""The data files that come with the package."""

from functools import cache
from typing import Any

from ..config.paths import PACKAGE
from ..config.shipped import read_shipped
from ..core.jsonio import Json
from .patterns import matches


@cache
def data(name: str) -> Any:
    """The content of data/NAME.yml, read once."""
    return read_shipped(PACKAGE / "profiles" / "data" / f"{name}.yml")


def presets() -> dict[str, Json]:
    """The built-in providers, by id."""
    return data("providers")


def quirks_for(provider: str, model: str, base_url: str) -> Json:
    """Every matching rule's values, later rules over earlier ones."""
    subjects = {"providers": provider, "models": model.rpartition("/")[2], "urls": base_url}
    found: Json = {}
    for rule in data("quirks"):
        if all(matches(subject, rule[key]) for key, subject in subjects.items() if key in rule):
            found |= rule["set"]
    return found
