"""The time of day, and whether somebody has set it."""

import asyncio
import sys
import time

SMALLEST_JUMP = 2.0  # seconds


class Clock:
    """The system's clock. A test gives `Services` a subclass, so that it need not wait."""

    def __init__(self) -> None:
        self._offset = self.now() - self.steady()

    def now(self) -> float:
        """Seconds since 1970."""
        return time.time()

    def steady(self) -> float:
        """Seconds that count time asleep and ignore changes to the clock.

        `time.monotonic` will not do: on Linux and macOS it stops while the machine sleeps.
        """
        if sys.platform == "win32":
            return time.monotonic()
        return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))

    async def pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def take_jump(self) -> float:
        """The seconds by which the clock was set forward since the last jump taken: negative if back, 0 if neither."""
        jump = self.now() - self.steady() - self._offset
        if abs(jump) <= SMALLEST_JUMP:
            return 0
        self._offset += jump
        return jump
