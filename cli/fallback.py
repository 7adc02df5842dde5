"""`tokenweir fallback`: shows and edits the routes that take over when the free models cannot answer."""

import sys
from contextlib import suppress

import typer

from ..config.loading import Sources
from ..config.paths import data_dir, write_atomically
from ..core.errors import TokenweirError
from ..core.jsonio import Json
from ..core.money import dollars
from ..opencode.wiring.files import catalogue_file
from ..profiles.catalog_cache import adopt_if_newer
from ..profiles.data_files import data
from ..profiles.registry import suggestion
from ..profiles.route import Route
from ..routing.cap_text import cap_name
from ..routing.caps import PRICE_EXAMPLE, Limit, is_metered
from ..routing.spares import is_below_floor, may_cost_money, most_private_first, price_text, retention_text
from ..snapshot.fallback_list import add_route, describe_list, entries_for, keyed_offers, remove_route, route_to_add
from ..snapshot.snapshot import ConfigSnapshot, load_snapshot
from .caps import ask_daily_cap, typed_cap
from .output import print_result, print_table, printable

_NOTHING_FOUND = (
    "found no further local server that answers, or provider with a key. Start Ollama, LM Studio or llama.cpp, "
    "or store a key with `opencode auth login`, and try again"
)


def show_list(sources: Sources, as_json: bool) -> None:
    """Prints the list, in the order in which it is tried."""
    print_result(describe_list(load_snapshot(sources)), _show_entries, as_json)


def _show_entries(entries: list[Json]) -> None:
    if not entries:
        print("No fallback yet. `tokenweir fallback add` shows what this machine can use.")
        return
    rows = [[entry[column] or "" for column in ("id", "price", "retention", "skipped")] for entry in entries]
    print_table(["Route", "Price", "Retention", "Skipped"], rows)


def add(sources: Sources, name: str | None, yes: bool, daily_cap: str | None = None) -> None:
    """Adds the named route, or one that the user picks from those that this machine can use."""
    adopt_if_newer(catalogue_file())
    snapshot = load_snapshot(sources)
    if name:
        _add_with_consent(route_to_add(name, snapshot), snapshot, yes, daily_cap)
        return
    offers = _offers(snapshot)
    if not offers:
        raise TokenweirError(_NOTHING_FOUND)
    _offer(offers, snapshot, yes, daily_cap)


def remove(sources: Sources, name: str) -> None:
    """Takes a route off the list."""
    left_allow_list = remove_route(name, load_snapshot(sources))
    settings = "`fallback` and `privacy.allow`" if left_allow_list else "`fallback`"
    print(printable(f"Removed {name} from {settings} in {sources.file}."))


def offer_once(sources: Sources) -> None:
    """The last step of `setup` on a terminal. Whoever has a list, or has seen the offer, is not asked."""
    offered = data_dir() / "fallback-offered"
    snapshot = load_snapshot(sources)
    if snapshot.settings.fallback or offered.exists():
        return
    offers = _offers(snapshot)
    if not offers:
        return
    with suppress(OSError):  # at worst, the offer comes again
        write_atomically(offered, b"")
    print("\nWhen the free models are spent, one of these could take over:")
    try:
        _offer(offers, snapshot, yes=False)
    except TokenweirError as error:  # the set-up itself has succeeded
        print(f"No fallback was added: {printable(error)}")


def _offers(snapshot: ConfigSnapshot) -> list[Route]:
    from .local_servers import local_routes  # the HTTP client is slow to load

    routes = [*local_routes(snapshot.registry), *keyed_offers(snapshot)]
    new = [route for route in routes if not entries_for(route, snapshot)]
    return most_private_first(new, snapshot.settings.privacy)


def _offer(offers: list[Route], snapshot: ConfigSnapshot, yes: bool, daily_cap: str | None = None) -> None:
    privacy = snapshot.settings.privacy
    rows = [[n, route.id, price_text(route), retention_text(route, privacy)] for n, route in enumerate(offers, 1)]
    print_table(["#", "Route", "Price", "Retention"], rows, right=["#"])
    picked = _pick(offers) if sys.stdin.isatty() else None
    if picked:
        _add_with_consent(picked, snapshot, yes, daily_cap)
    else:
        print("Nothing was added. `tokenweir fallback add ROUTE` adds one of these, or any other model.")


def _pick(offers: list[Route]) -> Route | None:
    by_number = {str(number): route for number, route in enumerate(offers, 1)}
    with suppress(typer.Abort):
        while True:
            answer: str = typer.prompt("Which number? Enter for none", default="", show_default=False).strip()
            if not answer or answer in by_number:
                return by_number.get(answer)
    return None


def _add_with_consent(route: Route, snapshot: ConfigSnapshot, yes: bool, daily_cap: str | None) -> None:
    cap = _cap_from_flag(route, daily_cap)
    is_weaker = is_below_floor(route, snapshot.settings.privacy)
    if entries_for(route, snapshot) and not is_weaker and cap is None:
        print(printable(f"{route.id} is already on the list."))
        return
    _show_terms(route, snapshot)
    if not yes:
        _ask_consent(route, is_weaker)
        if daily_cap is None:
            cap = _offer_cap(route, snapshot)
    skipped = add_route(route, snapshot, cap)
    settings = "`fallback` and `privacy.allow`" if is_weaker else "`fallback`"
    print(printable(f"Added to {settings} in {snapshot.sources.file}."))
    _show_caps(route, load_snapshot(snapshot.sources))
    if skipped:
        print(printable(f"It is skipped for now: {skipped}."))
    else:
        print("A running proxy takes it up within a few seconds.")


def _cap_from_flag(route: Route, daily_cap: str | None) -> float | None:
    cap = typed_cap(daily_cap or "off")
    if cap is not None and not route.paid:
        if may_cost_money(route):
            fix = f"give it a profile with {PRICE_EXAMPLE}"
            raise TokenweirError(f"nothing was changed: a cap cannot count {route.id}, which has no known price; {fix}")
        raise TokenweirError(f"nothing was changed: {route.id} costs nothing, so leave --daily-cap out")
    return cap


def _offer_cap(route: Route, snapshot: ConfigSnapshot) -> float | None:
    if route.paid and not _daily_caps(route, snapshot):
        return ask_daily_cap(route.provider.id)
    return None


def _daily_caps(route: Route, snapshot: ConfigSnapshot) -> list[Limit]:
    return [limit for limit in snapshot.limits if limit.period == "day" and limit.covers(route)]


def _show_caps(route: Route, snapshot: ConfigSnapshot) -> None:
    if not route.paid:
        if is_metered(route) and any(limit.covers(route) for limit in snapshot.limits):
            print(f"Your spending cap keeps it from being used until it has a profile with {PRICE_EXAMPLE}.")
        return
    limits = _daily_caps(route, snapshot)
    for limit in limits:
        print(printable(f"The {cap_name(limit)} is {dollars(limit.dollars)} (`{limit.setting}`)."))
    if not limits:
        print("It has no daily spending cap. To set one, repeat this with --daily-cap 5.")


def _show_terms(route: Route, snapshot: ConfigSnapshot) -> None:
    lines = [
        route.id,
        f"Price: {price_text(route).removeprefix('price ')}",
        f"Retention: {retention_text(route, snapshot.settings.privacy)}",
    ]
    if route.terms.note:
        lines.append(route.terms.note)
    tokens = data("quota")["small_free_plans"].get(route.provider.id)
    if tokens:
        lines.append(f"Its free plan allows {tokens:,} tokens a minute, too few for OpenCode: use a paid plan's key.")
    if route.quirks.truncates_silently:
        lines.append("Ollama's default window may not hold a session: start it with OLLAMA_CONTEXT_LENGTH=65536.")
    known = snapshot.registry.catalog.models(route.provider.kind)
    if known and route.catalog_entry is None and not route.self_hosted:
        lines.append(f"The catalogue does not list this model; {suggestion(route.model, known)}check its name.")
    print(printable("\n  ".join(lines)))


def _ask_consent(route: Route, is_weaker: bool) -> None:
    """Returns only if the route has no drawback, or the user accepts it."""
    drawbacks: list[str] = []
    if may_cost_money(route):
        drawbacks.append("may cost money")
    if is_weaker:
        drawbacks.append("gets your code under weaker terms than your privacy.minimum")
    if not drawbacks:
        return
    warning = f"this route {' and '.join(drawbacks)}"
    if not sys.stdin.isatty():
        raise TokenweirError(f"nothing was changed: {warning}. Repeat with --yes to accept that")
    try:
        typer.confirm(f"When it takes over, {warning}. Add it?", abort=True)
    except typer.Abort:
        raise TokenweirError("nothing was changed") from None
