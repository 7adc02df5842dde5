"""A provider's reply: held until its first real output, then passed on as it arrives."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from urllib.parse import quote

from ...core.jsonio import Json, as_object, as_text, dig, dumps, parsed
from ...dialects.stream import sse
from ...dialects.stream.call_gate import CallTooLongError
from ...dialects.stream.reply_filter import ReplyFilter
from ...opencode.requests.retry_text import final_text, is_retried
from ...profiles.data_files import data
from ...profiles.route import Route
from ...request.facts import RequestFacts
from ...routing.failures import AttemptError, Failure, classify
from ...routing.options import SMALLEST_REPLY
from ...store.outcomes import FailureKind
from ..upstream.transport import UpstreamReply, check_reply_size, read_all
from .patience import Limit, Patience
from .recipient import Recipient

PROFILE_HEADER = "x-tokenweir-profile"
KEEP_ALIVE_EVERY = 1.0
_DOCUMENT_OPENINGS = (b"{", b"[", b"<")


def profile_header(route: Route) -> dict[str, str]:
    return {PROFILE_HEADER: quote(route.id, safe="/:@+ ")}


def _classified(status: int, headers: dict[str, str], body: bytes) -> Failure:
    last_values = {name: lines.rpartition("\n")[2] for name, lines in headers.items()}
    return replace(classify(status, last_values, body, data("failures"), time.time()), headers=headers)


class Reply:
    """Reads one upstream response through its `ReplyFilter`, and writes what comes out to the client."""

    def __init__(
        self, upstream: UpstreamReply, route: Route, watcher: ReplyFilter, facts: RequestFacts, patience: Patience
    ) -> None:
        request = facts.conversation
        self._facts = facts
        self._upstream = upstream
        self._route = route
        self.watcher = watcher
        self._dialect = request.dialect
        self._stream = request.stream
        self._wants_little = request.max_tokens is not None and request.max_tokens < SMALLEST_REPLY
        self._patience = patience
        self._clock = asyncio.get_running_loop().time
        self._last_heard = self._clock()
        self._chunks: AsyncIterator[bytes] | None = upstream.chunks()
        self._held = b""
        self._withheld = 0  # bytes read since the client last got any

    @property
    def is_open_stream(self) -> bool:
        """Whether the provider has accepted a request for a stream."""
        return self._stream and 200 <= self._upstream.status < 300

    @property
    def silent_for(self) -> float:
        return self._clock() - self._last_heard

    async def await_output(self, translated: bool) -> None:
        """Return at the first output, or with the whole reply if the client does not stream. Raises `AttemptError`."""
        watcher = self.watcher
        chunk = await self._first_chunk()
        is_document = chunk.lstrip().startswith(_DOCUMENT_OPENINGS)
        if translated or watcher.needs_writer or is_document == self._stream:
            watcher.writer = self._dialect.writer(secrets.token_hex(12), self._route.model, int(time.time()))
            self._held = watcher.writer.start()
        await self._hold(chunk, is_document)
        more_follows = self._stream and watcher.has_output and not is_document
        if not more_follows:
            self._check_complete(is_page=chunk.lstrip().startswith(b"<"))
        if watcher.writer and not self._stream:
            self._held = dumps(watcher.writer.whole())

    async def _hold(self, first_chunk: bytes, is_document: bool) -> None:
        if is_document and self._chunks:
            await self._hold_document(first_chunk)
        else:
            await self._hold_events(first_chunk)

    async def _first_chunk(self) -> bytes:
        """The first chunk that says anything. Raises `AttemptError` if the status is that of an error."""
        assert self._chunks
        upstream = self._upstream
        if not 200 <= upstream.status < 300:
            async with self._patience.silence():
                raise AttemptError(_classified(upstream.status, upstream.headers, await read_all(self._chunks)))
        chunk = b""
        while not chunk.strip() and self._chunks:  # some providers send blanks while they wait
            chunk = await self._next(self._patience.silence_before_output())
        return chunk

    async def _hold_document(self, chunk: bytes) -> None:
        pieces = [chunk]
        while self._chunks:
            pieces.append(await self._next(self._patience.silence_before_output()))
        self._held += self.watcher.feed_whole(b"".join(pieces))

    async def _hold_events(self, chunk: bytes) -> None:
        watcher = self.watcher
        pieces = [self._held, self._feed(chunk)]
        while self._chunks and not watcher.broken and not (self._stream and watcher.has_output):
            pieces.append(self._feed(await self._next(self._patience.silence_before_output())))
        self._held = b"".join(pieces)

    def _check_complete(self, is_page: bool) -> None:
        watcher = self.watcher
        if watcher.fault:
            raise AttemptError(replace(_classified(200, {}, watcher.fault), event=watcher.fault_event))
        if not watcher.complete:
            if is_page:
                detail = "an HTML page"
            elif watcher.has_output:
                detail = "no end to the reply"
            else:
                detail = "an empty reply"
            raise AttemptError(Failure(FailureKind.OVERLOAD, detail=detail))
        if not watcher.has_output and self._ended_by_overflow():
            raise AttemptError(Failure(FailureKind.OVERFLOW))
        if self._ignores_the_user() and self._patience.can_move_on():
            raise AttemptError(Failure(FailureKind.OVERLOAD, detail="an empty reply"))

    def _ignores_the_user(self) -> bool:
        """Whether the model said nothing to a user's message. After a tool's result it may have nothing to add."""
        if self.watcher.has_output or self._wants_little:
            return False
        return self.watcher.reason in ("stop", "calls") and self._facts.opens_turn

    def _ended_by_overflow(self) -> bool:
        """Some providers accept too long a prompt, and stop before saying anything."""
        watcher = self.watcher
        if watcher.reason == "overflow":
            return True
        if self._wants_little:  # then it is the client's own limit that was reached
            return False
        return watcher.reason == "length" and bool(watcher.usage.input) and not watcher.usage.output

    async def deliver(
        self, client: Recipient, headers: dict[str, str], first_output: asyncio.Task[None]
    ) -> Failure | None:
        """Returns what cut a stream short, which the caller passes to `end`. `first_output` may still be running."""
        content_type = "text/event-stream" if self._stream else "application/json"
        headers = {**self._upstream.headers, "content-type": content_type, **headers}
        if not self._stream:
            await client.start(self._upstream.status, headers, len(self._held))
            await client.write(self._held)
            return None
        await client.start(200, headers)
        try:
            await self._keep_alive_until(first_output, client)
        except AttemptError as error:
            return error.failure
        await client.write(self._held)
        self._held = b""
        failure = None
        try:
            await self._pass_on(client)
        except AttemptError as error:
            failure = error.failure
            if failure.kind != FailureKind.STALL:
                failure = replace(failure, kind=FailureKind.CUT)
        if self.watcher.complete:
            if failure:  # only the end marker was lost
                await client.write(self.watcher.end())
            return None
        return self._why_incomplete(failure)

    def _why_incomplete(self, failure: Failure | None) -> Failure:
        """What cut the stream short. `failure` is what ended the reading, if anything did."""
        if self.watcher.fault:
            fault = _classified(200, {}, self.watcher.fault)
            # Each return to this route would cost the client one of its few retries.
            if fault.traits.transient and not fault.wait:
                return replace(fault, kind=FailureKind.CUT)
            return fault
        if self.watcher.halted:
            return Failure(FailureKind.DEGENERATE)
        return failure or Failure(FailureKind.CUT)

    async def _keep_alive_until(self, first_output: asyncio.Task[None], client: Recipient) -> None:
        """Show the client each sign of life. A local server gives none while it reads a prompt."""
        while not first_output.done():
            await asyncio.wait([first_output], timeout=KEEP_ALIVE_EVERY)
            if self._route.self_hosted or self.silent_for < 2 * KEEP_ALIVE_EVERY:
                await client.write(self._dialect.writer.keep_alive)
        first_output.result()

    async def _pass_on(self, client: Recipient) -> None:
        last_write = time.monotonic()
        while self._chunks and not self.watcher.broken:
            output = self._feed(await self._next(self._patience.silence()))
            if output:
                self._withheld = 0
            # While a call is held for a verdict, the client must still see life.
            if output or time.monotonic() - last_write > KEEP_ALIVE_EVERY:
                await client.write(output or self._dialect.writer.keep_alive)
                last_write = time.monotonic()

    async def end(self, client: Recipient, failure: Failure | None, *, is_last_word: bool = False) -> None:
        """A stream that merely stops would pass for complete, and OpenCode 1 would ask again without end.

        `is_last_word`: a retry would reach no other route, so the provider's own error goes.
        """
        ending = b""
        if failure:
            ending = self._dialect.writer.error_frames(self._error_event(failure, is_last_word))
        await client.write(ending, last=True)

    def _error_event(self, failure: Failure, is_last_word: bool) -> Json:
        if failure.traits.relayed_intact or is_last_word:
            return self._providers_error(failure)
        original = as_object(parsed(failure.body))
        said = f": {failure.message}" if original else ""
        message = f"Service unavailable: {self._route.id} stopped part way, {failure.reason}{said}"
        writer = self._dialect.writer
        event = writer.stream_error(writer.passing_error, "server_error", message)
        return event | ({"upstream": original} if original else {})

    def _providers_error(self, failure: Failure) -> Json:
        """An error that no retry would mend, with the provider's own type, code and message."""
        event = self.watcher.fault_event
        needs_rewording = failure.kind == FailureKind.SAFETY_STOP and is_retried(200, failure.bare_error)
        if event and self.watcher.writer is None and not needs_rewording:
            if response := as_object(event.get("response")):
                # The rest echoes the prompt, whose words could set off a retry, and calls that had no verdict.
                kept = {key: response[key] for key in ("id", "object", "model", "status", "error") if key in response}
                return event | {"response": kept | {"output": []}}
            return event
        error = as_object(dig(parsed(failure.bare_error), "error"))
        kind = as_text(error.get("type"))
        if kind in ("", "error"):  # the second is the event's name
            kind = "invalid_request_error"
        usual_code = "context_length_exceeded" if failure.kind == FailureKind.OVERFLOW else kind
        code = str(error.get("code") or usual_code)
        return self._dialect.writer.stream_error(final_text(kind), final_text(code), final_text(failure.message))

    async def _next(self, limit: Limit) -> bytes:
        """The next chunk; empty at the end."""
        assert self._chunks
        async with limit:
            chunk = await anext(self._chunks, b"")
        self._last_heard = self._clock()
        if not chunk:
            self._chunks = None
        self._withheld += len(chunk)
        check_reply_size(self._withheld)
        return chunk

    def _feed(self, chunk: bytes) -> bytes:
        try:
            return self.watcher.feed(chunk) if chunk else self.watcher.end()
        except sse.EventTooLargeError:
            raise AttemptError(Failure(FailureKind.OVERLOAD, detail="event too large")) from None
        except CallTooLongError:
            raise AttemptError(Failure(FailureKind.OVERLOAD, detail="tool call too long")) from None
