"""What `cache.keep_warm` saved over the latest attempts, and what it would have saved."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, partial

from ...core.jsonio import Json
from ...dialects.events import Usage
from ...pruning.keep_warm.estimate import Balance, Step, is_rescued
from ...pruning.keep_warm.renewal import terms_of, thinks_on_a_budget
from ...pruning.keep_warm.rule import Awaited, Terms
from ...snapshot.snapshot import ConfigSnapshot
from ...store.outcomes import Ending


def keep_warm_figures(rows: list[Json], snapshot: ConfigSnapshot, now: float) -> Json:
    """`rows` are as `store.pauses.requests_and_pings` gives them."""
    by_session: defaultdict[str, list[Json]] = defaultdict(list)
    for row in rows:
        by_session[row["session"]].append(row)
    renewal = cache(partial(_renewal, snapshot))
    saved = Balance()
    would_save = Balance()
    for session_rows in by_session.values():
        steps = [_step(row, *renewal(row["route"], row["effort"], row["awaits"])) for row in session_rows]
        if all(row["outcome"] == Ending.OK for row in session_rows):
            would_save.simulate(steps, now)
        else:
            _add_real_pings(saved, zip(session_rows, steps, strict=True))
    return {
        "enabled": snapshot.settings.cache.keep_warm,
        "since": rows[0]["time"] if rows else None,
        "saved": saved.figures(),
        "would_save": would_save.figures(),
    }


def _renewal(snapshot: ConfigSnapshot, name: str, effort: str, awaits: str) -> tuple[Terms | None, Awaited | None]:
    """On what terms a request's cache could be renewed, and until what. Thousands of rows share a few answers."""
    route = snapshot.registry.find(name)
    if route is None:
        return None, None
    terms = terms_of(route, snapshot.settings.prune)
    if awaits in tuple(Awaited) and not thinks_on_a_budget(route, effort):
        return terms, Awaited(awaits)
    return terms, None


def _step(row: Json, terms: Terms | None, awaited: Awaited | None) -> Step:
    usage = Usage(row["fresh"], row["cached"], row["written"])
    starts_afresh = row["role"] == "compaction"
    return Step(row["time"], row["route"], usage, terms, awaited, starts_afresh, row["steps_share"])


def _add_real_pings(balance: Balance, session: Iterable[tuple[Json, Step]]) -> None:
    """Every ping is a cost. A saving is what the provider reported as cached, after a pause that would have lost it."""
    last: Step | None = None
    renewed_at = 0.0
    for row, step in session:
        if row["outcome"] == Ending.OK:
            if last and is_rescued(last, renewed_at, step):
                balance.add_avoided_miss(step.usage.cached, last)
            last = step
        else:
            balance.add_pings(1, row["cost"])
        if row["outcome"] != Ending.NOT_RENEWED:
            renewed_at = step.time
