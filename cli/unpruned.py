"""What `run` and `status` both say of pruning: what it saved, and which requests it left alone."""

from ..core.counts import counted
from ..core.jsonio import Json

_ROUTES_NAMED = 3


def unpruned_lines(entries: list[Json]) -> list[str]:
    """A line for each cause, naming its routes. Each entry has a `route` and a `text`."""
    by_cause: dict[str, list[str]] = {}
    for entry in entries:
        routes = by_cause.setdefault(entry["text"], [])
        if entry["route"] not in routes:
            routes.append(entry["route"])
    return [f"Not pruned ({_some_of(routes)}): {cause}" for cause, routes in by_cause.items()]


def _some_of(routes: list[str]) -> str:
    named = ", ".join(routes[:_ROUTES_NAMED])
    if len(routes) > _ROUTES_NAMED:
        return f"{named} and {len(routes) - _ROUTES_NAMED} more"
    return named


def not_sent(tokens: int, out_of: int | None = None) -> str:
    """The tokens that pruning left out. Recalls and the guards' notes can outweigh them."""
    if tokens < 0:
        return f"about {-tokens:,} more input tokens sent than without tokenweir"
    if out_of is None:
        return f"about {tokens:,} tokens not sent"
    return f"about {tokens:,} of {out_of:,} input tokens not sent"


def worth(tokens_saved: float) -> str:
    """What those tokens come to, once the cache is counted."""
    saved = round(tokens_saved)
    if saved < 0:
        return f"so far a loss of {-saved:,} tokens at full price, through lost cache and recalls"
    return f"worth {saved:,} full-price tokens net of lost cache"


def watched_line(watched: Json) -> str:
    """What pruning would have saved, from the figures of `savings.watched`."""
    return (
        f"watched {counted(watched['requests'], 'request')}: `balanced` would have left out about "
        f"{watched['tokens_not_sent']:,} of {watched['tokens_before']:,} input tokens, {worth(watched['tokens_saved'])}"
    )
