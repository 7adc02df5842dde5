"""Everything that is read from files: one consistent snapshot, replaced whole when they change."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

from ..config.loading import Sources
from ..config.paths import portable_name
from ..config.settings import Settings
from ..core.jsonio import Json
from ..opencode.wiring.addresses import original_upstreams
from ..profiles.catalog_cache import load_catalog
from ..profiles.providers import Provider
from ..profiles.registry import Registry
from ..profiles.route import Route
from ..routing import fleet
from ..routing.caps import Limit, check_prices, configured_limits
from ..routing.chain import Chain, build_chain, only_route
from ..routing.fleet import Needs
from .client_windows import client_windows
from .keys import Keyring

KEPT_CHAINS = 1024
ANY_CODING_TASK = Needs()


@dataclass(frozen=True, eq=False)
class ConfigSnapshot:
    """The settings, routes, keys and ranks at one moment. A request keeps the snapshot that it began with."""

    sources: Sources
    settings: Settings
    registry: Registry
    keyring: Keyring
    records: Mapping[str, Json] = field(default_factory=dict[str, Json])  # this user's results, by route
    client_windows: Mapping[str, int] = field(default_factory=dict[str, int])  # in OpenCode's config, by route key
    _chains: dict[object, Chain] = field(default_factory=dict[object, Chain], init=False)  # only a cache

    def own_key(self, provider: Provider) -> str | None:
        """The key that tokenweir itself holds for a provider."""
        return self.keyring.key_of(provider)

    @property
    def usable_providers(self) -> list[Provider]:
        return self.keyring.usable

    @cached_property
    def limits(self) -> list[Limit]:
        """The spending caps."""
        return configured_limits(self.registry, portable_name(self.sources.file))

    def with_keys(self, keyring: Keyring) -> "ConfigSnapshot":
        """A new snapshot with other keys."""
        return replace(self, keyring=keyring)

    def ranked_by(self, records: Mapping[str, Json]) -> "ConfigSnapshot":
        """A new snapshot whose free routes are ranked by other results."""
        return replace(self, records=records)

    def chain(self, named: Route | None, role: str = "", needs: Needs = ANY_CODING_TASK) -> Chain:
        """The chain for a request that names a model, or `auto` if it names none."""
        key = (named, self.registry.role_routes.get(role), needs)
        if key not in self._chains:
            if len(self._chains) >= KEPT_CHAINS:
                self._chains.clear()
            self._chains[key] = self._build_chain(*key)
        return self._chains[key]

    def _build_chain(self, named: Route | None, by_role: Route | None, needs: Needs) -> Chain:
        if self.sources.trial:
            return only_route(self.registry, self.sources.trial.route, named)

        return build_chain(self.registry, named, by_role, lambda: self.ranked_fleet(needs), needs.category_named)

    def ranked_fleet(self, needs: Needs) -> list[Route]:
        return fleet.choose(self.registry, self.usable_providers, needs, self.records, date.today())


def load_snapshot(sources: Sources) -> ConfigSnapshot:
    """Read the settings, the catalogue, the profiles and the keys. Raises `ConfigError`."""
    settings = sources.load()
    catalog = load_catalog(settings.discovery.extra_lists, sources.file.parent)
    registry = Registry(settings, sources, catalog, original_upstreams(settings))
    check_prices(registry, str(sources.file))
    return ConfigSnapshot(sources, settings, registry, Keyring(registry), client_windows=client_windows(registry))
