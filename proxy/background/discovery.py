"""Keeps the catalogue and the providers' own model lists current. No completion is ever requested."""

import asyncio
import math
import sys
import time
from collections.abc import Awaitable

from ...core.durations import HOUR
from ...core.jsonio import Json, loads
from ...core.log import log
from ...opencode.wiring.files import catalogue_file
from ...profiles import catalog_cache
from ...profiles.model_lists import read_extra_list
from ...profiles.providers import Provider
from ...routing.failures import AttemptError
from ...snapshot.snapshot import ConfigSnapshot
from ..upstream.model_list import fetch_model_list
from ..upstream.transport import Upstream

FETCH_TIME = 30  # seconds for one source, all its pages included
_FAULTS = (AttemptError, TimeoutError, ValueError, OSError)


async def adopt_local_catalogue() -> None:
    """Takes up OpenCode's copy of the catalogue if it is newer. That needs no network."""
    if catalog_cache.is_newer(catalogue_file()):
        try:
            await _store_catalogue(catalogue_file().read_bytes(), catalog_cache.modified(catalogue_file()))
        except _FAULTS as error:
            _note("OpenCode's copy of the catalogue", error)


async def refresh(snapshot: ConfigSnapshot, upstream: Upstream, force: bool = False) -> None:
    """Fetch what is stale into the cache. A source that is empty, slow or broken keeps its last good answer."""
    await adopt_local_catalogue()
    settings = snapshot.settings.discovery
    if snapshot.settings.offline or not (settings.refresh_hours or force):
        return
    fresh_since = time.time() - (settings.refresh_hours or 0) * HOUR
    if force:
        fresh_since = math.inf
    await _Refresh(snapshot, upstream).run(fresh_since)


class _Refresh:
    """One round of fetches, all at the same time."""

    def __init__(self, snapshot: ConfigSnapshot, upstream: Upstream) -> None:
        self._snapshot = snapshot
        self._settings = snapshot.settings.discovery
        self._upstream = upstream
        self._lists: dict[str, Json] = {}  # those fetched so far, by URL

    async def run(self, fresh_since: float) -> None:
        """Fetches each source that was last stored before `fresh_since`."""
        fetches = self._stale_sources(fresh_since)
        limited = [asyncio.wait_for(fetch, FETCH_TIME) for fetch in fetches.values()]
        errors = await asyncio.gather(*limited, return_exceptions=True)
        for source, error in zip(fetches, errors, strict=True):
            if error:
                _note(source, error)
        if self._lists:
            try:
                catalog_cache.store_lists(self._lists)
            except OSError as error:
                _note("the cache of model lists", error)

    def _stale_sources(self, fresh_since: float) -> dict[str, Awaitable[None]]:
        """The fetch of each stale source, by its name for the log. A URL is no such name: it may hold a key."""
        known = catalog_cache.read_lists()

        def is_stale(url: str) -> bool:
            return known.get(url, {}).get("time", 0) < fresh_since

        fetches: dict[str, Awaitable[None]] = {}
        for provider in self._snapshot.usable_providers:
            in_catalogue = provider.id in self._snapshot.registry.catalog.providers
            if in_catalogue and not provider.subscription and is_stale(provider.models_url):
                fetches[f"{provider.id}'s model list"] = self._fetch_provider_list(provider)
        for number, url in enumerate(self._settings.extra_lists, 1):
            if catalog_cache.is_url(url) and is_stale(url):
                fetches[f"extra list {number}"] = self._fetch_extra_list(url)
        if catalog_cache.catalog_time() < fresh_since:
            fetches["the catalogue"] = self._fetch_catalogue()
        return fetches

    async def _fetch_catalogue(self) -> None:
        document = await self._upstream.fetch(self._settings.catalog_url)
        await _store_catalogue(document, time.time())

    async def _fetch_provider_list(self, provider: Provider) -> None:
        models = await fetch_model_list(provider, self._snapshot.own_key(provider), self._upstream)
        if models:
            self._lists[provider.models_url] = {"provider": provider.id, "models": models}

    async def _fetch_extra_list(self, url: str) -> None:
        entries = read_extra_list(loads(await self._upstream.fetch(url)))
        if entries:
            self._lists[url] = {"models": ["/".join(entry) for entry in entries]}


async def _store_catalogue(document: bytes, as_of: float) -> None:
    """Condenses and caches a catalogue. Parsing it here would hold up streams, so another process does."""
    pipe = asyncio.subprocess.PIPE
    # -P: the working directory may be a stranger's repository.
    command = (sys.executable, "-P", "-m", "tokenweir.profiles.condense")
    process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.DEVNULL)
    condensed, _ = await process.communicate(document)
    if process.returncode:
        raise ValueError("it is not a catalogue")
    catalog_cache.store_catalog(condensed, as_of)


def _note(source: str, error: BaseException) -> None:
    log.warning(f"{source} was not refreshed: {str(error) or 'it took too long'}")
