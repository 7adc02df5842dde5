"""The `spend` setting: caps in US dollars, overall or on a provider or a profile."""

import re
import unicodedata
from typing import Annotated, Literal

from pydantic import BeforeValidator

from .schema import Section

Period = Literal["session", "day", "month"]
PERIODS: tuple[Period, ...] = ("session", "day", "month")

# A comma is taken only between thousands, so that the 5,50 of some countries never reads as 550.
_AMOUNT = re.compile(r"(?:us\$|usd|\$)? ?([1-9]\d{0,2}(?:,\d{3}){1,3}|\d{0,12})(\.\d*)? ?(?:\$|usd)?")


def read_amount(given: object) -> float | None:
    """Dollars as people type them, or None for `off`. Raises `ValueError` for anything else."""
    if isinstance(given, float):
        given = f"{given:.12f}"
    text = unicodedata.normalize("NFKC", str(given)).strip().lower()
    if given is None or text == "off":
        return None
    match = _AMOUNT.fullmatch(text)
    if match is None or not re.search(r"\d", text):
        raise ValueError("write US dollars, 0 or more, such as 5 or $2.50; or `off` for no cap")
    return float(match[1].replace(",", "") + (match[2] or ""))


Amount = Annotated[float | None, BeforeValidator(read_amount)]


class Spend(Section):
    """The most that may be spent in each period. None is no cap, and 0 allows no paid request."""

    session: Amount = None
    day: Amount = None
    month: Amount = None

    def by_period(self) -> dict[Period, float]:
        """The caps that are set."""
        return {period: getattr(self, period) for period in PERIODS if getattr(self, period) is not None}
