"""Replaces the tool call ids that a target would refuse."""

import hashlib
import re
from collections import Counter
from dataclasses import replace

from ..dialects.fold import Fold
from ..dialects.parts import NO_ID, Edits, Kind, Part

ANY_ID = "(?s).+"  # for a target that only needs each call to have one


class CallIds(Fold):
    """Replacements for ids that the target refuses. Each depends only on what precedes it, so it never changes."""

    def __init__(self, pattern: str, length: int, unique: bool) -> None:
        super().__init__()
        self._accepts = re.compile(pattern).fullmatch
        self._length = length
        self._unique = unique
        self._uses: Counter[str] = Counter()
        self._unanswered: dict[str, list[str]] = {}
        self._in_step = False
        self._replacements: dict[int, str] = {}

    def add(self, position: int, part: Part) -> None:
        if part.by_model and not self._in_step:
            self._unanswered.clear()
        self._in_step = part.by_model
        new_id = part.call_id
        if part.kind is Kind.CALL:
            new_id = self._id_for_call(part.call_id)
            self._unanswered.setdefault(part.call_id, []).append(new_id)
        elif part.kind is Kind.RESULT and self._unanswered.get(part.call_id):
            new_id = self._unanswered[part.call_id].pop(0)
        if new_id != part.call_id:
            self._replacements[position] = new_id

    def _id_for_call(self, call_id: str) -> str:
        self._uses[call_id] += 1
        is_repeat = self._unique and self._uses[call_id] > 1
        if self._accepts(call_id) and not (is_repeat or call_id.startswith(NO_ID)):
            return call_id
        seed = f"{call_id}/{self._uses[call_id]}".encode(errors="replace")
        return hashlib.sha256(seed).hexdigest()[: self._length]

    def applied_to(self, edits: Edits) -> Edits:
        """`edits` with the new ids. A part that they drop stays dropped."""
        renamed = dict(edits)
        for position, call_id in self._replacements.items():
            part = edits.get(position, self.parts[position])
            if part:
                renamed[position] = replace(part, call_id=call_id)
        return renamed
