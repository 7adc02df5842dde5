"""When a schedule fires, and the times that a person types."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tokenweir.core.errors import ConfigError
from tokenweir.jobs.schedules.cron import read_cron
from tokenweir.jobs.schedules.times import local_zone, read_length, read_moment

BERLIN = "Europe/Berlin"


def moment(text):
    return datetime.fromisoformat(text).timestamp()


def firings(expression, after, count, zone=BERLIN):
    cron = read_cron(expression, zone, moment(after))
    return [f"{datetime.fromtimestamp(each, cron.zone):%a %H:%M%z}" for each in cron.upcoming(moment(after), count)]


@pytest.mark.parametrize("expression", ["0 9 * * 1-5", " 0  9 * * MON-fri\n", "Weekdays"])
def test_weekdays_are_monday_to_friday(expression):
    assert firings(expression, "2027-01-08T08:59+01:00", 2) == ["Fri 09:00+0100", "Mon 09:00+0100"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("30 2 * * *", ["Sun 03:00+0200", "Mon 02:30+0200"]),
        ("0,30 2,3 * * *", ["Sun 03:00+0200", "Sun 03:30+0200", "Mon 02:00+0200"]),
        ("hourly", ["Sun 01:00+0100", "Sun 03:00+0200", "Sun 04:00+0200"]),
        ("daily", ["Sun 09:00+0200", "Mon 09:00+0200"]),
    ],
)
def test_a_skipped_time_fires_once_when_the_clock_jumps(expression, expected):
    assert firings(expression, "2027-03-28T00:30+01:00", len(expected)) == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("30 2 * * *", ["Sun 02:30+0200", "Mon 02:30+0100"]),
        ("hourly", ["Sun 02:00+0200", "Sun 02:00+0100", "Sun 03:00+0100"]),
        ("10,50 * * * *", ["Sun 02:10+0200", "Sun 02:50+0200", "Sun 02:10+0100", "Sun 02:50+0100", "Sun 03:10+0100"]),
    ],
)
def test_a_repeated_time_fires_once_unless_it_is_every_hour(expression, expected):
    assert firings(expression, "2027-10-31T01:55+02:00", len(expected)) == expected


def test_a_catch_up_in_the_repeated_hour_is_not_followed_by_the_same_time_again():
    assert firings("30 2 * * *", "2027-10-31T02:10+01:00", 1) == ["Mon 02:30+0100"]


def test_a_skipped_midnight_fires_that_day():
    assert firings("@daily", "2027-03-13T12:00-05:00", 2, "America/Havana") == ["Sun 01:00-0400", "Mon 00:00-0400"]


def test_a_leap_day_is_possible():
    assert firings("0 0 29 2 *", "2028-03-01T00:00+01:00", 1) == ["Sun 00:00+0100"]


@pytest.mark.parametrize(
    ("expression", "complaint"),
    [
        ("0 0 30 2 *", "never fires"),
        ("0 0 31 4,6 *", "never fires"),
        ("* * * * *", "too often"),
        ("0,58 * * * *", "too often"),
        ("* 9 1 1 *", "too often"),
        ("0 25 * * *", "no cron expression"),
        ("*/0 * * * *", "no cron expression"),
        ("0 0 9 * * *", "no schedule"),
        ("R 9 * * *", "no schedule"),
        ("@reboot", "no schedule"),
        ("", "no schedule"),
    ],
)
def test_a_bad_expression_is_refused(expression, complaint):
    with pytest.raises(ConfigError, match=complaint):
        read_cron(expression, BERLIN, moment("2027-01-01T00:00Z"))


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("1H30m", 5400), (" 2 days ", 172_800), ("1.5h", 5400)])
def test_a_length_is_read(text, seconds):
    assert read_length(text, "--in") == seconds


@pytest.mark.parametrize("text", ["", "20", "-5m", "0s", "1 month", "400d", "5m later"])
def test_a_bad_length_is_refused(text):
    with pytest.raises(ConfigError, match="--in"):
        read_length(text, "--in")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("17:30", "2027-03-27T17:30+01:00"),
        ("9:00", "2027-03-28T09:00+02:00"),
        ("2027-07-01 08:00", "2027-07-01T08:00+02:00"),
        ("2027-07-01t08:00z", "2027-07-01T08:00Z"),
    ],
)
def test_a_moment_is_read_in_the_zone(text, expected):
    assert read_moment(text, ZoneInfo(BERLIN), moment("2027-03-27T12:00+01:00")) == moment(expected)


@pytest.mark.parametrize(
    ("text", "complaint"), [("2020-01-01", "past"), ("2999-01-01", "a year"), ("25:00", "no time")]
)
def test_a_bad_moment_is_refused(text, complaint):
    with pytest.raises(ConfigError, match=complaint):
        read_moment(text, ZoneInfo(BERLIN), moment("2027-03-27T12:00Z"))


@pytest.mark.parametrize("value", ["Asia/Tokyo", ":Asia/Tokyo", ":/usr/share/zoneinfo/Asia/Tokyo"])
def test_the_zone_is_the_users(monkeypatch, value):
    monkeypatch.setenv("TZ", value)
    assert local_zone() == "Asia/Tokyo"
