"""The reviewer gate: a reply that would end a turn of unreviewed changes gets a call to the `reviewer` agent."""

import secrets
from collections.abc import Callable

from ...core.log import log_defect
from ...dialects.stream.closing_call import ClosingCall
from ...guards.places import places_in
from ...guards.review import Review
from ...guards.turn_work import TurnWork, Work
from ...opencode.requests import reviewer
from ...routing.risky_work import risk_of_work
from .incoming import Incoming

_ID_LENGTH = 9  # of letters and digits, which is all that the strictest provider accepts


def notes_on_reviews(incoming: Incoming) -> dict[int, str]:
    """For the result of each review, what the model is to do with it."""
    if not _is_on(incoming):
        return {}
    return _turn_work(incoming).notes


def closing_review(incoming: Incoming, review: Review, announce: Callable[[str], None]) -> ClosingCall | None:
    """The call that ends this request's reply, if that is the turn's last. A defect only loses the review."""
    if not _is_on(incoming) or review.progress is None:
        return None
    try:
        return _closing_review(incoming, review, announce)
    except Exception as defect:
        log_defect("the reviewer gate failed, so the turn ends without a review", defect)
        return None


def _closing_review(incoming: Incoming, review: Review, announce: Callable[[str], None]) -> ClosingCall | None:
    identity = incoming.facts.identity
    turns = incoming.services.turns
    work = turns.follow(identity.session, _turn_work(incoming).work)
    if identity.parent:
        turns.add_subagents(identity.parent, work)
        return None
    reason = _reason_to_review(work, incoming.snapshot.settings.jobs.review)
    if reason is None or not _may_call(review):
        return None
    tool = reviewer.tool_that_calls_it(incoming.facts.conversation)
    if tool is None or tool in review.hidden_tools:
        return None

    def on_added() -> None:
        work.reviewed = True
        announce(f"called the reviewer: {reason}")

    call_id = secrets.token_hex(_ID_LENGTH)[:_ID_LENGTH]
    return ClosingCall(reviewer.review_call(call_id, tool, work.request, work.paths), on_added)


def _is_on(incoming: Incoming) -> bool:
    return incoming.snapshot.settings.jobs.review != "off" and incoming.facts.identity.from_opencode


def _turn_work(incoming: Incoming) -> TurnWork:
    places = places_in(incoming.facts.conversation.system)
    return incoming.facts.analyses.fold((TurnWork, places), lambda: TurnWork(places))


def _reason_to_review(work: Work, mode: str) -> str | None:
    if work.reviewed or not work.changes:
        return None
    if mode == "always":
        return "files changed"
    return risk_of_work(work.request, work.paths, work.lines)


def _may_call(review: Review) -> bool:
    """Not past a step cap: ours, or OpenCode's, which it states in the model's name. Nor in plan mode."""
    facts = review.facts
    if review.progress and (review.progress.must_answer or review.progress.capped):
        return False
    if facts.identity.role == "plan" or facts.conversation.parts[-1].by_model:
        return False
    return facts.conversation.stream
