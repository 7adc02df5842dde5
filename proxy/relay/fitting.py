"""Prunes a request for a route's real window, and again when the route shows that it was misjudged."""

from dataclasses import replace

from ...core.log import log_defect
from ...guards.review import hidden_tools
from ...profiles.route import Route
from ...pruning.calibration import refused_size, scale_for
from ...pruning.definitions.offer import offer_for
from ...pruning.fit import Fit, Fitter, unpruned
from ...pruning.policy import is_watched, mode_of, reserve_of
from ...pruning.truncation import careful_size
from ...pruning.unpruned import Unpruned
from ...pruning.watch import as_if_balanced, in_mode
from ...routing.failures import Failure
from ..upstream.model_server import Deadlines
from ..upstream.windows import Window
from .incoming import Incoming, without_blocking

MOST_REFITS = 2  # a cut changes how dense the rest is, so one may not be enough


async def window_of(incoming: Incoming, route: Route, headers: dict[str, str], deadlines: Deadlines) -> Window:
    key = route.key
    if route.provider.is_login:  # OpenCode's config knows the model by its provider
        key = f"{route.provider.kind}/{route.model}"
    in_client = incoming.snapshot.client_windows.get(key)
    return await incoming.services.windows.window_of(route, headers, deadlines, in_client)


async def prune(incoming: Incoming, route: Route, window: int | None, squeezed: bool = False) -> Fit:
    """`squeezed` says that the route has just found this request too long."""
    route = in_mode(route, incoming.facts.choices.mode)
    try:
        fit = await _fit(incoming, route, window, squeezed)
        if window and route.quirks.truncates_silently:
            fit = await _counted_with_care(incoming, route, window, squeezed, fit)
    except Exception as defect:
        log_defect("pruning failed, so the history goes as it came", defect)
        return unpruned(incoming.facts.conversation)
    if not is_watched(route, incoming.snapshot.settings.prune):
        return fit
    try:
        return replace(fit, watched=await _fit(incoming, as_if_balanced(route), window, squeezed))
    except Exception as defect:
        log_defect("pruning failed, so what it would have saved is not counted", defect)
        return replace(fit, unpruned=Unpruned.DEFECT)


def breaks_bound_thinking(incoming: Incoming, route: Route) -> bool:
    """Whether `/weir mode` has changed the history to which the route's thinking so far is bound."""
    if not route.quirks.binds_history:
        return False
    facts = incoming.facts
    settings = incoming.snapshot.settings.prune
    earlier = facts.pin.mode if facts.pin else ""
    return mode_of(in_mode(route, earlier), settings) != mode_of(in_mode(route, facts.choices.mode), settings)


def learn_from_overflow(incoming: Incoming, route: Route, fit: Fit, failure: Failure) -> None:
    """Keep what the overflow says of the route's window, and of this request's size."""
    sizes = failure.error.sizes
    size = refused_size(fit, sizes.limit, sizes.prompt, sizes.requested, incoming.facts.conversation.max_tokens)
    counts_reply = bool(size and sizes.limit and size < sizes.limit)
    incoming.services.windows.note_refusal(route, sizes.limit, counts_reply)
    if size:
        _note_size(incoming, route, fit, size)


def with_latest_session(incoming: Incoming) -> Incoming:
    """The request, with what its session has learnt since it arrived."""
    facts = incoming.facts
    session = incoming.services.sessions.view(facts.identity.session)
    return replace(incoming, facts=replace(facts, session=session))


async def _counted_with_care(incoming: Incoming, route: Route, window: int, squeezed: bool, fit: Fit) -> Fit:
    """A server that truncates in silence gives no second chance, so its prompts get a slower and closer count."""
    budget = window * (1 - reserve_of(route, incoming.snapshot.settings.prune))
    known_scale = fit.scale
    size = await _careful_size(incoming, fit)
    for _ in range(MOST_REFITS):
        if size <= budget or not _note_size(incoming, route, fit, size):
            break
        fit = await _fit(with_latest_session(incoming), route, window, squeezed)
        size = await _careful_size(incoming, fit)
    return replace(fit, counted_tokens=max(size, int(fit.tokens_after * known_scale)))


async def _careful_size(incoming: Incoming, fit: Fit) -> int:
    conversation = incoming.facts.conversation
    return await without_blocking(len(conversation.body), lambda: careful_size(conversation, fit))


def _note_size(incoming: Incoming, route: Route, fit: Fit, size: int) -> bool:
    """Make the request's next plan count on `size`. Says whether that is more than this plan did."""
    facts = incoming.facts
    scale = scale_for(fit, size)
    if scale <= fit.scale or (facts.identity.is_side_call and not facts.is_compaction):
        return False
    incoming.services.sessions.raise_scale(facts.identity.session, route, fit.history_hash, scale)
    return True


async def _fit(incoming: Incoming, route: Route, window: int | None, squeezed: bool) -> Fit:
    snapshot = incoming.snapshot
    settings = snapshot.settings
    withheld = hidden_tools(incoming.facts, route, settings.guards)
    offer = offer_for(incoming.facts, route, settings.prune, snapshot.registry.tool_wordings, withheld)
    fitter = Fitter(incoming.facts, route, window, settings.prune, snapshot.registry.need_model, offer)
    return await without_blocking(fitter.unread_bytes, lambda: fitter.fit(squeezed))
