"""The last request of each paused session, held for `cache.keep_warm`. With its key, it stays in memory."""

from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ...config.settings import Settings
from ...opencode.requests.identity import Identity
from ...profiles.route import Route
from ...pruning.keep_warm.rule import Pause, Terms

MOST_BYTES = 32 * 1024 * 1024
MOST_SESSIONS = 64


@dataclass(eq=False, slots=True)
class Held:
    """A request as it was sent, and how far its pause has come."""

    identity: Identity
    project: str
    route: Route
    account: str
    dialect: str
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    settings: Settings  # under which it was allowed to go there
    terms: Terms
    pause: Pause
    renewed_at: float  # the start of the request or of its last ping, by the steady clock
    pings: int = 0
    is_pinging: bool = False


@dataclass(frozen=True, eq=False, slots=True)
class Turn:
    """A request that is under way."""

    began: float  # by the steady clock
    leases: frozenset[object]  # those open then; any of them may be the `run` that owns the session


class HeldRequests:
    """Holds a session's request until the session moves on, or a `run` that may own it ends."""

    def __init__(self) -> None:
        self._held: dict[str, tuple[Held, Turn]] = {}  # by session, oldest first
        self._under_way: dict[str, Turn] = {}
        self._leases: set[object] = set()

    def all(self) -> list[Held]:
        return [held for held, _ in self._held.values()]

    def has(self, held: Held) -> bool:
        return held in self.all()

    def drop(self, held: Held) -> None:
        if self.has(held):
            del self._held[held.identity.session]

    @contextmanager
    def lease(self) -> Generator[None]:
        """Lasts as long as one `tokenweir run`."""
        lease = object()
        self._leases.add(lease)
        try:
            yield
        finally:
            self._leases.remove(lease)
            self._held = {session: (held, turn) for session, (held, turn) in self._held.items() if self._is_owned(turn)}

    @contextmanager
    def turn(self, identity: Identity, now: float) -> Generator[Turn]:
        """Lasts as long as one request, which ends its session's pause unless it only asks for a title."""
        turn = Turn(now, frozenset(self._leases))
        session = identity.session
        if identity.role != "title":
            self._held.pop(session, None)
            self._under_way[session] = turn
        try:
            yield turn
        finally:
            if self._under_way.get(session) is turn:
                del self._under_way[session]

    def hold(self, held: Held, turn: Turn) -> None:
        """Does nothing if the session has moved on, or its `run` has ended, while the reply was coming."""
        session = held.identity.session
        if self._under_way.get(session) is not turn or not self._is_owned(turn) or len(held.body) > MOST_BYTES:
            return
        self._held[session] = (held, turn)
        while len(self._held) > MOST_SESSIONS or sum(len(each.body) for each in self.all()) > MOST_BYTES:
            del self._held[next(iter(self._held))]

    def _is_owned(self, turn: Turn) -> bool:
        return turn.leases <= self._leases
