"""The transport to a server whose port and password we know."""

from collections.abc import Mapping
from typing import Any

import httpx

from ...core.jsonio import Json, as_text, dig, dumps, parsed
from .transport import ApiError, UnreachableError

PATIENCE = 120  # seconds; the first request about a folder loads its config and plugins


class HttpTransport:
    """A `Transport` over loopback."""

    def __init__(self, port: int, password: str) -> None:
        self._client = httpx.AsyncClient(
            base_url=f"http://127.0.0.1:{port}",
            auth=("opencode", password),
            headers={"content-type": "application/json"},
            timeout=PATIENCE,
            trust_env=False,  # a web proxy must not see the password
        )

    async def request(
        self, method: str, path: str, query: Mapping[str, str] | None = None, body: Json | None = None
    ) -> Any:
        content = None
        if body is not None:
            content = dumps(body)
        try:
            response = await self._client.request(method, path, params=query, content=content)
        except httpx.TransportError as error:
            raise UnreachableError(f"OpenCode's server did not answer ({type(error).__name__})") from None
        answer = parsed(response.content)
        if response.is_error:
            message = as_text(dig(answer, "message") or dig(answer, "data.message"))
            raise ApiError(response.status_code, message or as_text(dig(answer, "name")) or response.reason_phrase)
        return answer

    async def close(self) -> None:
        await self._client.aclose()
