"""Builds one attempt, always from the client's original request."""

from dataclasses import dataclass, replace

from ...core.jsonio import as_object, parsed
from ...core.log import log_defect
from ...dialects.parts import UntranslatableError
from ...pruning.fit import Fit
from ...pruning.policy import reserve_of
from ...pruning.truncation import was_truncated
from ...routing.adapt import Draft, Target, adapted_body
from ...routing.admission import Proposal, why_refused
from ...routing.effort import final_effort
from ...routing.failures import AttemptError, unfit
from ...routing.floor import floor_fields
from ...routing.levels import Effort
from ...routing.reasoning import last_foreign_reasoning
from ...routing.refused_fields import Refusals, without_refused
from ...store.outcomes import FailureKind
from ..upstream.headers import headers_for
from ..upstream.query import query_for_addressee
from ..upstream.windows import Window
from .fitting import breaks_bound_thinking, prune, window_of
from .guard_step import Guarded, guard
from .incoming import Incoming
from .patience import Patience
from .trial import marked, spend_one_request

CORRECTED_ERROR = 0.1  # how much longer than its corrected estimate a prompt may be


@dataclass(frozen=True, slots=True)
class Outgoing:
    """A request that is ready to be sent, with what was decided on the way."""

    target: Target
    url: str
    headers: dict[str, str]
    body: bytes
    fit: Fit
    effort: Effort
    foreign_reasoning: str
    guarded: Guarded
    window: Window

    def reply_limit(self) -> int | None:
        """The limit that the provider gets, which need not be the client's. Some providers take 0 for no limit."""
        return self.target.dialect.request.max_tokens(as_object(parsed(self.body))) or None

    def truncation(self, prompt_tokens: int) -> str | None:
        """The words of an overflow, if the prompt's reported size shows that the server cut it."""
        window = self.window.cuts_at
        if window and was_truncated(self.target.conversation, self.fit, window, prompt_tokens):
            return f"prompt is too long: the server cut it, as its maximum context length is {window} tokens"
        return None


async def build(
    incoming: Incoming,
    target: Target,
    key: str | None,
    patience: Patience,
    after: FailureKind | None,
    refused: Refusals,
) -> Outgoing:
    """The request for one route. Raises `AttemptError` if the route cannot take it.

    On a second try, `after` is the kind of failure that the route just answered with.
    `refused` are the fields to leave out, beside those that the route is known to refuse.
    """
    route = target.route
    headers = headers_for(route.provider, incoming.arrival.caller, key, target.dialect, target.is_translated)
    window = await window_of(incoming, route, headers, patience)
    seals_are_void = after == FailureKind.FOREIGN_REASONING or breaks_bound_thinking(incoming, route)
    foreign = last_foreign_reasoning(incoming.facts, route, refused=seals_are_void)

    fit = await prune(incoming, route, window.input_limit, squeezed=after == FailureKind.OVERFLOW)
    effort = _set_effort(incoming, target)
    guarded = guard(incoming, route, fit.edits)
    _admit(incoming, target, fit, window.input_limit)
    body = _adapt(incoming, target, fit, effort, guarded, foreign, window)
    body = without_refused(body, refused | incoming.services.refused_fields.of(target), target)
    trial = incoming.snapshot.sources.trial
    if trial:
        await spend_one_request(trial, incoming.services, target)
        body = marked(body, trial.mark, target)

    return Outgoing(target, _url(incoming, target, key), headers, body, fit, effort, foreign, guarded, window)


def _as_stated(target: Target, window: Window, fit: Fit) -> Target:
    """The target with the window that its server holds the limit on the reply to, less what the estimate may be off."""
    if window.with_reply is None:
        return target
    context = window.with_reply - int(fit.expected_tokens * CORRECTED_ERROR)
    return replace(target, route=replace(target.route, context=max(context, 1)))


def _set_effort(incoming: Incoming, target: Target) -> Effort:
    try:
        return final_effort(incoming.facts, target.route, target.is_hop, incoming.snapshot.settings.governor)
    except Exception as defect:
        log_defect("choosing an effort failed, so the request's own goes", defect)
        return Effort(target.conversation.effort)


def _admit(incoming: Incoming, target: Target, fit: Fit, window: int | None) -> None:
    route = target.route
    proposal = Proposal(
        facts=incoming.facts,
        route=route,
        is_hop=target.is_hop,
        edits=fit.edits,
        tokens=fit.expected_tokens,
        window=window,
        reserve=reserve_of(route, incoming.snapshot.settings.prune),
        learnt_token_cap=incoming.services.token_caps.get((route.key, incoming.account_for(route))),
    )
    failure = why_refused(proposal)
    if failure:
        raise AttemptError(failure)


def _adapt(
    incoming: Incoming, target: Target, fit: Fit, effort: Effort, guarded: Guarded, foreign: str, window: Window
) -> bytes:
    try:
        fields = guarded.review.restricted_fields()
        if fit.tools:
            fields = target.conversation.dialect.request.with_tools(fields, fit.tools)
        draft = Draft(
            fields=fields,
            edits=guarded.edits,
            cache_marks=fit.cache_marks,
            effort=effort.level,
            prompt_tokens=fit.expected_tokens,
            was_pruned=fit.tokens_after < fit.tokens_before or window.with_reply is not None,
            foreign_reasoning=foreign,
            floor_fields=floor_fields(target.route, incoming.snapshot.settings.privacy),
        )
        return adapted_body(draft, _as_stated(target, window, fit))
    except UntranslatableError as error:
        raise unfit(f"the {target.dialect.name} dialect cannot carry {error}") from None
    except Exception as defect:
        log_defect("the request could not be rewritten", defect)
        if target.is_hop or target.is_translated:
            raise unfit("the request could not be rewritten for it") from None
        return target.body_as_it_came


def _url(incoming: Incoming, target: Target, key: str | None) -> str:
    """The client's query string goes only to the provider that it was written for, and to the same kind of path."""
    arrival = incoming.arrival
    url = target.route.url_for(target.dialect, target.conversation.stream)
    if target.route.provider.is_login:  # Copilot has Messages under /v1, and the others beside it
        url = f"{target.route.base_url}/{arrival.path}"
    is_same_kind = target.dialect.address.names_model == arrival.dialect.address.names_model
    if target.route.provider is not arrival.caller.provider or not is_same_kind:
        return url
    query = query_for_addressee(arrival.query, arrival.dialect, arrival.caller, key)
    if query:  # it has whatever the dialect needs there
        return f"{url.partition('?')[0]}?{query}"
    return url
