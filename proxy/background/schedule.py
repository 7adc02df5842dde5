"""The chores of a running proxy."""

import asyncio
from collections.abc import Awaitable, Callable

from ...core.log import log_defect
from ...snapshot.keys import Keyring
from ..state.services import Services
from . import discovery
from .jobs import JobsWatcher
from .keep_warm import Warmer
from .reload import Reloader


def start_chores(services: Services) -> None:
    """Starts each chore now, and repeats it until the proxy stops."""

    async def roll_up() -> None:
        services.store.roll_up(services.now())

    async def discover() -> None:
        await discovery.refresh(services.snapshot, services.upstream)

    async def reread_keys() -> None:
        # OpenCode 2 keeps them in its database, which changes all the time.
        registry = services.snapshot.registry
        keyring = await asyncio.to_thread(Keyring, registry)
        if services.snapshot.registry is registry:  # a reload meanwhile has read its own
            services.snapshot = services.snapshot.with_keys(keyring)

    reloader = Reloader(services)
    seconds_between = {
        services.share_health: 1,
        reloader.check: 1,
        Warmer(services).check: 1,
        JobsWatcher(services).check: 1,
        services.measure_fleet: 30,
        reread_keys: 30,
        services.meter.settle_abandoned: 30,
        roll_up: 600,
        discover: 600,
    }
    for chore, seconds in seconds_between.items():
        services.in_background(_repeat(chore, seconds))


async def _repeat(chore: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        try:
            await chore()
        except Exception as defect:
            log_defect("a background chore failed", defect)
        await asyncio.sleep(seconds)
