"""Decides what to cut by replaying the conversation from its start, a request at a time.

Each decision depends only on what came before it, so a longer history repeats every earlier decision,
the prefix stays byte-stable between cuts, and a restart reaches the same bytes. `pruning.cuts` explains the rule.
"""

from bisect import bisect_right
from dataclasses import replace
from typing import Self

from ..dialects.fold import Fold
from ..dialects.parts import Kind, Part
from ..opencode.requests import tools
from . import cuts
from .back_off import BackOff
from .bill import Bill
from .cache import new_cache
from .claims import Claim, Claims, Judged
from .digest import Vocabulary
from .draft import Draft
from .holds import Holds
from .levers.lever import Candidate, Context
from .observations import HistoryHash, Observations, is_uncounted
from .observer import Held, Observer
from .policy import Policy
from .pool import Pool
from .recall import Originals
from .stubs import REASONING_STUB, is_stub
from .timeline import Timeline
from .working_set import WorkingSet

WEIGHED = 300  # the newest candidates; with no bound, a history would cost its square
ALWAYS_WEIGHED = 16
LOOK_FAR_EVERY = 3  # steps
WORTH_A_MARK = 500  # tokens


class Planner(Fold):
    """After `follow`, `draft` holds the history as it should be sent, and `bill` what that costs."""

    def __init__(self, policy: Policy, observations: Observations) -> None:
        super().__init__()
        self.policy = policy
        self.observations = observations
        self.observer: Observer | None = None
        self.history_hash = HistoryHash()
        self.draft = Draft()
        self.cache = new_cache(policy.tariff.kind)
        self.bill = Bill(policy.fixed_tokens if policy.tariff.tiers else 0)
        self.back_off = BackOff(policy.backed_off)
        self.tariff = policy.tariff
        self.scale = policy.first_scale
        self.cut: str | None = None  # why the latest request differs from the one before, if it does
        self.cached_tokens = 0  # of the latest request's history
        self.rewritten_tokens = 0  # sent before, and paid for again because of its cut
        self._timeline = Timeline()
        self._working_set = WorkingSet()
        self._holds = Holds(policy, self._working_set)
        self._claims = Claims(policy, self._holds)
        self._context = Context(policy, self._timeline, self.draft, Vocabulary(), Originals(), offers={})
        self._pool = Pool(self._context)
        self._reply_starts: list[int] = []
        self._request_is_open = False
        self.pruned_before = False

    def leads_to(self, parts: list[Part]) -> bool:
        """Not so if the user has added to a request that was planned, and never answered."""
        following = parts[len(self.parts) : len(self.parts) + 1]
        if following and self.parts and not self._timeline.begins_reply(following[0]):
            return False
        return super().leads_to(parts)

    def follow(self, parts: list[Part]) -> Self:
        super().follow(parts)
        self._plan_request()
        return self

    def add(self, position: int, part: Part) -> None:
        if is_uncounted(part):
            self.draft.append_uncounted(part)
            return
        if self._timeline.begins_reply(part):
            self._plan_request()
            self._begin_reply(position)
        self._request_is_open = True
        self.history_hash.add(part)
        if self._timeline.add(position, part):
            self._working_set.begin_turn(self._timeline.now)
        sent, source = self._restored(part)
        self.draft.append(part, sent)
        if self.observer and sent is not part:
            self.observer.restored(position, sent, source)
        if part.kind in (Kind.RESULT, Kind.MEDIA):
            self._context.originals.add(position, sent)
        if self.policy.mode != "off":
            self._consider(position, sent, source)

    @property
    def step(self) -> int:
        """How many steps have finished."""
        return self._timeline.now

    def held(self) -> list[Held]:
        """All that could still be cut, and why it is not. Judging leaves traces, so plan nothing after this."""
        claims = self._claims
        return [
            Held(candidate, claim, claims.essential_as(candidate), claims.wanted_until(candidate))
            for claim, candidate in self._judged(self._pool.candidates)
        ]

    def _begin_reply(self, position: int) -> None:
        """What a reply showed of its request holds from the next request on."""
        self._reply_starts.append(position)
        self.back_off.latest.clear()
        answered = str(self.history_hash)
        self.scale = self.observations.scales.get(answered, self.scale)
        if answered in self.observations.hit_shares:
            self.tariff = self.policy.tariff.with_hit_share(self.observations.hit_shares[answered])

    def _restored(self, part: Part) -> tuple[Part, Part | None]:
        """The part as the model gets it and, for a result, the call that first produced its text."""
        if part.call is None:
            return part, None
        # OpenCode 2, and OpenCode 1 in some roles, answer a vetoed call without its reason.
        reason = tools.refusal_reason(part.call)
        if reason:
            return replace(part, text=reason), None
        recall = self._context.originals.recall(part)
        if recall is None:
            return part, part.call
        for position, attachment in recall.attachments:
            self._pool.put_back(position, attachment)
        return recall.result, recall.source

    def _consider(self, position: int, part: Part, source: Part | None) -> None:
        now = self._timeline.now
        self._claims.add(position, part, source)
        view = self._working_set.add(position, part, source, now)
        if part.kind is Kind.RESULT:
            self.back_off.note_result(position, part, view, self.draft.edits, now)
        elif part.kind in (Kind.USER, Kind.TEXT):
            self._context.vocabulary.stays(part.text)
        # A second pruner would only lose the cache that the first one protects. After our own stubs, it is an echo.
        if not self.draft.removed and (is_stub(part.text) or part.text == REASONING_STUB):
            self.pruned_before = True
        self._pool.collect(position, part, view)

    def _plan_request(self) -> None:
        """Make the cuts of the request that ends here, and bill it."""
        if not self._request_is_open:
            return
        self._request_is_open = False
        self.cut = None
        self.scale = max(self.scale, self.observations.raised_scale(str(self.history_hash)))
        self._forget_what_the_provider_has()
        uncached = self.draft.tokens - self.draft.tokens_before(self.cache.end)
        self._settle()
        next_changes: list[int] = []
        if self.policy.mode != "off":
            self._holds.update(self._timeline.now, self.tariff, self.draft.tokens, self.back_off.level)
            judged = self._judged(self._to_weigh())
            self._cut_what_pays(judged)
            self._cut_to_fit()
            next_changes = self._next_changes(judged)
        self.cached_tokens = self.draft.tokens_before(self.cache.end)
        self.rewritten_tokens = max(0, self.draft.tokens - self.cached_tokens - uncached)
        self._add_to_bill()
        self.cache.store(len(self.draft), next_changes)

    def _forget_what_the_provider_has(self) -> None:
        """After a long pause, or where the client changed its own history, a cut loses nothing more."""
        replies = self.observations.cached_replies.get(str(self.history_hash))
        if replies is None or replies >= len(self._reply_starts):
            return
        self.cache.lose_from(self._reply_starts[replies] if replies else 0)
        still_cached = self.parts[: self.cache.end]
        self.bill.lose_cache(sum(part.tokens for part in still_cached if not is_uncounted(part)))

    def _to_weigh(self) -> list[Candidate]:
        """A cut far back ripens slowly, so most requests look only at the newest candidates."""
        timeline = self._timeline
        lost_cache = timeline.step is not None and self.cache.end < timeline.step.start
        looks_far = timeline.now % LOOK_FAR_EVERY == 0 or timeline.user_just_spoke or lost_cache
        if looks_far or self.cache.takes_marks:
            return self._pool.candidates[-WEIGHED:]
        return self._pool.candidates[-ALWAYS_WEIGHED:]

    def _judged(self, candidates: list[Candidate]) -> Judged:
        return self._claims.of(candidates, self._timeline.now)

    def _cut_what_pays(self, judged: Judged) -> None:
        spare = [pair for pair in judged if pair[0] <= Claim.MARGINAL]
        if not spare or not self.tariff.read or self.pruned_before:
            return
        # A cut invalidates such a model's later thinking, which it needs until its turn is over.
        only_between_turns = self.policy.binds_history
        if self._timeline.user_just_spoke or not only_between_turns:
            outlook = cuts.outlook_at(self._timeline.now, self.tariff, self.bill, only_between_turns)
            self._cut(cuts.what_pays(spare, self.draft, self.cache, self.bill, outlook), spare, "cheaper")

    def _cut_to_fit(self) -> None:
        if self.policy.room is None:
            return
        room = self.policy.room / self.scale - self.policy.fixed_tokens
        # Savings are estimates, so one cut may fall a little short.
        while self.draft.tokens > room:
            judged = self._judged(self._pool.candidates)
            chosen = cuts.what_must_go(judged, self.draft.tokens, room)
            if not chosen:
                return
            self._cut(chosen, judged, "over budget")

    def _cut(self, chosen: list[Candidate], judged: Judged, reason: str) -> None:
        if not chosen:
            return
        if self.observer:
            self.observer.cutting(chosen, judged)
        self._pool.take(chosen)
        for candidate in chosen:
            for view in candidate.views:
                if view.position in self.draft.edits:
                    self._working_set.forget(view)
                    self.back_off.note_cut(view)
        if self._settle():
            self.cut = reason

    def _settle(self) -> bool:
        """Take in the changes to the draft, and say whether there were any."""
        first_change = self.draft.settle()
        if first_change is None:
            return False
        self.cache.lose_from(first_change)
        return True

    def _next_changes(self, judged: Judged) -> list[int]:
        """Where the steps begin at which later cuts are likely to."""
        if not self.cache.takes_marks:
            return []
        likely = [c for claim, c in judged if claim <= Claim.WANTED and c.saving >= WORTH_A_MARK]
        untaken = [c.position for c in likely if c.position not in self.draft.edits]
        return [self._reply_starts[max(0, bisect_right(self._reply_starts, position) - 1)] for position in untaken]

    def _add_to_bill(self) -> None:
        step = self._timeline.step
        only_missed = step is not None and 0 < len(step.calls) == self.back_off.latest.total()
        draft = self.draft
        self.bill.add_request(self.tariff, self.cached_tokens, draft.tokens, draft.original_tokens, only_missed)
