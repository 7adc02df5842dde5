"""What `tokenweir ab` prints while it works."""

import sys

from ..ab.ledger import Ledger
from ..ab.plan import Slot
from ..ab.results import Try
from ..core.counts import counted
from ..core.durations import duration
from ..core.money import dollars
from .output import printable

_CLEAR_LINE = "\r\x1b[K"


class Progress:
    """Prints a line for each run. At a terminal, that line also counts the requests of the run under way."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._number = 0
        self._label = ""

    def began(self, slot: Slot) -> None:
        self._number += 1
        self._label = f"[{self._number}/{self._total}] {slot.task.name}, {slot.arm.name}, repeat {slot.repeat}"
        self._show("starting")

    def working(self, ledger: Ledger) -> None:
        self._show(counted(ledger.requests, "request"))

    def ended(self, ended: Try) -> None:
        run = ended.run
        facts = [run.outcome.label, counted(run.requests, "request"), duration(run.seconds)]
        if run.cost:
            facts.append(dollars(run.cost))
        if ended.refused_prompts:
            facts.append(f"{counted(ended.refused_prompts, 'permission prompt')} refused")
        if ended.reason:
            facts.append(ended.reason)
        say(f"{self._label}: {', '.join(facts)}")

    def _show(self, state: str) -> None:
        if sys.stderr.isatty():
            print(_CLEAR_LINE + printable(f"{self._label}: {state}"), end="", file=sys.stderr, flush=True)


def say(message: str) -> None:
    """Prints on stderr, which leaves stdout to the report."""
    start = _CLEAR_LINE if sys.stderr.isatty() else ""
    print(start + printable(message), file=sys.stderr)
