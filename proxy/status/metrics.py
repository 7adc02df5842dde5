"""The ledger's sums and the routes' health, for Prometheus. No client can add label values without limit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...core.jsonio import Json
from ...profiles.registry import Registry
from ...store.records import MISSES, REMOVED_SUMS

if TYPE_CHECKING:
    from prometheus_client import Metric

MEDIA_TYPE = "text/plain; version=0.0.4"
OTHER = "other"
NAMED_PROJECTS = 20
Samples = Iterable[tuple[dict[str, str], float]]

_TOKEN_KINDS = ("fresh", "cached", "written", "output")
_REPORTED = {  # by column: name, type, help
    "reasoning": ("reasoning_tokens", "counter", "The output tokens that providers reported as reasoning."),
    "cost": ("cost_dollars", "counter", "Dollars spent, without requests whose price is unknown."),
}
_ESTIMATED = {  # net savings can fall, so they are gauges
    "tokens_before": ("original_tokens", "counter", "Input tokens before pruning."),
    "tokens_after": ("sent_tokens", "counter", "Input tokens after pruning."),
    "tokens_rewritten": ("rewritten_tokens", "counter", "Tokens that lost their place in the cache to a cut."),
    "tokens_saved": ("net_saved_tokens", "gauge", "Full-price tokens saved, net of lost cache."),
    "cost_saved": ("net_saved_dollars", "gauge", "Cost saved, net of lost cache."),
    "cost_if_paid": ("cost_if_paid_dollars", "counter", "What a free route's work would cost on its paid twin."),
}
_WATCHED = {  # none of this was really saved
    "watched_requests": ("counter", "Requests answered in watch mode."),
    "watched_tokens_before": ("counter", "Their input tokens."),
    "watched_tokens_not_sent": ("gauge", "Input tokens that `balanced` would not have sent."),
    "watched_tokens_saved": ("gauge", "Full-price tokens that it would have saved, net of lost cache."),
    "watched_cost_saved": ("gauge", "Dollars that it would have saved, net of lost cache."),
}
_SPENDING = {  # by key in a share of the status's `spending`: name, help
    "cost": ("spent_dollars", "Dollars spent in the period, without requests whose price is unknown."),
    "cost_estimated": ("spent_estimated_dollars", "The part of the dollars spent that is an estimate."),
    "cost_saved": ("saved_dollars", "Dollars that pruning is estimated to have saved in the period."),
    "unpriced_requests": ("unpriced_requests", "Requests in the period whose price is unknown."),
}
_ROUTE_GAUGES = {  # by key in the status: name, factor, help
    "healthy": ("route_healthy", 1, "1 unless the route is in cooldown."),
    "until": ("route_rest_ends_timestamp_seconds", 1, "When a route in cooldown is next tried."),
    "requests_today": ("route_requests_today", 1, "Attempts since midnight UTC."),
    "requests_at_last_limit": ("route_requests_at_last_limit", 1, "The day's attempts when its quota last ran out."),
    "success_rate": ("route_success_ratio", 1, "The share of recent attempts that answered."),
    "first_output_ms": ("route_first_output_seconds", 0.001, "The median wait for first output in recent answers."),
}
_QUOTA_GAUGES = {  # by key in the status: name, help
    "remaining": ("route_quota_remaining", "What is left of an allowance, by its provider's headers."),
    "limit": ("route_quota_limit", "The size of an allowance."),
    "full_at": ("route_quota_full_timestamp_seconds", "When an allowance is full again."),
}
_CAP_GAUGES = {  # by key in the status: name, help
    "limit": ("cap_dollars", "The amount of a spending cap."),
    "spent": ("cap_spent_dollars", "Dollars that count against it. For a session's cap, the latest paid session's."),
    "reserved": ("cap_reserved_dollars", "The most that requests under way may add."),
    "reached": ("cap_reached", "1 while the cap stops paid requests."),
    "resets_at": ("cap_resets_timestamp_seconds", "When a daily or monthly cap resets."),
}
_SHARED_GAUGES = {
    "requests_today": "Attempts on all of a provider's free models since midnight UTC.",
    "requests_at_last_limit": "The day's attempts on them when one last met its limit.",
}


@dataclass(frozen=True)
class Collector:
    """One scrape's figures. `status` is the status document, and `totals` the ledger's sums by route and outcome."""

    status: Json
    totals: list[Json]
    registry: Registry
    ledger_works: bool

    def render(self) -> bytes:
        from prometheus_client import generate_latest

        return generate_latest(self)

    def collect(self) -> Iterator["Metric"]:
        yield from self._ledger_sums()
        yield from self._spending()
        yield from _cap_gauges(self.status["caps"])
        yield from self._route_gauges()
        yield _family("ledger_up", "gauge", "0 while records wait in memory.", [({}, self.ledger_works)])

    def _ledger_sums(self) -> Iterator["Metric"]:
        rows = [({"route": self._label(row["route"])}, row) for row in self.totals]
        attempts = ((labels | {"outcome": row["outcome"]}, row["requests"]) for labels, row in rows)
        yield _family("attempts", "counter", "Tries at a route, by outcome.", attempts)
        tokens = ((labels | {"kind": kind}, row[kind]) for labels, row in rows for kind in _TOKEN_KINDS)
        yield _family("tokens", "counter", "Tokens as providers reported them.", tokens)
        for column, description in _REPORTED.items():
            yield _family(*description, ((labels, row[column]) for labels, row in rows))
        yield from _pruning_sums([(labels, row) for labels, row in rows if row["outcome"] == "ok"])

    def _spending(self) -> Iterator["Metric"]:
        periods = self.status["spending"]
        dearest = {share["name"] for share in periods["all"]["by_project"][:NAMED_PROJECTS]}
        by_route: list[tuple[dict[str, str], Json]] = []
        by_project: list[tuple[dict[str, str], Json]] = []
        for period, spent in periods.items():
            for share in spent["by_route"]:
                by_route.append(({"period": period, "route": self._label(share["id"])}, share))
            for share in spent["by_project"]:
                project = OTHER
                if share["name"] and share["name"] in dearest:
                    project = share["name"]
                by_project.append(({"period": period, "project": project}, share))
        yield from _spending_gauges("", by_route)
        yield from _spending_gauges("project_", by_project)

    def _route_gauges(self) -> Iterator["Metric"]:
        """Gauges cannot be added up, so a route with no label of its own has none."""
        routes = [route for route in self.status["routes"] if self._label(route["profile"]) == route["profile"]]
        for key, (name, factor, meaning) in _ROUTE_GAUGES.items():
            known = (({"route": route["profile"]}, route[key] * factor) for route in routes if route[key] is not None)
            yield _family(name, "gauge", meaning, known)
        yield from _quota_gauges(routes, self.status["shared_quotas"])

    def _label(self, name: str) -> str:
        """The route's name if the config or the catalogue has it, or else `other`."""
        route = self.registry.in_ledger(name)
        if route is None:
            return OTHER
        is_host = route in self.registry.other_hosts.get(name.rpartition("@")[0], ())
        if route.catalog_entry or is_host or name in self.registry.profiles:
            return name
        return OTHER


def _spending_gauges(prefix: str, shares: list[tuple[dict[str, str], Json]]) -> Iterator["Metric"]:
    """Where prices are unknown, a zero is left out, since it would claim that nothing was spent."""
    for key, (name, meaning) in _SPENDING.items():
        known = ((labels, share[key]) for labels, share in shares if share[key] or not share["unpriced_requests"])
        yield _family(prefix + name, "gauge", meaning, known)


def _cap_gauges(caps: list[Json]) -> Iterator["Metric"]:
    for key, (name, meaning) in _CAP_GAUGES.items():
        known = (({"setting": cap["setting"]}, cap[key]) for cap in caps if cap[key] is not None)
        yield _family(name, "gauge", meaning, known)


def _quota_gauges(routes: list[Json], shared_quotas: list[Json]) -> Iterator["Metric"]:
    allowances = [
        ({"route": route["profile"], "quota": allowance["name"], "unit": allowance["unit"]}, allowance)
        for route in routes
        for allowance in route["quota"]
    ]
    for key, (name, meaning) in _QUOTA_GAUGES.items():
        known = ((labels, allowance[key]) for labels, allowance in allowances if allowance[key] is not None)
        yield _family(name, "gauge", meaning, known)
    for key, meaning in _SHARED_GAUGES.items():
        known = (({"provider": shared["provider"]}, shared[key]) for shared in shared_quotas if shared[key] is not None)
        yield _family(f"shared_quota_{key}", "gauge", meaning, known)


def _pruning_sums(rows: list[tuple[dict[str, str], Json]]) -> Iterator["Metric"]:
    """The estimates, from the rows of answered requests."""
    for column, (name, kind, meaning) in _ESTIMATED.items():
        yield _family(f"estimated_{name}", kind, meaning, ((labels, row[column]) for labels, row in rows))
    for column, (kind, meaning) in _WATCHED.items():
        yield _family(column, kind, meaning, ((labels, row[column]) for labels, row in rows))
    levers = REMOVED_SUMS.items()
    removed = ((labels | {"lever": lever}, row[column]) for labels, row in rows for lever, column in levers)
    # Gauges, since a list of folded steps can outgrow what it replaced.
    yield _family("estimated_removed_tokens", "gauge", "Input tokens not sent, by what was removed.", removed)
    misses = ((labels | {"kind": kind}, row[kind]) for labels, row in rows for kind in MISSES)
    yield _family("pruning_misses", "counter", "Tool calls that made up for a cut.", misses)


def _family(name: str, kind: str, meaning: str, samples: Samples) -> "Metric":
    """One metric. Samples with equal labels add up."""
    from prometheus_client import Metric

    sums: defaultdict[tuple[tuple[str, str], ...], float] = defaultdict(float)
    for labels, value in samples:
        sums[tuple(labels.items())] += value
    family = Metric(f"tokenweir_{name}", meaning, kind)
    sample_name = family.name
    if kind == "counter":
        sample_name += "_total"
    for pairs, value in sums.items():
        family.add_sample(sample_name, dict(pairs), value)
    return family
