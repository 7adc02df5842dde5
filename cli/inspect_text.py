"""What `tokenweir inspect` prints for a person. It fits 80 columns, but for the session's own text."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby

from rich.cells import cell_len, set_cell_size

from ..core.counts import counted
from ..core.jsonio import Json
from ..core.money import dollars
from .output import printable

WIDTH = 80
MOST_ROWS = 8  # of one cut
MOST_HOLDS = 15
MOST_RANGES = 6
_NOT_STORED = "The system prompt and tools are not in OpenCode's database, so they are neither shown nor counted."
_PROOFS = {
    "matches": "As sent, by the ledger's checksum",
    "differs": "NOT exactly as sent, by the ledger's checksum (see docs/inspect.md)",
    "unchecked": "Rebuilt with today's settings and not checked, since its own are not stored",
    "unrecorded": "Not in the ledger, so shown unpruned",
    "simulated": "The ledger has no record of this session. This is what would have happened with today's settings",
}
_WATCHED = "Only watched, so the model got everything, and the cuts are what would have happened"


def show_session(story: Json) -> None:
    _show_heading(story)
    if not story["requests"]:
        print("It has no answered requests yet.")
        return
    for proof, numbers in story["proofs"].items():
        _say(f"{_PROOFS[proof]}: {_ranges(numbers)}.")
    if story["unapplied"]:
        _say(f"{_WATCHED}: {_ranges(story['unapplied'])}.")
    _say(_NOT_STORED)
    print()
    _show_totals(story)
    _show_timeline(story)
    _show_holds(story)


def show_request(request: Json) -> None:
    _show_request_heading(request)
    for part in request["parts"]:
        print(f"\n== {_name(part)}, {counted(part['tokens'], 'token')}")
        _quote("| ", _lines(part))


def show_diff(request: Json) -> None:
    _show_request_heading(request)
    print("Lines with - are OpenCode's, and lines with + took their place.")
    for is_same, run in groupby(request["parts"], lambda pair: pair["original"] == pair["sent"]):
        pairs = list(run)
        if is_same:
            tokens = sum(pair["sent"]["tokens"] for pair in pairs)
            print(f"\n== {counted(len(pairs), 'part')} unchanged, {counted(tokens, 'token')}")
            continue
        for pair in pairs:
            _show_change(pair["original"], pair["sent"])


def _show_change(original: Json, sent: Json | None) -> None:
    after = sent["tokens"] if sent else 0
    print(f"\n== {_name(original)}, {original['tokens']:,} -> {counted(after, 'token')}")
    _quote("- ", _lines(original))
    if sent:
        _quote("+ ", _lines(sent))


def _show_heading(result: Json) -> None:
    print(_line(f"Session {result['session']}  {result['title']}".rstrip(), WIDTH))
    if result["directory"]:
        print(_line(f"In {result['directory']}", WIDTH))
    if result["unreadable_rows"]:
        print(f"Unreadable rows skipped: {result['unreadable_rows']:,}")


def _show_request_heading(request: Json) -> None:
    _show_heading(request)
    _say(f"Request {request['request']:,} of {request['requests']:,}: {request['terms']}.")
    _say(f"{_PROOFS[request['proof']]}.")
    if not request["is_applied"]:
        _say("It went to the model unchanged. A diff shows what would have been cut.")
    if request["guard_notes"]:
        _say(f"Guards added {counted(request['guard_notes'], 'note')}, whose text is not stored.")
    if request["reasonings_withheld"]:
        _say(f"The route could not take the oldest {counted(request['reasonings_withheld'], 'reasoning')}.")
    _say(_NOT_STORED)
    print(f"History: {request['tokens_before']:,} -> {counted(request['tokens_after'], 'token')}, estimated.")


def _show_totals(story: Json) -> None:
    counts = (counted(story["requests"], "request"), counted(len(story["cuts"]), "cut"))
    print(f"{', '.join(counts)}, {counted(len(story['recalls']), 'recall')}. All sizes are estimates.")
    print(f"History over all requests: {story['tokens_before']:,} -> {counted(story['tokens_after'], 'token')}.")
    saved = story["tokens_saved"]
    verb = "Saved" if saved >= 0 else "Lost"
    if story["unapplied"] or "simulated" in story["proofs"]:
        verb = f"Would have {verb.lower()}"
    _say(f"{verb}, net of lost cache and recalls: {counted(abs(saved), 'full-price token')}.")
    if story["usd_saved"]:
        verb = "saving" if story["usd_saved"] > 0 else "loss"
        _say(f"The ledger has a {verb} of {dollars(abs(story['usd_saved']))}, tool definitions included.")


def _show_timeline(story: Json) -> None:
    entries: list[tuple[int, list[str], list[str]]] = []  # a request's number, sentences and rows
    entries += [(event["request"], [event["text"]], []) for event in story["events"]]
    for recall in story["recalls"]:
        what = _line(_within(story["directory"], recall["what"]), 40)
        entries.append((recall["request"], [f"recalled {what}, {counted(recall['tokens'], 'token')}"], []))
    entries += [(cut["request"], _cut_sentences(cut), _cut_rows(cut, story["directory"])) for cut in story["cuts"]]
    for number, (first, *others), rows in sorted(entries, key=lambda entry: entry[0]):
        print()
        _say(f"Request {number:,}: {first}")
        for sentence in others:
            _say(sentence, indent="  ")
        for row in rows:
            print(row)


def _cut_sentences(cut: Json) -> list[str]:
    removed = cut["tokens_removed"]
    size = counted(abs(removed), "token")
    total = f"{abs(removed) * cut['requests']:,} in {counted(cut['requests'], 'request')}"
    rewritten = f"{counted(cut['tokens_rewritten'], 'token')} lost from the cache"
    if removed < 0:
        return [f"{size} came back, since {cut['why']}", f"Added {total}; {rewritten}"]
    return [f"cut {size}, since {cut['why']}", f"Spared {total}; {rewritten}"]


def _cut_rows(cut: Json, directory: str) -> list[str]:
    gone = _with_reasoning_summed(cut["gone"], "why", "became")
    largest = sorted(range(len(gone)), key=lambda index: -gone[index]["tokens"])
    rows = [
        _row(gone[index], f"{gone[index]['why']} -> {gone[index]['became']}", directory)
        for index in sorted(largest[:MOST_ROWS])
    ]
    rows += _rest([gone[index] for index in largest[MOST_ROWS:]])
    if cut["parts_back"]:
        rows.append(f"  {counted(cut['parts_back'], 'part')} came back")
    return rows


def _show_holds(story: Json) -> None:
    holds = _with_reasoning_summed(story["holds"], "why", "until_step")
    if not holds:
        return
    print(f"\nHeld at request {story['requests']:,}, after step {story['step']:,}:")
    for hold in holds[:MOST_HOLDS]:
        until = "" if hold["until_step"] is None else f", to step {hold['until_step']}"
        print(_row(hold, hold["why"] + until, story["directory"]))
    for row in _rest(holds[MOST_HOLDS:]):
        print(row)


def _with_reasoning_summed(items: list[Json], *keys: str) -> list[Json]:
    """One reasoning looks like another, so those that agree in `keys` share a row, after the other items."""
    alike: defaultdict[tuple[object, ...], list[Json]] = defaultdict(list)
    for item in items:
        if item["what"] == "reasoning":
            alike[tuple(item[key] for key in keys)].append(item)
    rows = [item for item in items if item["what"] != "reasoning"]
    for group in alike.values():
        tokens = sum(item["tokens"] for item in group)
        rows.append(group[0] | {"what": f"reasoning of {counted(len(group), 'step')}", "tokens": tokens})
    return rows


def _row(item: Json, why: str, directory: str) -> str:
    what = _line(_within(directory, item["what"]), 33)
    return f"  {what}{' ' * (33 - cell_len(what))} {item['tokens']:>7,} tokens  {why}"


def _rest(items: list[Json]) -> list[str]:
    if not items:
        return []
    return [_row({"what": f"{len(items):,} more", "tokens": sum(item["tokens"] for item in items)}, "see --json", "")]


def _within(directory: str, label: str) -> str:
    """Paths are given from the session's folder."""
    if len(directory) < 2:
        return label
    return label.replace(f"{directory}/", "").replace(f"{directory}\\", "")


def _line(text: str, width: int) -> str:
    """One harmless line. It loses its middle, since a path's end says most."""
    line = printable(text.replace("\n", " "))
    if cell_len(line) <= width:
        return line
    head = set_cell_size(line, width // 2 - 2)
    tail = set_cell_size(line[::-1], width - cell_len(head) - 3)[::-1]
    return f"{head}...{tail}"


def _say(sentence: str, indent: str = "") -> None:
    line = printable(sentence.replace("\n", " "))
    print(textwrap.fill(line, WIDTH, initial_indent=indent, subsequent_indent="  ", break_on_hyphens=False))


def _name(part: Json) -> str:
    return _line(f"{part['kind']} {part['tool']}".rstrip(), 40)


def _lines(part: Json) -> list[str]:
    lines: list[str] = part["text"].split("\n") if part["text"] else []
    if part["attachments"]:
        lines.append(f"({counted(part['attachments'], 'attachment')})")
    return lines


def _quote(margin: str, lines: Iterable[str]) -> None:
    """The margin keeps the session's text from passing for our own."""
    for line in lines:
        line = line.expandtabs()
        print(margin + (line if line.isprintable() else printable(line)))


def _ranges(numbers: list[int]) -> str:
    """Such as "requests 1-4, 9"."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    spans = [str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs]
    if len(spans) > MOST_RANGES:
        spans[MOST_RANGES:] = ["and others"]
    return f"{'request' if len(numbers) == 1 else 'requests'} {', '.join(spans)}"
