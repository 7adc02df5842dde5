"""Optional fields that a route has refused by name, and that a request means the same without."""

import re
from dataclasses import dataclass, replace

from ..core.jsonio import Json, dig, dumps, loads, objects, with_path
from ..dialects.request_format import OPTION_GROUPS
from ..store.outcomes import FailureKind
from .adapt import USAGE_OPTIONS, Target
from .failures import Failure

MOST_REMEMBERED = 64  # for one route; a client can make up any number of fields

# What is asked, how the answer must look and where it ends, and what the provider may keep.
_ESSENTIAL = (
    *("model", "stream", "messages", "input", "system", "instructions", "prompt", "previous_response_id"),
    *("conversation", "tools", "tool_choice", "functions", "function_call", "mcp_servers", "web_search_options"),
    *("stop", "stop_sequences", "max_tokens", "max_completion_tokens", "max_output_tokens", "n", "modalities", "audio"),
    *("response_format", "text.format", "output_config.format", "output_format", "grammar", "json_schema"),
    *("provider", "store", "zdr", "inference_geo"),
)
# Keys inside the history that only help a provider which knows them.
_HINTS = ("cache_control", "reasoning_content", "reasoning", "reasoning_details", "extra_content")
_SAYS_UNKNOWN = re.compile(r"not (?:permitted|allowed|support)|unsupported|unknown|unrecogni[sz]ed|unexpected|extra")


@dataclass(frozen=True, slots=True)
class Refusal:
    """One field to leave out."""

    path: str
    in_history: bool = False  # `path` is then a key of messages, blocks or calls
    level: str | None = None  # of an effort, since the route may take other levels
    lasting: bool = True  # False where the fault may be this request's alone


Refusals = frozenset[Refusal]


class RefusedFields:
    """What each route is known to refuse."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], Refusals] = {}

    def of(self, target: Target) -> Refusals:
        return self._known.get((target.route.key, target.dialect.name), frozenset())

    def remember(self, target: Target, refusals: Refusals) -> None:
        known = self.of(target) | {refusal for refusal in refusals if refusal.lasting}
        if known and len(known) <= MOST_REMEMBERED:
            self._known[target.route.key, target.dialect.name] = known

    def clear(self) -> None:
        self._known.clear()


def refused_in(failure: Failure, body: bytes, target: Target) -> Refusals:
    """The fields of `body` to try without. Empty unless the field that the failure most surely names is one."""
    if failure.kind != FailureKind.BAD_REQUEST or target.route.passthrough:
        return frozenset()
    sent: Json = loads(body)
    refusals: list[Refusal] = []
    for path in failure.error.fields:
        refusal = _refused_hint(path, sent, target) or _refused_option(path, sent, target)
        if refusal:
            refusals.append(replace(refusal, lasting=_is_lasting(refusal, failure)))
        elif not refusals and _is_the_complaint(path, sent, failure):
            break
    if not refusals and target.needs_usage_for_ledger and _may_be_for_asking_usage(failure, sent):
        refusals.append(Refusal(USAGE_OPTIONS))
    return frozenset(refusals)


def _may_be_for_asking_usage(failure: Failure, sent: Json) -> bool:
    """The ledger must not cost a request its answer, so a refusal that names no field is put down to it first."""
    return bool(dig(sent, f"{USAGE_OPTIONS}.include_usage")) and failure.is_unexplained(sent)


def _is_lasting(refusal: Refusal, failure: Failure) -> bool:
    """One misplaced mark must not cost a route its cache, or its thinking, from then on."""
    if refusal.in_history or refusal.path == "thinking":
        return _SAYS_UNKNOWN.search(failure.error.words) is not None
    return True


def _is_the_complaint(path: str, sent: Json, failure: Failure) -> bool:
    """Whether a field that must stay is what was refused, and not just the place of a hint that was."""
    field = path.partition(".")[0]
    if field not in sent:
        return False
    names_a_hint = any(name in _HINTS for name in failure.error.fields)
    return not (field == "messages" and names_a_hint)


def _refused_hint(path: str, sent: Json, target: Target) -> Refusal | None:
    steps = path.split(".")
    if target.is_direct or steps[0] in OPTION_GROUPS:
        return None
    for step in steps:
        if step in _HINTS and _holders(sent, step, target):
            return Refusal(step, in_history=True)
    return None


def _refused_option(path: str, sent: Json, target: Target) -> Refusal | None:
    request = target.dialect.request
    path = request.option_named(sent, path)
    value = dig(sent, path)
    if value is None or _is_essential(path, sent, target):
        return None
    if target.is_direct and value == dig(target.conversation.fields, path):
        return None
    effort_paths = [request.spelled(sent, field) for field in request.effort_fields]
    is_effort = path in (*effort_paths, target.route.quirks.effort_field)
    return Refusal(path, level=str(value) if is_effort else None)


def _is_essential(path: str, sent: Json, target: Target) -> bool:
    if path == "parallel_tool_calls":
        return sent.get(path) is False
    floors = (target.route.quirks.retention_fields or {}).values()
    request = target.dialect.request
    essentials = [*_ESSENTIAL, *(name for fields in floors for name in fields)]
    essentials += [request.spelled(sent, field) for field in request.essential_fields]
    for essential in essentials:
        if f"{path}.".startswith(f"{essential}."):
            return True
        if essential.startswith(f"{path}.") and dig(sent, essential) is not None:
            return True
    return False


def without_refused(body: bytes, refusals: Refusals, target: Target) -> bytes:
    """The request less these fields. Where the client named this route, its own values stand."""
    if not refusals or target.route.passthrough:
        return body
    sent: Json = loads(body)
    fields = sent
    lost_a_hint = False
    for refusal in refusals:
        if not refusal.in_history:
            fields = _without_option(fields, refusal, target)
        elif not target.is_direct:
            for holder in _holders(fields, refusal.path, target):
                del holder[refusal.path]
                lost_a_hint = True
    if fields is sent and not lost_a_hint:
        return body
    return dumps(fields)


def _without_option(fields: Json, refusal: Refusal, target: Target) -> Json:
    value = dig(fields, refusal.path)
    if refusal.level not in (None, str(value)) or _is_essential(refusal.path, fields, target):
        return fields
    instead = dig(target.conversation.fields, refusal.path) if target.is_direct else None
    if value == instead:
        return fields
    return with_path(fields, refusal.path, instead)


def _holders(fields: Json, hint: str, target: Target) -> list[Json]:
    """The objects that hold a hint. A call's arguments and a tool's schema are not among them."""
    items = objects(fields.get(target.dialect.request.history_field))
    holders = items + [call for item in items for call in objects(item.get("tool_calls"))]
    if hint == "cache_control":
        holders += [fields, *objects(fields.get("system")), *objects(fields.get("tools"))]
        holders += [block for item in items for block in objects(item.get("content"))]
    return [holder for holder in holders if hint in holder]
