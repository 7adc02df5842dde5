"""An httpx transport that runs on aiohttp, using only the public interface of each.

httpx's own transport takes two to four times the CPU for each event, and is slower to a reply's first word.
`python -m benchmarks.transports` compares the two.
"""

import base64
import urllib.request
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import cached_property
from ssl import SSLContext
from types import SimpleNamespace

import aiohttp
import httpx
import yarl

from ...routing.failures import unfit

LONGEST_HEADER = 256 * 1024  # bytes
MOST_HEADERS = 1000
KEPT_IDLE = 30  # seconds
CHUNK_BYTES = 16 * 1024
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HUNG_UP = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, aiohttp.ClientConnectionResetError)
_NEVER_ADDED = ("User-Agent", "Accept", "Accept-Encoding", "Content-Type")


@dataclass
class _ConnectionUse:
    """What aiohttp's tracing has told of one request's connection."""

    was_kept: bool = False


class AiohttpTransport(httpx.AsyncBaseTransport):
    """Has no cap on connections, keeps no cookies, and follows no redirect, which could carry a key to another host."""

    def __init__(self) -> None:
        self._sessions: dict[bool, aiohttp.ClientSession] = {}  # by whether it keeps its connections
        self._proxies: dict[tuple[str, bytes], httpx.Proxy | None] = {}  # by scheme and address

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            response = await self._send_past_stale_connection(request)
        except aiohttp.ConnectionTimeoutError as error:
            raise httpx.ConnectTimeout("no connection in time") from error
        except aiohttp.ClientConnectorError as error:
            raise httpx.ConnectError("no connection") from error
        except aiohttp.ClientError as error:
            raise httpx.TransportError("no response") from error
        return httpx.Response(response.status, headers=response.raw_headers, stream=_Body(response))

    async def aclose(self) -> None:
        for session in self._sessions.values():
            await session.close()

    async def _send_past_stale_connection(self, request: httpx.Request) -> aiohttp.ClientResponse:
        """Sends the request, and once more if a kept connection turns out to be closed.

        Such a close says nothing of the provider's health. The other kept connections may be as stale, so the
        second try opens a new one.
        """
        use = _ConnectionUse()
        try:
            return await self._send(request, self._session(keeps_connections=True), use)
        except _HUNG_UP:
            if not use.was_kept:
                raise
        return await self._send(request, self._session(keeps_connections=False), use)

    async def _send(
        self, request: httpx.Request, session: aiohttp.ClientSession, use: _ConnectionUse
    ) -> aiohttp.ClientResponse:
        proxy = self._proxy_for(request.url)
        headers = request.headers
        tunnel_headers = None
        needs_tls = request.url.scheme == "https"
        if proxy and needs_tls:
            tunnel_headers = _login_to(proxy)  # the provider, at the tunnel's far end, must not see it
        elif proxy:
            headers = headers.copy()
            headers.update(_login_to(proxy))
            needs_tls = proxy.url.scheme == "https"
        connect_seconds = request.extensions.get("timeout", {}).get("connect")
        return await session.request(
            request.method,
            yarl.URL(str(request.url), encoded=True),
            headers=headers,
            data=request.content or None,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(connect=connect_seconds, sock_connect=connect_seconds),
            ssl=self._tls if needs_tls else True,
            proxy=str(proxy.url) if proxy else None,
            proxy_headers=tunnel_headers,
            trace_request_ctx={"use": use},
        )

    @cached_property
    def _tls(self) -> SSLContext:
        """Honours SSL_CERT_FILE and SSL_CERT_DIR. Made on first use, since loading certificates is slow."""
        return httpx.create_ssl_context()

    def _session(self, keeps_connections: bool) -> aiohttp.ClientSession:
        if keeps_connections not in self._sessions:
            self._sessions[keeps_connections] = _new_session(keeps_connections)
        return self._sessions[keeps_connections]

    def _proxy_for(self, url: httpx.URL) -> httpx.Proxy | None:
        origin = (url.scheme, url.netloc)
        if origin not in self._proxies:
            self._proxies[origin] = _configured_proxy(url)
        return self._proxies[origin]


class _Body(httpx.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._response.content.iter_chunked(CHUNK_BYTES):
                yield chunk
        except aiohttp.ClientError as error:
            raise httpx.ReadError("the response was cut short") from error

    async def aclose(self) -> None:
        self._response.release()
        await self._response.wait_for_close()


def _new_session(keeps_connections: bool) -> aiohttp.ClientSession:
    if keeps_connections:
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=KEPT_IDLE)
    else:
        connector = aiohttp.TCPConnector(limit=0, force_close=True)
    tracing = aiohttp.TraceConfig()
    tracing.on_connection_reuseconn.append(_note_connection)
    tracing.on_connection_create_start.append(_note_connection)
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=_NEVER_ADDED,
        auto_decompress=False,
        max_line_size=LONGEST_HEADER,
        max_field_size=LONGEST_HEADER,
        max_headers=MOST_HEADERS,
        trace_configs=[tracing],
    )


async def _note_connection(session: aiohttp.ClientSession, context: SimpleNamespace, step: object) -> None:
    use: _ConnectionUse = context.trace_request_ctx["use"]
    use.was_kept = isinstance(step, aiohttp.TraceConnectionReuseconnParams)


def _configured_proxy(url: httpx.URL) -> httpx.Proxy | None:
    """The proxy that the environment or the system names for `url`. This machine is always reached directly."""
    proxies = urllib.request.getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or url.host in _LOOPBACK:
        return None
    if urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    if "://" not in address:
        address = f"http://{address}"
    if not address.lower().startswith(("http://", "https://")):
        raise unfit("only HTTP proxies work; set HTTPS_PROXY to one, or use NO_PROXY")
    return httpx.Proxy(address)


def _login_to(proxy: httpx.Proxy) -> dict[str, str]:
    """The header for the name and password in a proxy's URL, if it has them."""
    if not proxy.raw_auth:
        return {}
    credentials = base64.b64encode(b":".join(proxy.raw_auth)).decode()
    return {"Proxy-Authorization": f"Basic {credentials}"}
