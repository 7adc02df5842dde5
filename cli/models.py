"""`tokenweir models`: prints the ranked free models."""

import asyncio
import sys

from ..config.loading import Sources
from ..config.schema import Category
from ..core.jsonio import Json
from ..opencode.wiring.files import catalogue_file
from ..profiles.catalog_cache import adopt_if_newer
from ..snapshot.free_models import best_free_models
from ..snapshot.snapshot import ConfigSnapshot, load_snapshot
from ..snapshot.warnings import notes
from .output import print_result, print_table, printable


def show_models(
    sources: Sources, category: Category, top: int, *, everyone: bool, fetch_first: bool, as_json: bool
) -> None:
    """Prints the best `top` models for a kind of work."""
    adopt_if_newer(catalogue_file())
    if fetch_first:
        asyncio.run(_refresh(load_snapshot(sources)))
    snapshot = load_snapshot(sources)
    models = best_free_models(snapshot, category, top, everyone)
    result: Json = {"category": category, "models": models, "notes": notes(snapshot)}
    print_result(result, _show, as_json)


async def _refresh(snapshot: ConfigSnapshot) -> None:
    # The HTTP client is slow to load, and only --refresh needs it.
    from ..proxy.background.discovery import refresh
    from ..proxy.upstream.transport import Upstream

    if snapshot.settings.offline:
        print(
            "tokenweir: nothing was fetched, since `offline` (TOKENWEIR_OFFLINE) is set; unset it to refresh",
            file=sys.stderr,
        )
    upstream = Upstream()
    await refresh(snapshot, upstream, force=True)
    await upstream.close()


def _show(result: Json) -> None:
    rows = [_row(model) for model in result["models"]]
    print_table(["#", "Model", "Free", "Retention", "Held by", "Why"], rows, right=["#", "Free"])
    if not rows:
        print("\nNo free model is known. Try --refresh, or --all.")
        return
    for note in result["notes"]:
        print(f"\n{printable(note)}")


def _row(model: Json) -> list[object]:
    confidence = f"{model['confidence']:.0%}"
    reasons = ", ".join(model["reasons"])
    return [model["rank"], model["id"], confidence, model["retention"], model["held_back"] or "", reasons]
