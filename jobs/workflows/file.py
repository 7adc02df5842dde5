"""A workflow file, in YAML or JSON. Reading one needs no engine."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, field_serializer

from ...config.files import read_data
from ...config.schema import validated
from ...config.spend import Amount
from ...core.errors import ConfigError
from ..schedules.times import read_length
from .graph import Graph

LARGEST_FILE = 1_000_000  # bytes
TIME_LIMIT = "2h"


def seconds_in(length: str) -> float:
    return read_length(length, "time_limit")


def _length(given: str) -> str:
    try:
        seconds_in(given)
    except ConfigError as error:
        raise ValueError(str(error).removeprefix("time_limit").lstrip(": ")) from None
    return given


class WorkflowFile(Graph):
    """The steps, and what a calling session would otherwise supply."""

    agent: str | None = None  # whose permissions bind every step; OpenCode's default if None
    model: str | None = None
    time_limit: Annotated[str, AfterValidator(_length)] = TIME_LIMIT
    cap: Amount = 5.0

    @field_serializer("cap")
    def _as_typed(self, cap: float | None) -> float | str:
        """The engine would read a null as the default."""
        if cap is None:
            return "off"
        return cap


def read_workflow(path: Path) -> WorkflowFile:
    """Raises `ConfigError`, naming the file and the cause. A workflow with no name takes the file's."""
    if path.is_file() and path.stat().st_size > LARGEST_FILE:
        raise ConfigError(f"{path}: too large; a workflow file may have {LARGEST_FILE:,} bytes")
    workflow = validated(WorkflowFile, read_data(path), str(path))
    if "name" in workflow.model_fields_set:
        return workflow
    return workflow.model_copy(update={"name": path.stem[:80]})
