"""The ASGI endpoint for every path under a provider's prefix."""

import re
from urllib.parse import unquote

from starlette.types import Receive, Scope, Send

from ...core.errors import RequestError
from ...dialects.address import call_in
from ...dialects.dialect import GEMINI, dialect_at, dialect_of_path
from ...profiles.providers import Provider
from ...profiles.registry import Registry, suggestion
from ...snapshot.credentials import Caller
from ..http.connection import ClientConnection
from ..state.services import Services
from ..upstream.query import key_in
from .incoming import Arrival
from .login_path import login_at
from .other_paths import BESIDE_V1, NATIVE_UPLOAD, OtherCall, pass_through
from .path import complete

NATIVE_VERSION = "v1beta"  # Google's SDKs add it to the base URL that they are given
_VERSION = rf"(?:v1/+)?{NATIVE_VERSION}(?:/+openai)?|v1"
_BESIDE = "|".join((*BESIDE_V1, NATIVE_UPLOAD))
_PREFIX = re.compile(rf"/+(?:(?!v1/|{NATIVE_VERSION}/)([^/]+)/+)?(?:({_BESIDE})|({_VERSION})/+(.*?))/*")


class Relay:
    """A bare ASGI endpoint: nothing is validated or copied on the way but what the proxy itself needs."""

    def __init__(self, services: Services) -> None:
        self._services = services

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        client: ClientConnection = scope["tokenweir.client"]
        whole_path = scope["raw_path"].decode("latin-1")
        try:
            await self._serve(client, whole_path)
        except RequestError as error:
            await client.refuse(error, dialect_of_path(whole_path))

    async def _serve(self, client: ClientConnection, whole_path: str) -> None:
        provider, path, default_url, is_native = _addressed(whole_path, self._services.snapshot.registry)
        key_in_query = key_in(client.query, GEMINI) if is_native else ""
        caller = Caller(client.headers, provider, key_in_query)
        if client.headers.get("upgrade", "").lower() == "websocket":  # OpenCode 2 asks once, then uses HTTP
            raise RequestError("WebSockets are not served; use POST", 404, "not_found")
        if ".." in unquote(path).replace("\\", "/").split("/"):
            raise RequestError("a path may not contain `..`")
        body = await client.read_body()
        found = dialect_at(path.removeprefix("v1/") if provider.is_login else path, client.query)
        if client.method == "POST" and found:
            dialect, in_url = found
            arrival = Arrival(caller, dialect, body, client.query, default_url, in_url, path)
            work = complete(self._services, arrival, client)
        else:
            work = pass_through(
                self._services, client, OtherCall(caller, client.method, path, body, default_url, is_native)
            )
        await client.while_connected(work)


def _addressed(whole_path: str, registry: Registry) -> tuple[Provider, str, bool, bool]:
    """Whom a request is for, its path there, whether its URL names no provider, and whether it is Google's own API."""
    login = login_at(whole_path, registry)
    if login:
        return *login, False, False
    provider_id, path, is_native = _split(whole_path)
    is_native = is_native or call_in(path) is not None or path.startswith("cachedContents")
    return _provider_named(provider_id, registry), path, provider_id is None, is_native


def _split(whole_path: str) -> tuple[str | None, str, bool]:
    """The provider's id, if the path has one, the rest, and whether the prefix is that of Google's own API.

    A path beside `/v1` keeps its leading slash.
    """
    address = _PREFIX.fullmatch(whole_path)
    if address:
        provider_id, beside_v1, version, under_v1 = address.groups()
        if not beside_v1:
            return provider_id, under_v1, version.endswith(NATIVE_VERSION)
        if provider_id:
            return provider_id, f"/{beside_v1}", beside_v1 == NATIVE_UPLOAD
    raise RequestError("no such path; baseURL should end in /v1 or /<provider>/v1", 404, "not_found")


def _provider_named(provider_id: str | None, registry: Registry) -> Provider:
    if provider_id is None:
        return registry.default_provider
    provider = registry.providers.get(provider_id.lower())
    if provider is None:
        fix = f"{suggestion(provider_id, registry.providers)}add it under `providers` in tokenweir.yml"
        raise RequestError(f"unknown provider `{provider_id}`; {fix}", 404, "unknown_provider")
    return provider
