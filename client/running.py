"""Talking to the proxy that is already running."""

import http.client
import socket
from contextlib import closing
from urllib.parse import urlsplit

from ..config.settings import Settings
from ..config.token import TOKEN_HEADER, known_token
from ..core.errors import TokenweirError
from ..core.jsonio import Json, as_object, dig, parsed

PATIENCE = 10  # seconds


def connect(settings: Settings) -> http.client.HTTPConnection:
    return http.client.HTTPConnection(urlsplit(settings.origin).netloc, timeout=PATIENCE)


def token_header(settings: Settings) -> dict[str, str]:
    """The header that carries the access token, if there is one."""
    token = known_token(settings)
    if not token:
        return {}
    return {TOKEN_HEADER: token}


def ask_proxy(settings: Settings, path: str, method: str = "GET") -> Json | None:
    """The proxy's answer, or None if nothing listens at its address."""
    stranger = TokenweirError(f"what listens at {settings.origin} is not tokenweir; choose another `port`")
    try:
        with closing(connect(settings)) as connection:
            connection.request(method, path, headers=token_header(settings))
            response = connection.getresponse()
            answer = as_object(parsed(response.read()))
    except (http.client.HTTPException, TimeoutError):
        raise stranger from None
    except OSError:
        return None
    if response.status != 200 and (message := dig(answer, "error.message")):
        raise TokenweirError(f"the proxy at {settings.origin} refused: {message}")
    if response.status != 200 or not answer or (path == "/healthz" and answer.get("name") != "tokenweir"):
        raise stranger
    return answer


def is_running(settings: Settings) -> bool:
    return ask_proxy(settings, "/healthz") is not None


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
