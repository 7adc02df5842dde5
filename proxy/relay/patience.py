"""How long one attempt waits for its provider.

A limit that the user wrote always holds. A default holds only while giving up leads to another route. Otherwise
the client's own patience decides, as it would with no proxy.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext

from ...config.settings import Timeouts
from ...profiles.providers import Provider
from ...profiles.route import Route
from ...routing.failures import AttemptError, Failure
from ...store.outcomes import FailureKind

CLIENT_PATIENCE = 270  # seconds; just under the 300 that OpenCode 1 waits for headers, or for the next byte

Limit = AbstractAsyncContextManager[None]


def connect_limit(provider: Provider, general: Timeouts, has_alternative: bool) -> float | None:
    """The seconds in which a connection must open, or None if no limit holds."""
    if has_alternative or "connect" in _written_limits(provider, general):
        return provider.timeouts.connect
    return None


def _written_limits(provider: Provider, general: Timeouts) -> set[str]:
    return provider.user_settings.timeouts.model_fields_set | general.model_fields_set


class Patience:
    """Gives the limit for each wait. A limit that runs out raises `AttemptError`."""

    def __init__(self, route: Route, general: Timeouts, streams: bool, has_alternative: Callable[[], bool]) -> None:
        self._provider = route.provider
        self._general = general
        self._timeouts = route.timeouts
        self._has_alternative = has_alternative
        self._written_for_provider = route.provider.user_settings.timeouts.model_fields_set
        self._written = _written_limits(route.provider, general)
        # A local server may read a long prompt in silence, and a whole reply comes only at its end.
        self._starts_in_silence = route.self_hosted or not streams
        self._clock = asyncio.get_running_loop().time
        self._began = self._clock()
        self.committed = False  # the client is getting this reply, so no other route can take over

    @property
    def waited(self) -> float:
        """Seconds since the attempt began."""
        return self._clock() - self._began

    def start_again(self) -> None:
        """The time so far was no delay of the provider's."""
        self._began = self._clock()

    def connect_seconds(self) -> float | None:
        return connect_limit(self._provider, self._general, self.can_move_on())

    def first_output(self) -> Limit:
        """Counts from the start of the attempt, so that each wait up to the first output can have this limit."""
        if self._starts_in_silence and "first_output" not in self._written_for_provider:
            return nullcontext()
        return self._limit(self._timeouts.first_output, "first_output", used=self.waited)

    def silence_before_output(self) -> Limit:
        return nullcontext() if self._starts_in_silence else self.silence()

    def silence(self) -> Limit:
        if self.committed and "stall" not in self._written:
            return nullcontext()
        return self._limit(self._timeouts.stall, "stall")

    def question(self, seconds: float) -> Limit:
        """For a small request of our own, made before the client's."""
        return self._limit(seconds, None)

    def _holds(self, setting: str | None) -> bool:
        return setting in self._written or self.can_move_on()

    def can_move_on(self) -> bool:
        return not self.committed and self._has_alternative()

    @asynccontextmanager
    async def _limit(self, seconds: float | None, setting: str | None, used: float = 0) -> AsyncGenerator[None]:
        if seconds is None:
            yield
            return

        def give_up_if_it_holds() -> None:
            if self._holds(setting):
                scope.reschedule(0)

        try:
            async with asyncio.timeout(None) as scope:
                timer = asyncio.get_running_loop().call_later(seconds - used, give_up_if_it_holds)
                try:
                    yield
                finally:
                    timer.cancel()
        except TimeoutError:
            detail = f"timeouts.{setting} is {seconds:g} s" if setting else f"no answer in {seconds:g} s"
            raise AttemptError(Failure(FailureKind.STALL, detail=detail)) from None
