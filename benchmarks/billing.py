"""A provider's side of a conversation: what it was sent, and what it charges for that, in characters.

It does not use the planner's model of the cache, so a mistake there shows as a worse figure here.
"""

from itertools import groupby

from tokenweir.dialects.parts import Edits, Kind, Part
from tokenweir.pruning.cache import Tariff

from .needs import Quote, readable_text
from .recordings import Recording

FRAMING = 40  # characters for the role, id and name of a message or a call
LOOK_BACK = 20  # blocks before a mark, among which Claude looks for a cache entry


class Provider:
    """Receives the requests of one recording in order. Its cache expires only when told to."""

    def __init__(self, recording: Recording, tariff: Tariff) -> None:
        self._recording = recording
        self._tariff = tariff
        self._parts: list[Part | None] = []
        self._texts: list[str] = []
        self._marked: set[int] = set()  # the positions at which a cached prefix ends
        self._is_cold = True
        self.sizes: list[int] = []
        self.size = 0  # of the latest request

    def receive(self, end: int, edits: Edits, marks: list[int]) -> float:
        """The price of the first `end` parts with these edits. The client marks the end, and `marks` are ours."""
        is_cold = self._is_cold
        self._is_cold = False
        unchanged = self._take_in(end, edits)
        hit = self._hit_at_marks(unchanged, [*marks, end]) if self._tariff.kind == "marks" else unchanged
        cached = 0 if is_cold else self._recording.preamble + sum(self.sizes[:hit])
        self.size = self._recording.preamble + sum(self.sizes)
        return self._tariff.read * cached + self._tariff.write * (self.size - cached)

    def expire(self) -> None:
        self._is_cold = True
        self._marked.clear()

    def lacks(self, quote: Quote) -> bool:
        """Whether it is nowhere in the latest request."""
        if self._parts[quote.holder] is self._recording.parts[quote.holder]:
            return False
        return not any(quote.text in text for text in self._texts)

    def _take_in(self, end: int, edits: Edits) -> int:
        """Returns how many leading parts are in messages that the previous request had too."""
        known = len(self._parts)
        parts = [edits.get(position, part) for position, part in enumerate(self._recording.parts[:end])]
        changed = [at for at, old in enumerate(self._parts) if old is not parts[at] and old != parts[at]]
        self._parts = parts
        self._texts += [""] * (end - known)
        self.sizes += [0] * (end - known)
        for position in [*changed, *range(known, end)]:
            self._measure(position)
        if not changed:
            return known
        first = changed[0]
        while self._continues_a_reply(first):
            first -= 1
        return first

    def _measure(self, position: int) -> None:
        part = self._parts[position]
        if part is None:
            self._texts[position] = ""
            self.sizes[position] = 0
            return
        frames = int(part.kind is Kind.CALL) + int(not self._continues_a_reply(position))
        self._texts[position] = readable_text(part)
        self.sizes[position] = len(self._texts[position]) + FRAMING * frames

    def _continues_a_reply(self, position: int) -> bool:
        parts = self._recording.parts
        return position > 0 and parts[position].by_model and parts[position - 1].by_model

    def _hit_at_marks(self, unchanged: int, marks: list[int]) -> int:
        entries = {entry for entry in self._marked if entry <= unchanged}
        self._marked = entries.union(marks)
        for mark in sorted(marks, reverse=True):
            nearest = max((entry for entry in entries if entry <= mark), default=0)
            kinds = [part.kind for part in self._parts[nearest:mark] if part]
            if len(list(groupby(kinds))) < LOOK_BACK:  # a run of calls, or of results, counts as one block
                return nearest
        return 0
