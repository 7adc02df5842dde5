"""What `run` and `status` say of money. A share is one entry of the status's `spending`, or of its lists."""

from datetime import datetime

from ..core import money
from ..core.counts import counted
from ..core.jsonio import Json
from .output import print_table

_ROWS_SHOWN = 10
_NAMED_IN_A_LINE = 3
_NO_PROJECT = "(unknown)"
_TITLES = {"today": "Today", "month": "This month", "all": "All time"}
_NUMBERS = ("Requests", "Spent", "Saved", "Tokens not sent")


def show_spending(spending: Json, period: str) -> None:
    """Prints a line for each period, and then the chosen one by model and by project."""
    print()
    _show_table("Period", [share | {"name": _TITLES[name]} for name, share in spending.items()])
    chosen = spending[period]
    heading = _TITLES[period]
    if chosen["since"]:
        heading += f" (since {datetime.fromtimestamp(chosen['since']).astimezone():%Y-%m-%d %H:%M %Z})"
    if chosen["by_model"]:
        print(f"\n{heading}: {_in_words(chosen)}.\n")
        _show_table("Model", chosen["by_model"])
        print()
        _show_table("Project", chosen["by_project"])
    else:
        print(f"\n{heading}: no requests.")
    print("\n~ marks an estimate. `--period today|month|all` chooses the period.")
    if spending["all"]["unpriced_requests"]:
        print("Unpriced requests are in no sum. Give their profile a `cost` to count them from now on.")


def spending_lines(spent: Json) -> list[str]:
    """The summary of a run: a line, and another for models or projects if there were several."""
    if not spent["by_model"]:
        return []
    lines = [f"this run: {_in_words(spent)}"]
    only: list[str] = []
    for kind in ("model", "project"):
        shares = spent[f"by_{kind}"]
        if len(shares) > 1:
            lines.append(f"by {kind}: {_listed(shares)}")
        elif shares and shares[0]["name"]:
            only.append(f"{kind} {shares[0]['name']}")
    if only:
        lines[0] += f" ({', '.join(only)})"
    return lines


def _in_words(share: Json) -> str:
    unpriced = counted(share["unpriced_requests"], "request")
    if share["unpriced_requests"] and not share["cost"]:
        return f"cost unknown, since no price is known for {unpriced}"
    words = f"{money.spent(share['cost'], share['cost_estimated'])} spent"
    if 0 < share["cost_estimated"] < share["cost"]:
        words += f" ({money.dollars(share['cost_estimated'])} of it estimated)"
    if share["unpriced_requests"]:
        words += f", plus {unpriced} at an unknown price"
    if share["cost_saved"] < 0:
        return f"{words}; {money.saved(-share['cost_saved'])} lost to pruning so far"
    words += f"; {money.saved(share['cost_saved'])} saved by pruning"
    if share["cost_if_paid"]:
        words += f"; free routes did work worth ~{money.dollars(share['cost_if_paid'])}"
    return words


def _listed(shares: list[Json]) -> str:
    named = ", ".join(f"{share['name'] or _NO_PROJECT} {_spent(share)}" for share in shares[:_NAMED_IN_A_LINE])
    if len(shares) > _NAMED_IN_A_LINE:
        return f"{named} and {len(shares) - _NAMED_IN_A_LINE} more"
    return named


def _show_table(kind: str, shares: list[Json]) -> None:
    print_table([kind, *_NUMBERS], map(_row, shares[:_ROWS_SHOWN]), right=_NUMBERS)
    if len(shares) > _ROWS_SHOWN:
        print(f"and {len(shares) - _ROWS_SHOWN} more, which `--json` lists")


def _row(share: Json) -> list[str]:
    saved = money.saved(share["cost_saved"], share["unpriced_requests"])
    not_sent = share["tokens_before"] - share["tokens_after"]
    return [share["name"] or _NO_PROJECT, f"{share['requests']:,}", _spent(share), saved, f"{not_sent:,}"]


def _spent(share: Json) -> str:
    return money.spent(share["cost"], share["cost_estimated"], share["unpriced_requests"])
