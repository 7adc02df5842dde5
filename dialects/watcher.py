"""Follows a provider's reply and gives the client's bytes: the same ones, unless translated or vetoed."""

from collections.abc import Callable
from contextlib import suppress

from . import sse
from .call_gate import CallGate, Frame, Judge
from .chat_reply import DONE
from .dialect import Dialect
from .events import OUTPUT, Done, Fault, Finish, FinishReason, Text, Thought, Usage
from .jsonio import Json, as_object, dig, dumps, parsed
from .reply_format import ReplyWriter

ProseCheck = Callable[[str], bool]
"""Given the next piece of text or reasoning, whether the reply must stop."""


class Watcher:
    def __init__(self, source: Dialect, judge: Judge | None, prose_check: ProseCheck | None) -> None:
        self._source, self._prose_check = source, prose_check
        self._reader, self._framer, self._gate = source.reader(), sse.Framer(), CallGate(judge)
        self.writer: ReplyWriter | None = None  # set where the reply cannot be relayed as it is
        self.needs_writer = bool(judge and judge.on_withheld)  # a withheld call would leave a gap in the numbering
        self.usage = Usage()
        self.reason: FinishReason | None = None
        self.fault: bytes | None = None
        self.has_output = self.charged = self.halted = self._ended = False

    @property
    def complete(self) -> bool:
        whole = self._ended or not self._source.needs_end_marker
        return whole and self.reason is not None and self.fault is None and not self.halted

    @property
    def broken(self) -> bool:
        """Nothing more of the reply will be passed on."""
        return self.fault is not None or self.halted or (self._ended and self.reason is None)

    def feed(self, chunk: bytes) -> bytes:
        return b"".join([self._take_frame(raw) for raw in self._framer.feed(chunk) if not self.broken])

    def end(self) -> bytes:
        """Call when the provider's stream is over."""
        rest = self._framer.rest()
        data = sse.data_of(rest)
        # A last event may lack its blank line; half of one must not reach the client.
        last = self._take_frame(rest + b"\n\n") if not self.broken and (data == DONE or parsed(data)) else b""
        if self.complete and not self._ended:
            return last + self._take(Frame(b"", {}, [Done()]))
        return last

    def feed_whole(self, body: bytes) -> bytes:
        payload = as_object(parsed(body))
        frame = Frame(body, payload, [*self._reader.read_whole(payload), Done()])
        written = self._take(frame)
        return written if self.writer else dumps(payload) if frame.rewritten else body

    def _take_frame(self, raw: bytes) -> bytes:
        if self._ended:  # some providers add a cost event after the end
            self._note_charge(as_object(parsed(sse.data_of(raw))))
            return b"" if self.writer else raw
        data = sse.data_of(raw)
        if data == DONE:
            return self._take(Frame(raw, {}, [Done()]))
        payload = as_object(parsed(data)) if data else {}
        return self._take(Frame(raw, payload, self._reader.read_event(payload)))

    def _note_charge(self, payload: Json) -> None:
        """Zen and OpenRouter state what a reply cost."""
        with suppress(TypeError, ValueError):
            self.charged = self.charged or float(payload.get("cost") or dig(payload, "usage.cost")) > 0

    def _take(self, frame: Frame) -> bytes:
        for event in frame.events:
            if isinstance(event, OUTPUT):
                self.has_output = True
                if self._prose_check and isinstance(event, Text | Thought) and self._prose_check(event.text):
                    self.halted = True
            elif isinstance(event, Finish):
                self.reason = event.reason
            elif isinstance(event, Usage):
                self.usage = event
                self._note_charge(frame.payload)
            elif isinstance(event, Fault):
                self.fault = dumps(event.payload)
            elif isinstance(event, Done):
                self._ended = True
        if self.broken:
            return b""
        released = self._gate.push(frame)
        if self.writer is None:
            return b"".join([sse.event(held.payload) if held.rewritten else held.raw for held in released])
        written = [self.writer.write(event) for held in released for event in held.events]
        return b"".join(written) + (self.writer.finish() if self._ended else b"")
