"""Reasoning that another route produced. Its signature or encrypted form is good only where it was issued."""

import zlib
from dataclasses import replace

from ..dialects.dialect import Dialect
from ..dialects.parts import Edits, Kind, Part
from ..profiles.route import Route
from ..request.facts import RequestFacts

_SIGNED = "!"  # before a name: Google's signatures on calls and text are foreign too


def last_foreign_reasoning(facts: RequestFacts, route: Route, refused: bool) -> str:
    """Names the newest reasoning that `route` did not produce, or all of it if the route `refused` some.

    By this name it is found again once the history has grown or been compacted. Empty if there is none.
    """
    parts = facts.conversation.parts
    if not refused and route.id == facts.pinned_route:
        return facts.pin.foreign_reasoning if facts.pin else ""
    takes_signatures = route.quirks.call_signature and not refused
    if not takes_signatures and any(part.seal and part.kind is not Kind.REASONING for part in parts):
        return _SIGNED + _name_of(parts, _reasoned_or_signed(parts)[-1])
    positions = _reasonings(parts)
    return _name_of(parts, positions[-1]) if positions else ""


def unsealed(parts: list[Part], edits: Edits, last_foreign: str, dialect: Dialect) -> Edits:
    """`edits`, with the reasoning up to `last_foreign` reduced to its text, or dropped if the dialect needs a seal."""
    edits = dict(edits)
    for position in _foreign(parts, last_foreign):
        part = edits.get(position, parts[position])
        if part is None:
            continue
        if part.kind is Kind.REASONING and not dialect.holds_bare_reasoning:
            edits[position] = None
        elif part.seal:
            edits[position] = replace(part, seal="")
    return edits


def count_withheld(parts: list[Part], last_foreign: str, route: Route, dialect: Dialect) -> int:
    """How many reasonings, from the oldest, are left out because the route cannot take them."""
    if route.passthrough:
        return 0
    if dialect.holds_bare_reasoning:
        return len(_reasonings(parts)) if route.quirks.reasoning_field == "none" else 0
    if not last_foreign:
        return 0
    return sum(parts[position].kind is Kind.REASONING for position in _foreign(parts, last_foreign))


def _foreign(parts: list[Part], last_foreign: str) -> list[int]:
    """The positions up to the one of that name."""
    positions = _reasoned_or_signed(parts) if last_foreign.startswith(_SIGNED) else _reasonings(parts)
    while positions and _name_of(parts, positions[-1]) != last_foreign.removeprefix(_SIGNED):
        positions.pop()
    return positions


def _reasonings(parts: list[Part]) -> list[int]:
    return [position for position, part in enumerate(parts) if part.kind is Kind.REASONING]


def _reasoned_or_signed(parts: list[Part]) -> list[int]:
    return [position for position, part in enumerate(parts) if part.kind is Kind.REASONING or part.seal]


def _name_of(parts: list[Part], position: int) -> str:
    said = "".join(part.text[-64:] + part.seal[-64:] + part.call_id for part in parts[position : position + 2])
    return f"{zlib.crc32(said.encode(errors='replace')):08x}"
