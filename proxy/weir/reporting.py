"""The subcommands that tell what the proxy has done and could do, and `reset`."""

import asyncio
import sqlite3
from functools import partial

from ...config.schema import Category
from ...core.durations import duration
from ...core.errors import RequestError
from ...core.jsonio import Json
from ...core.money import dollars
from ...pruning.inspection.changes import CUT_REASONS
from ...snapshot.free_models import ranked_free_models
from ...store.notes import NoteKind
from ...store.records import REMOVED_SUMS
from .call import Call
from .choosing import mode_line, race_line, use_line

LISTED = 5  # models, cuts or routes
_TAKEN = {
    "results": "tool results",
    "steps": "finished steps",
    "reasoning": "reasoning",
    "attachments": "attachments",
    "tools": "tool definitions",
}


async def status(call: Call) -> str:
    _refuse_argument(call, "status")
    answers = await call.answers()
    lines = ["No request of this session has been answered through tokenweir yet."]
    if answers:
        latest = answers[-1]
        lines = [f"Last answered by {latest['route']}.", _context_line(latest), await _money_line(call)]
    lines += [use_line(call), await mode_line(call), race_line(call), *_routes_down(call)]
    if call.services.config_problem:
        lines.append(f"Note: {call.services.config_problem}")
    return "\n".join(lines)


async def models(call: Call) -> str:
    category = call.argument.lower() or Category.CODING
    if category not in tuple(Category):
        raise RequestError(f"There is no category {call.argument}. Type /weir models, or add {', '.join(Category)}.")
    snapshot = call.services.snapshot
    ranked = ranked_free_models(snapshot, snapshot.records, Category(category), LISTED)
    lines = ["No free model is known. Run `tokenweir models --refresh`."]
    if ranked:
        lines = [f"The best free models for {category}:", *map(_model_line, ranked)]
    own = [route.id for route in snapshot.registry.own_profiles]
    if own:
        lines.append(f"Your profiles: {', '.join(own)}.")
    return "\n".join([*lines, "/weir use ID picks one. `tokenweir models` lists more."])


async def cuts(call: Call) -> str:
    _refuse_argument(call, "cuts")
    answers = await call.answers()
    if not answers:
        return "Nothing has been cut: no request of this session has been answered through tokenweir yet."
    latest = answers[-1]
    lines = [_context_line(latest)]
    taken = [f"{latest[column]:,} of {_TAKEN[lever]}" for lever, column in REMOVED_SUMS.items() if latest[column]]
    if taken:
        lines.append(f"Tokens left out: {', '.join(taken)}.")
    lines += _cut_lines(answers, call.services.now()) or [f"No cut so far. {await mode_line(call)}"]
    if any(row["tokens_after"] < row["tokens_before"] for row in answers):
        lines.append(_recall_line(answers))
    return "\n".join([*lines, f"More: tokenweir inspect {call.session}"])


async def reset(call: Call) -> str:
    routes = None
    if call.argument:
        routes = call.services.snapshot.registry.to_reset(call.argument)
    cleared = await call.services.reset(routes)
    if not cleared:
        return "No cooldown to clear."
    return f"Cooldowns cleared: {cleared}. Sessions that fell back try their first choice again."


async def after_ask(call: Call) -> str:
    """Says who answered in the child session of `/weir ask`."""
    routes = dict.fromkeys(row["route"] for row in await call.answers())
    return f"Answered by {' and then '.join(routes) or 'a model that the ledger does not show'}."


def _refuse_argument(call: Call, subcommand: str) -> None:
    if call.argument:
        raise RequestError(f"Type /weir {subcommand} with nothing after it.")


def _context_line(row: Json) -> str:
    if row["tokens_after"] == row["tokens_before"]:
        return f"The last request went whole: about {row['tokens_before']:,} tokens."
    return f"The last request sent about {row['tokens_after']:,} of its {row['tokens_before']:,} tokens."


def _sums(connection: sqlite3.Connection, session: str) -> sqlite3.Row:
    sums = "total(cost), total(tokens_saved), total(unpriced_requests)"
    return connection.execute(f"SELECT {sums} FROM sessions WHERE ? IN (id, parent)", (session,)).fetchone()


async def _money_line(call: Call) -> str:
    cost, saved, unpriced = await asyncio.wrap_future(call.services.store.read(partial(_sums, session=call.session)))
    spent = f"With its subagents, this session spent {dollars(cost)}"
    if unpriced:
        spent += f" (requests with no known price: {unpriced:,.0f})"
    if not round(saved):
        return f"{spent}."
    verb = "lost" if saved < 0 else "saved"
    return f"{spent}, and pruning {verb} about {abs(saved):,.0f} full-price tokens."


def _routes_down(call: Call) -> list[str]:
    services = call.services
    registry = services.snapshot.registry
    now = services.now()
    picked = registry.in_ledger(call.choices.use or services.sessions.view(call.session).asked)
    lines: list[str] = []
    for route in services.snapshot.chain(picked).routes:
        cooldown = services.health.overview(route)
        if cooldown and cooldown.until > now:
            lines.append(f"{route.id} is back in {duration(cooldown.until - now)}: {cooldown.reason}.")
    return lines[:LISTED]


def _model_line(model: Json) -> str:
    line = f"{model['rank']}. {model['id']} ({model['retention']})"
    if model["held_back"] == "privacy":
        return f"{line}: below your privacy floor"
    if model["held_back"]:
        return f"{line}: {model['held_back']}"
    return line


def _recall_line(answers: list[Json]) -> str:
    recalls = sum(row["recalls"] for row in answers)
    rereads = sum(row["rereads"] for row in answers)
    return f"Calls that got a cut back: {recalls:,} by recall, {rereads:,} by reading again."


def _cut_lines(answers: list[Json], now: float) -> list[str]:
    lines: list[str] = []
    for row in answers:
        for note in row["marks"]:
            if note["kind"] == NoteKind.CUT:
                left_out = row["tokens_before"] - row["tokens_after"]
                reason = CUT_REASONS.get(note["text"], note["text"])
                lines.append(f"Cut {duration(now - row['time'])} ago: {reason} ({left_out:,} tokens out by then).")
    return lines[-LISTED:]
