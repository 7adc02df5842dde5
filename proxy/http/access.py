"""Who may use the proxy: programs on this machine, or holders of its token. Never another site's page."""

import hmac
from collections.abc import Mapping
from urllib.parse import parse_qs

from starlette.requests import cookie_parser
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ...config.token import TOKEN_HEADER, is_loopback
from ...core.errors import RequestError
from ...dialects.dialect import dialect_of_path
from .connection import ClientConnection
from .sign_in import PUBLIC_FILES, sign_in_page

_FRONT_PAGES = ("/", "/status")
_OPEN_TO_ALL = ("/healthz", *PUBLIC_FILES)
_WHERE_IT_IS = "use its `token` setting, or else the file `token` in its data folder"
_OWN_PAGES = ("/status", "/events", "/metrics")


class AccessCheck:
    """ASGI middleware that refuses a request, or passes it on with its `ClientConnection` in the scope."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token
        # The browser holds a value that opens the status pages only, since cookies go to every port of a host.
        self._pass = hmac.new(token.encode(), b"status page", "sha256").hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        client = ClientConnection(scope, receive, send)
        path = scope["path"]
        scope["tokenweir.client"] = client
        given: list[str] = []
        if path in _FRONT_PAGES:
            given = _tokens_in(client.query)
        if self._token and any(_same(token, self._token) for token in given):
            redirect = RedirectResponse("/status", 303, {"referrer-policy": "no-referrer"})
            redirect.set_cookie(
                _cookie_name(client.headers), self._pass, max_age=365 * 86400, httponly=True, samesite="lax"
            )
            return await redirect(scope, receive, send)
        error = self._objection(client.headers, path)
        is_browser = path in _FRONT_PAGES and "text/html" in client.headers.get("accept", "")
        if error and error.status == 401 and is_browser:
            return await sign_in_page(gave_token=bool(given))(scope, receive, send)
        if error:
            return await client.refuse(error, dialect_of_path(path))
        return await self._app(scope, receive, send)

    def _objection(self, headers: Mapping[str, str], path: str) -> RequestError | None:
        """Why the request is refused, if it is."""
        # A page that rebinds its own name to this machine cannot know the token, so with one any name will do.
        if not self._token and not is_loopback(_host_name(headers)):
            return RequestError("the Host header must name this machine: 127.0.0.1 or localhost", 403, "forbidden_host")
        if _is_from_another_site(headers, path):
            return RequestError("requests from other sites' pages are refused", 403, "forbidden_origin")
        if self._token and path not in _OPEN_TO_ALL and not self._has_token(headers, path):
            message = f"send this proxy's token in the {TOKEN_HEADER} header, or open /status?token=TOKEN in a browser"
            if headers.get(TOKEN_HEADER):
                message = f"the {TOKEN_HEADER} header holds another token than this proxy's; {_WHERE_IT_IS}"
            return RequestError(message, 401, "missing_token")
        return None

    def _has_token(self, headers: Mapping[str, str], path: str) -> bool:
        """The token's own header opens every path. The cookie and a bearer token open only the proxy's pages."""
        if _same(headers.get(TOKEN_HEADER, ""), self._token):
            return True
        is_own_page = path == "/" or path.startswith(_OWN_PAGES)
        if not is_own_page or "/v1" in path:
            return False
        cookie = cookie_parser(headers.get("cookie", "")).get(_cookie_name(headers), "")
        return _same(cookie, self._pass) or _same(headers.get("authorization", ""), f"Bearer {self._token}")


def _tokens_in(query: str) -> list[str]:
    """Both readings of `token=`: a form sends a space as `+`, and a person who pastes a `+` means it."""
    readings = (query, query.replace("+", "%2B"))
    return [token for reading in readings for token in parse_qs(reading).get("token", [])[:1]]


def _cookie_name(headers: Mapping[str, str]) -> str:
    """Named after the port that the browser sees, or two proxies on one host would overwrite each other's cookie."""
    port = headers.get("host", "").rpartition(":")[2]
    if port.isascii() and port.isdigit():
        return f"tokenweir-{port}"
    return "tokenweir"


def _host_name(headers: Mapping[str, str]) -> str:
    """The Host header without its port, or the brackets of an IPv6 address."""
    host = headers.get("host", "")
    if host.startswith("["):
        return host[1:].partition("]")[0]
    return host.partition(":")[0]


def _is_from_another_site(headers: Mapping[str, str], path: str) -> bool:
    """Whether a browser sent this for another site's page. Following a link to the status page does not count."""
    opens_page = path in _FRONT_PAGES and headers.get("sec-fetch-dest") == "document"
    if headers.get("sec-fetch-site") in ("cross-site", "same-site") and not opens_page:
        return True
    if "origin" not in headers:
        return False
    return headers["origin"].partition("//")[2] != headers.get("host", "")


def _same(given: str, expected: str) -> bool:
    """Compares in constant time, so that timing gives no secret away."""
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())
