"""`tokenweir report`: prints where the context went in OpenCode's history."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

from ..core.errors import TokenweirError
from ..core.jsonio import dig
from ..opencode.history.reader import open_history
from ..opencode.report.before_after import METRICS, Split, gate
from ..opencode.report.figures import figures_of
from ..opencode.report.tally import Tally, count_session
from ..opencode.wiring.files import database_file
from .output import print_result, print_table, printable, with_progress

Figures = dict[str, Any]

_EXIT_CODES = {"passed": 0, "failed": 1, "inconclusive": 3}
_COUNT, _SHARE = ",.0f", ".1%"
_ROWS = (
    ("Sessions", "sessions", _COUNT),
    ("User messages", "user_messages", _COUNT),
    ("Requests", "requests", _COUNT),
    ("  with usage", "requests_with_usage", _COUNT),
    ("Context per request, p50", "context.p50", _COUNT),
    ("  p90", "context.p90", _COUNT),
    ("  p99", "context.p99", _COUNT),
    ("  mean", "context.mean", _COUNT),
    ("  mean, uncached", "input.uncached_per_request", _COUNT),
    ("Input tokens", "input.total", _COUNT),
    ("  fresh", "input.fresh", _COUNT),
    ("  written to the cache", "input.cache_write", _COUNT),
    ("  cached", "input.cached", _COUNT),
    ("  cached share", "input.cached_share", _SHARE),
    ("Fixed overhead, estimated", "estimated.overhead_tokens", _COUNT),
    ("  share of input", "estimated.overhead_share", _SHARE),
    ("History, estimated", "estimated.history_tokens", _COUNT),
    ("Reads", "reading.reads", _COUNT),
    ("  per search", "reading.reads_per_search", ".1f"),
    ("  narrow", "reading.narrow_share", _SHARE),
    ("  truncated", "reading.truncated_share", _SHARE),
    ("Compactions", "compactions.finished", _COUNT),
    ("  unfinished", "compactions.unfinished", _COUNT),
    ("  their input tokens", "compactions.input_tokens", _COUNT),
)
_TOOLS_SHOWN = 5


def show_report(
    db: Path | None,
    split: str | None,
    days: int | None,
    min_drop: float | None,
    metric: str,
    permissions: bool,
    as_json: bool,
) -> int:
    """Prints the totals, or two windows side by side. Returns the exit code."""
    _check_options(split, days, min_drop, metric)
    if permissions:
        if split is not None:
            raise TokenweirError("--permissions replays the whole history; leave out --split")
        from .permissions import show_permissions  # it loads the shell's grammar

        show_permissions(db, as_json)
        return 0
    path = db or database_file()
    if split is None:
        tally = Tally()
        source = _count(path, lambda _: tally)
        print_result(source | figures_of(tally), _show, as_json)
        return 0

    moment = _moment(split)
    windows = Split(int(moment.timestamp() * 1000))
    source = _count(path, windows.tally_at)
    figures: Figures = {**source, "split": moment.isoformat(), **windows.comparison(days), "gate": None}
    exit_code = 0
    if min_drop is not None:
        verdict = gate(figures, metric, min_drop)
        figures["gate"] = verdict
        exit_code = _EXIT_CODES[verdict["result"]]
    print_result(figures, _show_split, as_json)
    return exit_code


def _check_options(split: str | None, days: int | None, min_drop: float | None, metric: str) -> None:
    if metric not in METRICS:
        raise TokenweirError(f"--metric: use one of: {', '.join(METRICS)}")
    if days is not None and days < 1:
        raise TokenweirError("--days: must be 1 or more")
    if split is None and (days is not None or min_drop is not None):
        raise TokenweirError("--days and --min-drop compare two windows; add --split DATE")


def _moment(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.strip()).astimezone()
    except (ValueError, OverflowError, OSError):
        fix = "write the year first, such as 2026-11-01 or 2026-11-01T14:30"
        raise TokenweirError(printable(f"--split: `{text}` is not a date; {fix}")) from None


def _count(path: Path, tally_at: Callable[[int], Tally]) -> Figures:
    """Adds every session to the tallies, and returns what there is to say of the source."""
    with open_history(path) as history:
        for session in with_progress(history.sessions, len(history.sessions), "Reading sessions"):
            count_session(session.id, history.messages(session), tally_at)
    return {"source": str(path), "unreadable_rows": history.unreadable_rows}


def _show(figures: Figures) -> None:
    _show_source(figures)
    if figures["requests"]:
        _show_periods({"Total": figures})
    else:
        print("It holds no answered requests yet. Work in OpenCode, then run this again.")


def _show_split(figures: Figures) -> None:
    _show_source(figures)
    print(f"Windows of {figures['days']:,} x 24 hours before and after {figures['split']}")
    _show_periods({"Before": figures["before"], "After": figures["after"]})
    changes = {name: _formatted(change, "+.1%") for name, change in figures["change"].items()}
    print("\nChange in context per request:", ", ".join(f"{name} {change}" for name, change in changes.items()))
    for warning in figures["warnings"]:
        print(f"Warning: {warning['message']}.")
    verdict = figures["gate"]
    if verdict:
        needed = f"needs a drop of {verdict['min_drop_percent']:g}%"
        print(f"Gate {verdict['result']}: {verdict['metric']} changed by {changes[verdict['metric']]}, and {needed}.")


def _show_source(figures: Figures) -> None:
    print(printable(figures["source"]))
    if figures["unreadable_rows"]:
        print(f"Unreadable rows skipped: {figures['unreadable_rows']:,}")


def _show_periods(periods: dict[str, Figures]) -> None:
    rows = [(label, *(_formatted(dig(p, path), form) for p in periods.values())) for label, path, form in _ROWS]
    print()
    print_table(("Figure", *periods), rows, right=periods)
    print()
    print_table(("Bytes by kind", *periods), _byte_rows(list(periods.values())), right=periods)
    for name, figures in periods.items():
        title = "Model"
        if len(periods) > 1:
            title += f", {name.lower()}"
        if figures["models"]:
            print()
            _show_models(title, figures["models"])


def _byte_rows(periods: list[Figures]) -> list[list[str]]:
    def row(label: str, group: str, key: str) -> list[str]:
        sizes = ((period[group].get(key, 0), sum(period["bytes"].values())) for period in periods)
        return [label, *(f"{size:,} {size / (total or 1):6.1%}" for size, total in sizes)]

    largest = dict.fromkeys(tool for p in periods for tool in list(p["result_bytes_by_tool"])[:_TOOLS_SHOWN])
    rows: list[list[str]] = []
    for kind in periods[0]["bytes"]:
        rows.append(row(kind.replace("_", " "), "bytes", kind))
        if kind == "tool_results":
            rows += (row(f"  {tool}", "result_bytes_by_tool", tool) for tool in largest)
    return rows


def _show_models(title: str, models: list[Figures]) -> None:
    numbers = ("Requests", "Latency p50", "p90", "Reasoning")
    rows = [
        (
            f"{model['provider']}/{model['model']}",
            model["effort"] or "-",
            f"{model['requests']:,}",
            *(_seconds(model["latency_ms"][rank]) for rank in ("p50", "p90")),
            _formatted(model["reasoning_share"], _SHARE),
        )
        for model in models
    ]
    print_table((title, "Effort", *numbers), rows, right=numbers)


def _seconds(milliseconds: int | None) -> str:
    if milliseconds is None:
        return "-"
    return f"{milliseconds / 1000:,.1f} s"


def _formatted(value: float | None, form: str) -> str:
    if value is None:
        return "-"
    return format(value, form)
