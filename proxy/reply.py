"""A provider's reply: held until its first real output, then passed on as it arrives."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from urllib.parse import quote

from ..dialects import sse
from ..dialects.call_gate import CallTooLongError
from ..dialects.dialect import Dialect
from ..dialects.jsonio import Json, as_object, dumps, parsed
from ..dialects.watcher import Watcher
from ..profiles.route import Route
from ..profiles.shipped import data
from ..routing.failures import AttemptError, Failure, classify
from .client import Client
from .upstream import UpstreamReply, check_reply_size, read_all

PROFILE_HEADER = "x-tokenweir-profile"
KEEP_ALIVE_EVERY = 1.0
_DOCUMENT_OPENINGS = (b"{", b"[", b"<")
_RELAYED_INTACT = ("bad_request", "overflow")  # retrying would not help


def profile_header(route: Route) -> dict[str, str]:
    return {PROFILE_HEADER: quote(route.id, safe="/:@+ ")}


def _classified(status: int, headers: dict[str, str], body: bytes) -> Failure:
    return classify(status, headers, body, data("failures"), time.time())


class Reply:
    def __init__(
        self, upstream: UpstreamReply, route: Route, watcher: Watcher, client_dialect: Dialect, stream: bool
    ) -> None:
        self._upstream, self._route, self.watcher = upstream, route, watcher
        self._dialect, self._stream = client_dialect, stream
        self._chunks: AsyncIterator[bytes] | None = upstream.chunks()
        self._held = b""
        self._withheld = 0  # bytes read since the client last got any

    async def await_output(self, translated: bool, stall: float | None) -> None:
        """Return at the first output, or with the whole reply if the client does not stream. Raises `AttemptError`."""
        assert self._chunks
        upstream, watcher = self._upstream, self.watcher
        if not 200 <= upstream.status < 300:
            async with asyncio.timeout(self._route.timeouts.stall):
                raise AttemptError(_classified(upstream.status, upstream.headers, await read_all(self._chunks)))
        chunk = b""
        while not chunk.strip() and self._chunks:  # some providers send blanks while they wait
            chunk = await self._next(stall)
        is_document = chunk.lstrip().startswith(_DOCUMENT_OPENINGS)
        if translated or watcher.needs_writer or is_document == self._stream:
            watcher.writer = self._dialect.writer(secrets.token_hex(12), self._route.model, int(time.time()))
            self._held = watcher.writer.start()
        if is_document and self._chunks:
            async with asyncio.timeout(stall):
                self._held += watcher.feed_whole(await read_all(self._chunks, chunk))
            self._chunks = None
        else:
            await self._hold_events(chunk, stall)
        if not (self._stream and watcher.has_output and not is_document):
            self._check_complete(is_document and chunk.lstrip().startswith(b"<"))
        if watcher.writer and not self._stream:
            self._held = dumps(watcher.writer.whole())

    async def _hold_events(self, chunk: bytes, stall: float | None) -> None:
        watcher, pieces = self.watcher, [self._held, self._feed(chunk)]
        while self._chunks and not watcher.broken and not (self._stream and watcher.has_output):
            pieces.append(self._feed(await self._next(stall)))
        self._held = b"".join(pieces)

    def _check_complete(self, is_page: bool) -> None:
        watcher = self.watcher
        if watcher.fault:
            raise AttemptError(_classified(200, {}, watcher.fault))
        if not watcher.complete:
            detail = "an HTML page" if is_page else "no end to the reply" if watcher.has_output else "an empty reply"
            raise AttemptError(Failure("overload", detail=detail))
        # Some providers accept too long a prompt, and stop before saying anything.
        silent_overflow = watcher.reason == "length" and watcher.usage.input and not watcher.usage.output
        if not watcher.has_output and (watcher.reason == "overflow" or silent_overflow):
            raise AttemptError(Failure("overflow"))

    async def deliver(self, client: Client, headers: dict[str, str]) -> Failure | None:
        """Returns what cut a stream short, which the caller passes to `end`."""
        content_type = "text/event-stream" if self._stream else "application/json"
        headers = {**self._upstream.headers, "content-type": content_type, **headers}
        if not self._stream:
            await client.start(self._upstream.status, headers, len(self._held))
            await client.write(self._held)
            return None
        await client.start(200, headers)
        await client.write(self._held)
        self._held, failure = b"", None
        try:
            await self._pass_on(client)
        except TimeoutError:
            failure = Failure("stall")
        except AttemptError as error:
            failure = Failure("cut", detail=error.failure.detail)
        if self.watcher.complete:
            if failure:  # only the end marker was lost
                await client.write(self.watcher.end())
            return None
        if self.watcher.fault:
            fault = _classified(200, {}, self.watcher.fault)
            # Each return to this route would cost the client one of its few retries.
            return replace(fault, kind="cut") if fault.traits.passing and not fault.wait else fault
        return Failure("degenerate") if self.watcher.halted else failure or Failure("cut")

    async def _pass_on(self, client: Client) -> None:
        stall, last_write = self._route.timeouts.stall, time.monotonic()
        while self._chunks and not self.watcher.broken:
            output = self._feed(await self._next(stall))
            self._withheld = 0 if output else self._withheld
            # While a call is held for a verdict, the client must still see life.
            if output or time.monotonic() - last_write > KEEP_ALIVE_EVERY:
                await client.write(output or sse.KEEP_ALIVE)
                last_write = time.monotonic()

    async def end(self, client: Client, failure: Failure | None) -> None:
        """A stream that merely stops would pass for complete, and version 1 would ask again without end."""
        await client.write(sse.event(self._error_event(failure)) if failure else b"", last=True)

    def _error_event(self, failure: Failure) -> Json:
        original = as_object(parsed(failure.body))
        if failure.kind in _RELAYED_INTACT and self.watcher.writer is None and "output" not in original:
            return original
        said = f": {failure.message}" if original else ""
        message = f"Service unavailable: {self._route.id} stopped part way, {failure.reason}{said}"
        return self._dialect.writer.stream_error(message) | ({"upstream": original} if original else {})

    async def _next(self, stall: float | None) -> bytes:
        """The next chunk; empty at the end."""
        assert self._chunks
        async with asyncio.timeout(stall):
            chunk = await anext(self._chunks, b"")
        self._chunks = self._chunks if chunk else None
        self._withheld += len(chunk)
        check_reply_size(self._withheld)
        return chunk

    def _feed(self, chunk: bytes) -> bytes:
        try:
            return self.watcher.feed(chunk) if chunk else self.watcher.end()
        except sse.EventTooLargeError:
            raise AttemptError(Failure("overload", detail="event too large")) from None
        except CallTooLongError:
            raise AttemptError(Failure("overload", detail="tool call too long")) from None

    async def close(self) -> None:
        await self._upstream.close()
