"""Reads what is left of each allowance from a reply's headers, as profiles/data/quota.yml describes them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import parse_qsl

from ...core.jsonio import Json
from ...store.quota import Reading
from ..errors.times import LONGEST_WAIT, Clock, seconds_in

_AMOUNT = re.compile(r"\d{1,15}(\.\d{1,20})?")
_CLOCKS_DIFFER = 5  # seconds


@dataclass(frozen=True)
class Allowance:
    """One row of the table, whose head explains the fields."""

    name: str
    unit: str
    headers: str = ""
    limit: str = ""
    remaining: str = ""
    reset: str = ""
    providers: tuple[str, ...] = ()
    refills: str = "steadily"
    period: float | None = None
    takes: str = "one"
    rounded_to: float = 0
    counts_used: bool = False
    waived_by: tuple[str, ...] = ()

    @cached_property
    def places(self) -> dict[str, tuple[str, str]]:
        """For the limit, what remains and the reset: the header, and the field in it if it has several."""
        places: dict[str, tuple[str, str]] = {}
        for part, own in {"limit": self.limit, "remaining": self.remaining, "reset": self.reset}.items():
            header, _, field = (own or self.headers.format(part)).partition("#")
            places[part] = (header, field)
        return places

    def value(self, part: str, headers: Mapping[str, str]) -> str:
        """The text of one part, or an empty one. Of a repeated header, the first line counts."""
        header, field = self.places[part]
        text = headers.get(header, "").partition("\n")[0][:200].strip()
        if field:
            return dict(parse_qsl(text)).get(field, "")
        return text


class QuotaHeaders:
    """The table of allowances, arranged so that a reply with none of their headers costs one set operation."""

    def __init__(self, table: Json) -> None:
        self._by_header: dict[str, list[Allowance]] = {}
        for row in table["allowances"]:
            allowance = Allowance(**row)
            header, _ = allowance.places["remaining"]
            self._by_header.setdefault(header, []).append(allowance)

    def read(self, provider: str, headers: Mapping[str, str], now: float) -> list[Reading]:
        """A reading for each allowance whose headers make sense. Names in `headers` are in lower case."""
        present = self._by_header.keys() & headers.keys()
        if not present:
            return []
        clock = _providers_clock(headers, now)
        readings: list[Reading] = []
        for header in sorted(present):
            fitting = (row for row in self._by_header[header] if not row.providers or provider in row.providers)
            allowance = next(fitting, None)
            reading = allowance and _read(allowance, headers, now, clock)
            if reading:
                readings.append(reading)
        return readings


def _providers_clock(headers: Mapping[str, str], now: float) -> Clock:
    """A reset that is a date is by the provider's clock, from which this machine's may be minutes off."""
    date = headers.get("date")
    if date:
        ahead = seconds_in(date[:80], Clock(now))
        if abs(ahead) > _CLOCKS_DIFFER:
            return Clock(now + ahead)
    return Clock(now)


def _amounts(allowance: Allowance, headers: Mapping[str, str]) -> tuple[float, float | None] | None:
    """What remains, and the limit if a believable one is stated."""
    remaining = _amount(allowance.value("remaining", headers))
    limit = _amount(allowance.value("limit", headers))
    if allowance.unit == "percent":
        limit = 100
    if remaining is None or limit == 0:
        return None
    if limit and allowance.counts_used:
        remaining = max(0, limit - remaining)
    if limit and remaining > limit:
        limit = None
    return remaining, limit


def _read(allowance: Allowance, headers: Mapping[str, str], now: float, clock: Clock) -> Reading | None:
    amounts = _amounts(allowance, headers)
    if amounts is None:
        return None
    remaining, limit = amounts

    is_steady = allowance.refills == "steadily"
    wait = seconds_in(allowance.value("reset", headers), clock)
    if not 0 < wait <= LONGEST_WAIT:
        if allowance.period is None:
            return None
        # With no end stated, a steady refill is the guess that holds a route back least.
        is_steady = True
        wait = allowance.period
        if limit:
            wait *= 1 - remaining / limit

    takes = allowance.takes
    if any(headers.get(name, "").lower() == "true" for name in allowance.waived_by):
        takes = "nothing"
    return Reading(
        allowance.name, allowance.unit, limit, remaining, now, now + wait, is_steady, takes, allowance.rounded_to
    )


def _amount(text: str) -> float | None:
    """None for anything but a plain number. Gateways send -1 for a limit that they do not keep."""
    if not _AMOUNT.fullmatch(text):
        return None
    return float(text)
