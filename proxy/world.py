"""Everything that is read from files: one consistent snapshot, replaced whole when they change."""

import logging
import os
from dataclasses import dataclass
from functools import cached_property

from ..config.loading import Sources
from ..config.settings import Settings
from ..opencode import files as opencode_files
from ..opencode.wiring import original_upstreams
from ..profiles.catalog import EXTRACT, Catalog
from ..profiles.providers import Provider
from ..profiles.registry import Registry
from ..profiles.route import Route
from ..routing.chain import Chain, ChainBuilder

log = logging.getLogger("tokenweir")


@dataclass(frozen=True)
class World:
    sources: Sources
    settings: Settings
    registry: Registry

    @cached_property
    def _stored_keys(self) -> dict[str, str]:
        return opencode_files.stored_keys()

    def own_key(self, provider: Provider) -> str | None:
        """The key that tokenweir itself holds for a provider."""
        keys = [*(os.environ.get(name, "") for name in provider.key_env), self._stored_keys.get(provider.id, "")]
        return next((key for key in map(str.strip, keys) if key and key.isascii() and key.isprintable()), None)

    def chain(self, named: Route | None, role: str = "") -> Chain:
        """For a request that names a model, or `auto` if it names none."""
        registry = self.registry
        builder = ChainBuilder(registry, lambda: registry.shipped)
        if (by_role := registry.role_routes.get(role)) and by_role is not named:
            builder.chosen(by_role)
        if named:
            builder.named(named)
        elif registry.default_route:
            builder.chosen(registry.default_route)
        return builder.finish(open_ended=named is None and registry.default_route is None)


def load_world(sources: Sources) -> World:
    settings = sources.load()
    registry = Registry(settings, sources, Catalog(EXTRACT.read_bytes()), original_upstreams(settings))
    return World(sources, settings, registry)
