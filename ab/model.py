"""Chooses the one model of a comparison, and checks that every arm can use it on the same terms."""

from collections.abc import Sequence

from ..config.loading import Sources
from ..config.settings import Settings
from ..core.errors import ConfigError
from ..core.jsonio import as_text
from ..opencode.launch import user_config
from ..opencode.wiring import files
from ..opencode.wiring.addresses import OWN_PROVIDER, base_url, points_at_proxy
from ..profiles.pricing import prices_of
from ..profiles.registry import AUTO, Registry, suggestion
from ..profiles.route import PriceClass, Route
from ..routing.floor import refusal, rules_out
from ..snapshot.snapshot import ConfigSnapshot, load_snapshot
from .arms import Arm


def choose_model(name: str | None, arms: Sequence[Arm], user: Sources) -> Route:
    """The route that `--model` or the user's default means, with `auto` resolved once. Raises `TokenweirError`."""
    snapshots = [load_snapshot(arm.sources(user)) for arm in arms]
    route = _resolve(name, snapshots[0])
    if route.passthrough:
        raise ConfigError(f"{route.id} is only relayed, so no arm would differ from another; name another --model")
    for arm, snapshot in zip(arms, snapshots, strict=True):
        _check_same_model(arm, snapshot, route, snapshots[0])
    own = load_snapshot(user)
    _check_users_floor(route, own)
    _check_direct(route, own)
    return route


def has_price(route: Route) -> bool:
    """Whether the ledger's dollars mean anything for this route."""
    return route.cost is not None and route.price_class is not PriceClass.UNPRICED


def _resolve(name: str | None, snapshot: ConfigSnapshot) -> Route:
    registry = snapshot.registry
    name = (name or as_text(user_config().get("model")) or snapshot.settings.default_profile or "").strip()
    if not name:
        raise ConfigError("name the model with --model, as a profile or provider/model; `auto` picks a free one")
    name = name.removeprefix(f"{OWN_PROVIDER}/")
    provider, _, model = name.partition("/")
    if AUTO in (name.lower(), model.lower()) and model not in registry.catalog.models(provider):
        routes = snapshot.chain(None).routes
        if not routes:
            raise ConfigError("`auto` has no model that meets your privacy terms; name one with --model")
        return routes[0]
    return _named(name, registry)


def _named(name: str, registry: Registry) -> Route:
    provider, _, model = name.partition("/")
    route = registry.find(name)
    if route and model and provider in registry.providers:  # OpenCode lists a profile as provider/profile
        route = registry.recorded(provider, model)
    if route is None:
        fix = f"{suggestion(name, registry.profiles)}see `tokenweir profiles list`"
        raise ConfigError(f"`{name}` is not a profile or provider/model; {fix}")
    return route


def _check_same_model(arm: Arm, snapshot: ConfigSnapshot, route: Route, baseline: ConfigSnapshot) -> None:
    own = snapshot.registry.find(route.id)
    if own is None or (own.key, own.base_url) != (route.key, route.base_url):
        raise ConfigError(f"arm {arm.name}: {route.id} is not the model that it is in the baseline")
    if prices_of(own, snapshot.settings.prune) != prices_of(route, baseline.settings.prune):
        raise ConfigError(f"arm {arm.name}: {route.id} has other prices than in the baseline; give it one `cost`")
    if rules_out(own, snapshot.settings.privacy):
        raise refusal(own, snapshot.settings.privacy, from_opencode=False)


def _check_users_floor(route: Route, user: ConfigSnapshot) -> None:
    """An arm's file can neither lower the floor nor give the model better terms than the user's own files do."""
    privacy = user.settings.privacy
    for candidate in (route, user.registry.find(route.key)):
        if candidate and rules_out(candidate, privacy):
            raise refusal(candidate, privacy, from_opencode=False)


def _check_direct(route: Route, user: ConfigSnapshot) -> None:
    """Refuses a route that leads through the user's own proxy, which would prune every arm and record every run."""
    in_opencode = base_url(files.readable_global_config(), route.provider.id)
    by_hand = not route.provider.user_settings.base_url and points_at_proxy(in_opencode, user.settings)
    # A run's proxy has another port, and knows the user's only if it is the usual one or `setup` wrote it.
    if by_hand and not points_at_proxy(in_opencode, Settings()):
        raise ConfigError(
            f"OpenCode's config sends `{route.provider.id}` to your own proxy; give its real address "
            f"as providers.{route.provider.id}.base_url in tokenweir.yml"
        )
