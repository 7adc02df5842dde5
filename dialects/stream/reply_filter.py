"""Follows a provider's reply and gives the client's bytes: the same ones, unless translated or vetoed."""

import re
from collections.abc import Callable

from ...core.jsonio import Json, as_object, dig, dumps, objects, parsed, with_path
from ..chat.reply import DONE
from ..dialect import Dialect
from ..events import OUTPUT, Done, Event, Fault, Finish, FinishReason, Seal, Text, Thought, Usage
from ..reply_format import ReplyWriter
from . import sse
from .call_gate import CallGate, Frame, Judge
from .closing_call import CallAdder, ClosingCall
from .meter import ReplyMeter

_PROSE = (Text, Thought)
_NO_USAGE_YET = re.compile(rb', ?"usage": ?null')

ProseCheck = Callable[[str], bool]
"""Given the next piece of text or reasoning, whether the reply must stop."""


class ReplyFilter:
    """Takes in one reply, notes what it says, and gives out what the client may have of it.

    Call `feed` with each chunk of a stream and then `end`, or `feed_whole` with a body that was not streamed.
    """

    def __init__(self, source: Dialect, judge: Judge | None, new_prose_check: Callable[[], ProseCheck] | None) -> None:
        self._source = source
        # One for each, or a code fence left open in reasoning would carry over into the text.
        self._prose_checks: dict[type, ProseCheck] = {}
        if new_prose_check:
            self._prose_checks = {Text: new_prose_check(), Thought: new_prose_check()}
        self._reader = source.reader()
        self._framer = sse.Framer()
        self._gate = CallGate(judge)
        self._adder: CallAdder | None = None
        self.writer: ReplyWriter | None = None  # set where the reply cannot be relayed as it is
        self.needs_writer = bool(judge and judge.on_withheld)  # a withheld call would leave a gap in the numbering
        self.usage_field: str | None = None  # where a chat client reads usage, if the provider may put it elsewhere
        self.hides_usage = False  # it was asked for on the ledger's behalf, and not by the client
        self.meter = ReplyMeter()
        # Given the prompt's reported tokens, the words of an overflow if they show that the server cut it.
        self.truncation_check: Callable[[int], str | None] | None = None
        self.reason: FinishReason | None = None
        self.fault: bytes | None = None
        self.fault_event: Json = {}  # the whole event that held the fault
        self._has_answer = False  # output other than reasoning
        self._usage_came_last = False
        self._ended = False  # the end marker has come
        self.has_output = False
        self.halted = False  # a prose check stopped the reply

    @property
    def usage(self) -> Usage:
        return self.meter.usage

    @property
    def complete(self) -> bool:
        """Whether the model finished, with no fault and without being stopped."""
        return self.reason is not None and self.fault is None and not self.halted

    @property
    def broken(self) -> bool:
        """Nothing more of the reply will be passed on."""
        return self.fault is not None or self.halted or (self._ended and self.reason is None)

    def close_with(self, closing: ClosingCall) -> None:
        """Have the reply end with this call, if the model finishes it with none of its own."""
        self._adder = CallAdder(closing, self._reader)

    def feed(self, chunk: bytes) -> bytes:
        """The client's bytes for the next chunk of a stream."""
        return b"".join([self._take_frame(raw) for raw in self._framer.feed(chunk) if not self.broken])

    def end(self) -> bytes:
        """The client's last bytes, once the provider's stream is over."""
        rest = self._framer.rest()
        data = sse.data_of(rest)
        last = self._take_rest(rest, data)
        if self._ended or self.broken:
            return last
        cut_in_an_event = bool(data) and not parsed(data)
        if self.complete or (not cut_in_an_event and self._is_whole(marked=False)):
            return last + self._take(Frame(b"", {}, [Done()]))
        return last

    def _take_rest(self, rest: bytes, data: bytes) -> bytes:
        """A last event may lack its blank line; half of one must not reach the client."""
        if not self.broken and (data == DONE or parsed(data) or _stray_error(rest)):
            return self._take_frame(rest + b"\n\n")
        return b""

    def _is_whole(self, marked: bool) -> bool:
        """Whether a reply that ends with no finish reason has said all it meant to. `marked`: by an end marker.

        With no marker, text could have stopped anywhere. Whole calls, or a closing count of tokens, show an end.
        """
        if self._reader.always_gives_reason and not marked:
            return False
        if self._has_unfinished_call(marked):
            return False
        return self._has_answer and (marked or self._gate.has_calls or self._usage_came_last)

    def _has_unfinished_call(self, marked: bool) -> bool:
        for arguments in self._gate.open_arguments():
            takes_none = marked and not arguments
            if self._source.closes_calls or not (takes_none or isinstance(parsed(arguments), dict)):
                return True
        return False

    def feed_whole(self, body: bytes) -> bytes:
        """The client's bytes for a reply that was not streamed. With a writer, send `writer.whole()` instead."""
        document = parsed(body)
        payloads = [as_object(document)]
        if self._reader.may_come_as_list:
            payloads = objects(document) or payloads
        events = [event for payload in payloads for event in self._reader.read_whole(payload)]
        frame = Frame(body, payloads[-1], [*events, Done()])
        written = self._take(frame)
        if self.writer:
            return written
        if frame.rewritten:
            return dumps(document)
        return body

    def _take_frame(self, raw: bytes) -> bytes:
        if self._ended:  # some providers add a cost event after the end
            self.meter.note(as_object(parsed(sse.data_of(raw))), [])
            return b"" if self.writer else raw
        data = sse.data_of(raw)
        if data == DONE:
            return self._take(Frame(raw, {}, [Done()]))
        payload = as_object(parsed(data)) or _stray_error(data or raw)
        frame = Frame(raw, payload, self._reader.read_event(payload))
        if self.usage_field:
            _copy_usage(frame, self.usage_field)
        elif self.hides_usage:
            _hide_usage(frame)
        return self._take(frame)

    def _note(self, frame: Frame) -> None:
        self.meter.note(frame.payload, frame.events)
        if frame.events:
            self._usage_came_last = isinstance(frame.events[0], Usage)
        for event in frame.events:
            if isinstance(event, OUTPUT):
                self._note_output(event)
            elif isinstance(event, Finish):
                self.reason = event.reason
            elif isinstance(event, Usage):
                self._check_prompt_count()
            elif isinstance(event, Fault):
                self.fault = dumps(event.payload)
                self.fault_event = frame.payload
            elif isinstance(event, Done):
                self._ended = True

    def _check_prompt_count(self) -> None:
        """A reply to a prompt that the server cut answers something else than was asked."""
        message = self.truncation_check and self.truncation_check(self.usage.input)
        if message:
            self.fault = dumps({"error": {"message": message, "code": "context_length_exceeded"}})

    def _note_output(self, event: Event) -> None:
        self.has_output = True
        if not self._has_answer:
            self._has_answer = not isinstance(event, Thought | Seal)
        check = self._prose_checks.get(type(event))
        if check and isinstance(event, _PROSE) and check(event.text):
            self.halted = True

    def _take(self, frame: Frame) -> bytes:
        self._note(frame)
        if self._ended and self.reason is None and self._is_whole(marked=True):
            self.reason = "calls" if self._gate.has_calls else "stop"
            frame.events.insert(-1, Finish(self.reason))
        if self.broken:
            return b""
        released = self._gate.push(frame)
        if self._adder:
            released = self._adder.push(released, relayed=self.writer is None)
            if self._adder.added:
                self.reason = "calls"
        if self.writer:
            return self._written(released, self.writer)
        return self._relayed(released)

    def _written(self, frames: list[Frame], writer: ReplyWriter) -> bytes:
        """What the frames say, in the writer's dialect."""
        written = [writer.write(event) for frame in frames for event in frame.events]
        if self._ended:
            writer.usage_field = self.usage_field
            written.append(writer.finish())
        return b"".join(written)

    def _relayed(self, frames: list[Frame]) -> bytes:
        """The provider's own bytes, but for rewritten calls and any ending that it left out."""
        relayed: list[bytes] = []
        for frame in frames:
            if frame.rewritten:
                relayed.append(sse.event(frame.payload))
            else:
                relayed.append(frame.raw)
        if self._ended and self.reason:
            relayed.insert(-1, self._reader.missing_ending(self.reason, self.usage))
        return b"".join(relayed)


def _stray_error(text: bytes) -> Json:
    """An error that is no proper event, if any. Google sends one in a list, or as bare JSON with no `data:`."""
    if b'"error"' not in text:
        return {}
    document = parsed(text)
    payload = next(iter(objects(document)), as_object(document))
    if payload.get("error"):
        return payload
    return {}


def _hide_usage(frame: Frame) -> None:
    """Take out what asking for usage adds to a chat stream: a chunk with no choice, and a null in every other."""
    if "usage" not in frame.payload:
        return
    if frame.payload["usage"] is None:
        del frame.payload["usage"]
        frame.raw = _NO_USAGE_YET.sub(b"", frame.raw, count=1)
    elif not frame.payload.get("choices"):
        frame.raw = b""


def _copy_usage(frame: Frame, path: str) -> None:
    """Repeat a chunk's usage where the client looks for it."""
    usage = frame.payload.get("usage")
    if usage and not dig(frame.payload, path):
        frame.payload = with_path(frame.payload, path, usage)
        frame.rewritten = True
