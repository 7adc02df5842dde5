"""Which spending caps a request falls under, and what they allow."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..config.settings import Prune
from ..config.spend import Period, Spend
from ..core.errors import ConfigError
from ..core.periods import Span, local_span
from ..profiles.pricing import PER_MILLION, prices_of
from ..profiles.registry import Registry
from ..profiles.route import PriceClass, Route

JOB_CAP = "--cap"  # the `setting` of a job's own limit
WARNING_SHARE = 0.8
PRICE_EXAMPLE = "its dollars per million tokens, such as `cost: {input: 3, output: 15}`"
_ROUNDING = 1e-9  # dollars; ten sums of 0.1 fall short of 1
_PROMPT_MARGIN = 1.5  # a provider's count of a prompt can be well above our estimate
_DEAREST_CACHE_WRITE = 2  # times the input price, for the longest lifetime
_LONGEST_REPLY = 128_000  # tokens, where neither the request nor the route has a limit


@dataclass(frozen=True, slots=True)
class Limit:
    """One cap. With no provider and no routes, it is on every route."""

    dollars: float
    period: Period
    setting: str  # what the user changes to raise it, such as `spend.day`
    place: str  # and where, such as the config file
    provider: str | None = None
    routes: tuple[str, ...] = ()  # a profile, then its other hosts
    root: str | None = None  # makes a `session` limit one on this session and its subagents alone

    def covers(self, route: Route) -> bool:
        if self.routes:
            return route.id in self.routes
        return self.provider in (None, route.provider.id)

    def span(self, now: float) -> Span | None:
        """The day or month that counts now. None for a session's cap, which never resets."""
        if self.period == "session":
            return None
        return local_span(self.period, now)


@dataclass(frozen=True, slots=True)
class Standing:
    """How much of a cap is used."""

    limit: Limit
    spent: float
    reserved: float  # the most that requests under way may add
    resets_at: float | None
    session: str | None = None  # at the top of the tree that a session's cap counts

    @property
    def is_reached(self) -> bool:
        return self.spent + _ROUNDING >= self.limit.dollars

    @property
    def is_near(self) -> bool:
        return self.spent + _ROUNDING >= self.limit.dollars * WARNING_SHARE

    @property
    def has_room(self) -> bool:
        """A request's own cost is not counted, so the last one may pass the cap. No second one can."""
        return self.spent + self.reserved + _ROUNDING < self.limit.dollars


def is_metered(route: Route) -> bool:
    """Whether a request to the route may be billed. With no price known, it may."""
    if route.paid:
        return True
    return not (route.free or route.self_hosted or route.provider.subscription)


def configured_limits(registry: Registry, config_file: str) -> list[Limit]:
    """Every cap in the settings and the profiles."""
    settings = registry.settings
    limits = _limits(settings.spend, "spend", config_file)
    for name, provider in settings.providers.items():
        limits += _limits(provider.spend, f"providers.{name}.spend", config_file, provider=name)
    for name, route in registry.profiles.items():
        routes = (name, *(host.id for host in registry.other_hosts[name]))
        limits += _limits(route.profile.spend, f"profiles.{name}.spend", config_file, routes=routes)
    return limits


def _limits(
    spend: Spend, section: str, place: str, provider: str | None = None, routes: tuple[str, ...] = ()
) -> list[Limit]:
    caps = spend.by_period().items()
    return [Limit(dollars, period, f"{section}.{period}", place, provider, routes) for period, dollars in caps]


def check_prices(registry: Registry, config_file: str) -> None:
    """Raises `ConfigError` for a cap that could count nothing, since no price is known for what it is on."""
    for name, route in registry.profiles.items():
        if route.profile.spend.by_period() and route.price_class is PriceClass.UNPRICED:
            problem = f"profile `{name}` has a `spend` cap, but no price is known for {route.key}"
            raise ConfigError(f"{registry.loaded[name].source}: {problem}; give the profile {PRICE_EXAMPLE}")
    for name, settings in registry.settings.providers.items():
        if settings.spend.by_period() and not _has_prices(registry, name):
            problem = f"providers.{name}.spend: no price is known for any model of `{name}`"
            raise ConfigError(f"{config_file}: {problem}; give each model that you use a profile with {PRICE_EXAMPLE}")


def _has_prices(registry: Registry, provider_id: str) -> bool:
    provider = registry.providers[provider_id]
    hosts = [host for routes in registry.other_hosts.values() for host in routes]
    if any(route.cost for route in [*registry.profiles.values(), *hosts] if route.provider is provider):
        return True
    return any(facts.is_paid for facts in registry.catalog.models(provider.kind).values())


def worst_cost(route: Route, settings: Prune, prompt_tokens: int, reply_limit: int | None) -> float:
    """The most that a request should cost: with nothing read from the cache, and the longest reply that it allows."""
    prompt = int(prompt_tokens * _PROMPT_MARGIN)
    prices = prices_of(route, settings, prompt)
    prompt_price = prices["input"]
    if prices["cache_write"] > prompt_price:
        prompt_price = max(prices["cache_write"], prompt_price * _DEAREST_CACHE_WRITE)
    if reply_limit is None:
        reply_limit = route.output_limit or _LONGEST_REPLY
    reply = min(reply_limit, route.output_limit or reply_limit)
    return (prompt * prompt_price + reply * prices["output"]) * PER_MILLION


def reached(standings: Iterable[Standing]) -> list[Standing]:
    return [standing for standing in standings if standing.is_reached]
