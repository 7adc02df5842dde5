"""The top-level `fallback` list in the user's settings file: what could join it, and adding and removing routes."""

import glob
from datetime import date
from functools import lru_cache

from ..config.schema import listed
from ..config.yaml_edit import edit_file, with_setting, without_items
from ..core.errors import TokenweirError
from ..core.jsonio import Json
from ..profiles.providers import Provider
from ..profiles.registry import Registry
from ..profiles.route import Route
from ..routing.spares import best_paid_routes, is_below_floor, price_text, retention_text
from .describe import exclusion_when_chosen, why_excluded
from .snapshot import ConfigSnapshot, load_snapshot

_LIST = ["fallback"]
_ALLOWED = ["privacy", "allow"]


@lru_cache(maxsize=1)  # each "no route" error asks, and ranking every paid model is slow
def keyed_offers(snapshot: ConfigSnapshot) -> list[Route]:
    """A paid model at each provider for which tokenweir holds a key."""
    providers = [provider for provider in snapshot.usable_providers if snapshot.own_key(provider)]
    return best_paid_routes(snapshot.registry, providers, date.today())


def entries_for(route: Route, snapshot: ConfigSnapshot) -> list[str]:
    """The names on the list that mean this route, as they were typed."""
    return [name for name in snapshot.settings.fallback if snapshot.registry.find(name) is route]


def describe_list(snapshot: ConfigSnapshot) -> list[Json]:
    """Each entry, with its price, its terms and what keeps it from being tried."""
    return [_describe(name, snapshot) for name in snapshot.settings.fallback]


def _describe(name: str, snapshot: ConfigSnapshot) -> Json:
    route = snapshot.registry.find(name)
    if route is None:
        return {"id": name, "price": None, "retention": None, "skipped": "not a profile or provider/model"}
    return {
        "id": route.id,
        "price": price_text(route),
        "retention": retention_text(route, snapshot.settings.privacy),
        "skipped": why_excluded(route, snapshot),
    }


def route_to_add(name: str, snapshot: ConfigSnapshot) -> Route:
    """The route that a person means. Raises if no consent could make it usable."""
    # Errors for OpenCode carry this invisible character, and a name may have been copied from one.
    typed = name.replace("\N{WORD JOINER}", "").strip().rstrip("/")
    provider = snapshot.registry.providers.get(typed.lower())
    if provider and not snapshot.registry.find(typed):
        return _offer_of(provider, snapshot)
    route = snapshot.registry.with_hosts(typed)[0]
    if listed(route.id) != [route.id] or not route.id.isprintable():
        raise TokenweirError("give one route at a time, with no comma or control character in its name")
    exclusion = exclusion_when_chosen(route, snapshot)
    if exclusion and not exclusion.by_privacy:
        raise TokenweirError(f"`{route.id}` cannot be a fallback: {exclusion.reason}")
    return route


def _offer_of(provider: Provider, snapshot: ConfigSnapshot) -> Route:
    offers = best_paid_routes(snapshot.registry, [provider], date.today())
    if not offers:
        raise TokenweirError(f"name a model, as in {provider.id}/MODEL, or run `tokenweir fallback add` to pick one")
    return offers[0]


def add_route(route: Route, snapshot: ConfigSnapshot, daily_cap: float | None = None) -> str | None:
    """Put a route last on the list, and in `privacy.allow` if it needs that. Returns why it is still skipped, if so.

    A `daily_cap` is set on its provider.
    """

    def edit(text: str) -> str:
        if not entries_for(route, snapshot):
            text = with_setting(text, _LIST, [route.id])
        if is_below_floor(route, snapshot.settings.privacy):
            text = with_setting(text, _ALLOWED, [glob.escape(route.id)])
        if daily_cap is not None:
            amount = f"${daily_cap:f}".rstrip("0").rstrip(".")
            text = with_setting(text, ["providers", route.provider.id, "spend", "day"], amount)
        return text

    edit_file(snapshot.sources.file, edit)
    after = load_snapshot(snapshot.sources)
    saved = after.registry.with_hosts(route.id)[0]
    if not entries_for(saved, after):
        return "TOKENWEIR_FALLBACK outranks the file"
    if is_below_floor(saved, after.settings.privacy):
        return "TOKENWEIR_PRIVACY__ALLOW outranks the file"
    return why_excluded(saved, after)


def remove_route(name: str, snapshot: ConfigSnapshot) -> bool:
    """Take a route off the list, and say whether it left `privacy.allow` too.

    Left there, a free model would still be chosen automatically. It stays if another setting relies on it.
    """
    route = snapshot.registry.find(name.strip())
    names = [entry for entry in snapshot.settings.fallback if entry.lower() == name.strip().lower()]
    consent: list[str] = []
    if route:
        names += entries_for(route, snapshot)
        if not _is_named_elsewhere(route, snapshot.registry):
            consent = [entry for entry in snapshot.settings.privacy.allow if entry == glob.escape(route.id)]
    if not names:
        raise TokenweirError(f"`{name}` is not on the list; see `tokenweir fallback list`")

    def edit(text: str) -> str:
        shorter = without_items(text, _LIST, names)
        if shorter == text:
            raise TokenweirError(f"`{name}` is listed by TOKENWEIR_FALLBACK, and not by the file; change that variable")
        return without_items(shorter, _ALLOWED, consent)

    edit_file(snapshot.sources.file, edit)
    return bool(consent)


def _is_named_elsewhere(route: Route, registry: Registry) -> bool:
    named = [registry.default_route, *registry.role_routes.values()]
    for profile in registry.own_profiles:
        named += [registry.find(name, profile.provider) for name in profile.profile.fallback or ()]
    return route in named
