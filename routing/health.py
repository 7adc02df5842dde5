"""Which routes are in a cooldown, and until when."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from ..core.durations import DAY
from ..profiles.route import Route
from ..store.outcomes import FailureKind, is_routes_fault
from ..store.records import Cooldown
from .failures import CLASSES, Failure
from .logins import is_plan_limit

_LIMITS_OF_A_KEY = (FailureKind.QUOTA, FailureKind.RATE_LIMIT)


def _pool(route: Route) -> str:
    """The start of an account's subject. An empty balance or a spent allowance is for paid or free models, not both."""
    return f"{route.provider.id}#{'paid' if route.paid else 'free'}#"


def _subject_of(failure: Failure, route: Route, account: str) -> str:
    """What a failure's cooldown covers: an account's models, one model for one key, or one model for everyone."""
    if (failure.scope or failure.traits.scope) != "model":
        return _pool(route) + account
    if failure.kind in _LIMITS_OF_A_KEY and not failure.by_address:
        return f"{route.key}#{account}"
    return route.key


def _strikes_after(failure: Failure, earlier: Cooldown | None, started: float) -> int:
    """How many times in a row this kind of failure has now happened."""
    if earlier is None or earlier.kind != failure.kind:
        return 1
    # Requests that were already under way saw the same outage, and so did a last resort.
    if started < earlier.until:
        return earlier.strikes
    return earlier.strikes + 1


def counts_against(route: Route, failure: Failure, *, is_side_call: bool, has_zen_session: bool) -> bool:
    """Whether this failure of this request may start a cooldown for the route.

    Zen has refused title and compaction calls while it served the rest, and a hop may lack the header that it wants.
    """
    if route.provider.is_login:
        return is_plan_limit(failure)
    if failure.kind == FailureKind.CLIENT_REFUSED:
        lacks_identity = route.needs_client and not has_zen_session
        return not (is_side_call or lacks_identity)
    return is_routes_fault(failure.kind)


class Health:
    """The cooldowns of all routes, changed by what each attempt meets.

    `account` is a fingerprint of the key in use, so that one client's bad key holds back nobody else's.
    """

    def __init__(self, cooldowns: dict[str, Cooldown], on_change: Callable[[str, Cooldown | None], None]) -> None:
        self.cooldowns = cooldowns
        self._on_change = on_change
        self._trials: set[str] = set()
        self._last_account: dict[str, str] = {}

    def cooldown_of(self, route: Route, account: str, now: float) -> Cooldown | None:
        """What keeps requests off the route: a cooldown, or the one trial request that follows it."""
        active = [c for c in self._of(route, account) if c.until > now or c.subject in self._trials]
        return max(active, key=lambda cooldown: (cooldown.spent_until > now, cooldown.until), default=None)

    def overview(self, route: Route) -> Cooldown | None:
        """The route's latest cooldown, over or not, for whoever used its provider last."""
        account = self.last_account(route)
        found = self._for_anyone(route) if account is None else self._of(route, account)
        return max(found, key=lambda cooldown: cooldown.until, default=None)

    def last_account(self, route: Route) -> str | None:
        """Whose key went to the route's provider last, for models of its kind. None if this process has sent none."""
        return self._last_account.get(_pool(route))

    def begin(self, route: Route, account: str) -> set[str]:
        """Note an attempt. Returns the trials it took on, for `end`."""
        self._last_account[_pool(route)] = account
        trials = {c.subject for c in self._of(route, account) if c.until > c.since} - self._trials
        self._trials |= trials
        return trials

    def end(self, trials: set[str]) -> None:
        """Give up the trials that `begin` took on, so that another request may be the trial."""
        self._trials -= trials

    def answered(self, route: Route, account: str, started: float) -> bool:
        """Reopen the route on first output, and say whether it had been closed. Strikes stay until a reply ends."""
        earlier = [c for c in self._of(route, account) if c.since < min(started, c.until)]
        for cooldown in earlier:
            if CLASSES[cooldown.kind].transient:  # it may recur, so its strikes are kept
                self._set(cooldown.subject, replace(cooldown, until=cooldown.since))
            else:
                self._set(cooldown.subject, None)
        return bool(earlier)

    def completed(self, route: Route, account: str, started: float) -> None:
        """Forget the route's earlier failures, since a whole reply has come."""
        for cooldown in self._of(route, account):
            if cooldown.since < started:
                self._set(cooldown.subject, None)

    def failed(self, route: Route, account: str, failure: Failure, started: float, now: float) -> Cooldown | None:
        """Start the cooldown that a failure calls for, and return it. None if it calls for none, or changes nothing."""
        traits = failure.traits
        if traits.scope is None:
            return None
        subject = _subject_of(failure, route, account)
        earlier = self.cooldowns.get(subject)
        stated_until = now + (failure.wait or failure.likely_wait or traits.first_cooldown)
        spent_until = 0
        if failure.kind == FailureKind.QUOTA and failure.wait:
            spent_until = stated_until
        if earlier and earlier.spent_until > max(now, spent_until):
            return None
        strikes = _strikes_after(failure, earlier, started)
        added = min(traits.most_added, traits.first_cooldown * (2 ** min(strikes - 1, 20) - 1))
        cooldown = Cooldown(subject, failure.kind, failure.reason, now, stated_until + added, spent_until, strikes)
        self._set(subject, cooldown)
        return cooldown

    def reset(self, routes: Iterable[Route] | None) -> int:
        """Clear the cooldowns of some routes, or of all. Returns how many there were."""
        if routes is None:
            subjects = set(self.cooldowns)
        else:
            subjects = {cooldown.subject for route in routes for cooldown in self._for_anyone(route)}
        for subject in subjects:
            self._set(subject, None)
        return len(subjects)

    def shift(self, seconds: float) -> None:
        """Follow a change of the clock. A wait is a duration, except one that ends at midnight UTC."""
        for subject, old in list(self.cooldowns.items()):
            moved = replace(old, since=old.since + seconds)
            ends_at_midnight = old.spent_until and round(old.spent_until) % DAY == 0
            if not ends_at_midnight:
                spent_until = old.spent_until and old.spent_until + seconds
                moved = replace(moved, until=old.until + seconds, spent_until=spent_until)
            self._set(subject, moved)

    def _of(self, route: Route, account: str) -> list[Cooldown]:
        if not self.cooldowns:
            return []
        subjects = (route.key, f"{route.key}#{account}", _pool(route) + account)
        return [self.cooldowns[subject] for subject in subjects if subject in self.cooldowns]

    def _for_anyone(self, route: Route) -> list[Cooldown]:
        prefixes = (f"{route.key}#", _pool(route))
        return [c for subject, c in self.cooldowns.items() if subject == route.key or subject.startswith(prefixes)]

    def _set(self, subject: str, cooldown: Cooldown | None) -> None:
        if cooldown:
            self.cooldowns[subject] = cooldown
        else:
            del self.cooldowns[subject]
        self._on_change(subject, cooldown)
