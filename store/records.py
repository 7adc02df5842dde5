"""What is stored. None of it holds a prompt, an output or a key."""

from dataclasses import dataclass, field, fields
from enum import StrEnum

from ..core.jsonio import Json
from .notes import Note
from .outcomes import Ending, Outcome


@dataclass(frozen=True, slots=True)
class Cooldown:
    """A time for which requests avoid a route, after a failure."""

    subject: str  # a model, or an account's free or paid models
    kind: str  # a `FailureKind`, unless another version of tokenweir stored it
    reason: str
    since: float
    until: float
    spent_until: float  # the provider said so: no request before then, even with no alternative
    strikes: int  # failures of this kind in a row


@dataclass(frozen=True, slots=True)
class Pin:
    """Where a session's requests for one model go."""

    route: str
    foreign_reasoning: str = ""  # names the last reasoning that another route produced
    home: str = ""  # the route that it would have started on, had all been well
    released: bool = False  # by `tokenweir reset`: the next request starts from the top of the chain
    rechosen: bool = False  # by `/weir use`: the route only says who wrote the history, and holds the session no more
    mode: str = ""  # what `/weir mode` said when the route last answered


@dataclass(frozen=True, slots=True)
class Choices:
    """What the user chose for one session with `/weir`. An empty field leaves the matter to the config."""

    use: str = ""  # a route's id, or an `auto` name
    instead_of: str = ""  # the model picked in OpenCode; empty until the session's first request shows it
    only_free: bool = False  # for the session of `/weir ask`
    mode: str = ""
    race: int = 0


NO_CHOICES = Choices()


@dataclass(frozen=True, slots=True)
class Visit:
    """What a request left in a route's cache."""

    time: float
    preamble: int  # a checksum of the tools and the system prompt
    checksums: str  # of its history, as `pruning.warmth.Outline` gives them
    plan: str = ""  # names one of the session's `plans`
    was_pruned: bool = False
    unrecorded_loss: float = 0  # in full-price tokens; its reply broke off, and only whole answers record savings


@dataclass(frozen=True, slots=True)
class SpentTurn:
    """A request that no route could take, and that waiting can mend."""

    time: float
    accounts: dict[str, str]  # by the id of each route that was spent, the fingerprint of the key that it would use
    no_help: list[str]  # the chain's other routes, except those that only lacked a key
    may_pass: bool = False  # one of those had a passing fault
    waits: int = 0  # that its turn has had already
    parent: str | None = None
    # The rest is what it takes to build the request's chain again, under later settings.
    role: str = ""
    named: str = ""  # empty for `auto`
    keyed_provider: str = ""
    category: str = "coding"
    category_named: bool = False
    tools: bool = False
    images: bool = False
    tokens: int = 0
    pinned: str | None = None


@dataclass(frozen=True, slots=True)
class SessionState:
    """What is remembered of a session between its requests. The names of the fields are stored."""

    lanes: dict[str, Pin] = field(default_factory=dict[str, Pin])
    efforts: dict[str, str] = field(default_factory=dict[str, str])  # by route and role, as last sent
    corrections: dict[str, dict[str, float]] = field(default_factory=dict[str, dict[str, float]])  # by route
    # These two are by route and then by history hash, as the corrections are.
    hit_shares: dict[str, dict[str, float]] = field(default_factory=dict[str, dict[str, float]])
    cached_replies: dict[str, dict[str, int]] = field(default_factory=dict[str, dict[str, int]])
    mean_hit_shares: dict[str, float] = field(default_factory=dict[str, float])  # by route that reports cached tokens
    last_tried: dict[str, str] = field(default_factory=dict[str, str])  # by route, the hash of the history last sent
    visits: dict[str, Visit] = field(default_factory=dict[str, Visit])  # by route; the latest to answer comes last
    plans: dict[str, str] = field(default_factory=dict[str, str])  # `pruning.basis.Basis` as JSON, by name
    back_off_level: int = 0  # the highest that pruning has reached
    backed_off: int = 0  # the same, as it stood at the last compaction
    role: str = ""  # of its last main request
    asked: str = ""  # the route or `auto` name in its last main request, answered or not
    asked_as: str = ""  # and that request's role
    asked_since: float = 0  # when the session first asked for it, after asking for something else
    told_of_training: bool = False
    told_unpruned: dict[str, bool] = field(default_factory=dict[str, bool])  # by route and cause
    told_to_compact: bool = False
    compacting_as_told: bool = False  # and that compaction has had no whole answer yet
    turn_steps: int = 0  # in the history last seen
    steps_compacted: int = 0  # of this turn, and no longer in the history
    steps_by_summary: dict[str, int] = field(default_factory=dict[str, int])  # the same, by a summary's checksum
    repeats_asked: int = 0  # by the user, for this turn
    spent: SpentTurn | None = None  # its last request, titles aside, if that found every route spent
    parent: str | None = None
    choices: dict[str, Choices] = field(default_factory=dict[str, Choices])  # by a fingerprint of the plugin's key


class CostSource(StrEnum):
    """Where an attempt's cost comes from. The values are stored and documented."""

    STATED = "stated"  # by the provider
    PRICED = "priced"  # the provider's token counts, at known prices
    ESTIMATED = "estimated"  # our own token counts, at known prices
    UNKNOWN = "unknown"  # no price is known


@dataclass(slots=True)
class AttemptRow:
    """A row of the ledger. Token counts from `fresh` to `reasoning` are the provider's; the rest are estimates."""

    time: float
    session: str
    parent: str | None
    role: str
    route: str
    model: str
    outcome: Outcome = Ending.OK
    effort: str = ""
    tokens_before: int = 0
    tokens_after: int = 0
    tokens_rewritten: int = 0
    tokens_saved: float = 0  # in full-price tokens, net of lost cache
    fresh: int = 0
    cached: int = 0
    written: int = 0
    output: int = 0
    reasoning: int = 0
    cost: float = 0
    cost_saved: float = 0
    cost_if_paid: float = 0
    first_output_ms: float | None = None
    total_ms: float = 0
    removed_results: int = 0  # tokens, for each of `LEVERS`
    removed_steps: int = 0
    removed_reasoning: int = 0
    removed_attachments: int = 0
    removed_tools: int = 0
    recalls: int = 0  # calls in the latest step, for each of `MISSES`
    rereads: int = 0
    failed_edits: int = 0
    plan: str = ""  # names one of the session's `plans`
    history_hash: str = ""  # of the sizes of the client's parts
    checksum: str = ""  # of the history as planned
    guard_notes: int = 0  # that were added to it
    reasonings_withheld: int = 0  # the oldest so many, which the route could not take
    watched_requests: int = 0  # 1 in watch mode, where these four say what `balanced` would have done
    watched_tokens_before: int = 0
    watched_tokens_not_sent: int = 0
    watched_tokens_saved: float = 0
    watched_cost_saved: float = 0
    provider: str = ""
    project: str = ""  # empty if unknown
    cost_source: str = ""  # a `CostSource`; empty if nothing could be billed, or an older tokenweir wrote the row
    cost_estimated: float = 0  # the part of `cost` that is an estimate
    unpriced_requests: int = 0  # 1 if it may be billed, at a price that is not known
    awaits: str = ""  # "user" or "tool", if the cache that it left could be kept warm until they are done
    steps_share: float = 0  # of what was sent, where `awaits` is set
    notes: list[Note] = field(default_factory=list[Note])

    def for_log(self) -> Json:
        """The row as the JSON log shows it, where notes are `marks`: pairs of a kind and a text."""
        values = {name: getattr(self, name) for name in SHOWN_COLUMNS}
        return values | {"marks": [(note.kind, note.text) for note in self.notes]}


# The ledger's columns. Every query and report takes their names from here.
ATTEMPT_COLUMNS = tuple(column.name for column in fields(AttemptRow) if column.name != "notes")
_ONLY_FOR_INSPECT = ("plan", "history_hash", "checksum", "guard_notes", "reasonings_withheld")
_NOT_SHOWN = (*_ONLY_FOR_INSPECT, "awaits", "steps_share")
SHOWN_COLUMNS = tuple(name for name in ATTEMPT_COLUMNS if name not in _NOT_SHOWN)  # in the log and the status
REPORTED_SUMS = ("fresh", "cached", "written", "output", "reasoning", "cost")
ESTIMATED_SUMS = ("tokens_before", "tokens_after", "tokens_rewritten", "tokens_saved", "cost_saved", "cost_if_paid")
LEVERS = ("results", "steps", "reasoning", "attachments", "tools")
REMOVED_SUMS = {lever: f"removed_{lever}" for lever in LEVERS}
MISSES = ("recalls", "rereads", "failed_edits")  # calls that made up for a cut
WATCHED = ("requests", "tokens_before", "tokens_not_sent", "tokens_saved", "cost_saved")
WATCHED_SUMS = {name: f"watched_{name}" for name in WATCHED}
# The figures in `totals`.
SUMS = ("requests", *REPORTED_SUMS, *ESTIMATED_SUMS, *REMOVED_SUMS.values(), *MISSES, *WATCHED_SUMS.values())
# The table `spending`: what it is kept by, after the quarter hour, and its figures.
QUARTER_HOUR = 900
SPENDING_KEYS = ("provider", "route", "model", "project")
SPENDING_SUMS = (
    *("requests", "cost", "cost_estimated", "cost_saved", "cost_if_paid", "unpriced_requests"),
    *("tokens_before", "tokens_after", "tokens_saved"),  # of answered requests
)
