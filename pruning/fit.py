"""A request pruned to fit one route."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from ..config.settings import Prune
from ..core.jsonio import Json
from ..dialects.conversation import Conversation
from ..dialects.parts import Edits, Kind, Part
from ..profiles.need_model import NeedModel
from ..profiles.route import Route
from ..request.facts import RequestFacts
from ..store.records import Visit
from .basis import Basis
from .compaction import shorten_transcript
from .definitions.offer import LEVER, OWN_TOOLS, Offer
from .observations import Observations
from .planner import Planner
from .policy import budget_of, is_watched, mode_of, policy_for
from .recall import recall_tool_among
from .unpruned import Unpruned, by_config
from .warmth import Outline, cached_replies, has_expired, preamble_checksum

SQUEEZE = 0.6  # what is left of a compaction request that a provider found too long


@dataclass(frozen=True, slots=True)
class Fit:
    """The edits that prune a request, and its estimated size without and with them."""

    edits: Edits
    tokens_before: int
    tokens_after: int
    rewritten: int = 0  # tokens that were sent before, and are paid for again because of this request's cut
    cut: str | None = None  # why the request differs from the last, if it does
    history_hash: str = ""
    scale: float = 1.0  # real tokens per estimated one
    cache_marks: tuple[int, ...] = ()  # positions of the replies before which a mark of ours goes
    tokens_saved: float = 0  # at the plain input price, net of lost cache and of recalls
    removed_by_lever: Mapping[str, int] = field(default_factory=dict[str, int])  # tokens left out of this request
    misses: Mapping[str, int] = field(default_factory=dict[str, int])  # the latest step's calls that made up for a cut
    back_off_level: int = 0
    cached_tokens: int = 0  # that the cache should serve
    cached_replies: int | None = None  # that it holds, if fewer than usual
    visit: Visit | None = None  # what this request leaves in it
    tools: list[Json] | None = None  # to send in place of the client's
    basis: Basis | None = None
    checksum: str = ""  # of the history as planned
    unpruned: Unpruned | None = None  # what kept it from being pruned, in whole or in part
    watched: "Fit | None" = None  # in watch mode, what `balanced` would have sent
    window: int | None = None  # that it was fitted to
    counted_tokens: int | None = None  # by a closer count than the plan's, where one was made

    @property
    def expected_tokens(self) -> int:
        return self.counted_tokens or int(self.tokens_after * self.scale)

    def sent_history(self, conversation: Conversation) -> list[Part]:
        """The parts after the system prompt, as they are sent."""
        positions = range(conversation.system_end, len(conversation.parts))
        edited = (self.edits.get(position, conversation.parts[position]) for position in positions)
        return [part for part in edited if part]


def unpruned(conversation: Conversation) -> Fit:
    """The request as it came, for when pruning has failed."""
    size = conversation.fixed_tokens + sum(part.tokens for part in conversation.parts)
    return Fit({}, size, size, unpruned=Unpruned.DEFECT)


class Fitter:
    """Prunes one request for one route, whose `window` is the most input that it reads."""

    def __init__(
        self,
        facts: RequestFacts,
        route: Route,
        window: int | None,
        settings: Prune,
        need: NeedModel,
        offer: Offer = OWN_TOOLS,
    ) -> None:
        self._offer = offer
        self._facts = facts
        self._route = route
        self._window = window
        self._settings = settings
        conversation = facts.conversation
        budget = budget_of(route, settings, facts.working_role, window)
        recall_tool = recall_tool_among(conversation)
        policy = policy_for(route, mode_of(route, settings), settings, need, facts.dialect_for(route), recall_tool)
        policy = replace(
            policy, backed_off=facts.session.backed_off, keep=policy.keep.in_project_of(conversation.parts)
        )
        self._policy = policy.within(budget, conversation.fixed_tokens - offer.removed_tokens)
        # Corrections belong to a session and a route, so a plan that has used them does too.
        self._plan_key = (self._policy, route.key, facts.identity.session, offer.catalogue)
        outline = facts.analyses.fold(Outline, Outline)
        self._history_hash = str(outline.history_hash)
        self._visit = Visit(facts.session.time, preamble_checksum(conversation), outline.checksums)
        self._observations = self._observe()
        facts.analyses.forget_if(self._plan_key, self._is_stale)

    @property
    def unread_bytes(self) -> int:
        """The size of the request if its plan has to start from the beginning, and otherwise 0."""
        if self._facts.analyses.is_known_to(self._plan_key):
            return 0
        return len(self._facts.conversation.body)

    def fit(self, squeezed: bool = False) -> Fit:
        """`squeezed` says that the route has just found this request too long."""
        fit = self._planned()
        if self._route.passthrough:
            return replace(fit, edits={})
        # A session that was pruned earlier may have outgrown the window, so a refused compaction is still rescued.
        if is_watched(self._route, self._settings) and not squeezed:
            return fit
        if self._facts.is_compaction:
            return self._shortened_compaction(fit, squeezed)
        return fit

    def _observe(self) -> Observations:
        """What the session has stored, with the state of the cache for this request."""
        session = self._facts.session
        route = self._route
        cached = dict(session.cached_replies(route))
        replies = self._cached_replies()
        if replies is not None:
            cached.setdefault(self._history_hash, replies)
        return Observations(session.corrections(route), session.hit_shares(route), cached)

    def _cached_replies(self) -> int | None:
        session = self._facts.session
        route = self._route
        is_retry = session.last_tried(route) == self._history_hash
        if is_retry or self._facts.identity.is_side_call:
            return None
        last = session.last_visit(route)
        pause = session.time - last.time if last else 0
        expired = has_expired(pause, route.quirks.cache_lifetime, self._facts.conversation.body)
        return cached_replies(self._visit, last, session.was_elsewhere(route), expired)

    def _is_stale(self, planner: Planner) -> bool:
        """Whether a kept planner has planned a request with another scale, or view of the cache, than holds now."""
        then = planner.observations
        now = self._observations
        planned = str(planner.history_hash)
        if then.raised_scale(planned) != now.raised_scale(planned):
            return True
        if planned == self._history_hash:
            return then.cached_replies != now.cached_replies
        return then.cache_before(self._history_hash) != now.cache_before(self._history_hash)

    def _planned(self) -> Fit:
        observations = self._observations

        def learn(planner: Planner) -> None:
            planner.observations = observations

        start = partial(self._offer.planner, self._policy, observations)
        planner = self._facts.analyses.fold(self._plan_key, start, prepare=learn)
        fixed = self._facts.conversation.fixed_tokens
        fit = Fit(
            edits=dict(planner.draft.edits),
            tokens_before=fixed + planner.draft.original_tokens,
            tokens_after=fixed + planner.draft.tokens,
            rewritten=planner.rewritten_tokens,
            cut=planner.cut,
            history_hash=str(planner.history_hash),
            scale=planner.scale,
            cache_marks=tuple(planner.cache.marks),
            tokens_saved=planner.bill.latest_saving,
            removed_by_lever=dict(planner.draft.removed),
            misses={miss.value: count for miss, count in planner.back_off.latest.items()},
            back_off_level=planner.back_off.level,
            cached_tokens=fixed - self._offer.removed_tokens + planner.cached_tokens if planner.cached_tokens else 0,
            cached_replies=observations.cached_replies.get(self._history_hash),
            visit=self._visit,
            window=self._window,
            unpruned=self._why_unpruned(planner),
            basis=self._basis(),
            checksum=planner.draft.checksum(),
        )
        return self._with_offer(fit, planner)

    def _basis(self) -> Basis:
        sees_failures = any(part.failed for part in self._facts.conversation.parts)
        return Basis(self._route.key, self._policy, not self._route.passthrough, sees_failures)

    def _why_unpruned(self, planner: Planner) -> Unpruned | None:
        if self._facts.identity.is_side_call:
            return None
        cause = by_config(self._route, self._settings)
        if cause:
            return cause
        conversation = self._facts.conversation
        if conversation.is_stateful:
            return Unpruned.HELD_BY_PROVIDER
        if planner.pruned_before:
            return Unpruned.PRUNED_BEFORE
        if not self._policy.recall_tool and any(part.kind is Kind.RESULT for part in conversation.parts):
            return Unpruned.NO_RECALL_TOOL
        return None

    def _with_offer(self, fit: Fit, planner: Planner) -> Fit:
        offer = self._offer
        if offer.tools is None:
            return fit
        after = fit.tokens_after - offer.removed_tokens
        fit = replace(
            fit,
            tools=offer.tools,
            tokens_after=after,
            tokens_saved=offer.saving(planner, after, self._facts.has_replies),
            removed_by_lever={**fit.removed_by_lever, LEVER: offer.removed_tokens},
        )
        if offer.just_loaded:
            return replace(fit, cut="tools loaded", rewritten=after - offer.tokens_of_latest_step)
        return fit

    def _shortened_compaction(self, fit: Fit, squeezed: bool) -> Fit:
        # Its history is new, so the session's last correction stands in.
        corrections = list(self._facts.session.corrections(self._route).values())
        fit = replace(fit, scale=max([fit.scale, *corrections[-1:]]))
        excess = fit.tokens_after - self._room_for_compaction(fit, squeezed)
        if excess <= 1:
            return fit
        shortened, removed = shorten_transcript(self._facts.conversation.parts, excess, self._policy.keep)
        fit = replace(fit, edits=fit.edits | shortened, tokens_after=fit.tokens_after - removed)
        if removed:
            return replace(fit, cut="compaction request too long")
        return fit

    def _room_for_compaction(self, fit: Fit, squeezed: bool) -> int:
        if squeezed and not self._window:  # the last try has nothing to aim at, so all that can go goes
            return 0
        budget = budget_of(self._route, self._settings, self._facts.identity.role, self._window)
        room = min(fit.tokens_after, (budget or fit.expected_tokens) / fit.scale)
        if squeezed:
            room *= SQUEEZE
        return int(room)
