"""The chores of a running proxy."""

import asyncio
from itertools import count

from .state import State

TICK = 1.0
TICKS_BETWEEN_ROLL_UPS = 600


async def keep_house(state: State) -> None:
    for tick in count():
        await asyncio.sleep(TICK)
        if tick % TICKS_BETWEEN_ROLL_UPS == 0:
            state.store.roll_up(state.now())
        await state.share_health()
