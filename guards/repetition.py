"""Notices a reply that has degenerated into repeating itself."""

import re

WINDOW = 2048  # characters; also the longest passage whose repetition is seen
PROSE_LIMIT = 8 * 1024
DATA_LIMIT = 256 * 1024  # a table or a generated file may really hold the same row many times
_DATA = re.compile(r"^\s*\|.*\|\s*$|\d[,;\t] ?\d", re.MULTILINE)


class Repetition:
    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._unread = self._repeated = self._fences = 0
        self._tail = ""

    def __call__(self, text: str) -> bool:
        self._pieces.append(text)
        self._unread += len(text)
        if self._unread < WINDOW:
            return False
        new = "".join(self._pieces)
        self._pieces, self._unread = [], 0
        self._fences += (self._tail[-2:] + new).count("```")
        self._tail = (self._tail + new)[-2 * WINDOW :]
        latest = self._tail[-WINDOW:]
        # Text that repeats exactly is also found a little earlier.
        self._repeated = self._repeated + len(new) if latest in self._tail[:-1] else 0
        return self._repeated >= (
            DATA_LIMIT if self._fences % 2 or (self._repeated and _DATA.search(latest)) else PROSE_LIMIT
        )
