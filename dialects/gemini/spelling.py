"""Google takes each key in camelCase or snake_case, and its own SDK mixes both in one request."""

import re
from functools import lru_cache
from typing import Any

from ...core.jsonio import Json, as_object


@lru_cache(maxsize=256)
def snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def camel_case(name: str) -> str:
    return re.sub("_([a-z])", lambda start: start[1].upper(), name)


def key_in(holder: Json, name: str) -> str:
    """A camelCase name as `holder` spells it, or as it is if `holder` lacks it."""
    if name not in holder and snake_case(name) in holder:
        return snake_case(name)
    return name


def value_in(holder: object, name: str) -> Any:
    found = as_object(holder)
    return found.get(key_in(found, name))


def path_in(holder: Json, path: str) -> str:
    """A dotted path as `holder` spells it."""
    keys: list[str] = []
    for name in path.split("."):
        keys.append(key_in(holder, name))
        holder = as_object(holder.get(keys[-1]))
    return ".".join(keys)
