"""Reshapes a history for a target that is particular about the order of turns. Unchanged items are not copied."""

from itertools import takewhile

from ..config.quirks import Quirks
from ..core.jsonio import Json
from .parts import Kind
from .request_format import ROLE_KINDS, RequestFormat

GO_ON = "Continue from where you stopped."


def in_accepted_order(request: RequestFormat, history: list[Json], quirks: Quirks) -> list[Json]:
    """The history as a target with these quirks takes it."""
    if quirks.one_system_message:
        history = _with_one_system_message(request, history)
    if quirks.strict_turns:
        history = _with_bridges(request, history)
    if quirks.refuses_prefill and history and _is_prefill(request, history[-1]):
        history = [*history, request.user_item(GO_ON)]
    return history


def is_system(item: Json) -> bool:
    return ROLE_KINDS.get(item.get("role", "")) is Kind.SYSTEM


def _with_one_system_message(request: RequestFormat, history: list[Json]) -> list[Json]:
    """The opening system messages become one. A later one becomes the user's, since moving it would lose the cache."""
    opening = list(takewhile(is_system, history))
    rest = [{**item, "role": "user"} if is_system(item) else item for item in history[len(opening) :]]
    if len(opening) < 2:
        return opening + rest
    texts = [request.flatten(item.get("content"))[0] for item in opening]
    return [{"role": "system", "content": "\n\n".join(filter(None, texts))}, *rest]


def _with_bridges(request: RequestFormat, history: list[Json]) -> list[Json]:
    bridged = history[:1]
    for item in history[1:]:
        bridge = request.bridge(bridged[-1], item)
        if bridge:
            bridged.append(bridge)
        bridged.append(item)
    return bridged


def _is_prefill(request: RequestFormat, last: Json) -> bool:
    """Whether the history ends in the model's own words. A call, or a provider's paused work, is not that."""
    if last.get("role") != request.model_role or last.get("prefix"):  # with `prefix`, the client knows of a way
        return False
    return all(part.kind in (Kind.TEXT, Kind.REASONING) for part in request.read_item(last))
