"""How much of a history a route still has in its cache. Where that is not known, the cache is taken to be warm."""

import re
import zlib
from typing import NamedTuple

from ..core.jsonio import dumps
from ..dialects.conversation import Conversation
from ..dialects.fold import Fold
from ..dialects.parts import Part
from ..store.records import Visit
from .observations import HistoryHash, is_uncounted
from .timeline import Timeline

DIGITS = 4  # of each checksum; one that matches by chance only leaves a cache taken for warm
_ASKED_LIFETIME = re.compile(rb'"(?:ttl|prompt_cache_retention)"\s{0,8}:\s{0,8}"(\d{1,4})([mh])"')
_SECONDS = {b"m": 60, b"h": 3600}


class Outline(Fold):
    """A checksum for each request of a history. It covers the lengths of the parts, and none of their text."""

    def __init__(self) -> None:
        super().__init__()
        self.history_hash = HistoryHash()
        self.reply_starts: list[int] = []
        self._checksum = 0
        self._answered = ""
        self._timeline = Timeline()

    @property
    def checksums(self) -> str:
        return self._answered + self._latest()

    def add(self, position: int, part: Part) -> None:
        if not is_uncounted(part):
            if self._timeline.begins_reply(part):
                self.reply_starts.append(position)
                self._answered += self._latest()
            self._timeline.add(position, part)
            self.history_hash.add(part)
        self._checksum = zlib.crc32(b"%d," % len(part.text), self._checksum)

    def _latest(self) -> str:
        return f"{self._checksum:08x}"[:DIGITS]


def preamble_checksum(conversation: Conversation) -> int:
    """Of the tools and the system prompt, which come before the history in every cache."""
    return zlib.crc32(dumps([conversation.fields.get("tools"), conversation.system]))


def has_expired(pause: float, lifetime: int | None, body: bytes = b"") -> bool:
    """Whether a pause outlasted both the route's lifetime and any longer one that the request's `body` asks for."""
    if lifetime is None or pause <= lifetime:
        return False
    return pause > asked_lifetime(body)


def asked_lifetime(body: bytes) -> int:
    """The longest that this JSON asks the cache to keep anything, in seconds. 0 if it does not ask."""
    return max((int(count) * _SECONDS[unit] for count, unit in _ASKED_LIFETIME.findall(body)), default=0)


def cached_replies(request: Visit, last: Visit | None, was_elsewhere: bool, expired: bool) -> int | None:
    """How many of the request's replies are cached, if that is fewer than usual.

    `last` is the session's last answered request on this route. `was_elsewhere` says that another route answered since.
    """
    replies = len(request.checksums) // DIGITS - 1
    if not replies:
        return None
    if last is None:
        # A fork, or a session whose record was lost, may well be cached.
        return 0 if was_elsewhere else None
    if last.preamble != request.preamble:
        return 0
    if last.checksums.startswith(request.checksums):  # it was sent before, and keeps its bytes
        return None
    if expired:
        return 0
    is_next_request = len(request.checksums) == len(last.checksums) + DIGITS
    if not is_next_request and not was_elsewhere:  # another history, such as one brought back by an undo
        return None
    shared_requests = _shared_requests(request.checksums, last.checksums)
    if shared_requests >= replies:
        return None
    return max(0, shared_requests - 1)


class Warmth(NamedTuple):
    """The state of a route's cache as a request arrives."""

    cached_replies: int | None  # as `cached_replies` gives it
    expired: bool


class RecordedVisits:
    """One route's requests in a recorded session, judged as the proxy would have judged them."""

    def __init__(self) -> None:
        self._last: Visit | None = None

    def add(self, outline: Outline, time: float, lifetime: int | None, was_elsewhere: bool) -> Warmth:
        last = self._last
        visit = Visit(time, 0, outline.checksums)
        self._last = visit
        expired = bool(last and last.time and has_expired(time - last.time, lifetime))
        return Warmth(cached_replies(visit, last, was_elsewhere or last is None, expired), expired)


def _shared_requests(checksums: str, others: str) -> int:
    start = 0
    while start < len(checksums) and checksums[start : start + DIGITS] == others[start : start + DIGITS]:
        start += DIGITS
    return start // DIGITS
