"""What a route charges, and what a reply cost."""

from ..config.settings import Prune
from ..dialects.events import Usage
from .route import Route
from .schema import Cost, Prices, Tier

PER_MILLION = 1e-6
# Multiples of the input price. The catalogue has only the price of the shortest lifetime.
WRITE_FOR_1H = 2
WRITE_FOR_12H = 2.5


def cache_prices(route: Route, settings: Prune) -> tuple[float, float]:
    """What reading and writing the cache cost, as shares of the input price."""
    return _cache_shares(route.cost, route, settings)


def _cache_shares(cost: Prices | None, route: Route, settings: Prune) -> tuple[float, float]:
    if route.quirks.cache == "none":
        return 1.0, 1.0
    if not cost or not cost.input:
        return settings.cache_read, 1.0
    write = max(1.0, (cost.cache_write or 0) / cost.input)
    if not cost.cache_read:  # a zero there is the catalogue's filler more often than a price
        return settings.cache_read, write
    return min(1.0, cost.cache_read / cost.input), write


def tier_multiples(route: Route) -> tuple[tuple[int, float], ...]:
    """For each tier, lowest first: the tokens past which it applies, and its input price over the plain one."""
    cost = route.cost
    if not cost or not cost.input:
        return ()
    return tuple(sorted((tier.above, tier.input / cost.input) for tier in cost.tiers))


def _tier_for(cost: Cost, input_tokens: int) -> Tier | None:
    passed = [tier for tier in cost.tiers if input_tokens > tier.above]
    return max(passed, key=lambda tier: tier.above, default=None)


def prices_of(route: Route, settings: Prune, input_tokens: int = 0) -> dict[str, float]:
    """Dollars per million tokens in a request of this size. The cache has the prices that pruning plans with."""
    if route.cost is None:
        return {"input": 0, "output": 0, "cache_read": 0.0, "cache_write": 0.0}
    prices = _tier_for(route.cost, input_tokens) or route.cost
    # A tier that states no cache prices keeps the model's discount.
    read, write = _cache_shares(prices if prices.cache_read else route.cost, route, settings)
    return {
        "input": prices.input,
        "output": prices.output,
        "cache_read": prices.input * read,
        "cache_write": prices.input * write,
    }


def cost_of(usage: Usage, route: Route, settings: Prune) -> float:
    """The dollars that a reply's tokens cost. Zero where the route has no known price."""
    prices = prices_of(route, settings, usage.input)
    for_12h = min(usage.written_12h, usage.written)
    for_1h = min(usage.written_1h, usage.written - for_12h)
    counts = {
        "input": usage.fresh + for_1h * WRITE_FOR_1H + for_12h * WRITE_FOR_12H,
        "output": usage.output,
        "cache_read": usage.cached,
        "cache_write": usage.written - for_1h - for_12h,
    }
    return sum(count * prices[kind] for kind, count in counts.items()) * PER_MILLION


def cost_of_input(tokens: float, route: Route) -> float:
    """The dollars that uncached input tokens cost."""
    if route.cost is None:
        return 0.0
    return tokens * route.cost.input * PER_MILLION
