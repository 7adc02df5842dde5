"""When a cron expression fires in a time zone. It reads no clock.

croniter is asked only about the clock on the wall. What summer time does to that is decided here, as cron decides it:
a skipped time fires when the clock jumps, and a repeated one fires once, unless the expression is for every hour.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

from croniter import CroniterBadDateError, CroniterError, croniter

from ...core.durations import DAY, HOUR, MINUTE
from ...core.errors import ConfigError
from .times import zone_named

PRESETS = {
    "hourly": "0 * * * *",
    "daily": "0 9 * * *",
    "nightly": "0 3 * * *",
    "weekdays": "0 9 * * 1-5",
    "weekly": "0 9 * * 1",
    "monthly": "0 9 1 * *",
}
# With an @, they mean what they mean in a crontab.
_CRONTAB_NAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
SHORTEST_GAP = 5 * MINUTE
LONGEST_EXPRESSION = 400
_FIELDS = 5
_LONGEST_JUMP = 3 * HOUR
_RANDOM_VALUE = re.compile(r"\b[hr]\b")  # croniter would choose afresh at each reading
_A_MIDNIGHT = datetime(2000, 1, 1)


@dataclass(frozen=True, slots=True)
class Cron:
    """Five fields, and the zone whose clock they are read on."""

    expression: str
    zone: ZoneInfo

    def next_after(self, moment: float) -> float:
        """The first firing later than `moment`. Both are Unix times."""
        earliest = float("inf")
        for wall in _wall_times(self.expression, self._earliest_wall_time(moment)):
            moments = self._moments_of(wall)
            if moments[0] >= earliest:
                break
            earliest = min([earliest, *(each for each in moments if each > moment)])
        return earliest

    def upcoming(self, moment: float, count: int) -> list[float]:
        firings: list[float] = []
        for _ in range(count):
            moment = self.next_after(moment)
            firings.append(moment)
        return firings

    def _earliest_wall_time(self, moment: float) -> datetime:
        """The least that the clock will show from now on, which is less than now if it is about to go back."""
        now = datetime.fromtimestamp(moment, self.zone).replace(tzinfo=None)
        soon = datetime.fromtimestamp(moment + _LONGEST_JUMP, self.zone).replace(tzinfo=None)
        return min(now, soon - timedelta(seconds=_LONGEST_JUMP))

    def _moments_of(self, wall: datetime) -> list[float]:
        first, second = (wall.replace(tzinfo=self.zone, fold=fold).timestamp() for fold in (0, 1))
        if first > second:  # the clock skips it
            return [self._end_of_gap(wall)]
        if first < second and self.expression.split()[1] in ("*", "*/1", "0-23"):
            return [first, second]
        return [first]

    def _end_of_gap(self, wall: datetime) -> float:
        local = wall.replace(tzinfo=self.zone)
        while local.astimezone(UTC).astimezone(self.zone) != local:
            local += timedelta(minutes=1)
        return local.timestamp()


def read_cron(text: str, zone: str, now: float) -> Cron:
    """Reads an expression or a preset, and refuses one that would fire never, or too often."""
    if len(text) > LONGEST_EXPRESSION:
        raise ConfigError(f"a cron expression has at most {LONGEST_EXPRESSION} characters")
    written = " ".join(text.lower().split())
    expression = PRESETS.get(written) or _CRONTAB_NAMES.get(written, written)
    if len(expression.split()) != _FIELDS or _RANDOM_VALUE.search(expression):
        raise ConfigError(
            f'{text!r} is no schedule. Give minute, hour, day, month and weekday, as in "0 9 * * 1-5", '
            f"or one of {', '.join(PRESETS)}"
        )
    cron = Cron(expression, zone_named(zone))
    try:
        cron.next_after(now)
    except CroniterBadDateError:
        raise ConfigError(f"{text!r} never fires: no such date exists; check the day and the month") from None
    except CroniterError as error:
        raise ConfigError(f"{text!r} is no cron expression: {error}") from None
    if _shortest_gap(expression) < SHORTEST_GAP:
        raise ConfigError(f"{text!r} fires too often: leave {SHORTEST_GAP // MINUTE} minutes or more between firings")
    return cron


def _wall_times(expression: str, after: datetime) -> Iterator[datetime]:
    times = croniter(expression, after)
    while True:
        yield times.get_next(datetime)


def _shortest_gap(expression: str) -> float:
    """Between the firings of a day, and from its last to the next day's first."""
    minutes, hours, *_ = expression.split()
    times = _wall_times(f"{minutes} {hours} * * *", _A_MIDNIGHT)
    shortest = float(DAY)
    for earlier, later in pairwise(islice(times, DAY // SHORTEST_GAP + 2)):
        shortest = min(shortest, (later - earlier).total_seconds())
        if later - _A_MIDNIGHT > timedelta(days=2):
            break
    return shortest
