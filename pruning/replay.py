"""Bills past requests as each rule would have sent them, under a prefix cache.

- A finished compaction restarts the history from its summary, plus the recent messages that OpenCode 1 keeps.
- The overhead of the system prompt and tools is measured again after each compaction, and added to every request under
  every rule. It includes the recent context in an OpenCode 2 checkpoint.
- A request hits the cache up to the first part that differs from the last request to that model. With breakpoints or
  marks, the hit ends at the last one before that part.
- A model's first request finds none of the history cached. After a pause longer than its cache's lifetime, nothing is.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..config.settings import Prune
from ..dialects.dialect import CHAT
from ..dialects.parts import Kind, Part
from ..opencode.history.requests import Request
from ..opencode.requests import tools
from ..profiles.need_model import NeedModel
from ..profiles.route import Route
from .cache import BreakpointCache, PrefixCache, Tariff
from .draft import Draft
from .keep import KeepList
from .keep_warm.estimate import Balance, Step
from .keep_warm.renewal import awaited_after, steps_share, terms_of, thinks_on_a_budget
from .keep_warm.rule import Terms
from .observations import Observations
from .planner import Planner
from .policy import PATIENCE, Policy, is_watched, policy_for, tariff_of, why_unpruned
from .recall import RecallTool
from .warmth import Outline, RecordedVisits
from .watch import as_if_balanced

MODES = ("balanced", "lean")
RULES = ("none", "window", *MODES)
LARGEST_SCALE = 1.5  # more is put down to what no rule can cut, such as tools that were added
WINDOW_RESULTS = 6
WINDOW_STEPS = 3
WINDOW_STUB_LENGTH = {Kind.RESULT: 70, Kind.REASONING: 20}
WINDOW_LEVER = {Kind.RESULT: "results", Kind.REASONING: "reasoning"}
_READ_TOOL = RecallTool(tools.READ, "filePath", tools.READ)


@dataclass(frozen=True, slots=True)
class Pricing:
    """What one model charges for input, and how each mode treats it."""

    policies: dict[str, Policy]
    tariff: Tariff
    usd_per_million: float | None = None  # None: free, local or unpriced
    unpruned_because: str | None = None
    cache_lifetime: int | None = None
    route: Route | None = None
    renewal: Terms | None = None  # None: its cache is never kept warm


def pricing_for(route: Route | None, settings: Prune, need: NeedModel) -> Pricing:
    """The question is what each mode would save, whichever is set now."""
    if route is None:
        tariff = Tariff(settings.cache_read)
        keep = KeepList(tuple(settings.keep))
        return Pricing(
            {mode: Policy(mode, PATIENCE[mode], need, tariff, keep=keep, recall_tool=_READ_TOOL) for mode in MODES},
            tariff,
        )
    if is_watched(route, settings):
        route = as_if_balanced(route)
    reason = why_unpruned(route, settings.model_copy(update={"mode": MODES[0]}))
    sent_in = route.dialect_for(CHAT, from_elsewhere=False)
    policies = {
        mode: policy_for(route, "off" if reason else mode, settings, need, sent_in, _READ_TOOL) for mode in MODES
    }
    price = (route.cost and route.cost.input) or None
    lifetime = route.quirks.cache_lifetime
    return Pricing(policies, tariff_of(route, settings), price, reason, lifetime, route, terms_of(route, settings))


@dataclass(slots=True)
class Bill:
    """What one rule would have sent, over all of a model's requests."""

    sent: int = 0
    cached: int = 0
    billed: float = 0  # in tokens at the full input price
    cache_breaks: int = 0
    removed: Counter[str] = field(default_factory=Counter[str])  # tokens, by lever


@dataclass(slots=True)
class Account:
    """One model's requests: what OpenCode recorded, and an estimated bill for each rule."""

    pricing: Pricing
    requests: int = 0
    overhead: int = 0
    reported_input: int = 0
    reported_cached: int = 0
    reported_usd: float = 0
    bills: dict[str, Bill] = field(default_factory=lambda: {rule: Bill() for rule in RULES})


class Replay:
    """The accounts of all the sessions added so far, by provider and model."""

    def __init__(self, pricing_of: Callable[[str, str], Pricing]) -> None:
        """`pricing_of` takes a provider and a model."""
        self.accounts: dict[tuple[str, str], Account] = {}
        self.keep_warm = Balance()
        self._pricing_of = pricing_of

    def add_session(self, requests: Iterable[Request], is_subagent: bool = False) -> int:
        """Returns how many requests were billed."""
        conversations: dict[tuple[str, str], _Conversation] = {}  # each model has a cache of its own
        back_off_levels = Counter[str]()  # by mode
        last_key = None
        steps: list[Step] = []
        for request in requests:
            if request.restarted:
                for conversation in conversations.values():
                    back_off_levels |= conversation.back_off_levels
                conversations.clear()
            key = request.reply.provider, request.reply.model
            account = self.accounts.get(key) or Account(self._pricing_of(*key))
            if key not in conversations:
                conversations[key] = _Conversation(account.pricing, request, back_off_levels)
            # A fork's copied requests warm its cache, but their bill belongs to the original.
            payer = Account(account.pricing) if request.reply.inherited else account
            conversations[key].send(request, payer, was_elsewhere=key != last_key)
            last_key = key
            if not request.reply.inherited:
                self.accounts[key] = account
                steps.append(_step(request, account.pricing, is_subagent))
        self.keep_warm.simulate([step for step in steps if step.time])
        return len(steps)


def _step(request: Request, pricing: Pricing, is_subagent: bool) -> Step:
    reply = request.reply
    awaited = awaited_after(is_subagent, bool(reply.tool_uses))
    if pricing.route and thinks_on_a_budget(pricing.route, reply.variant):
        awaited = None
    route = f"{reply.provider}/{reply.model}"
    share = 0.0
    if pricing.renewal:
        share = steps_share(request.history, request.fixed_tokens, reply.usage.input)
    return Step(reply.created / 1000, route, reply.usage, pricing.renewal, awaited, request.restarted, share)


class _Conversation:
    """A history that only grows, as one model receives it under each rule."""

    def __init__(self, pricing: Pricing, first: Request, back_off_levels: Counter[str]) -> None:
        self._lifetime = pricing.cache_lifetime
        self._outline = Outline()
        self._visits = RecordedVisits()
        self._cached_replies: dict[str, int] = {}
        self._overhead: int | None = None
        self._unexplained = 0  # tokens that the last request had beyond its overhead and history
        observations = Observations(cached_replies=self._cached_replies)
        self._window = _Window(pricing.tariff)
        self._planners = {"none": Planner(replace(pricing.policies[MODES[0]], mode="off"), observations)}
        for mode, policy in pricing.policies.items():
            policy = replace(policy, backed_off=back_off_levels[mode])
            self._planners[mode] = Planner(policy.within(None, first.fixed_tokens), observations)

    @property
    def back_off_levels(self) -> Counter[str]:
        return Counter({mode: self._planners[mode].back_off.level for mode in MODES})

    def send(self, request: Request, account: Account, was_elsewhere: bool) -> None:
        usage = request.reply.usage
        expired = self._observe_cache(request, was_elsewhere)
        overhead = self._overhead or 0
        cached_overhead = 0 if expired else overhead
        if self._overhead is None and usage.input:
            overhead = self._overhead = request.fixed_tokens
            cached_overhead = min(overhead, usage.cached)
        account.requests += 1
        sent_by_rule = {rule: self._sent_under(rule, request.history) for rule in RULES}
        scale, unexplained = _correction(usage.input - overhead, sent_by_rule["none"].tokens)
        if not expired:
            cached_overhead += min(unexplained, self._unexplained)
        self._unexplained = unexplained
        overhead += unexplained
        account.overhead += overhead
        account.reported_input += usage.input
        account.reported_cached += usage.cached
        account.reported_usd += request.reply.cost
        for rule, bill in account.bills.items():
            sent = sent_by_rule[rule].scaled(scale)
            bill.sent += overhead + sent.tokens
            bill.cached += cached_overhead + sent.cached
            bill.billed += account.pricing.tariff.cost(cached_overhead + sent.cached, overhead + sent.tokens)
            bill.cache_breaks += sent.was_cut
            bill.removed.update(sent.removed)

    def _observe_cache(self, request: Request, was_elsewhere: bool) -> bool:
        """Tell every rule what the cache has lost since the last request. Returns whether it has expired."""
        outline = self._outline.follow(request.history)
        replies, expired = self._visits.add(outline, request.reply.created / 1000, self._lifetime, was_elsewhere)
        if replies is not None:
            self._cached_replies[str(outline.history_hash)] = replies
            self._window.cache.lose_from(outline.reply_starts[replies] if replies else 0)
        return expired

    def _sent_under(self, rule: str, history: list[Part]) -> "_Sent":
        if rule not in self._planners:
            return self._window.send(history)
        planner = self._planners[rule].follow(history)
        return _Sent(planner.draft.tokens, planner.cached_tokens, planner.cut is not None, planner.draft.removed)


class _Sent(NamedTuple):
    """One request's history."""

    tokens: int
    cached: int
    was_cut: bool
    removed: Mapping[str, int]

    def scaled(self, scale: float) -> "_Sent":
        removed = {lever: round(tokens * scale) for lever, tokens in self.removed.items()}
        return _Sent(round(self.tokens * scale), round(self.cached * scale), self.was_cut, removed)


def _correction(recorded: int, estimated: int) -> tuple[float, int]:
    """Real tokens for each estimated one of a history, and the recorded tokens that this leaves unexplained.

    A lower record is not followed: that request may have been pruned already.
    """
    if recorded <= estimated or not estimated:
        return 1, 0
    scale = min(recorded / estimated, LARGEST_SCALE)
    return scale, recorded - round(estimated * scale)


class _Window:
    """The usual rule: on every request, stub all but the newest results and reasoning."""

    def __init__(self, tariff: Tariff) -> None:
        self._draft = Draft()
        self.cache = BreakpointCache() if tariff.kind != "prefix" else PrefixCache()
        self._steps: list[int] = []  # where each begins
        self._whole: dict[Kind, list[int]] = {Kind.RESULT: [], Kind.REASONING: []}

    def send(self, history: list[Part]) -> _Sent:
        self._read(history)
        unseen_from = _from_end(self._steps, 1)
        self._stub(Kind.RESULT, min(unseen_from, _from_end(self._whole[Kind.RESULT], WINDOW_RESULTS)))
        self._stub(Kind.REASONING, _from_end(self._steps, WINDOW_STEPS))
        changed = self._draft.settle()
        if changed is not None:
            self.cache.lose_from(changed)
        cached = self._draft.tokens_before(self.cache.end)
        self.cache.store(len(history), [])
        return _Sent(self._draft.tokens, cached, changed is not None, self._draft.removed)

    def _read(self, history: list[Part]) -> None:
        for position in range(len(self._draft), len(history)):
            part = history[position]
            self._draft.append(part, part)
            if part.by_model and not (position and history[position - 1].by_model):
                self._steps.append(position)
            if part.kind in self._whole:
                self._whole[part.kind].append(position)

    def _stub(self, kind: Kind, kept_from: int) -> None:
        stub = Part(kind, "." * WINDOW_STUB_LENGTH[kind])
        for position in self._whole[kind]:
            if position < kept_from and self._draft[position].tokens > stub.tokens:
                self._draft.replace(position, stub, WINDOW_LEVER[kind])
        self._whole[kind] = [position for position in self._whole[kind] if position >= kept_from]


def _from_end(positions: list[int], count: int) -> int:
    return positions[-count] if len(positions) >= count else 0
