"""What discovery has found, on disk. A missing or broken file leaves the shipped extract in force."""

import os
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from ..config.files import expanded
from ..config.jsonc import read_jsonc
from ..config.paths import cache_dir, write_atomically
from ..core.errors import ConfigError
from ..core.jsonio import Json, as_object, dig, dumps, loads, parsed
from .catalog import EXTRACT, EXTRACT_DATE, Catalog, condense
from .model_lists import Sightings, read_extra_list

LISTS_GOOD_FOR = 7 * 86400


def catalog_file() -> Path:
    return cache_dir() / "catalog-3.jsonl"


def lists_file() -> Path:
    return cache_dir() / "lists-1.json"


def modified(path: Path) -> float:
    """When a file was last changed, or 0 if it cannot be read."""
    try:
        return path.stat().st_mtime
    except OSError:
        return 0


def catalog_time() -> float:
    """The date of the newest catalogue at hand."""
    return max(modified(catalog_file()), datetime.fromisoformat(EXTRACT_DATE.read_text().strip()).timestamp())


def store_catalog(condensed: bytes, as_of: float) -> None:
    write_atomically(catalog_file(), condensed)
    os.utime(catalog_file(), (as_of, as_of))


def is_newer(catalogue: Path) -> bool:
    return modified(catalogue) > catalog_time() + 1


def adopt_if_newer(catalogue: Path) -> None:
    """Take up OpenCode's copy of the catalogue if it is newer, and wait. The proxy does so in the background."""
    if is_newer(catalogue):
        with suppress(OSError, ValueError):
            store_catalog(condense(loads(catalogue.read_bytes())), modified(catalogue))


def read_lists() -> dict[str, Json]:
    """By URL: when it was fetched, and its `models`."""
    with suppress(OSError):
        entries = {url: as_object(entry) for url, entry in as_object(parsed(lists_file().read_bytes())).items()}
        return {url: entry for url, entry in entries.items() if time.time() - entry.get("time", 0) < LISTS_GOOD_FOR}
    return {}


def store_lists(fetched: dict[str, Json]) -> None:
    write_atomically(
        lists_file(), dumps(read_lists() | {url: {"time": time.time(), **found} for url, found in fetched.items()})
    )


def is_url(source: str) -> bool:
    return source.startswith(("http://", "https://"))


def _models_on(source: str, fetched: dict[str, Json], folder: Path) -> list[tuple[str, str]]:
    """The entries of one extra list. Only a local file of the wrong shape is the user's error."""
    if is_url(source):
        return read_extra_list(dig(fetched.get(source), "models"))
    document = read_jsonc(folder / expanded(source))
    models = read_extra_list(document)
    if document and not models:
        raise ConfigError(f'{source}: should be a list of "provider/model" names')
    return models


def load_catalog(extra_lists: list[str], folder: Path) -> Catalog:
    """The newest catalogue at hand, revised by the model lists. A relative path in `extra_lists` starts at `folder`."""
    lists = read_lists()
    sightings = Sightings()
    sightings.listed = {entry["provider"]: entry["models"] for entry in lists.values() if "provider" in entry}
    for source in extra_lists:
        for provider, model in _models_on(source, lists, folder):
            sightings.claimed_free.setdefault(provider, []).append(model)
    shipped = EXTRACT.read_bytes()
    if modified(catalog_file()) >= catalog_time():
        with suppress(OSError, ValueError, KeyError, TypeError):
            return Catalog(shipped, catalog_file().read_bytes(), sightings.revise)
    return Catalog(shipped, b"", sightings.revise)
