"""Calls to other servers, and their replies. Every fault on the way becomes an `AttemptError`."""

import socket
import ssl
from collections.abc import AsyncIterator, Iterable
from functools import lru_cache

import httpx

from ...core import limits
from ...opencode.wiring.addresses import UNKNOWN_ADDRESS
from ...routing.failures import AttemptError, Failure, unfit
from ...store.outcomes import FailureKind
from ..http.compression import ENCODINGS, DecompressionError, decompressed, encodings_in
from .aiohttp_transport import AiohttpTransport

_FAULTS = (httpx.HTTPError, httpx.InvalidURL, OSError)
_NEVER_CONNECTED = (httpx.ConnectError, httpx.ConnectTimeout, httpx.InvalidURL)
_cached_url = lru_cache(maxsize=256)(httpx.URL)
_PLAIN_WORDS: dict[type[Exception], str] = {
    httpx.ConnectTimeout: "no connection to {} within timeouts.connect",
    httpx.InvalidURL: "its address is not a valid URL",
    ConnectionRefusedError: "the connection to {} was refused",
    socket.gaierror: "the name {} was not found",
    ssl.SSLCertVerificationError: "the certificate of {} is not trusted",
    ssl.SSLError: "no secure connection to {} could be made",
}


def _network_error(error: Exception, address: str) -> AttemptError:
    never_connected = isinstance(error, _NEVER_CONNECTED)
    return AttemptError(Failure(FailureKind.NETWORK, detail=_in_words(error, address), never_connected=never_connected))


def _in_words(error: Exception, address: str) -> str:
    """Says what went wrong in our own words. The error's text can hold a URL, and a URL can hold a key."""
    cause: BaseException | None = error
    while cause:
        for kind, words in _PLAIN_WORDS.items():
            if isinstance(cause, kind):
                return words.format(address)
        cause = cause.__cause__
    return f"the connection to {address} failed"


class UpstreamReply:
    """A provider's response. In `headers`, names are in lower case, and a repeated header has a line for each value."""

    def __init__(self, response: httpx.Response, address: str) -> None:
        self._address = address
        self._response = response
        self.status = response.status_code
        values: dict[str, list[str]] = {}
        for name, value in response.headers.raw:
            values.setdefault(name.decode("latin-1").lower(), []).append(value.decode("latin-1"))
        self.headers = {name: "\n".join(lines) for name, lines in values.items()}

    async def chunks(self) -> AsyncIterator[bytes]:
        """The body, decompressed."""
        # Like other clients, pass over a name that is no compression, such as `utf-8` or `none`.
        encodings = [name for name in encodings_in(self.headers.get("content-encoding", "")) if name in ENCODINGS]
        stream = self._response.stream
        assert isinstance(stream, httpx.AsyncByteStream)
        try:
            async for chunk in decompressed(stream, encodings):
                yield chunk
        except DecompressionError as error:
            raise AttemptError(
                Failure(FailureKind.OVERLOAD, detail=f"the reply cannot be decompressed: {error}")
            ) from None
        except _FAULTS as error:
            raise _network_error(error, self._address) from None

    async def close(self) -> None:
        await self._response.aclose()


def check_reply_size(held_bytes: int) -> None:
    """Fails the attempt once more of a reply is held in memory than a body may have."""
    if held_bytes > limits.BODY_BYTES:
        raise AttemptError(Failure(FailureKind.OVERLOAD, detail="reply too large"))


async def read_all(chunks: AsyncIterator[bytes], first: bytes = b"") -> bytes:
    """A whole body, within the size limit. `first` is what was already read of it."""
    pieces = [first]
    size = len(first)
    async for chunk in chunks:
        pieces.append(chunk)
        size += len(chunk)
        check_reply_size(size)
    return b"".join(pieces)


class Upstream:
    """Sends requests over a transport: the network, unless a test gives another.

    There is no `httpx.AsyncClient` around it, since that would add headers and keep cookies.
    """

    def __init__(self, transport: httpx.AsyncBaseTransport | None = None) -> None:
        self._transport = transport or AiohttpTransport()

    async def send(
        self, method: str, url: str, headers: Iterable[tuple[str, str]], body: bytes, connect_timeout: float | None
    ) -> UpstreamReply:
        """The reply, as soon as its headers have come. The caller closes it."""
        if url.startswith(UNKNOWN_ADDRESS):
            raise unfit("its address cannot be read from OpenCode's config; see the log")
        address = ""  # the host and port alone
        try:
            parsed_url = _parsed_url(url)
            address = parsed_url.netloc.decode()
            raw_headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
            extensions = {"timeout": {"connect": connect_timeout}}
            request = httpx.Request(method, parsed_url, headers=raw_headers, content=body, extensions=extensions)
            return UpstreamReply(await self._transport.handle_async_request(request), address)
        except _FAULTS as error:
            raise _network_error(error, address) from None

    async def fetch(
        self, url: str, headers: Iterable[tuple[str, str]] = (), body: bytes = b"", connect_timeout: float | None = None
    ) -> bytes:
        """The body of the answer to a small request of our own. Raises `AttemptError` unless it is a 200.

        It has no time limit of its own, since only the caller knows how long it can wait.
        """
        method = "POST" if body else "GET"
        reply = await self.send(method, url, [("user-agent", "tokenweir"), *headers], body, connect_timeout)
        try:
            if reply.status != 200:
                raise AttemptError(Failure(FailureKind.OVERLOAD, reply.status))
            return await read_all(reply.chunks())
        finally:
            await reply.close()

    async def close(self) -> None:
        await self._transport.aclose()


def _parsed_url(url: str) -> httpx.URL:
    """Parsing is slow enough to cache, but a query may hold a key, or differ each time."""
    if "?" in url:
        return httpx.URL(url)
    return _cached_url(url)
