"""Clearing cooldowns in the database, for when no proxy is running to be asked."""

import time
from contextlib import closing

from ..config.loading import Sources
from ..core.errors import TokenweirError
from ..routing.health import Health
from ..routing.pins import release_pins
from ..routing.quota.book import QuotaBook
from ..store.quota import read_readings
from ..store.store import open_store, read_cooldowns, read_sessions
from .snapshot import load_snapshot


def clear_stored_cooldowns(sources: Sources, profile: str | None) -> int:
    """Clears one profile's cooldowns, or all, and lets the sessions that left return. Returns how many it cleared."""
    routes = None
    if profile:
        routes = load_snapshot(sources).registry.to_reset(profile)
    with closing(open_store()) as store:
        cleared = Health(store.read(read_cooldowns).result(), store.save_cooldown).reset(routes)
        QuotaBook(store.read(read_readings).result(), store.save_quota).reset(routes)
        for session_id, session in release_pins(store.read(read_sessions).result(), routes).items():
            store.save_session(session_id, session, time.time())
    if store.problem:
        raise TokenweirError(
            f"nothing was cleared, since {store.path} cannot be written; check its permissions and the free disk space"
        )
    return cleared
