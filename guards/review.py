"""What the guards do to one attempt: notes and hidden tools on the way out, and vetoes on the way back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..config.settings import Guards
from ..core.jsonio import Json, as_object, parsed
from ..dialects.events import Call
from ..dialects.parts import Edits
from ..opencode.requests import tools
from ..profiles.route import Route
from ..request.facts import RequestFacts
from . import commands
from .commands import Veto
from .permission import LatestMessage, Permission
from .places import places_in
from .progress import CAPPED, LOOPED, LoopTracker
from .turn import StepCount, count_steps

PruningCheck = Callable[[Call], Veto | None]
"""Vetoes a call that would damage a file because of what pruning hid from the model."""


@dataclass(frozen=True, slots=True)
class Review:
    """The guards' findings on a request. One made with no findings changes nothing but the hidden tools."""

    facts: RequestFacts
    hidden_tools: Sequence[str]
    notes: Mapping[int, str] = field(default_factory=dict[int, str])  # for the model, by the position of a part
    progress: LoopTracker | None = None  # None: the reply's calls are not judged
    step_count: StepCount | None = None  # for the session to remember

    def noted(self, edits: Edits) -> Edits:
        """`edits` with the notes added. A part that they drop stays dropped."""
        noted = dict(edits)
        for position, note in self.notes.items():
            part = edits.get(position, self.facts.conversation.parts[position])
            if part:
                noted[position] = replace(part, note=note)
        return noted

    def restricted_fields(self) -> Json:
        """The request's fields, less the hidden tools. Past the step cap, they forbid any call."""
        fields = self.facts.conversation.fields
        request = self.facts.conversation.dialect.request
        if self.hidden_tools and fields.get("tools"):
            offered = [tool for tool in request.tools(fields) if request.tool_name(tool) not in self.hidden_tools]
            fields = request.with_tools(fields, offered)
            if not offered:
                return fields
        if self.progress and self.progress.must_answer:
            fields = request.with_option(fields, request.tool_choice_field, request.no_tool_choice)
        return fields


def hidden_tools(facts: RequestFacts, route: Route, settings: Guards) -> Sequence[str]:
    if route.needs_clients_tools:
        return ()
    return settings.hide_tools.get(facts.working_role, ())


def review_request(
    facts: RequestFacts, route: Route, settings: Guards, reminders: Callable[[], Mapping[int, str]] = dict
) -> Review:
    """`reminders` gives further notes, and is asked only for a request that takes notes at all."""
    hidden = hidden_tools(facts, route, settings)
    if route.passthrough or not facts.conversation.tool_names:
        return Review(facts, hidden)
    progress, step_count = _read_progress(facts, settings)
    notes = {**progress.notes, **reminders()}
    if facts.identity.is_side_call:  # it keeps the session's notes, to share its cache, but is no step of the turn
        return Review(facts, hidden, notes)
    return Review(facts, hidden, notes, progress, step_count)


def _read_progress(facts: RequestFacts, settings: Guards) -> tuple[LoopTracker, StepCount | None]:
    loops = settings.loops
    cap = settings.step_caps.get(facts.working_role, settings.step_cap)
    progress = facts.analyses.fold((loops, cap), lambda: LoopTracker(loops, cap))
    if not facts.identity.from_opencode:
        return progress, None
    count = count_steps(progress.turn, StepCount(*facts.session.step_count))
    if progress.turn.summary is None:
        return progress, count
    # A compaction cut this turn, so it is read again with what the session remembers of its beginning.
    before = (count.compacted, count.repeats_asked)
    return facts.analyses.fold((loops, cap, before), lambda: LoopTracker(loops, cap, *before)), count


@dataclass(frozen=True, slots=True)
class CallReview:
    """Judges the tool calls in the reply to a request that was sent with `edits`."""

    facts: RequestFacts
    settings: Guards
    progress: LoopTracker
    hidden_tools: Sequence[str]
    edits: Edits
    pruning_veto: PruningCheck

    def concerns(self, name: str) -> bool:
        """Whether a call to this tool could be vetoed, so that it must be held until it is whole."""
        if self.progress.may_veto(name) or name in self.hidden_tools or name.lower() in tools.SHELLS:
            return True
        if name.lower() not in tools.EDITORS:
            return False
        return bool(self.edits) or commands.is_read_only(self.facts.working_role, self.settings)

    def veto(self, call: Call) -> Veto | None:
        """The first rule that forbids the call."""
        role = self.facts.working_role
        if self.progress.capped:
            return Veto("a call after the request for a final answer", CAPPED)
        if self.progress.is_repeat(call):
            return Veto("a call that the model kept repeating", LOOPED)
        if call.name in self.hidden_tools:
            return Veto("a call to a hidden tool", f"the {role} role may not use this tool.")
        veto = self.pruning_veto(call)
        if veto:
            return veto
        if call.name.lower() in tools.EDITORS:
            return commands.judge_edit(as_object(parsed(call.arguments)), role, self.settings)
        if call.name.lower() in tools.SHELLS:
            return self._veto_of_command(call)
        return None

    def _veto_of_command(self, call: Call) -> Veto | None:
        value = parsed(call.arguments)
        arguments = as_object(value)
        if call.arguments.strip() and not isinstance(value, dict):
            return commands.UNREADABLE  # a client that repairs the JSON would run it unjudged
        places = places_in(self.facts.conversation.system)
        return commands.judge_command(arguments, self.facts.working_role, self.settings, places, self._permission())

    def _permission(self) -> Permission:
        if self.facts.identity.parent:  # a subagent's "user" is another model
            return Permission()
        return self.facts.analyses.fold(LatestMessage, LatestMessage).permission
