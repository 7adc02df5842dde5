"""What an attempt cost and saved."""

from ..dialects.events import Usage
from ..profiles.route import Route
from ..profiles.schema import Cost
from ..pruning.policy import cache_prices
from ..store.records import Attempt
from .fitting import Fit
from .world import World

PER_MILLION = 1e-6


def price(usage: Usage, cost: Cost | None) -> float:
    if cost is None:
        return 0
    read = cost.input if cost.cache_read is None else cost.cache_read
    input_cost = usage.fresh * cost.input + usage.cached * read + usage.written * (cost.cache_write or cost.input)
    return (input_cost + usage.output * cost.output) * PER_MILLION


def account(row: Attempt, route: Route, fit: Fit, usage: Usage, world: World) -> None:
    row.tokens_before, row.tokens_after = fit.tokens_before, fit.tokens_after
    row.fresh, row.cached, row.written = usage.fresh, usage.cached, usage.written
    row.output, row.reasoning, row.cost = usage.output, usage.reasoning, price(usage, route.cost)
    if row.outcome != "ok":
        return
    # Without pruning, what was removed would have come from the cache, and so would what a cut made us resend.
    read, write = cache_prices(route, world.settings.prune)
    row.tokens_rewritten = fit.rewritten
    row.tokens_saved = (fit.tokens_before - fit.tokens_after) * read - fit.rewritten * (write - read)
    row.cost_saved = row.tokens_saved * (route.cost.input if route.cost else 0) * PER_MILLION
    if route.free and (twin := world.registry.paid_twin(route)):
        row.cost_if_paid = price(usage, twin.cost)
