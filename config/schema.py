"""Building blocks for every file that people write by hand."""

import difflib
import re
import unicodedata
from enum import StrEnum
from typing import Annotated, Any, Literal, TypeVar, cast
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_snake
from pydantic_core import ErrorDetails, PydanticCustomError

from ..core.errors import ConfigError


def _folded(value: object) -> object:
    if not isinstance(value, str):
        return value
    return unicodedata.normalize("NFKC", value).strip().lower()


def listed(value: Any) -> Any:
    """A list may be typed as one line of names with commas."""
    if not isinstance(value, str):
        return value
    return [item.strip() for item in value.split(",") if item.strip()]


def _none_if_off(value: object) -> object:
    if _folded(value) in ("off", "0", 0):
        return None
    return value


def _web_address(value: str) -> str:
    address = urlsplit(value)
    if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
        raise ValueError("write a full address, such as http://localhost:11434/v1")
    return value


def _base_url(value: str) -> str:
    address = urlsplit(_web_address(value))
    if address.username or address.query or address.fragment:
        raise ValueError("leave out any login, query or fragment; a key belongs in `api_key_env`")
    return re.sub(
        r"/(chat/completions|responses|messages|models/[^/]+:(streamG|g)enerateContent)$",
        "",
        address.geturl().rstrip("/"),
    )


PROVIDER_ID = r"[a-z0-9][a-z0-9_.-]*"

Folded = BeforeValidator(_folded)
CanBeOff = BeforeValidator(_none_if_off)
Name = Annotated[str, Folded]
Words = Annotated[list[str], BeforeValidator(listed)]
WebAddress = Annotated[str, AfterValidator(_web_address)]
BaseUrl = Annotated[str, AfterValidator(_base_url)]
DialectName = Annotated[Literal["chat", "responses", "messages", "gemini"], Folded]
Retention = Annotated[Literal["local", "zero-retention", "retained", "may-train", "unknown"], Folded]
Level = Annotated[Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"], Folded]
LEVELS: tuple[Level, ...] = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


class Category(StrEnum):
    """A kind of work, for which some models suit better than others."""

    CODING = "coding"
    REASONING = "reasoning"
    SPEED = "speed"
    MULTIMODAL = "multimodal"
    WRITING = "writing"


class Section(BaseModel):
    """A mapping whose keys may be typed in any case style, and whose unknown keys are refused."""

    model_config = ConfigDict(
        frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: object) -> object:
        if isinstance(given, bool | str) and "enabled" in cls.model_fields:  # as in `loops: off`
            return {"enabled": given}
        if given is None:
            return {}
        if not isinstance(given, dict):
            return given
        return cls._by_field_name(cast(dict[object, object], given))

    @classmethod
    def _by_field_name(cls, given: dict[object, object]) -> dict[str, object]:
        fields: dict[str, object] = {}
        for key, value in given.items():
            name = to_snake(str(key).strip())
            if name.startswith("$"):
                continue
            if name not in cls.model_fields:
                fix = _fix_for_unknown(name, list(cls.model_fields))
                raise PydanticCustomError("unknown_key", "unknown key; {fix}", {"key": key, "fix": fix})
            if name in fields:
                raise PydanticCustomError("repeated_key", "set twice; remove one", {"key": key})
            # A key whose entries are all commented out reads as null.
            if value is not None or cls.model_fields[name].default is None:
                fields[name] = value
        return fields


def _fix_for_unknown(name: str, known: list[str]) -> str:
    close = difflib.get_close_matches(name, known, 1)
    if close:
        return f"did you mean `{close[0]}`?"
    return f"use one of: {', '.join(known)}"


Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], given: object, source: str, within: tuple[str, ...] = ()) -> Model:
    """Check `given`, naming the source, the key and the fix of each problem."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise ConfigError("\n".join(f"{source}: {_explain(problem, within)}" for problem in error.errors())) from None


def _explain(problem: ErrorDetails, within: tuple[str, ...]) -> str:
    path = [*within, *problem["loc"], problem.get("ctx", {}).get("key", "")]
    wording = {"missing": "required; add it", "model_type": "should be a mapping of keys to values"}
    message = wording.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    place = ".".join(str(step) for step in path if step != "")
    return f"{place or 'top level'}: {message}"


def merged(base: dict[str, Any], override: dict[str, Any]) -> dict[str, Any]:
    """`override` laid over `base`, mapping by mapping."""
    result = dict(base)
    for key, value in override.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            result[key] = merged(base[key], override[key])
        else:
            result[key] = value
    return result
