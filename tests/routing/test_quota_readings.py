"""Each provider's quota headers, and how long they make a request wait."""

import math

import pytest

from tokenweir.profiles.data_files import data
from tokenweir.routing.quota.book import QuotaBook
from tokenweir.routing.quota.headers import QuotaHeaders
from tokenweir.routing.quota.level import Demand

NOW = 1_800_000_000  # 2027-01-15T08:00:00Z
SUBJECT = ("p/m", "key")
REQUEST = Demand(prompt=10_000, uncached_prompt=1000, longest_reply=8000)


def three(pattern, limit, remaining, reset=None):
    values = {"limit": limit, "remaining": remaining, "reset": reset}
    return {pattern.format(part): str(value) for part, value in values.items() if value is not None}


def requests(*values):
    return three("x-ratelimit-{}-requests", *values)


def read(headers, provider="own"):
    return QuotaHeaders(data("quota")).read(provider, headers, NOW)


def book_of(headers, provider="own"):
    return QuotaBook({SUBJECT: read(headers, provider)}, lambda *_: None)


def wait(book, after=0):
    longest = book.longest_wait(SUBJECT, REQUEST, NOW + after)
    return longest[0] if longest else 0


ANTHROPIC = three("anthropic-ratelimit-requests-{}", 5, 0, "2027-01-15T08:01:00Z")
CODEX = {"x-codex-primary-used-percent": "100", "x-codex-primary-reset-at": str(NOW + 3 * 86400)}


@pytest.mark.parametrize(
    ("provider", "headers", "seconds"),
    [
        ("anthropic", ANTHROPIC, 12),
        ("anthropic", ANTHROPIC | {"date": "Fri, 15 Jan 2027 08:00:30 GMT"}, 6),
        ("own", three("anthropic-ratelimit-input-tokens-{}", 30000, 1000, "2027-01-15T08:01:00Z"), 0),
        ("openai", three("x-ratelimit-{}-tokens", 61000, 1000, "1m0s"), 8),
        ("openai", three("x-ratelimit-{}-tokens", 6000, 6000, "0s"), math.inf),
        ("groq", three("x-ratelimit-{}-tokens", 61000, 1000, "1m0s"), 0),
        ("groq", requests(1000, 0, "24h0m0s"), 86.4),
        ("groq", requests(1000, 1, "23h58m33.6s"), 0),
        ("cerebras", three("x-ratelimit-{}-tokens-minute", 60000, 12000, 41.5), 41.5),
        ("cerebras", three("x-ratelimit-{}-requests-day", 14400, 0, 33011.382867097855), 33011.38),
        ("mistral", three("x-ratelimit-{}-tokens-minute", 60000, 12000), 0),
        ("mistral", three("x-ratelimit-{}-req-minute", 2, 0), 30),
        ("openrouter", three("x-ratelimit-{}", 50, 0, (NOW + 600) * 1000), 600),
        ("own", three("x-ratelimit-{}", 50, 0, 600), 0),
        ("own", CODEX, 3 * 86400),
        ("own", CODEX | {"x-codex-credits-has-credits": "True"}, 0),
    ],
)
def test_the_wait_that_headers_call_for(provider, headers, seconds):
    assert wait(book_of(headers, provider)) == pytest.approx(seconds, abs=0.01)


@pytest.mark.parametrize(
    "header", ["x-quota-snapshot-premium_interactions", "x-usage-ratelimit-session", "x-usage-ratelimit-weekly"]
)
def test_a_header_may_hold_several_fields(header):
    (reading,) = read({header: "ent=300&rem=82.9&rst=2027-01-16T08%3A00%3A00Z"})
    assert (reading.remaining, reading.limit, reading.full_at) == (82.9, 100, NOW + 86400)


@pytest.mark.parametrize("value", ["", "-1", "-0.5", "nan", "inf", "1e9", "many", "9" * 400, "²"])
def test_what_is_no_amount_is_ignored(value):
    assert read(requests(10, value, "1s")) == []


def test_an_old_reading_holds_nothing_back():
    assert wait(book_of(CODEX), after=86401) == 0


def test_requests_under_way_count_until_they_end():
    book = book_of(requests(10, 1, "90s"))
    ticket = book.begin(SUBJECT, REQUEST, NOW)
    assert wait(book) == 10
    book.end(ticket)
    assert wait(book) == 0


def test_a_late_reply_does_not_replace_a_newer_reading():
    book = book_of({})
    first = book.begin(SUBJECT, REQUEST, NOW)
    book.note_reply(book.begin(SUBJECT, REQUEST, NOW), read(requests(10, 0, "100s")), was_served=True)
    book.note_reply(first, read(requests(10, 1, "90s")), was_served=True)
    assert wait(book) == 10


@pytest.mark.parametrize(("was_served", "seconds"), [(True, 0), (False, 10)])
def test_a_reply_without_headers_outdates_readings_only_if_it_was_served(was_served, seconds):
    book = book_of(requests(10, 0, "100s"))
    ticket = book.begin(SUBJECT, REQUEST, NOW)
    book.end(ticket)
    book.note_reply(ticket, [], was_served)
    assert wait(book) == seconds


def test_a_limit_that_a_served_request_exceeded_is_not_held_against_the_next():
    book = book_of({})
    book.note_reply(book.begin(SUBJECT, REQUEST, NOW), read(three("x-ratelimit-{}-tokens", 6000, 50, "9s")), True)
    assert wait(book) == 0
