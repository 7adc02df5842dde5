"""The JSON that the status endpoints answer with. docs/status-api.md says what each field means.

Times are Unix seconds, and money is US dollars.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Number = int | float  # a whole number stays whole
# A figure straight from the ledger. A damaged row can hold text or nothing, which must not take the page down.
Stored = int | float | str | None


class Model(BaseModel):
    """The base of every answer. An undeclared field is passed on, not dropped."""

    model_config = ConfigDict(extra="allow")


class Liveness(Model):
    """GET /healthz"""

    status: Literal["ok"]
    name: Literal["tokenweir"]
    version: str


class PaidTwin(Model):
    """The paid model on which a free route's work is priced, in dollars per million tokens."""

    model: str
    input: Number
    output: Number
    cache_read: Number
    cache_write: Number


class Allowance(Model):
    """What is left of one of a route's quotas, by its provider's headers and the time since."""

    name: str
    unit: str
    limit: int | None
    remaining: Number
    full_at: Number | None
    read_at: Number


class SharedQuota(Model):
    """The daily count of all the free models of a provider."""

    provider: str
    requests_today: Stored
    requests_at_last_limit: Stored


class RouteStatus(Model):
    """What a route is, whether it can be used now, and its record."""

    profile: str
    provider: str
    model: str
    healthy: bool
    reason: str | None
    failure: str | None
    until: Number | None
    retention: str
    free: bool
    priced: bool
    in_chain: bool
    held_back: str | None
    held_by_privacy: bool
    not_pruned: str | None
    paid_twin: PaidTwin | None
    quota: list[Allowance]
    requests_today: Stored
    requests_at_last_limit: Stored
    recent_attempts: int
    success_rate: Number | None
    first_output_ms: Number | None
    answered: Stored
    cost_if_paid: Stored
    state: str
    state_text: str
    back_at: Number | None


class SessionSummary(Model):
    """The sums of one session."""

    id: str | None
    parent: str | None
    role: str
    route: str
    started: Stored
    last: Stored
    requests: Stored
    failovers: Stored
    tokens_before: Stored
    tokens_after: Stored
    tokens_saved: Stored
    cost: Stored
    cost_saved: Stored
    project: str | None
    cost_estimated: Stored
    unpriced_requests: Stored


class Money(Model):
    """Sums over the attempts that answered or may be billed."""

    requests: Number
    cost: Number
    cost_estimated: Number
    cost_saved: Number
    cost_if_paid: Number
    unpriced_requests: Number
    tokens_before: Number
    tokens_after: Number
    tokens_saved: Number


class Share(Money):
    """The part of a period that one model, route or project had."""

    id: str
    name: str | None


class Period(Money):
    """Today, this month or all time."""

    since: Number | None
    by_model: list[Share]
    by_route: list[Share]
    by_project: list[Share]


class Reported(Model):
    """Providers' own counts, over all attempts."""

    fresh: Number
    cached: Number
    written: Number
    output: Number
    reasoning: Number
    cost: Number
    cache_hit_rate: Number | None


class Estimated(Model):
    """tokenweir's estimates, over answered requests."""

    tokens_before: Number
    tokens_after: Number
    tokens_rewritten: Number
    tokens_saved: Number
    cost_saved: Number
    cost_if_paid: Number
    tokens_not_sent: Number
    tokens_removed_by_lever: dict[str, Number]


class Misses(Model):
    """Tool calls that made up for a cut."""

    recalls: Number
    rereads: Number
    failed_edits: Number


class Watched(Model):
    """What `balanced` would have saved on the requests that were answered in watch mode."""

    requests: Number
    tokens_before: Number
    tokens_not_sent: Number
    tokens_saved: Number
    cost_saved: Number


class UnprunedRoute(Model):
    """Why a route went unpruned, and when it last did."""

    route: str
    kind: str
    text: str
    time: Stored


class Savings(Model):
    """The sums since the ledger began."""

    requests: Number
    reported: Reported
    estimated: Estimated
    misses: Misses
    watched: Watched


class Latency(Model):
    """Medians for one model at one effort."""

    model: str
    effort: str | None
    requests: int
    first_output_ms: Number
    total_ms: Number
    output: Number
    reasoning: Number


class PingBalance(Model):
    """Pings, and the misses that they spare."""

    pings: int
    pings_usd: Number
    misses_avoided: int
    net_usd: Number


class KeepWarm(Model):
    """What `cache.keep_warm` saved over the latest attempts, and what it would have."""

    enabled: bool
    since: Number | None
    saved: PingBalance
    would_save: PingBalance


class Cap(Model):
    """A spending cap, and how much of it is used."""

    name: str
    setting: str
    period: str
    limit: Number
    spent: Number
    reserved: Number
    resets_at: Number | None
    session: str | None
    reached: bool
    warning: str | None


class CapNotice(Model):
    """A warning that a cap is near or reached."""

    time: Number
    text: str


class JobOutline(BaseModel):
    """A job's name and outcome. Any other field is dropped, so that no prompt can reach the page."""

    id: str
    kind: str
    name: str
    parent: str | None
    state: str
    due: Number | None
    started: Number | None
    ended: Number | None
    cost: Number | None


class Jobs(Model):
    """How many jobs are waiting or running, and the running, next and latest ones."""

    open: int
    listed: list[JobOutline]


class RefusedSession(Model):
    """A session whose last request found every route spent."""

    session: str
    parent: str | None
    time: Number
    routes: list[str]


class Status(Model):
    """GET /status"""

    time: Number
    chain_for: str
    default_provider: str
    needs_token: bool
    opencode_config: dict[str, Any]
    routes: list[RouteStatus]
    keep_warm: KeepWarm
    shared_quotas: list[SharedQuota]
    refused: list[RefusedSession]
    sessions: list[SessionSummary]
    spending: dict[str, Period]
    savings: Savings
    caps: list[Cap]
    jobs: Jobs | None
    unpruned: list[UnprunedRoute]
    latency: list[Latency]
    warnings: list[str]


class AttemptNote(Model):
    """A note on an attempt. Each field is text, unless the row is damaged."""

    kind: Any
    text: Any
    left_route: Any = None  # only of a failover
    reason: Any = None  # why that route was left


class LedgerRow(Model):
    """One attempt."""

    id: int
    time: Stored
    session: str
    parent: str | None
    role: str
    route: str
    model: str
    outcome: str
    effort: str
    tokens_before: Stored
    tokens_after: Stored
    tokens_rewritten: Stored
    tokens_saved: Stored
    fresh: Stored
    cached: Stored
    written: Stored
    output: Stored
    reasoning: Stored
    cost: Stored
    cost_saved: Stored
    cost_if_paid: Stored
    first_output_ms: Stored
    total_ms: Stored
    removed_results: Stored
    removed_steps: Stored
    removed_reasoning: Stored
    removed_attachments: Stored
    removed_tools: Stored
    recalls: Stored
    rereads: Stored
    failed_edits: Stored
    watched_requests: Stored
    watched_tokens_before: Stored
    watched_tokens_not_sent: Stored
    watched_tokens_saved: Stored
    watched_cost_saved: Stored
    provider: str
    project: str
    cost_source: str
    cost_estimated: Stored
    unpriced_requests: Stored
    marks: list[AttemptNote]


class SessionAttempts(Model):
    """GET /status/sessions/ID"""

    attempts: list[LedgerRow]
    cap_notices: list[CapNotice] = []


class ResetResult(Model):
    """POST /status/reset"""

    cleared: int


class ListedModel(Model):
    """A profile or an `auto` name, in the form of OpenAI's model list."""

    id: str
    object: Literal["model"]
    created: int
    owned_by: str


class ModelList(Model):
    """GET /v1/models"""

    object: Literal["list"]
    data: list[ListedModel]
