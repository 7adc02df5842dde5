"""The status document as the database alone gives it, for when no proxy is running."""

import time
from contextlib import closing

from ...core.jsonio import Json
from ...routing.health import Health
from ...snapshot.snapshot import ConfigSnapshot
from ...store.store import open_store, read_cooldowns
from .document import build_status, read_ledger


def stored_status(snapshot: ConfigSnapshot) -> Json:
    """What `/status` would answer, with a warning that the proxy is down."""
    now = time.time()
    with closing(open_store()) as store:
        health = Health(store.read(read_cooldowns).result(), store.save_cooldown)
        ledger = store.read(lambda connection: read_ledger(connection, snapshot, snapshot.limits, now)).result()
    origin = snapshot.settings.origin
    down = f"no proxy is running at {origin}, so this is its stored state; start it with `tokenweir serve`"
    return build_status(snapshot, health, ledger, now, [down, store.problem, store.notice])
