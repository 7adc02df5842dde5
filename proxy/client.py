"""The client's side of one HTTP exchange, on bare ASGI."""

import asyncio
import zlib
from collections.abc import Coroutine, Mapping

from starlette.types import Receive, Scope, Send

from ..config import limits
from ..config.errors import RequestError
from ..dialects.dialect import Dialect
from ..dialects.jsonio import dumps

HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer", "transfer-encoding"}
    | {"upgrade", "host", "content-length", "content-encoding", "expect"}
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
    headers: dict[str, str] = {}
    for raw_name, raw_value in scope["headers"]:
        name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


class Client:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        self.method: str = scope["method"]
        self.query: str = scope["query_string"].decode("latin-1")
        self.headers = headers_of(scope)

    async def read_body(self) -> bytes:
        pieces, size = list[bytes](), 0
        declared = int(self.headers.get("content-length", 0))
        while max(size, declared) <= limits.BODY_BYTES:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise RequestError("the client left before its request was complete")
            pieces.append(message.get("body", b""))
            size += len(pieces[-1])
            if not message.get("more_body") and size <= limits.BODY_BYTES:
                return self._decoded(b"".join(pieces))
        raise _too_large()

    def _decoded(self, body: bytes) -> bytes:
        encoding = self.headers.get("content-encoding", "identity").lower()
        if encoding == "identity":
            return body
        if encoding not in ("gzip", "deflate"):
            raise RequestError("Content-Encoding must be gzip, deflate or absent", 415)
        try:
            plain = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, limits.BODY_BYTES + 1)
        except zlib.error as error:
            raise RequestError(f"the body is not valid {encoding}: {error}") from None
        if len(plain) > limits.BODY_BYTES:
            raise _too_large()
        return plain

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
        raw = [(k.encode("latin-1"), v.encode("latin-1")) for k, v in headers.items() if k not in _NOT_RELAYED]
        raw += [] if length is None else [(b"content-length", b"%d" % length)]
        await self._send({"type": "http.response.start", "status": status, "headers": raw})

    async def write(self, chunk: bytes, last: bool = False) -> None:
        await self._send({"type": "http.response.body", "body": chunk, "more_body": not last})

    async def respond(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        await self.start(status, headers, len(body))
        await self.write(body, last=True)

    async def refuse(self, error: RequestError, dialect: Dialect) -> None:
        body = dumps(dialect.writer.error(error.status, error.code, str(error)))
        await self.respond(error.status, {**error.headers, "content-type": "application/json"}, body)


def _too_large() -> RequestError:
    return RequestError(f"the body is larger than {limits.BODY_BYTES >> 20} MB", 413, "request_too_large")
