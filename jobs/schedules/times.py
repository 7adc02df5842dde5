"""Times as a person types them: a zone, a length such as `1h30m`, or a moment such as `17:30`."""

import os
import re
import time
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ...core.durations import DAY, HOUR, MINUTE
from ...core.errors import ConfigError

FURTHEST = 366 * DAY
_LONGEST_TEXT = 100
_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), MINUTE),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), HOUR),
    **dict.fromkeys(("d", "day", "days"), DAY),
    **dict.fromkeys(("w", "week", "weeks"), 7 * DAY),
}
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) *([a-z]+) *")
_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)")


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ConfigError(f"{name!r} is no time zone. Name one with --tz, such as Europe/Berlin") from None


def local_zone() -> str:
    """The name of this machine's zone. An offset would not do, since it changes with summer time."""
    name = os.environ.get("TZ", "").removeprefix(":") or "/etc/localtime"
    if not name.startswith("/"):
        return name
    linked = re.search(r"/zoneinfo[^/]*/(?:posix/)?(.+)", str(Path(name).resolve()))
    if linked:
        return linked[1]
    if not time.timezone and not time.daylight:
        return "UTC"
    raise ConfigError("this machine's time zone has no name. Give one with --tz, such as Europe/Berlin")


def read_length(text: str, option: str) -> float:
    """The seconds in `90s`, `1h30m` or `2 days`. `option` names it in an error."""
    written = text.strip().lower()
    amounts = _AMOUNT.findall(written[:_LONGEST_TEXT])
    if not amounts or _AMOUNT.sub("", written[:_LONGEST_TEXT]) or any(unit not in _UNITS for _, unit in amounts):
        raise ConfigError(f"{option}: {text[:_LONGEST_TEXT]!r} is no length of time. Write one as 90s, 1h30m or 2d")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in amounts)
    if not 0 < seconds <= FURTHEST:
        raise ConfigError(f"{option} must be more than nothing, and at most a year")
    return seconds


def read_moment(text: str, zone: ZoneInfo, now: float) -> float:
    """The Unix time of an ISO date and time, or of the next `HH:MM`."""
    time_of_day = _TIME_OF_DAY.fullmatch(text.strip())
    if time_of_day:
        today = datetime.fromtimestamp(now, zone)
        local = today.replace(hour=int(time_of_day[1]), minute=int(time_of_day[2]), second=0, microsecond=0)
        if local.timestamp() <= now:
            local += timedelta(days=1)
        return local.timestamp()
    try:
        written = datetime.fromisoformat(text.strip().upper())
        moment = written.replace(tzinfo=written.tzinfo or zone).timestamp()
    except (ValueError, OverflowError):
        raise ConfigError(f"{text[:_LONGEST_TEXT]!r} is no time. Write one as 17:30 or 2030-03-01T17:30") from None
    if moment <= now:
        raise ConfigError(f"{text!r} is in the past; give a later time")
    if moment > now + FURTHEST:
        raise ConfigError(f"{text!r} is more than a year away; give an earlier time")
    return moment
