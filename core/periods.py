"""Days and months as the user's own calendar has them."""

from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import Literal


@dataclass(frozen=True, slots=True)
class Span:
    """From `start` up to `end`, in Unix seconds."""

    start: float
    end: float


def local_span(unit: Literal["day", "month"], now: float, zone: tzinfo | None = None) -> Span:
    """The day or month that holds `now`, in `zone` or else the system's time zone.

    The sums are done on the calendar, since summer time makes a day of 23 or 25 hours.
    """
    first = datetime.fromtimestamp(now, zone).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    following = first + timedelta(days=1)
    if unit == "month":
        first = first.replace(day=1)
        following = (first + timedelta(days=31)).replace(day=1)
    return Span(first.timestamp(), following.timestamp())
