"""Turns a name, from a request or a config file, into a route."""

import difflib
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from ..config.loading import Sources
from ..config.schema import Category
from ..config.settings import Settings
from ..core.errors import ConfigError, RequestError
from .catalog import Catalog
from .data_files import data, presets
from .families import Families
from .loading import load_profiles, shipped_order
from .logins import build_logins, is_login_id, login_route
from .need_model import shipped_need_model
from .providers import UPSTREAM, ZEN, Provider, build_providers
from .retention import RetentionTable
from .route import Route, resolve
from .schema import Profile
from .tool_wordings import shipped_wordings

AUTO = "auto"
AUTO_NAMES = (AUTO, *(f"{AUTO}/{category}" for category in Category))
LONGEST_MODEL_NAME = 256


class Registry:
    """Every provider and profile that the settings and the catalogue give, and the routes that they make."""

    def __init__(self, settings: Settings, sources: Sources, catalog: Catalog, inherited_urls: dict[str, str]) -> None:
        self.settings = settings
        self.catalog = catalog
        self.need_model = shipped_need_model()
        self.tool_wordings = shipped_wordings()
        self.families = Families.from_table(data("families"))
        try:
            self.providers = build_providers(settings, catalog, inherited_urls)
        except ConfigError as error:
            raise ConfigError(f"{sources.file}: {error}") from None
        self.logins = build_logins(settings)
        self._retention = RetentionTable(sources.folders)
        self.loaded = load_profiles(settings, sources)
        # A name always gives the same object, since routes are compared by identity.
        self.for_model = lru_cache(maxsize=4096)(self._for_model)
        self._like_its_family = lru_cache(maxsize=256)(self._placed_by_dialect)
        self._in_dialect = lru_cache(maxsize=256)(_speaking)
        self.paid_twin = lru_cache(maxsize=256)(self._paid_twin)
        self._check_retention_files()
        self.profiles: dict[str, Route] = {}
        self.other_hosts: dict[str, list[Route]] = {}
        for name, loaded in self.loaded.items():
            self._add(name, loaded.profile, f"{loaded.source}: profile `{name}`")
        default = UPSTREAM if settings.upstream else settings.default_provider
        self.default_provider = self._provider(default, f"{sources.file}: default_provider")
        self.shipped = [self.profiles[name] for name in shipped_order() if self.is_shipped(name)]
        self.role_routes = {
            role: self._required(settings.tiers.get(target.lower(), target), f"{sources.file}: roles.{role}")
            for role, target in settings.roles.items()
        }
        chosen = settings.default_profile
        self.default_route = self._required(chosen, f"{sources.file}: default_profile") if chosen else None

    def _check_retention_files(self) -> None:
        for file, name in self._retention.providers_named:
            if name != UPSTREAM and name not in self.catalog.providers and not is_login_id(name):
                self._provider(name, f"{file}: provider")

    def is_shipped(self, name: str) -> bool:
        """Whether a profile came with tokenweir, and still points at the same model."""
        return name in self.loaded and self.loaded[name].shipped

    def has_own_fallback(self, name: str) -> bool:
        """Whether the user wrote the `fallback` list of the profile with this name."""
        return name in self.loaded and self.loaded[name].own_fallback

    @property
    def own_profiles(self) -> list[Route]:
        """Those that the user added, or wrote a fallback for."""
        return [
            self.profiles[name] for name, loaded in self.loaded.items() if loaded.own_fallback or not loaded.shipped
        ]

    def is_local(self, provider: Provider) -> bool:
        return self._retention.terms(provider, "", paid=False).retention == "local"

    def requested(self, provider: Provider, model: str, default_url: bool, dialect: str) -> Route:
        """The route that a request names. `default_url`: its URL named no provider."""
        if not model or len(model) > LONGEST_MODEL_NAME or not model.isprintable():
            raise RequestError(f"`model` must be 1 to {LONGEST_MODEL_NAME} printable characters")
        if provider.is_login:
            return self.for_model(provider, model)
        route = self._named(provider, model, default_url, dialect)
        # The address and the client's dialect come from one entry of OpenCode's config, and so belong together.
        as_configured = provider.inherited and not default_url and route.provider is provider
        if as_configured and not _has_own_dialect(route, model):
            return self._in_dialect(route, dialect)
        return route

    def recorded(self, provider_id: str, model: str) -> Route | None:
        """The route behind a provider and a model in OpenCode's history, if it is known here."""
        provider = self.providers.get(provider_id)
        if provider is not None:
            return self._profile_named(provider, model, default_url=False) or self.for_model(provider, model)
        # An unknown provider may be the user's own name for the proxy, whose models are the user's profiles.
        if self.is_shipped(model):
            return None
        return self.profiles.get(model)

    def _profile_named(self, provider: Provider, model: str, default_url: bool) -> Route | None:
        """The profile that `model` means when it is asked of `provider`, if it means one."""
        route = self.profiles.get(model)
        if route is None or route.provider is provider:
            return route
        # Another provider's model may share a shipped profile's name, and must not end up at Zen.
        reaches_across = (default_url and provider.id != UPSTREAM) or not self.is_shipped(model)
        if reaches_across and model not in self.catalog.models(provider.kind):
            return route
        return None

    def _named(self, provider: Provider, model: str, default_url: bool, dialect: str) -> Route:
        profile = self._profile_named(provider, model, default_url)
        if profile:
            return profile
        listed = model in self.catalog.models(provider.kind)
        route = self.for_model(provider, model)
        if listed or route.id in self.profiles:
            return route
        if default_url and provider.id == ZEN:
            raise RequestError(
                f"`{model}` is not a profile, `auto` or a model of OpenCode Zen, which /v1 serves. "
                "For another provider, end baseURL in /<provider>/v1, such as /openrouter/v1. "
                f"For a new Zen model, use /{ZEN}/v1.",
                404,
                "model_not_found",
            )
        return self._like_its_family(route, dialect)

    def _placed_by_dialect(self, route: Route, dialect: str) -> Route:
        """Give a model that the catalogue lacks the client's dialect, if others at its provider speak it."""
        provider = route.provider
        sibling = next((f for f in self.catalog.models(provider.kind).values() if f.dialect == dialect), None)
        if sibling is None or provider.user_settings.dialect:
            return route
        return replace(
            route, dialect=dialect, base_url=provider.user_settings.base_url or sibling.base_url or provider.base_url
        )

    def find(self, name: str, beside: Provider | None = None) -> Route | None:
        """A profile id, `provider/model`, or a live model of the provider `beside`."""
        route = self._profile_or_host(name)
        if route:
            return route
        provider_id, _, model = name.partition("/")
        provider = self.providers.get(provider_id.lower())
        if model and provider:
            return self.for_model(provider, model)
        if beside:
            catalog_entry = self.catalog.models(beside.kind).get(name)
            if catalog_entry and not catalog_entry.withdrawn:
                return self.for_model(beside, name)
        return None

    def in_ledger(self, name: str) -> Route | None:
        """The route behind a name that tokenweir recorded. Unlike `find`, it may be a login's: send it nothing."""
        provider_id, _, model = name.partition("/")
        if model and provider_id in self.logins:
            return self.for_model(self.logins[provider_id], model)
        return self.find(name)

    def keyed_profile(self, login: Provider, model: str) -> Route | None:
        """The user's profile for a login's model, written under OpenCode's id for the provider."""
        provider = self.providers.get(login.kind)
        route = provider and self.for_model(provider, model)
        if route and route.id in self.profiles:
            return route
        return None

    def _profile_or_host(self, name: str) -> Route | None:
        """A profile in any letter case, or one of its other hosts as `profile@provider`."""
        if name in self.profiles:
            return self.profiles[name]
        for profile_id, route in self.profiles.items():
            if profile_id.lower() == name.lower():
                return route
        hosts = self.other_hosts.get(name.rpartition("@")[0], ())
        return next((host for host in hosts if host.id == name), None)

    def with_hosts(self, name: str) -> list[Route]:
        """The route that a person means by `name`, and its other hosts."""
        route = self.find(name)
        if route:
            return [route, *self.other_hosts.get(route.id, ())]
        fix = f"{suggestion(name, self.profiles)}see `tokenweir profiles list`"
        raise RequestError(f"`{name}` is not a profile or provider/model; {fix}", 404, "unknown_profile")

    def to_reset(self, name: str) -> list[Route]:
        """The routes whose cooldowns a person means by `name`, which may be a login's."""
        route = self.in_ledger(name)
        if route and route.provider.is_login:
            return [route]
        return self.with_hosts(name)

    def _paid_twin(self, route: Route) -> Route | None:
        """The same model with a price: at the same provider, or else at the cheapest built-in one."""
        if route.catalog_entry is None or not route.catalog_entry.canonical:
            return None
        canonical = route.catalog_entry.canonical
        twins = self._paid_versions(canonical, route.provider)
        if not twins:
            built_in = [self.providers[name] for name in presets() if name in self.providers]
            twins = [twin for provider in built_in for twin in self._paid_versions(canonical, provider)]
        return min(twins, key=_input_price, default=None)

    def _paid_versions(self, canonical: str, provider: Provider) -> list[Route]:
        if provider.subscription:
            return []
        return [
            self.for_model(provider, model)
            for model, catalog_entry in self.catalog.models(provider.kind).items()
            if catalog_entry.canonical == canonical and catalog_entry.is_paid and not catalog_entry.withdrawn
        ]

    def _for_model(self, provider: Provider, model: str) -> Route:
        if provider.is_login:
            return self._through_login(provider, model)
        same_model = [route for route in self.profiles.values() if route.provider is provider and route.model == model]
        if same_model:
            return next((route for route in same_model if route.id == model), same_model[0])
        return self._resolve(f"{provider.id}/{model}", Profile(provider=provider.id, model=model), provider)

    def _through_login(self, login: Provider, model: str) -> Route:
        keyed = self.keyed_profile(login, model)
        profile = keyed.profile if keyed else Profile(provider=login.kind, model=model)
        return login_route(login, profile, self.catalog.models(login.kind).get(model), self._retention)

    def _add(self, name: str, profile: Profile, where: str) -> None:
        if name.partition("/")[0] == AUTO:
            raise ConfigError(f"{where}: the name `{AUTO}` is taken; choose another")
        self.profiles[name] = self._resolve(name, profile, self._provider(profile.provider, f"{where}: provider"))
        self.other_hosts[name] = []
        for host in profile.hosts:
            provider = self._provider(host.provider, f"{where}: hosts")
            # What the profile says of its own host's terms cannot be true of a cloud service.
            retention = profile.retention if provider.on_private_network and provider.keyless else None
            there = profile.model_copy(update={"model": host.model or profile.model, "retention": retention})
            self.other_hosts[name].append(self._resolve(f"{name}@{provider.id}", there, provider))

    def _resolve(self, name: str, profile: Profile, provider: Provider) -> Route:
        return resolve(name, profile, provider, self.catalog.models(provider.kind).get(profile.model), self._retention)

    def _provider(self, name: str, where: str) -> Provider:
        if name not in self.providers:
            raise ConfigError(
                f"{where}: unknown provider `{name}`; {suggestion(name, self.providers)}add it under `providers`"
            )
        return self.providers[name]

    def _required(self, name: str, where: str) -> Route:
        route = self.find(name)
        if route:
            return route
        fix = f"{suggestion(name, self.profiles)}add it under `profiles`"
        raise ConfigError(f"{where}: `{name}` is not a profile or provider/model; {fix}")


def _has_own_dialect(route: Route, requested_name: str) -> bool:
    """Whether a route's dialect outranks the one in OpenCode's config."""
    if route.provider.user_settings.dialect or route.profile.dialect:
        return True
    # OpenCode cannot know that the model behind a profile's name has a dialect of its own.
    is_alias = route.model != requested_name
    return bool(is_alias and route.catalog_entry and route.catalog_entry.dialect)


def _input_price(route: Route) -> float:
    return route.cost.input if route.cost else 0


def _speaking(route: Route, dialect: str) -> Route:
    if route.dialect in (None, dialect):
        return route
    return replace(route, dialect=dialect)


def suggestion(name: str, known: Iterable[str]) -> str:
    """The start of an error's advice, if a known name is close to a mistyped one."""
    close = difflib.get_close_matches(name, list(known), 1, 0.75)
    return f"did you mean `{close[0]}`? If not, " if close else ""
