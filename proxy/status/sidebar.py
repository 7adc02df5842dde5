"""GET /status/sidebar/SESSION: the lines of tokenweir's block in OpenCode's sidebar, which is 36 columns wide."""

import asyncio
import sqlite3
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from typing import Literal

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from ...core import money
from ...core.durations import duration
from ...core.jsonio import Json
from ...core.quota_text import allowance_left, sent_today
from ...opencode.requests.identity import SIDE_ROLES
from ...profiles.registry import AUTO_NAMES
from ...profiles.route import Route
from ...store import reports
from ...store.one_session import latest_answer, money_of_tree
from ...store.quota import read_limits_met, read_readings
from ..state.services import Services
from . import assets
from .jobs import read_jobs
from .quota import quota_of, shared_counts, shares_a_count
from .spent import spent_status


@dataclass(frozen=True)
class Line:
    """The plugin draws a tone in the colour that the user's theme has for it."""

    text: str
    tone: Literal["plain", "muted", "warning"] = "muted"


class Sidebar:
    """Words the lines, so that the plugin has only to draw them."""

    def __init__(self, services: Services) -> None:
        self._services = services

    async def answer(self, request: Request) -> Response:
        services = self._services
        session = request.path_params["session"]
        now = services.now()
        ledger = await asyncio.wrap_future(services.store.read(partial(_read, session=session, now=now)))
        lines = list(_all_spent(await spent_status(services, session), now))
        if ledger["answer"]:
            lines += self._about_answer(session, ledger, now)
        else:
            lines.append(Line("No answer through the proxy yet"))
        if ledger["answer"] or ledger["money"]["cost"]:
            lines += _money(ledger["money"])
        lines += _jobs(ledger["jobs"], now)
        return JSONResponse({"lines": [asdict(line) for line in lines]}, headers=assets.HEADERS)

    def _about_answer(self, session: str, ledger: Json, now: float) -> Iterator[Line]:
        registry = self._services.snapshot.registry
        name = ledger["answer"]["route"]
        route = registry.in_ledger(name)
        asked = self._services.sessions.asked_for(session)
        if asked in ("", name):
            yield Line(name, "plain")
        elif ledger["answer"]["time"] < self._services.sessions.asked_since(session):
            yield Line(name, "plain")
            yield Line(f"{asked} has not answered yet")
        elif asked in AUTO_NAMES:
            yield Line(name, "plain")
            yield Line(f"chosen by {asked}")
        else:
            yield Line(name, "warning")
            yield Line(f"instead of {asked}", "warning")
            yield from self._rest(registry.in_ledger(asked), now)
        if route:
            yield from self._rest(route, now)
            yield from self._quota(route, ledger, now)
        yield _context(ledger["answer"])

    def _rest(self, route: Route | None, now: float) -> Iterator[Line]:
        cooldown = route and self._services.health.overview(route)
        if route and cooldown and cooldown.until > now:
            yield Line(f"{route.id} is back in {duration(cooldown.until - now)}")

    def _quota(self, route: Route, ledger: Json, now: float) -> Iterator[Line]:
        """What the provider says is left. If it says nothing, the day's count is the only guide."""
        allowances = quota_of(ledger["readings"].get(route.key, []), now)
        for allowance in allowances:
            yield Line(allowance_left(allowance, now))
        if allowances:
            return
        counts: Json = ledger["counts"].get(route.id, {})
        if shares_a_count(route):
            shared = shared_counts(self._services.snapshot.registry, ledger["counts"], ledger["limits_met"])
            by_provider: dict[str, Json] = {each["provider"]: each for each in shared}
            counts = by_provider.get(route.provider.id, counts)
        if "requests_at_last_limit" in counts:
            for part in sent_today({"requests_today": 0} | counts).split("; "):
                yield Line(part)


def _read(connection: sqlite3.Connection, session: str, now: float) -> Json:
    return {
        "answer": latest_answer(connection, session, SIDE_ROLES),
        "money": money_of_tree(connection, session),
        "readings": {model: readings for (model, _), readings in read_readings(connection).items()},
        "counts": reports.daily_counts(connection, now),
        "limits_met": read_limits_met(connection),
        "jobs": read_jobs(),
    }


def _all_spent(status: Json, now: float) -> Iterator[Line]:
    if not status["spent"] or status["usable"]:
        return
    yield Line("No model can answer now", "warning")
    if status["back_at"]:
        yield Line(f"The first is back in {duration(status['back_at'] - now)}", "warning")
    else:
        yield Line("Raise a cap or add a fallback", "warning")


def _context(answer: Json) -> Line:
    """Of the last request. Both counts are estimates."""
    sent = answer["tokens_after"]
    original = answer["tokens_before"]
    if sent >= original:
        return Line(f"Sent ~{sent:,} tokens, none cut")
    return Line(f"Sent ~{sent:,} of {original:,} tokens")


def _money(sums: Json) -> Iterator[Line]:
    unpriced = sums["unpriced_requests"]
    yield Line(f"Spent: {money.spent(sums['cost'], sums['cost_estimated'], unpriced)}")
    if sums["cost_saved"]:
        yield Line(f"Saved: {money.saved(sums['cost_saved'])}")


def _jobs(jobs: Json | None, now: float) -> Iterator[Line]:
    """Those of every session, since a schedule belongs to none."""
    if not jobs or not jobs["open"]:
        return
    words = f"Jobs: {jobs['open']:,} pending"
    due = [job["due"] for job in jobs["listed"] if not job["ended"] and (job["due"] or 0) > now]
    if due:
        words += f", next in {duration(min(due) - now)}"
    yield Line(words)
