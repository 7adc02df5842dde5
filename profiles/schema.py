"""The shape of a profile, and of a retention entry."""

import re
from datetime import date
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from ..config.keep import KeepPatterns
from ..config.quirks import Quirks
from ..config.schema import DialectName, Folded, Level, Name, Retention, Section, Words
from ..config.settings import PruneMode
from ..config.spend import Spend


def _as_written(value: object) -> object:
    return value.isoformat() if isinstance(value, date) else value


def _as_host(value: object) -> object:
    return {"provider": value} if isinstance(value, str) else value


def _year_first(value: str) -> str:
    if not re.fullmatch(r"\d{4}-(0[1-9]|1[0-2])(-\d\d)?", value):
        raise ValueError("write the year first, such as 2026-11-04 or 2026-11")
    return value


Dated = Annotated[str, AfterValidator(_year_first), BeforeValidator(_as_written)]


class Limits(Section):
    """A model's limits, in tokens."""

    context: PositiveInt | None = None
    input: PositiveInt | None = None
    output: PositiveInt | None = None
    tokens_per_minute: PositiveInt | None = None


class Supports(Section):
    """What a model can do. None leaves it to the catalogue."""

    tool_call: bool | None = None
    attachment: bool | None = None
    temperature: bool | None = None
    reasoning: bool | None = None
    structured_output: bool | None = None


class EffortSettings(Section):
    """A model's levels of reasoning effort."""

    levels: list[Level] | None = None
    default: Level | None = None
    reserve_share: Annotated[float, Field(ge=0, lt=1)] | None = None


class Prices(Section):
    """US dollars per million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None


class Tier(Prices):
    """The prices of a whole request whose input is `above` so many tokens."""

    above: PositiveInt


class Cost(Prices):
    """A model's prices, and those that replace them for long requests."""

    tiers: tuple[Tier, ...] = ()


class ProfilePrune(Section):
    """How one model's requests are pruned."""

    enabled: bool = True
    mode: PruneMode | None = None
    keep: KeepPatterns = []  # besides those in the settings
    fold: bool | None = None
    tools: bool | None = None
    keep_recent_tool_calls: NonNegativeInt = 0
    keep_recent_turns: NonNegativeInt = 0
    keep_user_messages: bool = True  # read from kit profiles; user messages are always kept


class Host(Section):
    """Another provider of the same model, and its name there."""

    provider: Name
    model: str | None = None


class Profile(Section):
    """What a person has stated about one model at one provider. The catalogue supplies the rest."""

    provider: Name
    model: Annotated[str, Field(min_length=1)]
    id: str | None = None
    title: str | None = None
    family: str | None = None
    verified: Dated | None = None
    notes: str | None = None
    dialect: DialectName | None = None
    hosts: list[Annotated[Host, BeforeValidator(_as_host)]] = []
    retention: Retention | None = None
    limits: Limits = Limits()
    cost: Cost | None = None
    spend: Spend = Spend()
    supports: Supports = Supports()
    effort: EffortSettings = EffortSettings()
    roles: dict[Name, Level | None] | None = None
    budgets: dict[Name, PositiveInt] = {}
    prune: ProfilePrune = ProfilePrune()
    fallback: Words | None = None
    passthrough: bool = False
    quirks: Quirks = Quirks()


class Terms(Section):
    """What a provider may do with a prompt."""

    provider: Name
    retention: Retention
    models: Words = ["*"]
    paid_only: bool = False
    basis: Annotated[Literal["stated", "inferred"], Folded] = "stated"
    source: str | None = None
    date: Dated | None = None
    note: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _class_is_retention(cls, given: dict[str, object]) -> object:
        if type(given) is not dict:
            return given
        return {"retention" if str(key).lower() == "class" else key: value for key, value in given.items()}
