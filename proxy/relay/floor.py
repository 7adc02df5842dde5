"""Tells the user, once a session, that prompts are going to a model that may train on them."""

from ...opencode.requests.identity import Identity
from ...profiles.route import Route
from ...routing.floor import training_notice
from ..state.services import Services
from .announce import announce


def notify_once(services: Services, who: Identity, route: Route) -> str | None:
    """Give the notice if one is due, and return it. To the user, a subagent is part of its parent's session."""
    for_titles = who.role == "title"
    notice = training_notice(route, services.snapshot.settings.privacy, for_titles)
    if notice is None:
        return None
    session_id = who.parent or who.session
    if services.sessions.view(session_id).told_of_training:
        return None
    if not for_titles:  # the title comes first, and must not use up the notice about the model that sees the code
        services.sessions.note_told_of_training(session_id)
    announce(services, who, "privacy_notice", route, notice)
    return notice
