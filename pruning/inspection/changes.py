"""What a request lost, and got back, since the one before it."""

from dataclasses import dataclass, field

from ...core.jsonio import as_text
from ...dialects.parts import Edits, Kind, Part
from ...opencode.requests import tools
from ..claims import Claim
from ..recall import GONE, ids_asked_for
from ..stubs import LIST_OPENING
from .rebuild import Rebuilt

LONGEST_LABEL = 300  # characters
_CLAIMS = {
    Claim.IDLE: "done with",
    Claim.MARGINAL: "nearly done with",
    Claim.WANTED: "still wanted",
    Claim.RECENT: "recent",
    Claim.ESSENTIAL: "essential",
}
CUT_REASONS = {"cheaper": "it paid for the lost cache", "over budget": "the request was over budget"}


@dataclass(frozen=True, slots=True)
class Gone:
    """One thing that a cut took."""

    what: str
    became: str  # stub, list or nothing
    tokens: int  # that it had just before; in a list, with its call
    why: str


@dataclass(slots=True)
class Cut:
    """How one request's history differs from the last one's."""

    request: int
    why: str
    tokens_removed: int  # net of stubs, lists and what came back
    tokens_rewritten: int  # sent before, and paid for again
    gone: list[Gone] = field(default_factory=list[Gone])
    parts_back: int = 0  # that another plan had cut
    requests: int = 0  # that it made smaller


@dataclass(frozen=True, slots=True)
class Recalled:
    """The model asked for something back, and this request gave it."""

    request: int
    what: str
    tokens: int


def label_of(part: Part) -> str:
    """A line that names a part: for a result, its tool and what that was aimed at."""
    call = part if part.kind is Kind.CALL else part.call
    if call is None:
        return {Kind.MEDIA: "attachment", Kind.RESULT: "result"}.get(part.kind, part.kind.name.lower())
    arguments = call.arguments
    target = tools.command_in(arguments) or as_text(arguments.get("pattern")) or tools.path_in(arguments)
    target = target or " ".join(map(as_text, arguments.values()))
    return " ".join(f"{call.name} {target[:LONGEST_LABEL]}".split())


def cut_in(now: Rebuilt, last: Rebuilt | None) -> Cut | None:
    """`last` is the previous request, or None if this one does not extend it."""
    before = _before(now, last)
    history = now.request.history
    cut = Cut(now.number, _why(now, last), 0, now.planner.rewritten_tokens)
    for position in _edited_otherwise(before, now.edits):
        old = before.get(position, history[position])
        new = now.edits.get(position, history[position])
        if old == new:
            continue
        cut.tokens_removed += _size(old) - _size(new)
        if position not in now.edits or old is None:
            cut.parts_back += 1
        elif old.kind is not Kind.CALL:
            cut.gone.append(_gone(now, position, old, new))
    if cut.gone or cut.parts_back:
        return cut
    return None


def _edited_otherwise(before: Edits, after: Edits) -> list[int]:
    changed = [at for at in after if at not in before or after[at] is not before[at]]
    undone = before.keys() - after.keys()
    return sorted([*changed, *undone])


def recalls_in(now: Rebuilt, last: Rebuilt | None) -> list[Recalled]:
    if last is None:
        return []
    known = len(last.request.history)
    recalls: list[Recalled] = []
    for position, (sent, source) in now.diary.answers.items():
        if position >= known and position in now.sent_edits and ids_asked_for(sent):
            recalls.append(Recalled(now.number, _source_label(sent, source), sent.tokens))
    return recalls


def _source_label(sent: Part, source: Part | None) -> str:
    if source:
        return label_of(source)
    if GONE in sent.text:
        return "a path that led to nothing"
    if LIST_OPENING in sent.text:
        return "a list of steps"
    return "an attachment"


def _before(now: Rebuilt, last: Rebuilt | None) -> Edits:
    """The edits that this request would have had with no cut. Our answer to a recall is not one."""
    answers: Edits = {position: sent for position, (sent, _) in now.diary.answers.items()}
    if last is None:
        return answers
    return answers | last.edits


def _why(now: Rebuilt, last: Rebuilt | None) -> str:
    if last and last.basis.route_key != now.basis.route_key:
        return "another route has a plan of its own"
    if last and last.basis.policy != now.basis.policy:
        return "the settings, prices or budget changed"
    if now.planner.cut:
        return CUT_REASONS.get(now.planner.cut, now.planner.cut)
    if last is None:
        return "the history was planned from its start"
    return "an attachment was recalled"


def _gone(now: Rebuilt, position: int, old: Part, new: Part | None) -> Gone:
    original = now.request.history[position]
    why = _CLAIMS.get(now.diary.claims.get(position, Claim.IDLE), "")
    if original.kind is Kind.RESULT and old.text.startswith(LIST_OPENING):
        return Gone("an earlier list", "list", old.tokens + _size(old.call), why)
    if original.kind is Kind.RESULT and (new is None or new.text.startswith(LIST_OPENING)):
        return Gone(label_of(original), "list", old.tokens + _size(original.call), why)
    return Gone(label_of(original), "stub" if new else "nothing", old.tokens, why)


def _size(part: Part | None) -> int:
    return part.tokens if part else 0
