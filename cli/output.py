"""Printing data: as JSON, or as tables in which no value is read as markup or as a terminal escape."""

import json
import shutil
import sys
import textwrap
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import TypeVar

from rich.cells import cell_len

PIPED_WIDTH = 200
_GAP = "  "
Item = TypeVar("Item")


def print_result(result: Item, show: Callable[[Item], None], as_json: bool) -> None:
    """Prints a command's result: as JSON, or for a person through `show`."""
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        show(result)


def printable(value: object) -> str:
    """The value as text, with control characters spelled out so that a terminal does not obey them."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(value))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], right: Collection[str] = ()) -> None:
    """Prints a table. `right` names the columns that hold numbers.

    Rich's own tables are not used, since loading and laying them out took a tenth of a command's time.
    """
    cells = [[printable(cell) for cell in row] for row in [headers, *rows]]
    widths = _column_widths(list(zip(*cells, strict=True)))
    to_the_right = [header in right for header in headers]
    stroke = "─" if (sys.stdout.encoding or "").lower().startswith("utf") else "-"
    _print_row(cells[0], widths, to_the_right)
    print(stroke * _table_width(widths))
    for row in cells[1:]:
        _print_row(row, widths, to_the_right)


def _table_width(widths: list[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def _column_widths(columns: list[tuple[str, ...]]) -> list[int]:
    """Narrows the widest columns until the table fits. Prose wraps, but a name stays whole so that it can be copied."""
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else PIPED_WIDTH
    texts = ["\n".join(column) for column in columns]
    least = [max(map(cell_len, text.split()), default=1) for text in texts]
    widths = [max(map(cell_len, text.split("\n"))) for text in texts]
    for _ in range(_table_width(widths) - room):
        can_wrap = [index for index, width in enumerate(widths) if width > least[index]]
        if not can_wrap:
            break
        widths[max(can_wrap, key=lambda index: widths[index])] -= 1
    return widths


def _print_row(row: list[str], widths: list[int], to_the_right: list[bool]) -> None:
    for line in zip_longest(*map(_wrapped, row, widths), fillvalue=""):
        print(_GAP.join(map(_padded, line, widths, to_the_right)).rstrip())


def _wrapped(cell: str, width: int) -> list[str]:
    lines: list[str] = []
    for line in cell.split("\n"):
        lines += textwrap.wrap(line, max(width, 1), break_long_words=False, break_on_hyphens=False) or [""]
    return lines


def _padded(text: str, width: int, to_the_right: bool) -> str:
    padding = " " * (width - cell_len(text))
    if to_the_right:
        return padding + text
    return text + padding


def with_progress(items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
    """Shows a bar on stderr, if that is a terminal, while the items are consumed."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    console = Console(stderr=True)
    yield from track(items, escape(label), total, console=console, transient=True, disable=not console.is_terminal)
