"""How a driver reaches one OpenCode server."""

from collections.abc import Mapping
from typing import Any, Protocol

from ...core.errors import TokenweirError
from ...core.jsonio import Json


class UnreachableError(TokenweirError):
    """The server is gone or silent. A request may have taken effect all the same."""


class ApiError(TokenweirError):
    """The server answered with an error."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"OpenCode answered {status}: {message}")
        self.status = status


class Transport(Protocol):
    """Carries calls of OpenCode's HTTP API."""

    async def request(
        self, method: str, path: str, query: Mapping[str, str] | None = None, body: Json | None = None
    ) -> Any:
        """The parsed JSON of the answer, or None if it is empty. Raises `ApiError` or `UnreachableError`."""
        ...
