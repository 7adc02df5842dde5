"""How an attempt can end. The values are stored in the ledger and shown to users, so they never change."""

from enum import StrEnum


class FailureKind(StrEnum):
    """Why a route gave no answer. `routing/failures.py` says what follows from each."""

    QUOTA = "quota"
    RATE_LIMIT = "rate_limit"
    NO_CREDIT = "no_credit"
    BAD_KEY = "bad_key"
    WITHDRAWN = "withdrawn"
    CLIENT_REFUSED = "client_refused"
    OVERLOAD = "overload"
    NETWORK = "network"
    UNCONNECTED = "unconnected"  # how the ledger files a `network` failure in which no connection opened
    STALL = "stall"
    CUT = "cut"
    OVERFLOW = "overflow"
    TOO_LARGE_FOR_RATE = "too_large_for_rate"
    FOREIGN_REASONING = "foreign_reasoning"
    BAD_REQUEST = "bad_request"
    SAFETY_STOP = "safety_stop"
    CHARGED = "charged"
    UNTRIED = "untried"
    DEGENERATE = "degenerate"
    UNFIT = "unfit"


class Ending(StrEnum):
    """How an attempt ends if it does not fail."""

    OK = "ok"
    CANCELLED = "cancelled"  # the client left, or another route won the race
    STOPPED = "stopped"  # by a guard, before anything was sent
    RENEWED = "renewed"  # these two are pings of `cache.keep_warm`
    NOT_RENEWED = "not_renewed"


Outcome = Ending | FailureKind

NEVER_SENT = (FailureKind.UNFIT, FailureKind.UNCONNECTED, Ending.STOPPED)  # and so used no quota
PINGS = (Ending.RENEWED, Ending.NOT_RENEWED)
_ABOUT_THE_REQUEST = frozenset(
    {
        FailureKind.BAD_REQUEST,
        FailureKind.FOREIGN_REASONING,
        FailureKind.OVERFLOW,
        FailureKind.SAFETY_STOP,
        FailureKind.TOO_LARGE_FOR_RATE,
        FailureKind.UNFIT,
        FailureKind.UNTRIED,
    }
)
_ABOUT_THE_CALLER = frozenset(
    {FailureKind.QUOTA, FailureKind.NO_CREDIT, FailureKind.BAD_KEY, FailureKind.CLIENT_REFUSED}
)
_ENDINGS = frozenset(Ending)


def is_routes_fault(outcome: str) -> bool:
    """Whether an outcome is a failure of the route, and not of the one request or its client.

    It takes any text, since another version of tokenweir may have stored other kinds.
    """
    return outcome not in _ENDINGS and outcome not in _ABOUT_THE_REQUEST


def counts_in_success_rate(outcome: str) -> bool:
    """Whether an outcome shows how well a route works. A spent quota or a bad key shows only what one caller may do."""
    if outcome in _ABOUT_THE_CALLER:
        return False
    return outcome == Ending.OK or is_routes_fault(outcome)
