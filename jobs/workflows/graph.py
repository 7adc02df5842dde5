"""The steps of a workflow and their dependencies, checked before anything runs."""

import difflib
import graphlib
import re
from collections.abc import Collection
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from ...config.schema import Name, Section, listed

MOST_STEPS = 100
MOST_AT_ONCE = 16
LONGEST_PROMPT = 50_000
_ID = re.compile(r"\w[\w.-]{0,63}")


def _plain_id(given: str) -> str:
    if not _ID.fullmatch(given):
        raise ValueError("use up to 64 letters, digits, dots, dashes and underscores")
    return given


def _one_or_many(given: object) -> object:
    if isinstance(given, int):
        return [given]
    return listed(given)


class Step(Section):
    """One piece of work for one subagent."""

    id: Annotated[Name, AfterValidator(_plain_id)]
    prompt: str = Field(min_length=1, max_length=LONGEST_PROMPT)
    needs: Annotated[list[Name], BeforeValidator(_one_or_many)] = Field([], max_length=MOST_STEPS)
    agent: str | None = None
    writes: bool | None = None  # None leaves it to the agent's permissions


class Graph(Section):
    """What the `workflow` tool takes, and the heart of a workflow file."""

    name: str = Field("workflow", min_length=1, max_length=80, pattern=r"^[^\x00-\x1f]*$")
    parallel: int = Field(4, ge=1, le=MOST_AT_ONCE)
    steps: list[Step]

    @field_validator("steps", mode="before")
    @classmethod
    def _not_too_many(cls, given: list[object] | object) -> object:
        if isinstance(given, list) and len(given) > MOST_STEPS:  # pyright: ignore[reportUnknownArgumentType]
            raise ValueError(f"too many steps; a workflow may have {MOST_STEPS}")
        return given  # pyright: ignore[reportUnknownVariableType]

    @field_validator("steps")
    @classmethod
    def _can_all_run(cls, steps: list[Step]) -> list[Step]:
        if not steps:
            raise ValueError("add at least one step")
        needs: dict[str, list[str]] = {}
        for step in steps:
            if step.id in needs:
                raise ValueError(f"two steps have the id `{step.id}`; rename one")
            needs[step.id] = step.needs
        _refuse_unknown(needs)
        _refuse_cycle(needs)
        return steps


def choices(unknown: str, known: Collection[str]) -> str:
    """What to write in place of an unknown name."""
    close = difflib.get_close_matches(unknown, list(known), 1)
    if close:
        return f"did you mean `{close[0]}`?"
    return f"use one of: {', '.join(known)}"


def _refuse_unknown(needs: dict[str, list[str]]) -> None:
    for step, needed in needs.items():
        for other in needed:
            if other not in needs:
                raise ValueError(f"`{step}` needs the unknown step `{other}`; {choices(other, needs)}")


def _refuse_cycle(needs: dict[str, list[str]]) -> None:
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        cycle = " needs ".join(f"`{step}`" for step in reversed(error.args[1]))
        raise ValueError(f"a cycle, so none of these could start: {cycle}") from None
