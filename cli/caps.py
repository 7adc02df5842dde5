"""Spending caps on the command line: their lines in `status`, and the daily cap that `fallback add` offers."""

import typer

from ..config.spend import read_amount
from ..core.durations import duration
from ..core.errors import TokenweirError
from ..core.jsonio import Json
from ..core.money import dollars
from .output import printable

SUGGESTED_DAILY_CAP = "$5"


def show_caps(status: Json) -> None:
    """One line for each cap. A proxy that was started before an upgrade reports none."""
    if status.get("caps"):
        print()
        for cap in status["caps"]:
            print(printable(cap["warning"] or _use_of(cap, status["time"])))


def _use_of(cap: Json, now: float) -> str:
    used = f"The {cap['name']}: {dollars(cap['spent'])} of {dollars(cap['limit'])} spent"
    if cap["resets_at"]:
        return f"{used}; it resets in {duration(cap['resets_at'] - now)}."
    return f"{used} in the latest session that cost money."


def typed_cap(typed: str) -> float | None:
    try:
        return read_amount(typed)
    except ValueError as error:
        raise TokenweirError(f"--daily-cap: {error}") from None


def ask_daily_cap(provider: str) -> float | None:
    """Asks until the answer is an amount, or `off`."""
    question = f"The most to spend at {provider} in a day, or `off` for no cap"
    while True:
        try:
            return read_amount(typer.prompt(question, default=SUGGESTED_DAILY_CAP))
        except ValueError as error:
            print(f"Please {error}.")
        except typer.Abort:
            raise TokenweirError("nothing was changed") from None
