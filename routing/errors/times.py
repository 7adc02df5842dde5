"""How long an error asks us to wait: in a header, in a field, or in words as a duration or a date."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from ...core.durations import DAY, HOUR, MINUTE
from ...core.jsonio import Json, as_object, objects

LONGEST_WAIT = 35 * DAY  # a monthly cap
_UNITS = {  # by how the unit's name begins; the first that fits counts
    ("ms", "mil"): 0.001,
    ("mo",): 30 * DAY,
    ("s", "秒"): 1,
    ("m", "分"): MINUTE,
    ("h", "小"): HOUR,
    ("d", "天"): DAY,
    ("w",): 7 * DAY,
}
_PERIOD = re.compile(r"\b(?:(\d{1,3})[ -])?(hour|day|dai(?=ly)|week|month)(?:ly|s)?\b")
_UNIT = (
    r"(?:ms|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?|h(?:ou)?rs?|days?|weeks?|months?|[smhdw])(?![a-z])|秒|分钟|小时|天"
)
_PART = re.compile(rf"(\d{{1,9}}(?:\.\d{{1,12}})?|\ban?(?= )|\bone) ?({_UNIT})")
_DURATION = rf"(?:(?:{_PART.pattern})(?:,? and |,? )?)+"
_COMES_BACK = (
    r"retry|again|reset|refresh|renew|available|resume|restore|regain|wait|until|(?<!fall)back|lift|replenish|recover"
)
_SAID_DURATION = re.compile(
    rf"(?:(?:{_COMES_BACK})[a-z ]{{0,24}}?[ _-](?:in|after)|wait(?: for)?|retry|请在|请于|请)"
    rf"[ :~]*(?:about |approximately |at least )?(?P<duration>{_DURATION})"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?:,? (?P<year>\d{4}))?"
_CLOCK = (
    r"(?P<hour>\d\d?)(?=:| ?[ap]m)(?::(?P<minute>\d\d))?(?::(?P<second>\d\d)(?:\.\d+)?)? ?(?P<half>[ap]m)?"
    r" ?\(?(?P<utc>utc|gmt|z)?(?:(?P<offset>[+-]\d\d?):?(?P<offset_minutes>\d\d)?)?"
)
_THEN_CLOCK = rf"(?:(?:t|,? at |,? ){_CLOCK})?"
_DATES = [
    re.compile(rf"(?P<year>\d{{4}})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?){_THEN_CLOCK}"),
    re.compile(rf"\b{_DAY} {_MONTH}{_YEAR}{_THEN_CLOCK}"),
    re.compile(rf"\b{_MONTH} {_DAY}{_YEAR}{_THEN_CLOCK}"),
    re.compile(rf"^[a-z ]*\b{_CLOCK}"),
]
_NAMED_ZONE = re.compile(r"\([a-z]+/[a-z_]+\)")
_BEFORE_DATE = re.compile(rf"(?:{_COMES_BACK}|将在|将于)(?=([^\n]{{0,80}}))")
_OFFER_ENDS = re.compile(r"(?<!not )\b(?:available|valid|free) until")
_PLAN_RENEWS = re.compile(r"(?:plan|subscription) (?:will )?renews?")
_PASSING_LIMIT = re.compile(r"rate.?limit|too many requests")
_SENTENCE_END = re.compile(r"[.!?] (?!\d)|later \(")  # a date beyond it is often that of the error itself
_TIME_FIELD = re.compile(r"(x-ratelimit-)?(quota)?(retry|resets?)[_-]?(after|delay|at|in|time|timestamp)?(_seconds)?")


@dataclass(frozen=True, slots=True)
class Clock:
    """What a stated time is read against."""

    now: float
    utc_offset: int = 0  # hours; for a time that names no zone


def stated_wait(status: int, headers: Mapping[str, str], errors: list[Json], words: str, clock: Clock) -> float | None:
    """The seconds until the provider will answer again, from the first place that states a time still to come."""
    for wait in _waits(status, headers, errors, words, clock):
        if wait > 0:
            return min(wait, LONGEST_WAIT)
    return None


def stated_period(words: str) -> float | None:
    """The seconds in the period of a limit, as in "weekly limit" or "5-hour limit". Of several, the shortest."""
    periods = [_duration(f"{count or 1} {unit.replace('dai', 'day')}") for count, unit in _PERIOD.findall(words)]
    return min(periods, default=None)


def _waits(status: int, headers: Mapping[str, str], errors: list[Json], words: str, clock: Clock) -> Iterator[float]:
    yield seconds_in(headers.get("retry-after-ms", ""), clock) / 1000
    yield seconds_in(headers.get("retry-after", ""), clock)
    for value in _time_fields(errors):
        yield seconds_in(value, clock)
    for said in _SAID_DURATION.finditer(words):
        yield _duration(said["duration"])
    for text in _BEFORE_DATE.findall(_without_other_dates(words)):
        yield _until(_SENTENCE_END.split(text)[0], clock)
    # Hosts send this header with every reply, so it is a wait only once that allowance is used up.
    if headers.get("x-ratelimit-remaining", "0" if status == 429 else "") == "0":
        yield seconds_in(headers.get("x-ratelimit-reset", ""), clock)


def _without_other_dates(words: str) -> str:
    """The words, less those that lead to a date which is no end of a wait."""
    words = _OFFER_ENDS.sub("", words)
    if _PASSING_LIMIT.search(words):
        return _PLAN_RENEWS.sub("", words)
    return words


def _time_fields(errors: list[Json]) -> Iterator[str]:
    """The values of fields such as `resets_at` and `retryDelay`."""
    for error in errors:
        for holder in (error, *objects(error.get("details"))):
            metadata = as_object(holder.get("metadata"))
            for name, value in (holder | metadata | as_object(metadata.get("headers"))).items():
                if _TIME_FIELD.fullmatch(name.lower()):
                    yield str(value)[:80]


def seconds_in(value: str, clock: Clock) -> float:
    """The wait that a value means, be it seconds, a timestamp, a duration or a date. 0 or less if it is none."""
    now = clock.now
    if re.fullmatch(r"\d{1,16}(\.\d+)?", value):
        number = float(value)
        earliest_timestamp = max(now - 365 * DAY, LONGEST_WAIT)  # a smaller number is a count of seconds
        if number >= earliest_timestamp * 1000:
            return number / 1000 - now
        if number >= earliest_timestamp:
            return number - now
        return number
    if re.fullmatch(_DURATION, value):
        return _duration(value)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(value).timestamp() - now
    return _until(value.lower(), clock)


def _duration(text: str) -> float:
    total = 0.0
    for amount, unit in _PART.findall(text):
        count = float(amount) if amount[0].isdigit() else 1
        total += count * next(seconds for start, seconds in _UNITS.items() if unit.startswith(start))
    return total


def _until(text: str, clock: Clock) -> float:
    """The seconds until the first date or time of day in a text, or 0."""
    if _NAMED_ZONE.search(text):  # read as UTC, it could keep a route out for most of a day too long
        return 0
    for pattern in _DATES:
        found = pattern.search(text)
        if found:
            with suppress(ValueError, OverflowError):
                parts = {name: part for name, part in found.groupdict().items() if part}
                if parts.keys().isdisjoint({"day", "utc", "offset"}):  # a bare "14:02" could be in any zone
                    return 0
                if "utc" not in parts:
                    parts.setdefault("offset", f"{clock.utc_offset:+}")
                return _timestamp(parts, clock.now) - clock.now
    return 0


def _timestamp(parts: dict[str, str], now: float) -> float:
    today = datetime.fromtimestamp(now, UTC)
    month = parts.get("month", str(today.month))
    if month in _MONTHS:
        month = _MONTHS.index(month) + 1
    date = datetime(int(parts.get("year", today.year)), int(month), int(parts.get("day", today.day)), tzinfo=UTC)
    if "year" not in parts and (today - date).days > 180:  # "Jan 2", said in December
        date = date.replace(year=date.year + 1)
    moment = date.timestamp() + _time_of_day(parts)
    if "day" not in parts:
        return now + (moment - now) % DAY
    return moment


def _time_of_day(parts: dict[str, str]) -> int:
    """Seconds from midnight UTC."""
    hour = int(parts.get("hour", 0))
    if "half" in parts:
        hour %= 12
    if parts.get("half") == "pm":
        hour += 12
    offset = parts.get("offset", "+0")
    ahead = int(offset) * HOUR + int(offset[0] + parts.get("offset_minutes", "0")) * MINUTE
    return hour * HOUR + int(parts.get("minute", 0)) * MINUTE + int(parts.get("second", 0)) - ahead
