"""What a run of `tokenweir ab` adds to each attempt: its limits, and the mark that keeps other runs' caches out."""

import asyncio
import sqlite3
from typing import Any

from ...config.trial import Trial
from ...core.errors import RunawayError
from ...core.jsonio import Json, as_object, as_text, dumps, loads, objects
from ...routing.adapt import Target
from ..state.services import Services

_SPENDING = "SELECT total(cost), total(outcome = 'ok' AND fresh + cached + written = 0) FROM attempts"


async def spend_one_request(trial: Trial, services: Services, target: Target) -> None:
    """Counts a request that is about to be sent. Raises `RunawayError` if a limit forbids it."""
    reason = None
    if trial.max_dollars is not None and target.route.paid:
        dollars, unmetered = await asyncio.wrap_future(services.store.read(_spending))
        if dollars >= trial.max_dollars:
            reason = "--max-dollars is reached"
        elif unmetered:
            reason = "the provider reports no usage, so --max-dollars cannot be kept; use --max-requests"
    if trial.max_requests is not None and services.trial_requests >= trial.max_requests:
        reason = "--max-requests is reached"
    if reason:
        await asyncio.to_thread(trial.limit_file.write_text, reason)
        raise RunawayError(f"tokenweir ab: {reason}")
    services.trial_requests += 1


def _spending(ledger: sqlite3.Connection) -> tuple[float, float]:
    dollars, unmetered = ledger.execute(_SPENDING).fetchone()
    return dollars, unmetered


def marked(body: bytes, mark: str, target: Target) -> bytes:
    """The request with the mark before its system prompt and its first tool's description.

    Providers differ in which of the two they put first. The mark comes after pruning, which knows tools by their words.
    """
    form = target.dialect.request
    fields: Json = loads(body)
    tools = form.tools(fields)
    if tools and not target.route.needs_clients_tools:
        spec = form.tool_spec(tools[0])
        spec["description"] = mark + as_text(spec.get("description"))
    history = objects(fields.get(form.history_field))
    system = form.option(fields, form.system_field)
    holder = as_object(system) or as_object(next(iter(history), None))
    if system and not as_object(system):
        fields = form.with_option(fields, form.system_field, _prefixed(system, mark))
    elif holder.get(form.content_field):
        holder[form.content_field] = _prefixed(holder[form.content_field], mark)
    return dumps(fields)


def _prefixed(content: Any, mark: str) -> Any:
    if isinstance(content, str):
        return mark + content
    for block in objects(content):
        if "text" in block:
            block["text"] = mark + as_text(block["text"])
            break
    return content
