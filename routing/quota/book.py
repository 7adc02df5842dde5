"""The latest readings of each model and account, and the requests that they do not show yet."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import count

from ...profiles.route import Route
from ...store.quota import Reading
from .level import Demand, wait_for

KEPT_SUBJECTS = 1024
PROMISED_FOR = 10  # seconds; an allowance has had time to make up for a request that is unanswered for longer

Subject = tuple[str, str]  # a model, and the fingerprint of a key


@dataclass(frozen=True, slots=True)
class Ticket:
    """A request that was sent. Their numbers rise in the order of sending."""

    subject: Subject
    number: int
    demand: Demand
    time: float


@dataclass(slots=True)
class _Entry:
    readings: list[Reading]
    number: int = 0  # of the request whose reply gave them
    unanswered: dict[int, Ticket] = field(default_factory=dict[int, Ticket])


class QuotaBook:
    """Changed by each reply's headers. `on_change` is told a subject's readings, which are none once it is dropped."""

    def __init__(
        self, stored: dict[Subject, list[Reading]], on_change: Callable[[Subject, list[Reading]], None]
    ) -> None:
        self._entries = {subject: _Entry(readings) for subject, readings in stored.items()}  # least recent first
        self._on_change = on_change
        self._numbers = count(1)

    def longest_wait(self, subject: Subject, demand: Demand, now: float) -> tuple[float, Reading] | None:
        """The seconds until every allowance has room for a request, with the slowest one. None if all have room."""
        entry = self._entries.get(subject)
        if entry is None:
            return None
        unseen = [
            ticket.demand
            for ticket in entry.unanswered.values()
            if ticket.number > entry.number and now - ticket.time < PROMISED_FOR
        ]
        longest: tuple[float, Reading] | None = None
        for reading in entry.readings:
            promised = sum(other.on(reading) for other in unseen)
            wait = wait_for(reading, demand.on(reading), promised, now)
            if wait and (longest is None or wait > longest[0]):
                longest = (wait, reading)
        return longest

    def begin(self, subject: Subject, demand: Demand, now: float) -> Ticket:
        """Note that a request is being sent. It counts against the readings until `end`."""
        ticket = Ticket(subject, next(self._numbers), demand, now)
        entry = self._entries.get(subject)
        if entry:
            entry.unanswered[ticket.number] = ticket
        return ticket

    def end(self, ticket: Ticket) -> None:
        """The request has its reply's headers, or will get none."""
        entry = self._entries.get(ticket.subject)
        if entry:
            entry.unanswered.pop(ticket.number, None)

    def note_reply(self, ticket: Ticket, readings: list[Reading], was_served: bool) -> None:
        """Take in a reply's readings, unless a request that was sent later has been answered already.

        A request that was served outdates all earlier readings. An error outdates only those that it repeats.
        """
        entry = self._entries.get(ticket.subject) or _Entry([])
        has_news = readings or (was_served and entry.readings)
        if not has_news or ticket.number < entry.number:
            return
        if was_served:
            entry.readings = [_as_enforced(reading, ticket.demand) for reading in readings]
        else:
            entry.readings = list({reading.name: reading for reading in entry.readings + readings}.values())
        entry.number = ticket.number
        self._keep(ticket.subject, entry)

    def reset(self, routes: Iterable[Route] | None) -> None:
        """Forget the readings of some routes, or of all."""
        models = {route.key for route in routes or ()}
        for subject in list(self._entries):
            if routes is None or subject[0] in models:
                self._drop(subject)

    def _keep(self, subject: Subject, entry: _Entry) -> None:
        self._entries.pop(subject, None)
        self._entries[subject] = entry
        self._on_change(subject, entry.readings)
        if len(self._entries) > KEPT_SUBJECTS:
            self._drop(next(iter(self._entries)))

    def _drop(self, subject: Subject) -> None:
        del self._entries[subject]
        self._on_change(subject, [])


def _as_enforced(reading: Reading, served: Demand) -> Reading:
    """A provider that served a request larger than a whole allowance does not count as we do, so size is left out."""
    if reading.limit and served.on(reading) > reading.limit:
        return replace(reading, takes="one")
    return reading
