"""What a provider's error means. The patterns are data, in profiles/data/failures.yml."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ..core.durations import DAY, HOUR
from ..core.jsonio import Json, as_count, as_text, dumps
from ..store.outcomes import FailureKind
from .errors.provider_error import ProviderError, error_in, read_error, short_code
from .errors.rules import rule_for

Scope = Literal["model", "account"]


@dataclass(frozen=True, slots=True)
class FailureClass:
    """What follows from one kind of failure."""

    words: str
    scope: Scope | None = None  # of its cooldown; None: it starts none
    first_cooldown: float = 0  # seconds, where the provider states no wait
    most_added: float = 0  # the most seconds that repeats add to a cooldown
    transient: bool = False  # the same request may well work in a moment
    relayed_intact: bool = False  # retrying would not help, so the client gets the provider's own error

    @property
    def status(self) -> int:
        """The status to give the client for a failure that arrived under HTTP 200."""
        return 503 if self.transient else 400


# Looked up by a stored cooldown's kind too, which is plain text.
CLASSES: dict[str, FailureClass] = {
    FailureKind.QUOTA: FailureClass("quota spent", "model", HOUR / 2, 2 * DAY),
    FailureKind.RATE_LIMIT: FailureClass("rate limited", "model", 20, HOUR, transient=True),
    FailureKind.NO_CREDIT: FailureClass("no credit", "account", HOUR, DAY),
    FailureKind.BAD_KEY: FailureClass("key refused", "account", 600, DAY),
    FailureKind.WITHDRAWN: FailureClass("model withdrawn", "model", HOUR, 7 * DAY),
    FailureKind.CLIENT_REFUSED: FailureClass("client refused", "account", 60, 6 * HOUR),
    FailureKind.OVERLOAD: FailureClass("provider error", "model", 15, 900, transient=True),
    FailureKind.NETWORK: FailureClass("unreachable", "account", 15, 900, transient=True),
    # The next two outlast the client's own retries.
    FailureKind.STALL: FailureClass("stalled", "model", 600, 2 * HOUR, transient=True),
    FailureKind.CUT: FailureClass("reply cut short", "model", 120, 900, transient=True),
    FailureKind.OVERFLOW: FailureClass("too long for its window", relayed_intact=True),
    FailureKind.TOO_LARGE_FOR_RATE: FailureClass("over its per-minute token cap"),
    FailureKind.FOREIGN_REASONING: FailureClass("earlier reasoning refused"),
    FailureKind.BAD_REQUEST: FailureClass("request refused", relayed_intact=True),
    FailureKind.SAFETY_STOP: FailureClass("stopped by the provider's safety rules", relayed_intact=True),
    FailureKind.CHARGED: FailureClass("no longer free", "model", 7 * DAY, 30 * DAY),
    FailureKind.UNTRIED: FailureClass("not tried, past auto.fallback_depth", transient=True),
    FailureKind.DEGENERATE: FailureClass("the reply kept repeating itself"),
    FailureKind.UNFIT: FailureClass("cannot take this request"),
}


@dataclass(frozen=True, slots=True)
class Failure:
    """One failure of one attempt."""

    kind: FailureKind
    status: int = 0  # of the provider's reply, where there was one
    detail: str = ""  # ours, or the provider's error code. Safe to log, unlike the body, which may quote a prompt
    wait: float | None = None  # as the provider stated it
    likely_wait: float | None = None  # our guess, from the period of a limit whose end is not stated
    scope: Scope | None = None
    body: bytes = field(default=b"", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict[str, str], repr=False)
    event: Json = field(default_factory=dict[str, object], repr=False)  # of a stream, if the error came in one
    by_address: bool = False  # the limit is on this machine, whichever key it uses
    error: ProviderError = field(default_factory=ProviderError)  # the body, parsed
    never_connected: bool = False  # so the provider saw nothing of the request

    @property
    def outcome(self) -> FailureKind:
        """What the ledger files it under."""
        if self.never_connected:
            return FailureKind.UNCONNECTED
        return self.kind

    @property
    def traits(self) -> FailureClass:
        return CLASSES[self.kind]

    @property
    def reason(self) -> str:
        """A few words for the log and the ledger, with none of the provider's text."""
        if self.kind == FailureKind.UNFIT:
            return self.detail
        facts = " ".join(str(fact) for fact in (self.status, self.detail) if fact)
        return f"{self.traits.words} ({facts})" if facts else self.traits.words

    @property
    def bare_error(self) -> bytes:
        """The error without the reply around it, where OpenCode 1 takes any number such as 500 as a cause to retry."""
        return dumps({"error": error_in(self.body)})

    @property
    def message(self) -> str:
        """The provider's own words, for the client alone."""
        return as_text(error_in(self.body).get("message")) or self.body[:500].decode(errors="replace") or self.reason

    def is_unexplained(self, request: Json) -> bool:
        """Whether this is a refusal that points at no field of the request, so that another route may well take it."""
        return self.kind == FailureKind.BAD_REQUEST and not self.error.fields_in(request)


class AttemptError(Exception):
    """Ends one attempt with a failure. Another route may still answer."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.reason)
        self.failure = failure


def unfit(reason: str) -> AttemptError:
    """The error for a route that cannot take this request, and so is never sent it."""
    return AttemptError(Failure(FailureKind.UNFIT, detail=reason))


def classify(status: int, headers: Mapping[str, str], body: bytes, table: Json, now: float) -> Failure:
    """What a provider's error reply means, by the first of the table's rules that matches it."""
    error = read_error(status, headers, body, now)
    rule = rule_for(error, table["rules"])
    kind = FailureKind(rule["class"])
    if kind == FailureKind.SAFETY_STOP:
        return Failure(kind, status, short_code(body, ("code", "type")), body=body, headers=headers, error=error)

    if "utc_offset" in rule:
        error = read_error(status, headers, body, now, rule["utc_offset"])
    wait = None if rule.get("ignore_wait") else error.wait
    if wait is None and "day_ends_at" in rule:
        wait = _until_hour(as_count(rule["day_ends_at"]), now)
    detail = short_code(body, ("type", "code", "status"))
    if detail == str(error.status):  # Google's code only repeats the status, and the name beside it says more
        detail = short_code(body, ("status",)) or detail
    return Failure(
        kind=kind,
        status=error.status,
        detail=detail,
        wait=wait,
        likely_wait=_likely_wait(error.period, now) if kind == FailureKind.QUOTA else None,
        scope=rule.get("scope"),
        body=body,
        headers=headers,
        by_address="by_address" in rule,
        error=error,
    )


def _until_hour(hour: int, now: float) -> float:
    """The seconds until it is next that hour, UTC."""
    return DAY - (now - hour * HOUR) % DAY


def _likely_wait(period: float | None, now: float) -> float | None:
    """How long to leave a quota that is spent for a period. A week or a month may end on any day, so it is a day."""
    if period is None:
        return None
    if period == DAY:
        return _until_hour(0, now)
    return min(period, DAY)
