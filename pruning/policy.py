"""The numbers that a pruning plan depends on, besides the history."""

import math
from dataclasses import dataclass, field, replace

from ..config.settings import Prune
from ..dialects.dialect import Dialect
from ..profiles.need_model import NeedModel
from ..profiles.pricing import cache_prices, tier_multiples
from ..profiles.route import Route
from .cache import Tariff
from .keep import KeepList
from .recall import RecallTool

UNCORRECTED_MARGIN = 1.3  # for a server that truncates in silence, until its usage shows the true ratio
OPENCODE_REPLY_ROOM = 32_000  # the most tokens of a window that OpenCode keeps for the reply
OPENCODE_INPUT_BUFFER = 20_000  # the same, for a model with an input limit of its own
SHARE_BEFORE_COMPACTION = 0.95  # OpenCode counts the reply too


@dataclass(frozen=True, slots=True)
class Patience:
    """How long a mode waits before it gives something up. The first five are in steps."""

    small_result: int
    reasoning: int
    step: int
    source: int
    recalled: int  # images too
    survey: int  # more views than this that are left alone are given up together
    harm: float  # what a step that finds something missing costs beyond its tokens, in tokens


PATIENCE = {
    "balanced": Patience(small_result=3, reasoning=2, step=4, source=8, recalled=9, survey=12, harm=40_000),
    "lean": Patience(small_result=1, reasoning=1, step=3, source=3, recalled=4, survey=12, harm=10_000),
}
# Where a quota counts requests, a recall uses some of it up and text uses none.
WHERE_REQUESTS_COUNT = Patience(small_result=3, reasoning=2, step=4, source=8, recalled=9, survey=36, harm=170_000)


@dataclass(frozen=True, slots=True)
class Policy:
    """All that a plan depends on, besides the history and what was observed of it."""

    mode: str
    patience: Patience
    need: NeedModel
    tariff: Tariff
    reasoning: str = "stub"
    keeps_turn_reasoning: bool = False
    keeps_sealed_reasoning: bool = False
    binds_history: bool = False
    folds: bool = True
    folds_within_turn: bool = True
    kept_results: int = 0
    kept_reasonings: int = 0
    keep: KeepList = field(default_factory=KeepList)
    recall_tool: RecallTool | None = None
    backed_off: int = 0
    room: int | None = None  # the budget, in tokens
    fixed_tokens: int = 0  # of the system prompt and tools
    first_scale: float = 1.0  # real tokens per estimated one, until a correction says otherwise

    @property
    def recall_verb(self) -> str:
        return self.recall_tool.verb if self.recall_tool else ""

    def within(self, budget: int | None, fixed_tokens: int) -> "Policy":
        """The same policy for a request whose system prompt and tools take `fixed_tokens`."""
        if not budget and not self.tariff.tiers:
            return self
        # Rounded up, so that a new date in the system prompt moves no cut.
        return replace(self, room=budget, fixed_tokens=math.ceil(fixed_tokens / 256) * 256)


def why_unpruned(route: Route, settings: Prune) -> str | None:
    if route.passthrough:
        return "passthrough is on"
    if not route.profile.prune.enabled or (route.profile.prune.mode or settings.mode) == "off":
        return "pruning is turned off"
    if is_watched(route, settings):
        return "pruning is only watched"
    return None


def is_watched(route: Route, settings: Prune) -> bool:
    """Whether the route's requests go as with pruning off, while what it would save is counted."""
    own = route.profile.prune
    return own.enabled and not route.passthrough and (own.mode or settings.mode) == "watch"


def reserve_of(route: Route, settings: Prune) -> float:
    """The share of the window that is kept for the reply."""
    own = route.profile.effort.reserve_share
    if own is None:
        return settings.reserve
    return own


def budget_of(route: Route, settings: Prune, role: str, window: int | None) -> int | None:
    own = window and int(window * (1 - reserve_of(route, settings)))
    return min(filter(None, (own, _short_of_compaction(route), route.profile.budgets.get(role))), default=None)


def _short_of_compaction(route: Route) -> int | None:
    """A size a little below that at which OpenCode compacts, since a cut can be taken back and a summary cannot."""
    if not route.input_limit or not route.output_limit:
        return None
    kept_for_reply = min(route.output_limit, OPENCODE_REPLY_ROOM)
    if route.input_limit != route.context:
        kept_for_reply = min(kept_for_reply, OPENCODE_INPUT_BUFFER)
    if kept_for_reply > route.input_limit / 2:  # staying below that would waste most of a small window
        return None
    return int((route.input_limit - kept_for_reply) * SHARE_BEFORE_COMPACTION)


def tariff_of(route: Route, settings: Prune) -> Tariff:
    read, write = cache_prices(route, settings)
    kind = route.quirks.cache
    return Tariff(read, write, "prefix" if kind == "none" else kind, tier_multiples(route))


def mode_of(route: Route, settings: Prune) -> str:
    if why_unpruned(route, settings):
        return "off"
    return route.profile.prune.mode or settings.mode


def policy_for(
    route: Route, mode: str, settings: Prune, need: NeedModel, sent_in: Dialect, recall_tool: RecallTool | None
) -> Policy:
    """The policy with no budget. `Policy.within` adds one."""
    own = route.profile.prune
    quirks = route.quirks
    patience = PATIENCE.get(mode, PATIENCE["balanced"])
    if route.free:
        patience = WHERE_REQUESTS_COUNT
    # A target that demands reasoning gets a stub, or padding for what was dropped, only as bare text.
    needs_it_whole = quirks.reasoning_required and not sent_in.holds_bare_reasoning
    return Policy(
        mode=mode,
        patience=patience,
        need=need,
        tariff=tariff_of(route, settings),
        reasoning="keep" if needs_it_whole else quirks.old_reasoning,
        keeps_turn_reasoning=quirks.keeps_turn_reasoning,
        keeps_sealed_reasoning=quirks.reasoning_required and quirks.reasoning_field is None,
        binds_history=quirks.binds_history,
        folds=settings.fold if own.fold is None else own.fold,
        # A provider that wants its reasoning back may check it against the calls of the turn.
        folds_within_turn=quirks.old_reasoning != "keep",
        kept_results=own.keep_recent_tool_calls,
        kept_reasonings=own.keep_recent_turns,
        keep=KeepList((*settings.keep, *own.keep)),
        recall_tool=recall_tool,
        first_scale=UNCORRECTED_MARGIN if quirks.truncates_silently else 1.0,
    )
