"""The client's side of one HTTP exchange, on bare ASGI."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Mapping

from starlette.types import Receive, Scope, Send

from ...core import limits
from ...core.errors import RequestError
from ...core.jsonio import dumps
from ...dialects.dialect import Dialect
from .compression import ENCODINGS, DecompressionError, decompressed, encodings_in

HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer", "transfer-encoding"}
    | {"upgrade", "http2-settings", "host", "content-length", "content-encoding", "expect"}
)
# A provider's CORS headers would open the proxy to other sites, and its redirects would lead the client's key away.
_NOT_RELAYED = HOP_BY_HOP | {
    "set-cookie",
    "location",
    "alt-svc",
    "strict-transport-security",
    "access-control-allow-origin",
}


def headers_of(scope: Scope) -> dict[str, str]:
    """The request's headers by lower-case name. The values of a repeated one are joined with commas."""
    headers: dict[str, str] = {}
    for raw_name, raw_value in scope["headers"]:
        name = raw_name.decode("latin-1")
        value = raw_value.decode("latin-1")
        if name in headers:
            headers[name] += f", {value}"
        else:
            headers[name] = value
    return headers


class ClientConnection:
    """One request from a client, and the means to answer it."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._receive = receive
        self._send = send
        self.method: str = scope["method"]
        self.query: str = scope["query_string"].decode("latin-1")
        self.headers = headers_of(scope)

    async def read_body(self) -> bytes:
        """The whole body, decompressed."""
        _check_size(int(self.headers.get("content-length", 0)))
        encodings = encodings_in(self.headers.get("content-encoding", ""))
        if not ENCODINGS.keys() >= set(encodings):
            raise RequestError(f"Content-Encoding must be absent, or among: {', '.join(ENCODINGS)}", 415)
        pieces: list[bytes] = []
        size = 0
        try:
            async for piece in decompressed(self._body_as_sent(), encodings):
                size += len(piece)
                _check_size(size)
                pieces.append(piece)
        except DecompressionError as error:
            raise RequestError(f"the body cannot be decompressed: {error}") from None
        return b"".join(pieces)

    async def _body_as_sent(self) -> AsyncIterator[bytes]:
        size = 0
        has_more = True
        while has_more:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise RequestError("the client left before its request was complete")
            piece = message.get("body", b"")
            has_more = message.get("more_body", False)
            size += len(piece)
            _check_size(size)
            yield piece

    async def while_connected(self, work: Coroutine[None, None, None]) -> None:
        """Do `work`, and cancel it if the client hangs up. Nothing else watches before the response starts."""
        async with asyncio.timeout(None) as scope:

            async def watch() -> None:
                await self._receive()
                scope.reschedule(0)

            watcher = asyncio.create_task(watch())
            try:
                await work
            except asyncio.CancelledError:
                if not scope.expired():
                    raise
            finally:
                watcher.cancel()

    async def start(self, status: int, headers: Mapping[str, str], length: int | None = None) -> None:
        """Sends the status and headers. Each line of a value is sent as a header of its own."""
        raw = [
            (name.encode("latin-1"), line.encode("latin-1"))
            for name, value in headers.items()
            if name not in _NOT_RELAYED
            for line in value.split("\n")
        ]
        if length is not None:
            raw.append((b"content-length", b"%d" % length))
        await self._send({"type": "http.response.start", "status": status, "headers": raw})

    async def write(self, chunk: bytes, last: bool = False) -> None:
        await self._send({"type": "http.response.body", "body": chunk, "more_body": not last})

    async def respond(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        await self.start(status, headers, len(body))
        await self.write(body, last=True)

    async def refuse(self, error: RequestError, dialect: Dialect) -> None:
        """Answers with the error, in the form that the dialect's clients read."""
        body = dumps(dialect.writer.error(error.status, error.code, str(error)))
        await self.respond(error.status, {**error.headers, "content-type": "application/json"}, body)


def _check_size(body_bytes: int) -> None:
    if body_bytes > limits.BODY_BYTES:
        raise RequestError(
            f"the body is larger than {limits.BODY_BYTES >> 20} MB; compact the session, or attach less",
            413,
            "request_too_large",
        )
