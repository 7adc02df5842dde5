"""Adds a call of ours to a reply that would have ended the turn, and leaves every other reply as it is."""

from collections.abc import Callable
from dataclasses import dataclass

from ..events import Call, Done, Finish
from ..reply_format import ReplyReader
from .call_gate import Frame


@dataclass(frozen=True, slots=True)
class ClosingCall:
    """A call to make after the model's last words, and whom to tell if it is made."""

    call: Call
    on_added: Callable[[], None]


class CallAdder:
    """Holds a reply's frames from its finish to its end, since some providers go on with a call after the finish."""

    def __init__(self, closing: ClosingCall, reader: ReplyReader) -> None:
        self._closing = closing
        self._reader = reader
        self._held: list[Frame] = []
        self._has_calls = False
        self.added = False

    def push(self, frames: list[Frame], relayed: bool) -> list[Frame]:
        """The frames that may now pass. `relayed`: the client gets their bytes, and not their events rewritten."""
        passing: list[Frame] = []
        for frame in frames:
            self._has_calls = self._has_calls or any(isinstance(event, Call) for event in frame.events)
            if self._held or Finish("stop") in frame.events:
                self._held.append(frame)
            else:
                passing.append(frame)
            if self._held and Done() in frame.events:
                passing += self._release(relayed)
        return passing

    def _release(self, relayed: bool) -> list[Frame]:
        frames = self._held
        self._held = []
        if self._has_calls:
            return frames
        call = self._closing.call
        self.added = True
        self._closing.on_added()
        if not relayed:
            return [*frames, Frame(b"", {}, [call, Finish("calls")])]
        finish = frames[0]
        before = self._reader.add_call(finish.payload, call)
        finish.rewritten = bool(finish.payload)
        return [Frame(before, {}, []), *frames]
