"""The pause that follows an answer: what the ledger says of it, and the request that `cache.keep_warm` holds."""

from ...dialects.events import FinishReason, Usage
from ...pruning.keep_warm.renewal import awaited_by, cached_prefix, steps_share, terms_of
from ...pruning.keep_warm.rule import Awaited, Pause
from ...pruning.watch import in_mode
from ...store.outcomes import Ending
from ...store.records import AttemptRow
from ..state.held_requests import Held, Turn
from .incoming import Incoming
from .outgoing import Outgoing


def note_pause(row: AttemptRow, incoming: Incoming, outgoing: Outgoing, reason: FinishReason | None) -> None:
    """Fills in what the rule for pings needs to know, so that it can also tell what they would have saved."""
    awaited = awaited_by(incoming.facts, outgoing.target.route, reason, incoming.snapshot.settings.prune)
    if awaited:
        conversation = incoming.facts.conversation
        row.awaits = awaited
        row.steps_share = steps_share(conversation.parts, conversation.fixed_tokens, outgoing.fit.tokens_after)


def hold_for_pause(row: AttemptRow, incoming: Incoming, outgoing: Outgoing, account: str, turn: Turn) -> None:
    """Call it once the answer has been recorded."""
    settings = incoming.snapshot.settings
    if not settings.cache.keep_warm or row.outcome != Ending.OK or not row.awaits:
        return
    route = outgoing.target.route
    terms = terms_of(in_mode(route, incoming.facts.choices.mode), settings.prune)
    if terms is None:
        return
    prefix = cached_prefix(Usage(row.fresh, row.cached, row.written), terms)
    held = Held(
        identity=incoming.facts.identity,
        project=row.project,
        route=route,
        account=account,
        dialect=outgoing.target.dialect.name,
        url=outgoing.url,
        headers=outgoing.headers,
        body=outgoing.body,
        settings=settings,
        terms=terms,
        pause=Pause(Awaited(row.awaits), prefix, row.steps_share),
        renewed_at=turn.began,
    )
    incoming.services.held.hold(held, turn)
