"""Fills in what an attempt used, cost and saved. docs/costs.md gives the rules."""

from dataclasses import replace

from ...config.settings import Prune
from ...dialects.events import Usage
from ...dialects.stream.meter import ReplyMeter
from ...dialects.stream.reply_filter import ReplyFilter
from ...profiles.pricing import cost_of, cost_of_input
from ...profiles.route import PriceClass, Route
from ...pruning.fit import Fit
from ...pruning.lost_cache import net_saving, unplanned_loss
from ...store.outcomes import Ending, FailureKind
from ...store.records import MISSES, REMOVED_SUMS, AttemptRow, CostSource
from .incoming import Incoming

# With these the provider had the request and did not refuse it, so it may bill the prompt even if it said nothing.
_NOT_REFUSED = (Ending.OK, Ending.CANCELLED, FailureKind.STALL, FailureKind.CUT)


def account(row: AttemptRow, incoming: Incoming, route: Route, fit: Fit, reply: ReplyFilter) -> None:
    """For a request that was sent, whether or not a reply came. The row has its outcome already."""
    settings = incoming.snapshot.settings.prune
    meter = reply.meter
    row.tokens_before = fit.tokens_before
    row.tokens_after = fit.tokens_after
    if not _may_be_billed(row, reply):
        return
    estimate = _estimated_usage(incoming, route, fit, meter, finished=reply.reason is not None)
    charge(row, route, settings, meter.usage, meter.stated_cost, estimate)
    if row.outcome != Ending.OK:
        return
    _account_savings(row, incoming, route, fit, meter.usage)
    twin = route.free and incoming.snapshot.registry.paid_twin(route)
    if twin:
        row.cost_if_paid = cost_of(estimate or meter.usage, twin, settings)


def charge(
    row: AttemptRow, route: Route, settings: Prune, usage: Usage, stated: float | None, estimate: Usage | None
) -> None:
    """Fill in the provider's counts and the cost. `estimate` is all that was used, where `usage` falls short."""
    row.fresh = usage.fresh
    row.cached = usage.cached
    row.written = usage.written
    row.output = usage.output
    row.reasoning = usage.reasoning
    if route.provider.is_login:  # the plan has paid, whatever the reply says
        row.cost_source = CostSource.PRICED
    elif stated is not None:
        row.cost_source = CostSource.STATED
        row.cost = stated
    elif route.price_class in (PriceClass.FREE, PriceClass.LOCAL):
        row.cost_source = CostSource.PRICED
    elif not route.paid or not (estimate or usage.input):
        row.cost_source = CostSource.UNKNOWN
        row.unpriced_requests = 1
    elif estimate:
        row.cost_source = CostSource.ESTIMATED
        row.cost = cost_of(estimate, route, settings)
        row.cost_estimated = max(0, row.cost - cost_of(usage, route, settings))
    else:
        row.cost_source = CostSource.PRICED
        row.cost = cost_of(usage, route, settings)


def _may_be_billed(row: AttemptRow, reply: ReplyFilter) -> bool:
    meter = reply.meter
    if reply.has_output or meter.usage.input or meter.stated_cost:
        return True
    if row.outcome == FailureKind.NETWORK:
        return meter.has_heard
    return row.outcome in _NOT_REFUSED


def _estimated_usage(incoming: Incoming, route: Route, fit: Fit, meter: ReplyMeter, finished: bool) -> Usage | None:
    """The provider's counts with the gaps filled in. None if there are no gaps."""
    reported = meter.usage
    output = reported.output + meter.uncounted_output
    if not reported.input:
        return replace(_estimated_input(incoming, route, fit), output=output)
    if finished and output == reported.output:
        return None
    return replace(reported, output=output)


def _estimated_input(incoming: Incoming, route: Route, fit: Fit) -> Usage:
    """A plan takes an unknown cache to be warm. Here it is taken to be cold, so that spending is not understated."""
    tokens = fit.expected_tokens
    cached = 0
    if incoming.facts.session.last_visit(route):
        cached = min(tokens, int(fit.cached_tokens * fit.scale))
    return Usage(cached=cached, written=tokens - cached)


def _account_savings(row: AttemptRow, incoming: Incoming, route: Route, fit: Fit, usage: Usage) -> None:
    lost_tokens, _ = unplanned_loss(incoming.facts, route, fit, usage)
    row.tokens_rewritten = fit.rewritten + lost_tokens
    row.tokens_saved = net_saving(incoming.facts, route, fit, usage)
    for lever, column in REMOVED_SUMS.items():
        setattr(row, column, fit.removed_by_lever.get(lever, 0))
    for miss in MISSES:
        setattr(row, miss, fit.misses.get(miss, 0))
    watched = fit.watched
    if watched:
        row.watched_requests = 1
        row.watched_tokens_before = watched.tokens_before
        row.watched_tokens_not_sent = watched.tokens_before - watched.tokens_after
        row.watched_tokens_saved = watched.tokens_saved
    if row.cost:  # where a subscription paid, fewer tokens save no dollars
        row.cost_saved = cost_of_input(row.tokens_saved, route)
        row.watched_cost_saved = cost_of_input(row.watched_tokens_saved, route)
