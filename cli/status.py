"""`tokenweir status`: prints which routes are up, and what was spent and saved."""

from functools import partial

from ..client.running import ask_proxy
from ..config.loading import Sources
from ..core.counts import counted
from ..core.durations import duration
from ..core.jsonio import Json, dig
from .caps import show_caps
from .jobs_text import show_summary
from .keep_warm import keep_warm_lines
from .output import print_result, print_table, printable
from .quota import quota_lines
from .spending import show_spending
from .unpruned import not_sent, unpruned_lines, watched_line, worth


def show_status(sources: Sources, as_json: bool, period: str) -> None:
    """Prints the running proxy's status or, with no proxy, the stored one."""
    status = ask_proxy(sources.load(), "/status") or _stored(sources)
    print_result(status, partial(_show, period=period), as_json)


def _stored(sources: Sources) -> Json:
    # These are slow to load, and not needed while a proxy answers.
    from ..proxy.status.stored import stored_status
    from ..snapshot.snapshot import load_snapshot

    return stored_status(load_snapshot(sources))


def _show(status: Json, period: str) -> None:
    rows = [_row(route, status["time"]) for route in status["routes"]]
    print_table(["Route", "State", "Back in", "Retention", "Today"], rows, right=["Back in", "Today"])
    for line in quota_lines(status):
        print(printable(line))
    if "spending" in status:  # a proxy that was started before an upgrade reports none
        show_spending(status["spending"], period)
    show_caps(status)
    show_summary(status.get("jobs"))
    _show_savings(status["savings"])
    for line in keep_warm_lines(status.get("keep_warm")):
        print(line)
    for line in unpruned_lines(_unpruned(status)):
        print(printable(line))
    for warning in status["warnings"]:
        print(f"Note: {printable(warning)}")


def _unpruned(status: Json) -> list[Json]:
    """The causes that requests have met, and those that the config holds for any route."""
    routes = [route for route in status["routes"] if route["not_pruned"]]
    configured = [{"route": route["profile"], "text": route["not_pruned"]} for route in routes]
    return [*status.get("unpruned", ()), *configured]


def _show_savings(savings: Json) -> None:
    estimated = savings["estimated"]
    saved = round(estimated["tokens_saved"])
    requests = counted(savings["requests"], "request")
    print(f"\nAll time: {requests}; {not_sent(estimated['tokens_not_sent'])}, {worth(saved)}.")
    if 0 < saved < estimated["tokens_not_sent"]:
        print("They are worth less since most would have been cheap cache reads, and each cut loses some cache.")
    # A proxy that was started before an upgrade reports none of these.
    _show_counts("Tokens not sent", estimated.get("tokens_removed_by_lever", {}))
    _show_counts("Calls that made up for a cut", savings.get("misses", {}))
    if dig(savings, "watched.requests"):
        print(f"{watched_line(savings['watched']).capitalize()}.")


def _show_counts(title: str, counts: dict[str, int]) -> None:
    listed = [f"{name.replace('_', ' ')} {count:,}" for name, count in counts.items() if count]
    if listed:
        print(f"{title}: {', '.join(listed)}.")


def _row(route: Json, now: float) -> list[object]:
    back_in = ""
    back_at = route.get("back_at", route["until"])
    if back_at:
        back_in = duration(back_at - now)
    return [route["profile"], _state(route), back_in, route["retention"], route["requests_today"]]


def _state(route: Json) -> str:
    """A proxy that was started before an upgrade reports no `state_text`."""
    return route.get("state_text") or route["reason"] or route["held_back"] or "healthy"
