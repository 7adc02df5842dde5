"""Says why a request was not pruned: in the ledger each time, and in the log once for a session and route."""

from ...core.log import log
from ...pruning.unpruned import Unpruned
from ..state.services import Services

UNPRUNED_MODES = (Unpruned.OFF, Unpruned.WATCH)
LONGEST_NAME = 200  # characters; a client may send any text as its model


def note_unpruned(services: Services, session_id: str, route_id: str, cause: Unpruned) -> None:
    name = route_id[:LONGEST_NAME]
    services.store.save_unpruned(name, cause, cause.advice, services.now())
    if services.sessions.note_unpruned(session_id, name, cause):
        log.info(f"{name} is not pruned: {cause.advice}")
