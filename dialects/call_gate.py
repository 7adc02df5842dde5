"""Holds back tool calls that need a verdict, and rewrites or withholds those that are refused."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ..config import limits
from .events import Call, CallPiece, Done, Event, Finish, Text
from .jsonio import Json, as_list, as_object, loads, parsed

# Version 1 asks again after a reply that claims to have calls. Responses makes no such claim.
_ENDING_WITHOUT_CALLS = {("finish_reason", "tool_calls"): "stop", ("stop_reason", "tool_use"): "end_turn"}


class CallTooLongError(Exception):
    pass


@dataclass(slots=True)
class Frame:
    """One unit of a reply: its bytes, its parsed form, and what it says."""

    raw: bytes
    payload: Json
    events: list[Event]
    rewritten: bool = False


@dataclass(frozen=True, slots=True)
class Judge:
    concerns: Callable[[str], bool]  # by tool name
    replacement: Callable[[Call], Call | None]
    ends_turn: Callable[[], bool] = lambda: False  # asked at the first call, if text came before it


@dataclass(slots=True)
class _Draft:
    call_id: str = ""
    name: str = ""
    may_be_whole: bool = False  # it ends as an object does, and has not been parsed since
    texts: list[str] = field(default_factory=list[str])
    pieces: list[tuple[Frame, CallPiece]] = field(default_factory=list[tuple[Frame, CallPiece]])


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
        self._has_text = False
        self._withholding: bool | None = None  # decided at the first call

    def push(self, frame: Frame) -> list[Frame]:
        events: list[Event] = []
        if self._withholds_calls(frame):
            _remove_calls(frame)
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
        released, self._held = self._held, []
        return released

    def _withholds_calls(self, frame: Frame) -> bool:
        for event in frame.events:
            if isinstance(event, Text):
                self._has_text = self._has_text or bool(event.text.strip())
            elif isinstance(event, CallPiece) and self._withholding is None:
                self._withholding = self._has_text and self._judge is not None and self._judge.ends_turn()
        return bool(self._withholding)

    def _awaits_verdict(self, draft: _Draft) -> bool:
        return self._judge is not None and (not draft.name or self._judge.concerns(draft.name))

    def _add(self, frame: Frame, piece: CallPiece) -> list[Call]:
        if piece.key in self._settled:
            if replacement := self._settled[piece.key]:
                _rewrite(frame, piece, replacement, carries_arguments=piece.restates)
            return []
        # Chat marks no call's end. One whose arguments parse is over once the next begins.
        finished = [] if piece.key in self._drafts else self._settle_whole()
        draft = self._drafts.setdefault(piece.key, _Draft())
        draft.call_id, draft.name = draft.call_id or piece.call_id, draft.name or piece.name
        if piece.restates and piece.text:
            draft.texts.clear()
        draft.texts.append(piece.text)
        if trimmed := piece.text.rstrip():
            draft.may_be_whole = trimmed.endswith("}")
        if self._awaits_verdict(draft):
            self._awaiting.add(piece.key)
            draft.pieces.append((frame, piece))
        else:
            self._awaiting.discard(piece.key)
        return [*finished, self._settle(piece.key)] if piece.last else finished

    def _settle_whole(self) -> list[Call]:
        """Stops at the first call that may go on, so that calls keep their order."""
        whole: list[int] = []
        for key, draft in self._drafts.items():
            draft.may_be_whole = draft.may_be_whole and parsed("".join(draft.texts)) is not None
            if not draft.may_be_whole:
                break
            whole.append(key)
        return [self._settle(key) for key in whole]

    def _settle(self, key: int) -> Call:
        draft = self._drafts.pop(key)
        self._awaiting.discard(key)
        call = Call(draft.call_id, draft.name, "".join(draft.texts))
        replacement = self._judge.replacement(call) if self._judge and self._awaits_verdict(draft) else None
        self._settled[key] = replacement
        if replacement:
            first_delta = next((piece for _, piece in draft.pieces if not piece.restates and piece.node), None)
            for frame, piece in draft.pieces:
                restated = piece.restates and (bool(piece.text) or first_delta is None)
                _rewrite(frame, piece, replacement, carries_arguments=restated or piece is first_delta)
        return replacement or call


def _remove_calls(frame: Frame) -> None:
    nodes = {id(event.node) for event in frame.events if isinstance(event, CallPiece)}
    others = [event for event in frame.events if not isinstance(event, CallPiece)]
    frame.events = [Finish("stop") if event == Finish("calls") else event for event in others]
    if nodes and not others:
        frame.raw = b""
    elif nodes or frame.events != others:
        _prune(frame.payload, nodes)
        frame.rewritten = True


def _prune(holder: Json, nodes: set[int]) -> None:
    """Take out the list entries that are, or directly hold, one of `nodes`, and any claim to have calls."""
    for key, value in list(holder.items()):
        if isinstance(value, str):
            holder[key] = _ENDING_WITHOUT_CALLS.get((key, value), value)
        elif entries := as_list(value):
            holder[key] = [e for e in entries if nodes.isdisjoint(map(id, (e, *as_object(e).values())))]
            for entry in holder[key]:
                _prune(as_object(entry), nodes)
        elif inner := as_object(value):
            _prune(inner, nodes)


def _rewrite(frame: Frame, piece: CallPiece, call: Call, carries_arguments: bool) -> None:
    if piece.node.get("name"):
        piece.node["name"] = call.name
    if carries_arguments:
        is_object = isinstance(piece.node.get(piece.field), dict)
        piece.node[piece.field] = loads(call.arguments) if is_object else call.arguments
    elif piece.text:
        piece.node[piece.field] = ""
    frame.rewritten = True
