"""The ranked free models, as `tokenweir models` lists them."""

import time
from collections.abc import Mapping
from contextlib import closing
from datetime import date

from ..config.schema import Category
from ..core.jsonio import Json
from ..routing.fleet import free_routes
from ..routing.floor import may_be_picked
from ..routing.ranking import Ranked, rank
from ..store.reports import route_records
from ..store.store import open_store
from .credentials import why_unreachable
from .snapshot import ConfigSnapshot


def best_free_models(snapshot: ConfigSnapshot, category: Category, top: int, everyone: bool) -> list[Json]:
    """The first `top` models, each with its reasons. `everyone` includes providers that the user has no key for."""
    with closing(open_store()) as store:
        records = store.read(lambda connection: route_records(connection, time.time())).result()
    return ranked_free_models(snapshot, records, category, top, everyone)


def ranked_free_models(
    snapshot: ConfigSnapshot, records: Mapping[str, Json], category: Category, top: int, everyone: bool = False
) -> list[Json]:
    """The same, for a caller that has this user's results at hand."""
    registry = snapshot.registry
    providers = registry.providers.values() if everyone else snapshot.usable_providers
    ranked = rank(free_routes(registry, providers), category, registry, records, date.today())
    return [_describe(place, entry, snapshot) for place, entry in enumerate(ranked[:top], 1)]


def _describe(place: int, entry: Ranked, snapshot: ConfigSnapshot) -> Json:
    route = entry.route
    held_back = why_unreachable(route, None, snapshot, from_opencode=True)
    if not held_back and not may_be_picked(route, snapshot.settings.privacy):
        held_back = "privacy"
    return {
        "rank": place,
        "id": route.id,
        "provider": route.provider.id,
        "model": route.model,
        "points": round(entry.points, 1),
        "confidence": round(entry.confidence, 2),
        "evidence": entry.evidence,
        "retention": route.retention,
        "held_back": held_back,
        "reasons": entry.reasons,
    }
