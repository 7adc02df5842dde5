"""Carries out the guards' review of one attempt. A defect in a guard is logged, and never fails the request."""

from ...config.settings import Governor, Guards
from ...core.errors import RunawayError
from ...core.log import log_defect
from ...dialects.dialect import Dialect
from ...dialects.events import Call
from ...dialects.parts import Edits
from ...dialects.stream.call_gate import Judge
from ...dialects.stream.closing_call import ClosingCall
from ...dialects.stream.reply_filter import ReplyFilter
from ...guards.commands import Veto
from ...guards.repetition import Repetition
from ...guards.review import CallReview, Review, hidden_tools, review_request
from ...opencode.requests import tools
from ...profiles.route import Route
from ...pruning.overwrites import unseen_overwrite
from ...pruning.stubs import copied_stub
from ...request.facts import RequestFacts
from ...routing.assessment import TaskAssessment
from .incoming import Incoming
from .review_step import closing_review, notes_on_reviews


class Guarded:
    """A reviewed request: its edits with the notes added, and the watch over its reply."""

    def __init__(self, review: Review, edits: Edits, route: Route, settings: Guards) -> None:
        self.review = review
        self.edits = review.noted(edits)
        self.actions: list[str] = []  # what the guards did, in words for the user
        if review.progress and review.progress.news:
            self.actions.append(review.progress.news)
        self.closing: ClosingCall | None = None
        self._settings = settings
        self._watches_prose = settings.repetition and review.facts.conversation.stream and not route.passthrough
        self._vetoes = 0

    def reply_filter(self, dialect: Dialect) -> ReplyFilter:
        prose_check = Repetition if self._watches_prose else None
        reply_filter = ReplyFilter(dialect, self._judge(), prose_check)
        if self.closing:
            reply_filter.close_with(self.closing)
        return reply_filter

    def _judge(self) -> Judge | None:
        review = self.review
        if review.progress is None:
            return None
        calls = CallReview(review.facts, self._settings, review.progress, review.hidden_tools, self.edits, self._harm)
        on_withheld = self._note_withheld if review.progress.ends_with_text else None
        return Judge(calls.concerns, lambda call: self._replacement(calls, call), on_withheld)

    def _harm(self, call: Call) -> Veto | None:
        """The harm that the call would do because of pruning."""
        reason = copied_stub(call.arguments, self.edits)
        if reason:
            return Veto("a call that would have written a stub into a file", reason)
        reason = unseen_overwrite(call, self.review.facts.conversation.parts, self.edits)
        if reason:
            return Veto("a write over a file that was out of sight", reason)
        return None

    def _note_withheld(self) -> None:
        self.actions.append("ended the turn at its step cap, with the model's text and without its calls")

    def _replacement(self, calls: CallReview, call: Call) -> Call | None:
        """The refusal that the client gets in place of a vetoed call."""
        try:
            veto = calls.veto(call)
        except Exception as defect:
            log_defect("a guard failed, so the call runs", defect)
            return None
        if veto is None:
            return None
        self._vetoes += 1
        self.actions.append(f"vetoed {veto.rule}")
        if self._vetoes == 1:
            return tools.refusal(call, f"not run: {veto.reason}")
        # OpenCode 1 stops at three identical calls in one reply, even refused ones.
        # The count goes in front, since a reason may end with a line to type.
        return tools.refusal(call, f"not run ({self._vetoes}): {veto.reason}")


def guard(incoming: Incoming, route: Route, edits: Edits) -> Guarded:
    """Review the request. Raises `RunawayError` to stop a session that will not stop by itself."""
    facts = incoming.facts
    settings = incoming.snapshot.settings
    try:
        review = review_request(facts, route, settings.guards, lambda: _notes(incoming))
    except Exception as defect:
        log_defect("the guards failed, so the request goes without them", defect)
        review = Review(facts, hidden_tools(facts, route, settings.guards))
    if review.step_count:
        incoming.services.sessions.note_steps(facts.identity.session, review.step_count)
    if review.progress and review.progress.stop_message:
        raise RunawayError(review.progress.stop_message)
    guarded = Guarded(review, edits, route, settings.guards)
    guarded.closing = closing_review(incoming, review, guarded.actions.append)
    return guarded


def _notes(incoming: Incoming) -> dict[int, str]:
    return _reminders(incoming.facts, incoming.snapshot.settings.governor) | notes_on_reviews(incoming)


def _reminders(facts: RequestFacts, governor: Governor) -> dict[int, str]:
    if not (governor.enabled and governor.reminder) or facts.identity.parent:
        return {}
    return facts.analyses.fold(TaskAssessment, TaskAssessment).reminders
