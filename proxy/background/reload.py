"""Takes up changes to the settings, the catalogue and OpenCode's config while the proxy runs."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...config.files import decoded, read_bytes, read_yaml
from ...config.jsonc import skip_blank
from ...config.loading import Sources
from ...config.paths import config_dir
from ...config.settings import Settings
from ...core.errors import ConfigError
from ...core.log import log
from ...opencode.wiring import files as opencode_files
from ...opencode.wiring.kept_addresses import last_good_upstreams
from ...profiles import catalog_cache
from ...profiles.loading import profile_files, shipped_order
from ...profiles.registry import Registry
from ...profiles.retention import retention_file
from ...snapshot.keys import Keyring
from ...snapshot.snapshot import ConfigSnapshot, load_snapshot
from ...snapshot.warnings import unresolved
from ..state.services import Services

_NEED_A_RESTART = ("host", "port", "token")


class Reloader:
    """Applies changed files. Requests under way keep the snapshot they began with."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._loaded = self._seen = _fingerprint(services.snapshot.sources)
        self._protective = {services.snapshot.sources.file: "{}"}
        with suppress(ConfigError):
            self._protective = _protective_files(services.snapshot)

    async def check(self) -> None:
        """Looks at the files once, and applies a change that was already there at the last look.

        A newer change must wait, since half a saved file can be valid, and lack the privacy section.
        """
        services = self._services
        old = services.snapshot
        seen_before = self._seen
        self._seen = _fingerprint(old.sources)
        if self._seen != seen_before or self._seen == self._loaded:
            return
        self._loaded = self._seen
        try:
            snapshot, protective, kept = await asyncio.to_thread(self._load, old)
        except ConfigError as error:
            services.config_problem = f"the changed config is not in use, and the last good one stays: {error}"
            log.error(services.config_problem)
            return
        if _fingerprint(old.sources) != self._loaded:  # another save began meanwhile
            return
        self._protective = protective
        snapshot = snapshot.ranked_by(services.snapshot.records)
        services.snapshot = snapshot
        services.config_problem = _not_applied(snapshot.settings, services.bound_with, kept)
        log.info("settings and catalogue reloaded")
        for warning in (services.config_problem, _privacy_change(old, snapshot), *unresolved(snapshot)):
            if warning:
                log.warning(warning)

    def _load(self, old: ConfigSnapshot) -> tuple[ConfigSnapshot, dict[Path, str], list[str]]:
        """The new snapshot, its protective files, and the providers that keep their old address."""
        for file, nothing in self._protective.items():
            if not _has_content(file):
                raise ConfigError(f"{file} is missing or empty; to use the defaults, write {nothing} in it or restart")
        snapshot = load_snapshot(old.sources)
        upstreams, kept = last_good_upstreams(old.registry, snapshot.registry)
        if kept:
            registry = Registry(snapshot.settings, snapshot.sources, snapshot.registry.catalog, upstreams)
            snapshot = replace(snapshot, registry=registry, keyring=Keyring(registry))
        return snapshot, _protective_files(snapshot), kept


def _not_applied(settings: Settings, bound_with: Settings, kept_providers: list[str]) -> str | None:
    """Says which parts of a reloaded config wait for a restart, if any do."""
    problems: list[str] = []
    changed = [name for name in _NEED_A_RESTART if getattr(settings, name) != getattr(bound_with, name)]
    if changed:
        problems.append(f"the change of {' and '.join(changed)} applies at the next start")
    if kept_providers:
        problems.append(
            f"OpenCode's config or opencode-setup.json no longer gives the address of {', '.join(kept_providers)}; "
            "the last good one stays until the proxy restarts"
        )
    return "; ".join(problems) or None


def _protective_files(snapshot: ConfigSnapshot) -> dict[Path, str]:
    """The files whose loss would leave defaults that may protect less, each with its way of saying nothing."""
    sources = snapshot.sources
    shipped = shipped_order()
    files = {sources.file: "{}"} | {retention_file(folder): "[]" for folder in sources.folders}
    for name, loaded in snapshot.registry.loaded.items():
        if name in shipped and (loaded.profile.retention or loaded.own_fallback or not loaded.shipped):
            files[Path(loaded.source)] = "{}"
    return {file: nothing for file, nothing in files.items() if _has_content(file)}


def _has_content(file: Path) -> bool:
    if not file.exists():
        return False
    if file.suffix.lower().startswith(".json"):
        text = decoded(read_bytes(file), file)
        return skip_blank(text, 0) < len(text)
    return read_yaml(file) is not None


def _privacy_change(old: ConfigSnapshot, new: ConfigSnapshot) -> str | None:
    before = old.settings.privacy
    after = new.settings.privacy
    if before == after:
        return None
    return f"privacy changed: the minimum was {before.minimum} and is now {after.minimum}; allowed: {after.allow}"


def _fingerprint(sources: Sources) -> list[tuple[Path, float]]:
    """Each file that a snapshot is made from, with the time of its last change."""
    files = [sources.file, *config_dir().glob("*.*"), catalog_cache.catalog_file(), catalog_cache.lists_file()]
    files += [*opencode_files.global_files(), opencode_files.auth_file()]
    for folder in sources.folders:
        files += [retention_file(folder), *profile_files(folder)]
    return [(file, catalog_cache.modified(file)) for file in files]
