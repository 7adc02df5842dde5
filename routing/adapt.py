"""Makes a request acceptable to its target. What each target demands is data, in `Quirks` and `Dialect`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ..config.schema import merged
from ..core.jsonio import Json, dig, dumps, with_path
from ..dialects.conversation import Conversation
from ..dialects.dialect import DIALECTS, Dialect
from ..dialects.parts import Edits
from ..dialects.render import edited_parts, render, translate
from ..profiles.providers import ZEN
from ..profiles.route import Route
from ..request.facts import RequestFacts
from . import options
from .call_ids import ANY_ID, CallIds
from .closing_notes import with_call_asked_for, with_step_cap_as_note
from .reasoning import unsealed

USAGE_OPTIONS = "stream_options"
_INCLUDE_USAGE = f"{USAGE_OPTIONS}.include_usage"


@dataclass(frozen=True, slots=True)
class Target:
    """The route that a request is sent to, and how it differs from the one that the client wrote for."""

    facts: RequestFacts
    route: Route
    is_hop: bool  # the request did not name this route
    clients_usage_field: str | None = None  # where the provider that the client addressed states usage unasked

    @property
    def conversation(self) -> Conversation:
        return self.facts.conversation

    @property
    def dialect(self) -> Dialect:
        """The dialect to send in."""
        if self.route.passthrough:
            return self.conversation.dialect
        if self._needs_own_dialect:
            return DIALECTS.get(self.route.dialect or "", self.conversation.dialect)
        return self.facts.dialect_for(self.route)

    @property
    def _needs_own_dialect(self) -> bool:
        """Whether the model would refuse the request in another dialect, which the client could not know."""
        when = self.route.quirks.needs_own_dialect
        if when is None or not (self.is_hop or self.is_renamed):
            return False
        if when == "always":
            return True
        return bool(self.conversation.tool_names) and self.conversation.effort != "none"

    @property
    def usage_field(self) -> str | None:
        """Where a client that counts on getting usage unasked reads it, if this route would not put it there."""
        if self.route.passthrough or not (self.conversation.stream and self.conversation.dialect.field_names_vary):
            return None
        if self.is_translated:
            return self.clients_usage_field
        if (self.is_hop or self.is_renamed) and self.route.quirks.unasked_usage != self.clients_usage_field:
            return self.clients_usage_field
        return None

    @property
    def needs_usage_for_ledger(self) -> bool:
        """Whether a reply that costs money would come with no usage, unless it is asked for on top of the request."""
        route = self.route
        if not route.paid or route.passthrough or self.is_translated or self.usage_field:
            return False
        if not (self.conversation.stream and self.dialect.field_names_vary):
            return False
        states_it_anyway = route.quirks.unasked_usage or route.provider.kind == ZEN
        if states_it_anyway or USAGE_OPTIONS in route.quirks.rejected_fields:
            return False
        return not dig(self.conversation.fields, _INCLUDE_USAGE)

    @property
    def is_translated(self) -> bool:
        return self.dialect is not self.conversation.dialect

    @property
    def is_renamed(self) -> bool:
        """Whether the model's id differs from the request's, as it does when that names a profile."""
        return self.route.model != self.conversation.model

    @property
    def is_direct(self) -> bool:
        """Whether this is the route that the client named, in the client's own dialect."""
        return not (self.is_hop or self.is_translated)

    @property
    def is_unforeseen(self) -> bool:
        """Whether the client wrote its request without knowing this target's demands."""
        if not self.is_direct:
            return True
        return self.is_renamed and self.route.quirks.standard_fields_only

    @property
    def body_as_it_came(self) -> bytes:
        """The client's request, with no change but the model's id."""
        if self.is_renamed and not self.conversation.dialect.address.names_model:
            return dumps({**self.conversation.fields, "model": self.route.model})
        return self.conversation.body


@dataclass(frozen=True, slots=True)
class Draft:
    """A request on its way to a target, with what was decided for it."""

    fields: Json
    edits: Edits
    effort: str | None
    prompt_tokens: int
    was_pruned: bool = False
    foreign_reasoning: str = ""  # names the last reasoning that another route produced
    floor_fields: Json = field(default_factory=dict[str, object])  # have the provider enforce the privacy floor
    cache_marks: tuple[int, ...] = ()  # positions of the replies before which a mark of ours goes


def adapted_body(draft: Draft, target: Target) -> bytes:
    """The bytes to send. Raises `UntranslatableError` if the target's dialect cannot carry the request."""
    if target.route.passthrough:
        return target.body_as_it_came
    for adaptation in ADAPTATIONS:
        draft = adaptation(draft, target)
    if target.is_translated:
        return dumps(draft.fields)
    return render(
        target.conversation, draft.fields, draft.edits, target.route.quirks, target.is_unforeseen, draft.cache_marks
    )


def _name_model(draft: Draft, target: Target) -> Draft:
    if target.conversation.dialect.address.names_model:
        return draft
    return replace(draft, fields={**draft.fields, "model": target.route.model})


def _unseal_foreign_reasoning(draft: Draft, target: Target) -> Draft:
    if not draft.foreign_reasoning:
        return draft
    edits = unsealed(target.conversation.parts, draft.edits, draft.foreign_reasoning, target.dialect)
    return replace(draft, edits=edits)


def _replace_call_ids(draft: Draft, target: Target) -> Draft:
    quirks = target.route.quirks
    rules = target.dialect.call_ids
    pattern = rules.pattern_for(quirks, target.is_unforeseen)
    if target.is_translated:
        pattern = pattern or ANY_ID
    if not pattern:
        return draft
    rule = (pattern, quirks.call_id_length, rules.unique_for(quirks, target.is_unforeseen))
    call_ids = target.facts.analyses.fold(rule, lambda: CallIds(*rule))
    return replace(draft, edits=call_ids.applied_to(draft.edits))


def _move_step_cap(draft: Draft, target: Target) -> Draft:
    if not target.is_unforeseen:
        return draft
    return replace(draft, edits=with_step_cap_as_note(target.conversation.parts, draft.edits))


def _ask_for_forced_call(draft: Draft, target: Target) -> Draft:
    if not (target.is_unforeseen and target.route.quirks.refuses_forced_tool):
        return draft
    request = target.conversation.dialect.request
    choice = request.read_tool_choice(draft.fields)
    if not choice.forced_tool and choice.tool_choice != "required":
        return draft
    edits = with_call_asked_for(target.conversation.parts, draft.edits, choice)
    return replace(draft, fields=request.without_options(draft.fields, request.tool_choice_field), edits=edits)


def _ask_for_usage(draft: Draft, target: Target) -> Draft:
    for_the_client = target.usage_field and not target.route.quirks.unasked_usage
    if not (for_the_client or target.needs_usage_for_ledger):
        return draft
    return replace(draft, fields=with_path(draft.fields, _INCLUDE_USAGE, True))


def _set_cache_key(draft: Draft, target: Target) -> Draft:
    if not target.is_unforeseen:
        return draft
    session = target.facts.identity.session
    clients = target.conversation.fields
    fields = options.with_cache_key(draft.fields, clients, session, target.route.quirks, target.dialect)
    return replace(draft, fields=fields)


def _translate(draft: Draft, target: Target) -> Draft:
    if not target.is_translated:
        return draft
    fields = translate(
        target.conversation, draft.fields, draft.edits, target.dialect, target.route.quirks, draft.cache_marks
    )
    return replace(draft, fields=target.dialect.address.named(fields, target.route.model, target.conversation.stream))


def _remove_refused_options(draft: Draft, target: Target) -> Draft:
    if not target.is_unforeseen:
        return draft
    reasons = draft.effort not in (None, "none")
    return replace(draft, fields=options.for_another_model(draft.fields, target.route, target.dialect, reasons))


def _set_effort(draft: Draft, target: Target) -> Draft:
    if not target.is_unforeseen and draft.effort == target.conversation.effort:
        return draft
    return replace(draft, fields=options.with_effort(draft.fields, draft.effort, target.dialect, target.route.quirks))


def _limit_output(draft: Draft, target: Target) -> Draft:
    if target.route.provider.is_login:  # only OpenCode knows which limit its vendor takes, and by which name
        return draft
    if not (target.is_unforeseen or target.is_renamed or draft.was_pruned):
        return draft
    fields = options.with_output_limit(
        draft.fields, target.conversation, target.route, target.dialect, draft.prompt_tokens
    )
    return replace(draft, fields=fields)


def _reconcile_options(draft: Draft, target: Target) -> Draft:
    """Let the dialect mend options that the changes so far have set against each other, or against the history."""
    limit_changed = target.dialect.request.max_tokens(draft.fields) != target.conversation.max_tokens
    if not (target.is_unforeseen or draft.foreign_reasoning or limit_changed):
        return draft
    parts = edited_parts(target.conversation, draft.edits)
    return replace(draft, fields=target.dialect.request.reconcile_options(draft.fields, parts))


def _enforce_floor(draft: Draft, target: Target) -> Draft:
    if not target.is_hop:
        return draft
    return replace(draft, fields=merged(draft.fields, draft.floor_fields))


# Each leaves alone a request that does not need it. Edits come first, since translation writes them into the fields.
ADAPTATIONS: tuple[Callable[[Draft, Target], Draft], ...] = (
    _name_model,
    _unseal_foreign_reasoning,
    _replace_call_ids,
    _move_step_cap,
    _ask_for_forced_call,
    _ask_for_usage,
    _translate,
    _set_cache_key,
    _remove_refused_options,
    _set_effort,
    _limit_output,
    _reconcile_options,
    _enforce_floor,
)
