"""The cache that pruning lost without its plan knowing, which must come off the saving too."""

from dataclasses import replace

from ..dialects.events import Usage
from ..profiles.route import Route
from ..request.facts import RequestFacts
from ..store.records import Visit
from .basis import stored_form
from .calibration import FULL_HIT
from .fit import Fit


def visit_of(fit: Fit, unrecorded_loss: float = 0) -> Visit | None:
    """What the request leaves in the cache, with the plan that shaped it."""
    if fit.visit is None or fit.basis is None:
        return fit.visit
    plan, _ = stored_form(fit.basis)
    return replace(fit.visit, plan=plan, was_pruned=_is_pruned(fit), unrecorded_loss=unrecorded_loss)


def unplanned_loss(facts: RequestFacts, route: Route, fit: Fit, usage: Usage) -> tuple[int, float]:
    """The tokens that were paid for again beyond the plan, and their extra cost in tokens at the plain input price."""
    if not (fit.basis and fit.cached_tokens and _is_to_blame(facts, route, fit, usage)):
        return 0, 0
    served = fit.tokens_after * usage.cached // max(usage.input, 1)
    if served > fit.cached_tokens * FULL_HIT:
        return 0, 0
    tariff = fit.basis.policy.tariff
    extra_cost = tariff.cost(served, fit.tokens_after) - tariff.cost(fit.cached_tokens, fit.tokens_after)
    return fit.cached_tokens - served, extra_cost


def net_saving(facts: RequestFacts, route: Route, fit: Fit, usage: Usage) -> float:
    """In tokens at the plain input price, less any loss that the request before it left unrecorded."""
    _, loss = unplanned_loss(facts, route, fit, usage)
    return fit.tokens_saved - loss - _carried_loss(facts, route, fit)


def _carried_loss(facts: RequestFacts, route: Route, fit: Fit) -> float:
    last = facts.session.last_visit(route)
    if last is None or fit.visit is None or facts.identity.is_side_call:
        return 0
    if last.checksums == fit.visit.checksums:  # a retry, whose plan shows the loss of the same cut
        return max(0, last.unrecorded_loss + min(0, fit.tokens_saved))
    return last.unrecorded_loss


def _is_to_blame(facts: RequestFacts, route: Route, fit: Fit, usage: Usage) -> bool:
    """Whether a miss would be pruning's doing."""
    if facts.identity.is_side_call:
        return False
    if _follows_another_plan(facts.session.last_visit(route), fit):
        return True
    # A marked cache hits without fail. If it served the start of the request, it had not expired either.
    is_alive = bool(usage.cached and usage.written)
    return route.quirks.cache == "marks" and is_alive and _is_pruned(fit)


def _follows_another_plan(last: Visit | None, fit: Fit) -> bool:
    """A plan assumes that it shaped the earlier requests too, which is untrue after a change of mode or budget."""
    if not (last and last.plan and (last.was_pruned or _is_pruned(fit))):
        return False
    visit = visit_of(fit)
    return visit is not None and visit.plan != last.plan


def _is_pruned(fit: Fit) -> bool:
    return fit.tokens_after < fit.tokens_before
