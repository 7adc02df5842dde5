"""Holds back tool calls that need a verdict, and rewrites or withholds those that are refused."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from ...core import limits
from ...core.jsonio import Json, loads, parsed
from ..events import Call, CallPiece, Done, Event, Finish, Text


class CallTooLongError(Exception):
    """More than `limits.HELD_EVENTS` events are waiting for a call to end."""


@dataclass(slots=True)
class Frame:
    """One unit of a reply: its bytes, its parsed form, and what it says."""

    raw: bytes
    payload: Json
    events: list[Event]
    rewritten: bool = False


@dataclass(frozen=True, slots=True)
class Judge:
    """How the guards see a reply's calls: which tools concern them, and what replaces a call that they refuse."""

    concerns: Callable[[str], bool]  # by tool name
    replacement: Callable[[Call], Call | None]
    # If set, calls that follow text are withheld and this is told. Only events are, so the reply needs a writer.
    on_withheld: Callable[[], None] | None = None


@dataclass(slots=True)
class _Draft:
    """A call that is still arriving. `pieces` is kept only while it awaits a verdict."""

    call_id: str = ""
    name: str = ""
    seal: str = ""
    may_be_whole: bool = False  # it ends as an object does, and has not been parsed since
    texts: list[str] = field(default_factory=list[str])
    pieces: list[tuple[Frame, CallPiece]] = field(default_factory=list[tuple[Frame, CallPiece]])

    def extend(self, piece: CallPiece) -> None:
        self.call_id = self.call_id or piece.call_id
        self.name = self.name or piece.name
        self.seal = self.seal or piece.seal
        if piece.restates and piece.text:
            self.texts.clear()
        self.texts.append(piece.text)
        trimmed = piece.text.rstrip()
        if trimmed:
            self.may_be_whole = trimmed.endswith("}")

    def rewrite_as(self, call: Call) -> None:
        """Rewrite the held pieces. The first delta carries the new arguments, as does any that restated the old."""
        first_delta = next((piece for _, piece in self.pieces if not piece.restates and piece.node), None)
        for frame, piece in self.pieces:
            restated = piece.restates and (bool(piece.text) or first_delta is None)
            _rewrite(frame, piece, call, carries_arguments=restated or piece is first_delta)


class CallGate:
    """Frames come out in the order they went in, each call followed by a `Call` event once it is whole.

    A client runs a call as soon as its arguments are complete, so none of a judged call passes before the verdict.
    """

    def __init__(self, judge: Judge | None) -> None:
        self._judge = judge
        self._drafts: dict[int, _Draft] = {}
        self._settled: dict[int, Call | None] = {}  # each finished call's replacement
        self._held: list[Frame] = []
        self._awaiting: set[int] = set()  # the drafts that need a verdict
        self._on_withheld = judge and judge.on_withheld
        self._has_text = False
        self._withholding = False

    @property
    def has_calls(self) -> bool:
        return bool(self._drafts or self._settled)

    def open_arguments(self) -> list[str]:
        """The arguments so far of each call that has not been closed."""
        return ["".join(draft.texts) for draft in self._drafts.values()]

    def push(self, frame: Frame) -> list[Frame]:
        """Take in a frame, and return those that may now pass."""
        events: list[Event] = []
        if self._on_withheld:
            frame.events = list(self._without_late_calls(frame.events, self._on_withheld))
        for event in frame.events:
            if isinstance(event, CallPiece):
                events += self._add(frame, event)
            elif isinstance(event, Finish):  # some providers go on with a call after it
                events += [*self._settle_whole(), event]
            elif isinstance(event, Done):
                events += [*map(self._settle, list(self._drafts)), event]
            else:
                events.append(event)
        frame.events = events
        self._held.append(frame)
        if self._awaiting:
            if len(self._held) > limits.HELD_EVENTS:
                raise CallTooLongError
            return []
        released = self._held
        self._held = []
        return released

    def _without_late_calls(self, events: list[Event], on_withheld: Callable[[], None]) -> Iterator[Event]:
        """The events, less any calls that follow text. The first call decides for all."""
        for event in events:
            if isinstance(event, Text) and event.text.strip():
                self._has_text = True
            elif isinstance(event, CallPiece) and self._first_call_would_be_late():
                self._withholding = True
                on_withheld()
            if not self._withholding:
                yield event
            elif event == Finish("calls"):  # OpenCode 1 asks again after a reply that claims to have calls
                yield Finish("stop")
            elif not isinstance(event, CallPiece):
                yield event

    def _first_call_would_be_late(self) -> bool:
        return self._has_text and not self.has_calls and not self._withholding

    def _awaits_verdict(self, draft: _Draft) -> bool:
        return self._judge is not None and (not draft.name or self._judge.concerns(draft.name))

    def _add(self, frame: Frame, piece: CallPiece) -> list[Call]:
        """Take in a piece of a call, and return the calls that are now whole."""
        if piece.key in self._settled:
            replacement = self._settled[piece.key]
            if replacement:
                _rewrite(frame, piece, replacement, carries_arguments=piece.restates)
            return []
        # Chat marks no call's end. One whose arguments parse is over once the next begins.
        finished: list[Call] = []
        if piece.key not in self._drafts:
            finished = self._settle_whole()
            self._drafts[piece.key] = _Draft()
        draft = self._drafts[piece.key]
        draft.extend(piece)
        if self._awaits_verdict(draft):
            self._awaiting.add(piece.key)
            draft.pieces.append((frame, piece))
        else:
            self._awaiting.discard(piece.key)
        if piece.last:
            finished.append(self._settle(piece.key))
        return finished

    def _settle_whole(self) -> list[Call]:
        """Settle the calls whose arguments parse, up to the first that may go on, so that calls keep their order."""
        whole: list[int] = []
        for key, draft in self._drafts.items():
            draft.may_be_whole = draft.may_be_whole and parsed("".join(draft.texts)) is not None
            if not draft.may_be_whole:
                break
            whole.append(key)
        return [self._settle(key) for key in whole]

    def _settle(self, key: int) -> Call:
        """Close a call, have it judged, and return what the client will get."""
        draft = self._drafts.pop(key)
        self._awaiting.discard(key)
        call = Call(draft.call_id, draft.name, "".join(draft.texts), draft.seal)
        replacement = None
        if self._judge and self._awaits_verdict(draft):
            replacement = self._judge.replacement(call)
        self._settled[key] = replacement
        if replacement is None:
            return call
        draft.rewrite_as(replacement)
        return replace(replacement, seal=draft.seal)


def _rewrite(frame: Frame, piece: CallPiece, call: Call, carries_arguments: bool) -> None:
    """Make a piece speak of `call` instead. It gets all of the arguments, or none."""
    if piece.node.get("name"):
        piece.node["name"] = call.name
    if carries_arguments and isinstance(piece.node.get(piece.field), dict):
        piece.node[piece.field] = loads(call.arguments)
    elif carries_arguments:
        piece.node[piece.field] = call.arguments
    elif piece.text:
        piece.node[piece.field] = ""
    frame.rewritten = True
