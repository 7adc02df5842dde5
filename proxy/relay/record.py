"""Records an attempt: its row in the ledger and the log, its route's health, and the events that it sets off."""

import asyncio
import time
from contextlib import ExitStack

from ...core.log import log
from ...dialects.events import Usage
from ...dialects.stream.reply_filter import ReplyFilter
from ...opencode.requests.identity import ZEN_SESSION_HEADER
from ...opencode.requests.project import project_of
from ...profiles.route import Route
from ...pruning.basis import stored_form
from ...pruning.calibration import corrected_scale, observed_hit_share
from ...pruning.fit import Fit
from ...pruning.lost_cache import net_saving, visit_of
from ...routing.failures import Failure
from ...routing.health import counts_against
from ...routing.levels import Effort
from ...routing.no_route import FailedRoute
from ...routing.quota.shortage import Shortage
from ...routing.reasoning import count_withheld
from ...store.notes import Note, NoteKind
from ...store.outcomes import Ending, FailureKind
from ...store.records import AttemptRow, Cooldown
from ...store.reservations import Reservation
from ..state.events import EventType
from . import accounting
from .announce import announce
from .fitting import learn_from_overflow
from .floor import notify_once
from .incoming import Incoming
from .outgoing import Outgoing
from .pause import note_pause
from .unpruned import UNPRUNED_MODES, note_unpruned

LONGEST_EFFORT = 16  # characters; a client may send any text as its effort
_TOO_LARGE = (FailureKind.OVERFLOW, FailureKind.TOO_LARGE_FOR_RATE)


class AttemptRecord:
    """Takes note of what happens to one attempt, and writes it all down when it is closed."""

    def __init__(self, incoming: Incoming, route: Route, account: str) -> None:
        self.account = account
        self._incoming = incoming
        self._facts = incoming.facts
        self._services = incoming.services
        self._route = route
        self._started = self._services.now()
        self._began = time.perf_counter()
        who = self._facts.identity
        self._row = AttemptRow(
            self._started, who.session, who.parent, who.role, route.id, route.model, Ending.CANCELLED
        )
        self._row.provider = route.provider.id
        self._row.project = project_of(incoming.arrival.caller.headers, self._facts.conversation.system)
        self._sent: Fit | None = None
        self._has_visited = False
        self._reservation: Reservation | None = None
        self._on_close = ExitStack()
        self._on_close.callback(self._write_row)

    async def reserve(self, most: float) -> None:
        """Set aside the most that the attempt may cost, until its row is written. A cap may raise `AttemptError`."""
        self._row.outcome = FailureKind.UNFIT  # if it is cancelled while it waits, it was never sent
        self._reservation = await self._services.meter.reserve(self._route, self._row, most)
        self._row.outcome = Ending.CANCELLED

    @property
    def row(self) -> AttemptRow:
        return self._row

    def note_sending(self, outgoing: Outgoing, reply_filter: ReplyFilter) -> None:
        self._sent = outgoing.fit
        notice = notify_once(self._services, self._facts.identity, self._route)
        if notice:
            self._note(NoteKind.PRIVACY, notice)
        if not self._facts.identity.is_side_call:
            self._services.sessions.note_sending(self._facts.identity.session, self._route, outgoing.fit)
        is_users_wish = self._facts.choices.mode in UNPRUNED_MODES  # so the config needs no mending
        if outgoing.fit.unpruned and not is_users_wish:
            note_unpruned(self._services, self._facts.identity.session, self._route.id, outgoing.fit.unpruned)
        self._on_close.callback(self._note_reply, outgoing, reply_filter)

    def note_first_output(self) -> None:
        self._row.first_output_ms = self._elapsed_ms()
        if self._services.health.answered(self._route, self.account, self._started):
            self._announce("route_up")

    def note_answer(self, outgoing: Outgoing, passed_over: list[FailedRoute]) -> None:
        """This attempt is the one that the client gets."""
        facts = self._facts
        if facts.is_compaction:
            self._announce("compaction")
        elif not facts.session.role and not facts.identity.is_side_call:
            self._announce("session_start")
        self._note_failover(passed_over)
        if outgoing.fit.cut:
            self._note(NoteKind.CUT, outgoing.fit.cut)
        if not facts.identity.is_side_call:
            self._note_new_effort(outgoing.effort)
            self._note_visit(outgoing.fit)

    def note_failure(self, failure: Failure) -> FailedRoute:
        """Returns the failed route, with its cooldown if this failure began one."""
        if failure.kind == FailureKind.OVERFLOW and self._sent:
            learn_from_overflow(self._incoming, self._route, self._sent, failure)
        self._row.outcome = failure.outcome
        if failure.kind in _TOO_LARGE and not self._sent:  # found here, so it used none of the provider's quota
            self._row.outcome = FailureKind.UNFIT
        self._note(NoteKind.FAILURE, failure.reason)
        if failure.kind == FailureKind.TOO_LARGE_FOR_RATE and failure.error.sizes.limit:
            self._services.token_caps[self._route.key, self.account] = failure.error.sizes.limit
        is_side_call = self._facts.identity.is_side_call
        has_zen_session = ZEN_SESSION_HEADER in self._incoming.arrival.caller.headers
        if not counts_against(self._route, failure, is_side_call=is_side_call, has_zen_session=has_zen_session):
            return FailedRoute(self._route, failure)
        return FailedRoute(self._route, failure, self._cool_down(failure))

    def note_runaway(self) -> None:
        self._row.outcome = Ending.STOPPED
        self._note_guard("stopped a session that would not stop calling tools")

    def close(self) -> None:
        """Write the row. A second call does nothing."""
        self._on_close.close()

    def _cool_down(self, failure: Failure) -> Cooldown | None:
        services = self._services
        cooldown = services.health.failed(self._route, self.account, failure, self._started, services.now())
        if cooldown:
            self._announce("route_down", cooldown.reason, until=cooldown.until)
        return cooldown

    def _note_failover(self, passed_over: list[FailedRoute]) -> None:
        for left in passed_over:
            if left.route.id == self._route.id and not left.was_tried:
                continue  # it was resting, and is tried as a last resort
            if left.route.id == self._facts.pinned_route or left.was_tried or isinstance(left.failure, Shortage):
                note = Note.failover(left.route.id, left.reason)
                self._row.notes.append(note)
                self._announce("failover", note.text)
                return

    def _note_visit(self, fit: Fit, unrecorded_loss: float = 0) -> None:
        self._has_visited = True
        visit = visit_of(fit, unrecorded_loss)
        if visit:
            self._services.sessions.note_visit(self._facts.identity.session, self._route, visit, fit.back_off_level)

    def _note_new_effort(self, effort: Effort) -> None:
        role = self._facts.identity.role
        session = self._facts.session
        level = effort.level or ""
        last_level = session.last_effort(self._route, role) or ""
        if level != last_level or (level and role != session.role):
            self._note(NoteKind.EFFORT, f"{level or 'none set'}: {effort.reason or 'as requested'}")

    def _note_reply(self, outgoing: Outgoing, reply: ReplyFilter) -> None:
        """What became of a request that was sent, whether or not a reply came."""
        row = self._row
        if reply.complete and row.outcome == Ending.CANCELLED:
            row.outcome = Ending.OK
            self._services.health.completed(self._route, self.account, self._started)
        if reply.meter.stated_cost and self._route.free:
            self._cool_down(Failure(FailureKind.CHARGED))
        row.effort = (outgoing.effort.level or "")[:LONGEST_EFFORT]
        accounting.account(row, self._incoming, self._route, outgoing.fit, reply)
        self._carry_loss(outgoing.fit, reply.usage)
        _note_plan(row, outgoing)
        note_pause(row, self._incoming, outgoing, reply.reason)
        self._learn_from(outgoing.fit, reply.usage)
        if row.first_output_ms:
            for action in outgoing.guarded.actions:
                self._note_guard(action)
            if row.outcome == FailureKind.DEGENERATE:
                self._note_guard("cut short a reply that kept repeating itself")

    def _carry_loss(self, fit: Fit, usage: Usage) -> None:
        """An answer that broke off has paid for its cut all the same, so the next one records that."""
        if self._has_visited and self._row.outcome != Ending.OK:
            saving = net_saving(self._facts, self._route, fit, usage)
            self._note_visit(fit, unrecorded_loss=max(0, -saving))

    def _learn_from(self, fit: Fit, usage: Usage) -> None:
        """Keep what the reply means for the session's later plans."""
        if self._row.outcome == FailureKind.OVERFLOW:  # any count is that of a prompt which was cut
            return
        self._services.windows.note_served(self._route, usage.input)
        sessions = self._services.sessions
        session_id = self._facts.identity.session
        scale = corrected_scale(self._facts, self._route, fit, usage.input)
        if scale is not None:
            sessions.add_correction(session_id, self._route, fit.history_hash, scale)
        if self._row.outcome != Ending.OK:
            return
        share = observed_hit_share(self._facts, self._route, fit, usage)
        if share:
            sessions.note_hit_share(session_id, self._route, fit.history_hash, share)
        if self._facts.is_compaction:
            sessions.note_compacted(session_id)

    def _write_row(self) -> None:
        self._row.total_ms = self._elapsed_ms()
        self._services.meter.settle(self._route, self._row, self._reservation)
        asyncio.get_running_loop().call_soon(_log_attempt, self._row)

    def _note_guard(self, action: str) -> None:
        self._note(NoteKind.GUARD, action)
        self._announce("guard", action)

    def _note(self, kind: NoteKind, explanation: str) -> None:
        self._row.notes.append(Note(kind, explanation))

    def _announce(self, kind: EventType, detail: str = "", until: float | None = None) -> None:
        announce(self._services, self._facts.identity, kind, self._route, detail, until)

    def _elapsed_ms(self) -> float:
        return (time.perf_counter() - self._began) * 1000


def _note_plan(row: AttemptRow, outgoing: Outgoing) -> None:
    """Fill in what `tokenweir inspect` needs to rebuild the request."""
    fit = outgoing.fit
    if fit.basis:
        row.plan, _ = stored_form(fit.basis)
    row.history_hash = fit.history_hash
    row.checksum = fit.checksum
    row.guard_notes = len(outgoing.guarded.review.notes)
    target = outgoing.target
    parts = target.conversation.parts
    row.reasonings_withheld = count_withheld(parts, outgoing.foreign_reasoning, target.route, target.dialect)


def _log_attempt(attempt: AttemptRow) -> None:
    notes = "".join(f"; {note.kind}: {note.text}" for note in attempt.notes)
    log.info(
        f"{attempt.role} -> {attempt.route} effort={attempt.effort or '-'} "
        f"tokens={attempt.tokens_before}->{attempt.tokens_after} "
        f"{attempt.total_ms / 1000:.2f}s {attempt.outcome}{notes}",
        extra={"attempt": attempt.for_log()},
    )
