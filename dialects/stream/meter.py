"""Keeps what one reply shows of its cost."""

from ...core.jsonio import Json
from ..events import CallPiece, Event, Text, Thought, Usage
from ..tokens import CHARACTERS_PER_TOKEN, text_tokens
from ..usage import stated_cost

_PIECES_COUNTED_AT_ONCE = 256


class ReplyMeter:
    """The provider's latest count and stated cost, and the output that has come since."""

    def __init__(self) -> None:
        self.usage = Usage()
        self.stated_cost: float | None = None
        self.has_heard = False  # the provider took the request, and began to reply
        self._uncounted_tokens = 0
        self._uncounted_pieces: list[str] = []
        self._calls_with_arguments: set[int] = set()

    @property
    def uncounted_output(self) -> int:
        """The estimated tokens of the output that the provider's count does not cover."""
        rounding_up = " " * (CHARACTERS_PER_TOKEN - 1)
        return self._uncounted_tokens + text_tokens("".join(self._uncounted_pieces) + rounding_up)

    def note(self, payload: Json, events: list[Event]) -> None:
        """Take in an event of a stream, or a whole reply."""
        self.has_heard = True
        for event in events:
            if isinstance(event, Text | Thought):
                self._note_output(event.text)
            elif isinstance(event, CallPiece):
                self._note_call(event)
            elif isinstance(event, Usage):
                self._note_usage(event)
        if payload.get("usage") or "cost" in payload or "response" in payload:
            self._note_cost(stated_cost(payload))

    def _note_cost(self, cost: float | None) -> None:
        if cost is not None:
            self.stated_cost = cost

    def _note_usage(self, usage: Usage) -> None:
        if usage.output > self.usage.output:
            self._uncounted_tokens = 0
            self._uncounted_pieces.clear()
        if usage.input or usage.output:
            self.usage = usage

    def _note_call(self, piece: CallPiece) -> None:
        if not piece.text or (piece.restates and piece.key in self._calls_with_arguments):
            return
        self._calls_with_arguments.add(piece.key)
        self._note_output(piece.text)

    def _note_output(self, text: str) -> None:
        self.stated_cost = None  # it did not cover this
        self._uncounted_pieces.append(text)
        # A piece is about one token, so estimating each alone would round most of them away.
        if len(self._uncounted_pieces) >= _PIECES_COUNTED_AT_ONCE:
            self._uncounted_tokens = self.uncounted_output
            self._uncounted_pieces.clear()
