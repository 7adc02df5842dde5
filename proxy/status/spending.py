"""The `spending` part of the status: each period's money, in all and by model, route and project."""

from collections.abc import Callable

from ...core.jsonio import Json
from ...core.periods import local_span
from ...opencode.requests.project import project_names
from ...profiles.registry import Registry
from ...profiles.route import PriceClass
from ...store.records import SPENDING_SUMS


def period_starts(now: float) -> dict[str, float]:
    """When each period began, by the user's own calendar."""
    return {"today": local_span("day", now).start, "month": local_span("month", now).start, "all": 0}


def describe_money(rows: list[Json], sessions: list[Json], registry: Registry, now: float) -> Json:
    """The status's `spending` and `sessions`. `rows` is what `store.spending.breakdown` gave for `period_starts`."""
    names = project_names(each["project"] for each in [*rows, *sessions])
    rows = [_completed(row, registry) for row in rows]
    periods = {
        period: _period([row for row in rows if row["since"] >= start], start, names)
        for period, start in period_starts(now).items()
    }
    return {"spending": periods, "sessions": [_session(session, names, registry) for session in sessions]}


def _completed(row: Json, registry: Registry) -> Json:
    """The row with what an older tokenweir did not store: the provider, and that a cost of 0 meant free."""
    row = dict(row)
    route = registry.find(row["route"])
    if route and not row["provider"] and row["model"] in (route.model, ""):
        row.update(provider=route.provider.id, model=route.model)
    if _costs_nothing(row["route"], registry):
        row["unpriced_requests"] = 0
    return row


def _session(session: Json, names: dict[str, str], registry: Registry) -> Json:
    shown = session | {"project": names[session["project"]] or None}
    may_be_old = not session["project"] and not session["failovers"]
    if may_be_old and _costs_nothing(session["route"], registry):
        shown["unpriced_requests"] = 0
    return shown


def _costs_nothing(name: str, registry: Registry) -> bool:
    route = registry.find(name)
    return route is not None and route.price_class in (PriceClass.FREE, PriceClass.LOCAL)


def _period(rows: list[Json], start: float, names: dict[str, str]) -> Json:
    by_project = _grouped(rows, lambda row: row["project"])
    return {
        **_summed(rows),
        "since": start or None,
        "by_model": _grouped(rows, _model_name),
        "by_route": _grouped(rows, lambda row: row["route"]),
        "by_project": [share | {"name": names[share["id"]] or None} for share in by_project],
    }


def _model_name(row: Json) -> str:
    if not row["provider"]:
        return row["model"] or row["route"]
    return f"{row['provider']}/{row['model']}"


def _grouped(rows: list[Json], id_of: Callable[[Json], str]) -> list[Json]:
    """The sums for each id, dearest first."""
    groups: dict[str, list[Json]] = {}
    for row in rows:
        groups.setdefault(id_of(row), []).append(row)
    shares = [_summed(members) | {"id": name, "name": name} for name, members in groups.items()]
    return sorted(shares, key=lambda share: (share["cost"], share["requests"]), reverse=True)


def _summed(rows: list[Json]) -> Json:
    return {name: sum(row[name] for row in rows) for name in SPENDING_SUMS}
