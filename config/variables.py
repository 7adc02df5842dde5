"""The settings that TOKENWEIR_* variables give."""

import os
from typing import Any, cast, get_origin

from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

from ..core.errors import ConfigError
from .schema import Section
from .settings import Settings


def _refuse_single_underscores() -> None:
    """Refuse a variable that nests keys with one `_`.

    Other unknown variables may be the plugin's or a container's, but this one would be a setting lost.
    """
    for name, setting in Settings.model_fields.items():
        if not isinstance(setting.default, Section):
            continue
        start = f"TOKENWEIR_{name.upper()}_"
        for variable in os.environ:
            if variable.startswith(start) and not variable.startswith(f"{start}_"):
                raise ConfigError(f"{variable}: keys nest with `__`; write {start}_{variable.removeprefix(start)}")


class _Variables(EnvSettingsSource):
    """Takes a list as JSON or, as the file does, as plain text."""

    def decode_complex_value(self, field_name: str, field: FieldInfo, value: Any) -> Any:
        is_list = get_origin(getattr(field, "annotation", None)) is list  # a key of a mapping has no field
        if is_list and not value.lstrip().startswith("["):
            return value
        return super().decode_complex_value(field_name, field, value)


def settings_in_variables() -> dict[str, Any]:
    _refuse_single_underscores()
    source = _Variables(
        cast(type[BaseSettings], Settings),
        case_sensitive=False,
        env_prefix="TOKENWEIR_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
    )
    try:
        return source()
    except SettingsError as error:
        raise ConfigError(f"TOKENWEIR_* variables: {error}; write JSON, or nest keys with `__`") from None
